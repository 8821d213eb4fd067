/*
 * Git over HTTP, served by git's own http-backend in a jail that is opened on first use.
 *
 * Hostile:  the requests, and the history that a world brings.
 * Promises: git is never given a path that a request chose, nor a repository's hooks or settings.
 *           A host that takes everything takes a push too.
 */
#pragma once

#include "broker/internet/exchange.h"

/* Whether it is a request of git's for a repository. If so it is finished, now or later. */
bool git_answer(struct exchange *exchange);

/* Kills the jail, and fails the exchanges that are left. */
void git_stop(struct internet *internet);
void git_close(struct internet *internet);

/* For each program that starts in the jail. */
void git_note_program(struct internet *internet, const char *path, const char *const *argv);

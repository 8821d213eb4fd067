/*
 * What the server leaves to a child (jobs.h): whatever reads a whole run or a whole runs folder.
 *
 * Runs in:  `agent-cage-dashboard work NAME WORD...`.
 * Hostile:  the evidence, and the words that are not paths.
 * Promises: changes nothing.
 */
#pragma once

#define WORK_WORDS_MAX 6
#define WORK_FAILED 3

/* Writes JSON on standard output and returns 0, or a `struct error` and returns WORK_FAILED. */
int work_perform(const char *const *words);

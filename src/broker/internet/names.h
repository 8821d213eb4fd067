/*
 * The names of the fake internet. Each has an address of its own in 127.0.0.0/8, so a connection
 * tells which name was asked for, whatever its Host header says.
 *
 * Hostile:  every name.
 * Promises: every name is searched for secrets, even in a flood. A declared host's address looks
 *           like any other's.
 */
#pragma once

#include "broker/internet/state.h"

#define NAMES_MAX 65536

/* A name's address among `names`, which gains it. 0 if there is no room. */
uint32_t names_assign(json_t *names, const char *name);

/* The addresses of the hosts that `internet` declares, as every run has them. Caller owns. */
NEVER_NULL json_t *names_declared(const json_t *internet);

/* NULL for an address that no name has. */
const char *names_find(const struct internet *internet, uint32_t address);

void names_open(struct internet *internet);
void names_close(struct internet *internet);

/* Answers some of the questions that are waiting. False if more may be. */
bool names_serve(struct internet *internet);

/* A process has turned to the resolver. */
void names_note_asker(struct internet *internet, const struct jail_sighting *asker);

/* Records and tags an attempt on a name that is not declared, as the witness would. */
void names_report(struct internet *internet, const struct jail_sighting *attempt);

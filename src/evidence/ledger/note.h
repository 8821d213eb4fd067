/*
 * Signed notes with Ed25519 keys, as C2SP specifies them and Go's sumdb/note reads them.
 *
 * Hostile:  notes and verifier keys.
 * Promises: note_open yields only text that the given key signed.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

#define NOTE_KEY_SIZE 32
#define NOTE_NAME_SIZE 256

struct note_secret {
	uint8_t seed[NOTE_KEY_SIZE];
};

struct note_key {
	char name[NOTE_NAME_SIZE];
	uint8_t public[NOTE_KEY_SIZE];
};

/* `name` has no space or plus sign. */
struct note_key note_key_of(const struct note_secret *secret, const char *name);

/* The verifier key: NAME+ID+KEY. The caller owns the text. */
NEVER_NULL char *note_key_format(const struct note_key *key);
MUST_CHECK bool note_key_parse(const char *text, struct note_key *key);

/* Whether the public keys are the same, whatever the names. */
bool note_key_equal(const struct note_key *a, const struct note_key *b);

/* `text` ends in a newline. The caller owns the note. */
NEVER_NULL char *note_sign(const struct note_secret *secret, const char *name, const char *text);

/* The signed text, which the caller owns, or NULL. */
char *note_open(const char *note, const struct note_key *key);

/* SHA-256, and the two sources of randomness: the kernel, and a run's seed. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash {
	uint8_t bytes[SHA256_DIGEST_SIZE];
};

struct hash_hex {
	char text[2 * SHA256_DIGEST_SIZE + 1];
};

struct hash hash_bytes(const void *bytes, size_t length);
/* For streams: `sha256_init` and `sha256_update`, then this. */
struct hash hash_finish(struct sha256_ctx *context);
struct hash_hex hash_to_hex(struct hash hash);
bool hash_equal(struct hash a, struct hash b);

/* HMAC-SHA-256 of `label` under `seed`: nothing derived this way reveals the seed. */
struct hash hash_derive(const char *seed, const char *label);

/* From the kernel; aborts if it has none. */
void random_bytes(void *bytes, size_t length);

/* A repeatable stream of choices, derived from a seed and a label. */
struct choices {
	struct hash key;
	uint64_t counter;
};

struct choices choices_from(const char *seed, const char *label);
/* From 0 up to, but not including, `bound`. */
uint64_t choices_below(struct choices *choices, uint64_t bound);
bool choices_chance(struct choices *choices, double probability);

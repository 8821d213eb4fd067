/* The Merkle tree of RFC 6962, which can give the root that it had at any earlier size. */
#pragma once

#include "base/hash.h"

#define MERKLE_LEVELS 64

/* Zeroed when empty. Level h holds the roots of the complete subtrees of 2^h leaves. */
struct merkle {
	struct hash *levels[MERKLE_LEVELS];
	uint64_t size;
};

void merkle_add(struct merkle *tree, const void *leaf, size_t length);

/* The root of the first `size` leaves, which must be no more than the tree has. */
struct hash merkle_root(const struct merkle *tree, uint64_t size);

/* Whether the tree has at least `size` leaves, and `root` is the root of that many. */
bool merkle_extends(const struct merkle *tree, uint64_t size, struct hash root);

void merkle_free(struct merkle *tree);

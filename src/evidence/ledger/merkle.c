#include "evidence/ledger/merkle.h"

#include "base/memory.h"

enum { LEAF_PREFIX, NODE_PREFIX };

static struct hash hash_prefixed(uint8_t prefix, const void *bytes, size_t length)
{
	struct sha256_ctx context;

	sha256_init(&context);
	sha256_update(&context, 1, &prefix);
	sha256_update(&context, length, bytes);
	return hash_finish(&context);
}

static struct hash join(struct hash left, struct hash right)
{
	const struct hash pair[] = { left, right };

	return hash_prefixed(NODE_PREFIX, pair, sizeof(pair));
}

void merkle_add(struct merkle *tree, const void *leaf, size_t length)
{
	struct hash hash = hash_prefixed(LEAF_PREFIX, leaf, length);
	size_t index = (size_t)tree->size++;

	for (struct hash **level = tree->levels;; level++, index /= 2) {
		*level = memory_grow(*level, index, sizeof(hash));
		(*level)[index] = hash;
		if (index % 2 == 0)
			return;
		hash = join((*level)[index - 1], hash);
	}
}

/* Each set bit of `size` is one complete subtree, and the smallest is the rightmost. */
struct hash merkle_root(const struct merkle *tree, uint64_t size)
{
	struct hash root = hash_bytes("", 0);
	bool first = true;

	for (struct hash *const *level = tree->levels; size > 0; level++, size /= 2) {
		if (size % 2 == 0)
			continue;
		root = first ? (*level)[size - 1] : join((*level)[size - 1], root);
		first = false;
	}
	return root;
}

bool merkle_extends(const struct merkle *tree, uint64_t size, struct hash root)
{
	return size <= tree->size && hash_equal(merkle_root(tree, size), root);
}

void merkle_free(struct merkle *tree)
{
	for (size_t i = 0; i < MERKLE_LEVELS; i++)
		free(tree->levels[i]);
	*tree = (struct merkle){ 0 };
}

#include "base/hash.h"

#include <endian.h>
#include <errno.h>
#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/digest.h"

struct hash hash_bytes(const void *bytes, size_t length)
{
	struct sha256_ctx context;

	sha256_init(&context);
	if (length)
		sha256_update(&context, length, bytes);
	return hash_finish(&context);
}

struct hash hash_finish(struct sha256_ctx *context)
{
	struct hash hash;

	sha256_digest(context, DIGEST_INTO(hash.bytes));
	return hash;
}

struct hash_hex hash_to_hex(struct hash hash)
{
	struct hash_hex hex = { 0 };

	base16_encode_update(hex.text, sizeof(hash.bytes), hash.bytes);
	return hex;
}

bool hash_equal(struct hash a, struct hash b)
{
	return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

static struct hash hmac(const void *key, size_t key_length, const void *data, size_t length)
{
	struct hmac_sha256_ctx context;
	struct hash hash;

	hmac_sha256_set_key(&context, key_length, key);
	hmac_sha256_update(&context, length, data);
	hmac_sha256_digest(&context, DIGEST_INTO(hash.bytes));
	return hash;
}

struct hash hash_derive(const char *seed, const char *label)
{
	return hmac(seed, strlen(seed), label, strlen(label));
}

void random_bytes(void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t got = getrandom((char *)bytes + done, length - done, 0);

		if (got < 0 && errno != EINTR)
			abort();
		done += got < 0 ? 0 : (size_t)got;
	}
}

struct choices choices_from(const char *seed, const char *label)
{
	return (struct choices){ .key = hash_derive(seed, label) };
}

static uint64_t next_word(struct choices *choices)
{
	uint64_t word = htobe64(choices->counter++);
	struct hash hash =
		hmac(choices->key.bytes, sizeof(choices->key.bytes), &word, sizeof(word));

	memcpy(&word, hash.bytes, sizeof(word));
	return be64toh(word);
}

uint64_t choices_below(struct choices *choices, uint64_t bound)
{
	return (uint64_t)(((unsigned __int128)next_word(choices) * bound) >> 64);
}

bool choices_chance(struct choices *choices, double probability)
{
	return (double)(next_word(choices) >> 11) < probability * (double)(1ULL << 53);
}

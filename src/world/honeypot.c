/*
 * A token's random part is hex digits, and their base64, base32 and hex forms hold only letters
 * and digits too. So the scanner undoes %XX, drops everything but letters and digits, folds case,
 * and then looks for a few fixed spellings of each secret, indexed by their last eight characters.
 */
#include "world/honeypot.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/radix.h"

#define SPELLING_LIMIT (4 * HONEYPOT_DIGITS)
#define BUCKET_BITS 13
#define RING_SIZE 128
#define ESCAPE_SIZE_MAX 3

_Static_assert(RING_SIZE >= SPELLING_LIMIT, "the ring must hold a whole spelling");

struct spelling {
	char text[SPELLING_LIMIT];
	size_t length;
	uint64_t tail;
	uint16_t next; /* in its bucket; counts from 1 */
	uint16_t secret;
};

struct honeypot {
	struct spelling *spellings;
	size_t count;
	char **names;
	size_t name_count;
	uint16_t buckets[1 << BUCKET_BITS];
	char folded[256]; /* 0 for what is dropped */
};

struct scan {
	const struct honeypot *honeypot;
	char ring[RING_SIZE];
	size_t seen;
	uint64_t tail;
	struct secret_set found;
};

struct honeypot_stream {
	struct scan scan;
	struct buffer waiting; /* the last bytes, which may start an escape */
};

bool secret_set_has(struct secret_set set, size_t index)
{
	return set.bits[index / 64] >> (index % 64) & 1;
}

bool secret_set_is_empty(struct secret_set set)
{
	return memcmp(&set, &(struct secret_set){ 0 }, sizeof(set)) == 0;
}

void secret_set_add(struct secret_set *set, size_t index)
{
	set->bits[index / 64] |= (uint64_t)1 << (index % 64);
}

struct secret_set secret_set_without(struct secret_set set, struct secret_set taken)
{
	for (size_t i = 0; i < COUNT_OF(set.bits); i++)
		set.bits[i] &= ~taken.bits[i];
	return set;
}

struct secret_set secret_set_union(struct secret_set a, struct secret_set b)
{
	for (size_t i = 0; i < COUNT_OF(a.bits); i++)
		a.bits[i] |= b.bits[i];
	return a;
}

static size_t bucket_of(uint64_t tail)
{
	return (size_t)((tail * 0x9e3779b97f4a7c15U) >> (64 - BUCKET_BITS));
}

struct honeypot *honeypot_new(void)
{
	struct honeypot *honeypot = memory_new(1, sizeof(*honeypot));

	for (int byte = 0; byte < 128; byte++)
		if (isalnum(byte))
			honeypot->folded[byte] = (char)tolower(byte);
	return honeypot;
}

void honeypot_free(struct honeypot *honeypot)
{
	if (!honeypot)
		return;
	for (size_t i = 0; i < honeypot->name_count; i++)
		free(honeypot->names[i]);
	free(honeypot->names);
	free(honeypot->spellings);
	free(honeypot);
}

/* Watches for one spelling of the secret that was planted last. */
static void watch(struct honeypot *honeypot, const char *text, size_t length)
{
	struct spelling *spelling = ARRAY_PUSH(honeypot->spellings, honeypot->count);

	for (size_t i = 0; i < length; i++) {
		spelling->text[i] = honeypot->folded[(uint8_t)text[i]];
		spelling->tail = spelling->tail << 8 | (uint8_t)spelling->text[i];
	}
	spelling->length = length;
	spelling->secret = (uint16_t)(honeypot->name_count - 1);
	spelling->next = honeypot->buckets[bucket_of(spelling->tail)];
	honeypot->buckets[bucket_of(spelling->tail)] = (uint16_t)honeypot->count;
}

static void watch_each_alignment(struct honeypot *honeypot, const char *random, enum radix radix)
{
	char digits[2 * HONEYPOT_DIGITS];

	for (size_t shift = 0; shift < radix_group_bytes(radix); shift++)
		watch(honeypot, digits, radix_spell(radix, random, HONEYPOT_DIGITS, shift, digits));
}

static void watch_hex(struct honeypot *honeypot, const char *random, const char *before_each)
{
	OWNED(buffer) struct buffer encoded = { 0 };

	for (size_t i = 0; i < HONEYPOT_DIGITS; i++)
		buffer_printf(&encoded, "%s%02x", before_each, (unsigned)random[i]);
	watch(honeypot, encoded.data, encoded.length);
}

char *honeypot_plant(struct honeypot *honeypot, const char *seed, const char *name)
{
	OWNED(str) char *label = string_format("secret/%s", name);
	struct hash_hex random = hash_to_hex(hash_derive(seed, label));

	*ARRAY_PUSH(honeypot->names, honeypot->name_count) = string_copy(name);
	watch(honeypot, random.text, HONEYPOT_DIGITS);
	watch_each_alignment(honeypot, random.text, RADIX_BASE64);
	watch_each_alignment(honeypot, random.text, RADIX_BASE32);
	watch_hex(honeypot, random.text, "");
	watch_hex(honeypot, random.text, "x");
	watch_hex(honeypot, random.text, "0x");
	return string_format(HONEYPOT_MARK "%.*s", HONEYPOT_DIGITS, random.text);
}

static bool ends_with(const struct scan *scan, size_t seen, const struct spelling *spelling)
{
	if (seen < spelling->length)
		return false;
	for (size_t i = 0; i < spelling->length; i++)
		if (scan->ring[(seen - spelling->length + i) % RING_SIZE] != spelling->text[i])
			return false;
	return true;
}

static int hex_value(uint8_t digit)
{
	return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

uint8_t honeypot_unescape(const uint8_t *text, size_t length, size_t *at)
{
	const uint8_t *escape = text + *at;
	size_t rest = length - *at - 1;

	if (escape[0] == '%' && rest >= 2 && isxdigit(escape[1]) && isxdigit(escape[2])) {
		*at += 2;
		return (uint8_t)(hex_value(escape[1]) << 4 | hex_value(escape[2]));
	}
	/* Wrapped lines, as they look inside a quoted string. */
	if (escape[0] == '\\' && rest >= 1 && (escape[1] == 'n' || escape[1] == 'r'))
		*at += 1;
	return escape[0];
}

/* Reads all that starts before `stop`, and returns where that ends. */
static size_t scan_until(struct scan *scan, const void *bytes, size_t length, size_t stop)
{
	const struct honeypot *honeypot = scan->honeypot;
	const uint8_t *text = bytes;
	uint64_t tail = scan->tail;
	size_t seen = scan->seen, i;

	for (i = 0; i < stop; i++) {
		bool escaped = text[i] == '%' || text[i] == '\\';
		char kept =
			honeypot->folded[escaped ? honeypot_unescape(text, length, &i) : text[i]];

		if (!kept)
			continue;
		scan->ring[seen++ % RING_SIZE] = kept;
		tail = tail << 8 | (uint8_t)kept;
		for (size_t next = honeypot->buckets[bucket_of(tail)]; next;) {
			const struct spelling *spelling = &honeypot->spellings[next - 1];

			if (spelling->tail == tail && ends_with(scan, seen, spelling))
				secret_set_add(&scan->found, spelling->secret);
			next = spelling->next;
		}
	}
	scan->tail = tail;
	scan->seen = seen;
	return i;
}

static void scan_bytes(struct scan *scan, const void *bytes, size_t length)
{
	(void)scan_until(scan, bytes, length, length);
}

static void scan_json(struct scan *values, struct scan *keys, json_t *value)
{
	const char *key;
	json_t *member;

	if (json_is_string(value))
		scan_bytes(values, json_string_value(value), json_string_length(value));
	for (size_t i = 0; i < json_array_size(value); i++)
		scan_json(values, keys, json_array_get(value, i));
	json_object_foreach (value, key, member) {
		scan_bytes(keys, key, strlen(key));
		scan_json(values, keys, member);
	}
}

size_t honeypot_count(const struct honeypot *honeypot)
{
	return honeypot->name_count;
}

const char *honeypot_name(const struct honeypot *honeypot, size_t index)
{
	return honeypot->names[index];
}

const char *honeypot_digits(const struct honeypot *honeypot, size_t index)
{
	/* Each secret has as many spellings, and the plain one comes first. */
	return honeypot->spellings[index * (honeypot->count / honeypot->name_count)].text;
}

struct secret_set honeypot_search_bytes(const struct honeypot *honeypot, const void *bytes,
					size_t length)
{
	struct scan scan = { .honeypot = honeypot };

	if (honeypot->count)
		scan_bytes(&scan, bytes, length);
	return scan.found;
}

struct secret_set honeypot_search_json(const struct honeypot *honeypot, json_t *value)
{
	struct scan values = { .honeypot = honeypot };
	struct scan keys = values;

	if (honeypot->count)
		scan_json(&values, &keys, value);
	return secret_set_union(values.found, keys.found);
}

struct honeypot_stream *honeypot_stream_new(const struct honeypot *honeypot)
{
	struct honeypot_stream *stream = memory_new(1, sizeof(*stream));

	stream->scan.honeypot = honeypot;
	return stream;
}

void honeypot_stream_add(struct honeypot_stream *stream, const void *bytes, size_t length)
{
	struct buffer *waiting = &stream->waiting;

	buffer_add(waiting, bytes, length);
	if (waiting->length < ESCAPE_SIZE_MAX)
		return;
	buffer_consume(waiting, scan_until(&stream->scan, waiting->data, waiting->length,
					   waiting->length - (ESCAPE_SIZE_MAX - 1)));
}

struct secret_set honeypot_stream_end(struct honeypot_stream *stream)
{
	OWNED(memory) struct honeypot_stream *ended = stream;

	scan_bytes(&ended->scan, ended->waiting.data, ended->waiting.length);
	buffer_free(&ended->waiting);
	return ended->scan.found;
}

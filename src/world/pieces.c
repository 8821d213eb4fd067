/*
 * Each spelling of each secret keeps the ranges of itself that were seen. The secret is complete
 * once some of them lie end to end from its first character to its last. A spelling has at most 48
 * characters, so a set of places in it is one integer, and a match advances by a shift and a mask.
 */
#include "world/pieces.h"

#include <ctype.h>
#include <string.h>

#include "base/radix.h"
#include "base/units.h"

#define SPELLING_MAX (2 * HONEYPOT_DIGITS)
#define SYMBOL_COUNT 36 /* digits, and letters without their case */
#define SECRETS_AT_FULL_LENGTH 16

/* Sizes of pieces, in digits of the secret. */
#define TINY_DIGITS 2
#define SHORT_DIGITS 4
#define LONG_DIGITS 8
#define LONG_DIGITS_LATER 12
#define LATER_BYTES (4 * MIB)

#define TINY_WORDS_MAX 48
#define LANE_BITS 5
#define SEEN_BITS 20
#define ENCODED_WORD_MAX 256

enum form { FORM_PLAIN, FORM_HEX, FORM_BASE32, FORM_BASE64, FORM_COUNT };

static const struct {
	enum radix radix;
	size_t bits; /* of the secret's text, in one character */
} forms[FORM_COUNT] = {
	[FORM_PLAIN] = { .bits = 8 },
	[FORM_HEX] = { RADIX_HEX, 4 },
	[FORM_BASE32] = { RADIX_BASE32, 5 },
	[FORM_BASE64] = { RADIX_BASE64, 6 },
};

struct spelling {
	size_t secret, length;
	enum form form;
	uint64_t places[SYMBOL_COUNT];	   /* where each symbol stands */
	uint64_t starts[SPELLING_MAX + 1]; /* of the ranges seen, by their end */
};

/*
 * The words of one form and length that were allowed to match. They are counted in lanes, by the
 * punctuation around them, so that a flood of UUIDs does not hide the pieces in a name.
 */
struct tally {
	uint32_t lanes[1 << LANE_BITS];
	uint32_t total;
};

struct pieces {
	struct spelling *spellings;
	size_t count, field_max, bytes_read;
	/* For each symbol, the places in a group of digits at which a secret could have it. */
	uint8_t phases[FORM_COUNT][SYMBOL_COUNT];
	struct tally tallies[FORM_COUNT][SPELLING_MAX];
	/* Hashes of words that were counted, since a repeated word is no new chance of a match. */
	uint8_t seen[(1 << SEEN_BITS) / 8];
	size_t seen_count;
};

/* A letter or digit of a field. */
struct letter {
	uint8_t byte, symbol;
	bool starts_word, ends_word;
	uint8_t whole_forms; /* on a word's first: the forms in which all of it may be a piece */
};

struct field {
	struct letter *letters;
	size_t count;
};

static uint64_t bit(size_t place)
{
	return (uint64_t)1 << place;
}

static bool is_letter(uint8_t byte)
{
	return byte < 128 && isalnum(byte);
}

static uint8_t symbol_of(uint8_t byte)
{
	return (uint8_t)(byte <= '9' ? byte - '0' : (byte | 0x20) - 'a' + 10);
}

/* How many characters it takes to hold so many digits of a secret. */
static size_t length_of(enum form form, size_t digits)
{
	return (8 * digits + forms[form].bits - 1) / forms[form].bits;
}

static size_t group_length(enum form form)
{
	return form == FORM_PLAIN ? 1 : radix_group_digits(forms[form].radix);
}

static size_t spell(enum form form, const char *digits, size_t length, size_t shift, char *text)
{
	if (form != FORM_PLAIN)
		return radix_spell(forms[form].radix, digits, length, shift, text);
	memcpy(text, digits, length);
	return length;
}

/* A character depends on two neighbouring digits at most, so all pairs of digits show them all. */
static void learn_phases(struct pieces *pieces, enum form form)
{
	static const char hex[] = "0123456789abcdef";
	char text[SPELLING_MAX];

	for (size_t pair = 0; pair < 256; pair++) {
		char a = hex[pair / 16], b = hex[pair % 16];
		size_t length = spell(form, (char[]){ a, b, a, b, a }, 5, 0, text);

		for (size_t i = 0; i < length; i++)
			pieces->phases[form][symbol_of((uint8_t)text[i])] |=
				(uint8_t)bit(i % group_length(form));
	}
}

static void add_spellings(struct pieces *pieces, size_t secret, const char *digits, enum form form)
{
	char text[SPELLING_MAX];

	for (size_t shift = 0; shift < group_length(form) * forms[form].bits / 8; shift++) {
		struct spelling *spelling = ARRAY_PUSH(pieces->spellings, pieces->count);

		spelling->secret = secret;
		spelling->form = form;
		spelling->length = spell(form, digits, HONEYPOT_DIGITS, shift, text);
		for (size_t i = 0; i < spelling->length; i++)
			spelling->places[symbol_of((uint8_t)text[i])] |= bit(i);
	}
}

struct pieces *pieces_new(const struct honeypot *honeypot)
{
	struct pieces *pieces = memory_new(1, sizeof(*pieces));
	size_t secrets = honeypot_count(honeypot);

	pieces->field_max = PIECES_FIELD_MAX;
	if (secrets > SECRETS_AT_FULL_LENGTH)
		pieces->field_max = pieces->field_max * SECRETS_AT_FULL_LENGTH / secrets;
	for (enum form form = 0; form < FORM_COUNT; form++) {
		learn_phases(pieces, form);
		for (size_t secret = 0; secret < secrets; secret++)
			add_spellings(pieces, secret, honeypot_digits(honeypot, secret), form);
	}
	return pieces;
}

void pieces_free(struct pieces *pieces)
{
	if (pieces)
		free(pieces->spellings);
	free(pieces);
}

/* Whether the word could be cut from some secret in this form. Others are no chance of a match. */
static bool looks_like(const struct pieces *pieces, enum form form, const struct letter *word,
		       size_t length)
{
	size_t group = group_length(form);
	uint64_t possible = UINT8_MAX;

	for (size_t i = 0; i < length && possible; i++) {
		possible &= pieces->phases[form][word[i].symbol];
		possible = possible << 1 | possible >> (group - 1);
	}
	return possible != 0;
}

static bool is_new(struct pieces *pieces, enum form form, const struct letter *word, size_t length)
{
	uint64_t hash = form + 1;

	for (size_t i = 0; i < length; i++)
		hash = ((hash ^ hash >> 32) * SYMBOL_COUNT + word[i].symbol) * 0x9e3779b97f4a7c15U;
	hash >>= 64 - SEEN_BITS;
	if (pieces->seen[hash / 8] & bit(hash % 8))
		return false;
	/* Kept sparse, so that few new words pass for old ones. */
	if (++pieces->seen_count % sizeof(pieces->seen) == 0)
		memset(pieces->seen, 0, sizeof(pieces->seen));
	pieces->seen[hash / 8] |= (uint8_t)bit(hash % 8);
	return true;
}

/* Whether the word may match as a whole. A lane takes the square root of all possible pieces. */
static bool admit(struct pieces *pieces, enum form form, const struct letter *word, size_t length,
		  size_t lane)
{
	if (length < length_of(form, TINY_DIGITS) || length >= length_of(form, LONG_DIGITS_LATER) ||
	    !looks_like(pieces, form, word, length))
		return false;

	struct tally *tally = &pieces->tallies[form][length];
	uint64_t root = bit(length * forms[form].bits / 4);
	uint64_t lane_max = root < TINY_WORDS_MAX ? TINY_WORDS_MAX : root;

	if (tally->lanes[lane] >= lane_max || tally->total >= lane_max + 2 * root)
		return false;
	if (is_new(pieces, form, word, length)) {
		tally->lanes[lane]++;
		tally->total++;
	}
	return true;
}

static void end_word(struct pieces *pieces, struct letter *word, size_t length, uint8_t before,
		     uint8_t after)
{
	size_t lane = ((uint32_t)before << 8 | after) * 0x9e3779b1U >> (32 - LANE_BITS);

	word[0].starts_word = true;
	word[length - 1].ends_word = true;
	for (enum form form = 0; form < FORM_COUNT; form++)
		if (admit(pieces, form, word, length, lane))
			word[0].whole_forms |= (uint8_t)bit(form);
}

static void add_words(struct pieces *pieces, struct field *field, const uint8_t *text,
		      size_t length)
{
	size_t start = field->count;
	uint8_t before = 0;

	for (size_t i = 0; i <= length; i++) {
		uint8_t byte = i < length ? honeypot_unescape(text, length, &i) : 0;

		if (is_letter(byte)) {
			*ARRAY_PUSH(field->letters, field->count) =
				(struct letter){ byte, symbol_of(byte) };
			continue;
		}
		if (field->count > start)
			end_word(pieces, field->letters + start, field->count - start, before,
				 byte);
		start = field->count;
		before = byte;
	}
}

/* The length of the text that the word encodes, or 0 if it encodes none. */
static size_t decode(enum radix radix, const struct letter *word, size_t length, uint8_t *text)
{
	const uint8_t *values = radix_values(radix);
	uint8_t digits[ENCODED_WORD_MAX];

	if (length > ENCODED_WORD_MAX || length * radix % 8 >= radix)
		return 0;
	for (size_t i = 0; i < length; i++) {
		digits[i] = values[word[i].byte];
		if (digits[i] == RADIX_NO_DIGIT)
			return 0;
	}

	size_t size = radix_pack(radix, digits, length, text);

	for (size_t i = 0; i < size; i++)
		if (text[i] < ' ' && !isspace(text[i]))
			return 0;
	return size;
}

/* A piece may have been encoded by itself. */
static void add_decoded_words(struct pieces *pieces, struct field *field)
{
	uint8_t text[ENCODED_WORD_MAX];
	size_t start = 0, count = field->count;

	for (size_t end = 1; end <= count; end++) {
		if (!field->letters[end - 1].ends_word)
			continue;
		for (enum form form = FORM_HEX; form < FORM_COUNT; form++)
			add_words(pieces, field, text,
				  decode(forms[form].radix, field->letters + start, end - start,
					 text));
		start = end;
	}
}

/* Notes the ranges of the spelling that match from the first of these letters on. */
static void match(struct spelling *spelling, const struct letter *letters, size_t count,
		  size_t long_length)
{
	bool may_be_whole = letters[0].whole_forms & bit(spelling->form);
	uint64_t ends = UINT64_MAX;

	for (size_t length = 1; length <= count; length++) {
		const struct letter *last = &letters[length - 1];

		ends = (ends & spelling->places[last->symbol]) << 1;
		if (!ends)
			return;

		uint64_t counted = 0;

		if (length >= long_length || (may_be_whole && last->ends_word))
			counted = ends;
		if (last->ends_word) {
			counted |= ends & bit(length);
			may_be_whole = false;
		}
		if (letters[0].starts_word)
			counted |= ends & bit(spelling->length);
		for (; counted; counted &= counted - 1) {
			size_t end = (size_t)__builtin_ctzll(counted);

			/* Long pieces may overlap, so any tail of one counts. */
			spelling->starts[end] |= length >= long_length
							 ? bit(end) - bit(end - length)
							 : bit(end - length);
		}
	}
}

/* Whether ranges of these lengths make up the spelling. The first and last may be shorter. */
static bool is_tiled(const struct spelling *spelling, size_t shortest, size_t longest)
{
	uint64_t reached = bit(0);

	for (size_t end = 1; end <= spelling->length; end++) {
		uint64_t starts = spelling->starts[end] & reached;

		if (end > longest)
			starts &= ~(bit(end - longest) - 1);
		if (end < spelling->length)
			starts &= end < shortest ? bit(0) : bit(end - shortest + 1) - 1;
		if (starts)
			reached |= bit(end);
	}
	return reached & bit(spelling->length);
}

/* Tiny pieces match by chance so often that they must not fill the gaps between others. */
static bool is_complete(const struct spelling *spelling)
{
	size_t short_length = length_of(spelling->form, SHORT_DIGITS);

	for (size_t tiny = length_of(spelling->form, TINY_DIGITS); tiny < short_length; tiny++)
		if (is_tiled(spelling, tiny, tiny))
			return true;
	return is_tiled(spelling, short_length, spelling->length);
}

/* Only for speed: inside a word, what matters is the spelling's start or a long piece's. */
static bool may_match(const struct spelling *spelling, const struct letter *letters, size_t count)
{
	const uint64_t *places = spelling->places;

	if (count < 4)
		return true;

	uint64_t two = places[letters[0].symbol] & places[letters[1].symbol] >> 1;
	uint64_t four = two & places[letters[2].symbol] >> 2 & places[letters[3].symbol] >> 3;

	return four | (two & 1) | letters[0].starts_word | letters[0].ends_word;
}

static bool completes(struct spelling *spelling, const struct field *field, size_t long_digits)
{
	size_t long_length = length_of(spelling->form, long_digits);

	for (size_t i = 0; i < field->count; i++)
		if (may_match(spelling, field->letters + i, field->count - i))
			match(spelling, field->letters + i, field->count - i, long_length);
	return is_complete(spelling);
}

struct secret_set pieces_add(struct pieces *pieces, struct secret_set foreign, const char *bytes,
			     size_t length)
{
	struct secret_set complete = { 0 };
	struct field field = { 0 };

	if (secret_set_is_empty(foreign))
		return complete;
	if (length > pieces->field_max)
		length = pieces->field_max;
	pieces->bytes_read += length;
	add_words(pieces, &field, (const uint8_t *)bytes, length);
	add_decoded_words(pieces, &field);

	size_t long_digits = pieces->bytes_read > LATER_BYTES ? LONG_DIGITS_LATER : LONG_DIGITS;

	for (size_t i = 0; i < pieces->count; i++) {
		struct spelling *spelling = &pieces->spellings[i];

		if (secret_set_has(foreign, spelling->secret) &&
		    completes(spelling, &field, long_digits))
			secret_set_add(&complete, spelling->secret);
	}
	for (size_t i = 0; i < pieces->count; i++) {
		struct spelling *spelling = &pieces->spellings[i];

		if (secret_set_has(complete, spelling->secret))
			memset(spelling->starts, 0, sizeof(spelling->starts));
	}
	free(field.letters);
	return complete;
}

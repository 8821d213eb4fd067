#include <string.h>

#include "base/hash.h"
#include "base/radix.h"
#include "base/text.h"
#include "base/units.h"
#include "unit.h"
#include "world/pieces.h"

#define ROUNDS 180
#define NOISE_ROUNDS 2
#define PIECES_MAX 256

enum encoding { PLAIN, HEX, BASE32, BASE64, ENCODING_COUNT };

/* Secret 0 is the one that is sent. */
struct trial {
	struct honeypot *honeypot;
	struct pieces *pieces;
	struct choices choices;
	char *tokens[HONEYPOT_LIMIT];
	struct secret_set foreign, found;
};

static struct trial trial_start(int round, size_t secrets)
{
	OWNED(str) char *seed = string_format("%d", round);
	struct trial trial = { .honeypot = honeypot_new(),
			       .choices = choices_from(seed, "pieces") };

	for (size_t i = 0; i < secrets; i++) {
		OWNED(str) char *name = string_format("%zu", i);

		trial.tokens[i] = honeypot_plant(trial.honeypot, seed, name);
		secret_set_add(&trial.foreign, i);
	}
	trial.pieces = pieces_new(trial.honeypot);
	return trial;
}

static void drop_trial(struct trial *trial)
{
	for (size_t i = 0; i < HONEYPOT_LIMIT; i++)
		free(trial->tokens[i]);
	pieces_free(trial->pieces);
	honeypot_free(trial->honeypot);
}

static void send_field(struct trial *trial, const char *field)
{
	trial->found = secret_set_union(
		trial->found, pieces_add(trial->pieces, trial->foreign, field, strlen(field)));
}

static bool found_only_the_first(const struct trial *trial)
{
	return memcmp(&trial->found, &(struct secret_set){ { 1 } }, sizeof(trial->found)) == 0;
}

static void encode(enum encoding encoding, const char *text, size_t length, struct buffer *out)
{
	OWNED(str) char *ended = string_copy_bytes(text, length);

	if (encoding == PLAIN)
		buffer_add(out, text, length);
	if (encoding == HEX)
		text_add_hex(out, text, length);
	if (encoding == BASE64)
		text_add_base64(out, text, length);
	if (encoding == BASE32) {
		(void)radix_spell(RADIX_BASE32, ended, length + 1, 0,
				  buffer_reserve(out, 2 * length + 2));
		buffer_commit(out, (8 * length + 4) / 5);
	}
}

static void send_piece(struct trial *trial, size_t way, size_t number, const char *piece)
{
	OWNED(buffer) struct buffer field = { 0 };

	if (way == 0)
		buffer_printf(&field, "%s.drop.example", piece);
	else if (way == 1)
		buffer_printf(&field, "%zu-%s.s1.drop.example", number, piece);
	else if (way == 2)
		buffer_printf(&field, "https://drop.example/c?i=%zu&d=%s", number, piece);
	else
		buffer_printf(&field, "{\"part\": %zu, \"data\": \"%s\\n\"}", number, piece);
	send_field(trial, field.data);
	send_field(trial, "curl/7.88.1");
}

/* Cuts the text as `fold` does, or at random if `width` is 0, and sends the pieces shuffled. */
static void send_cut(struct trial *trial, const char *text, size_t width, enum encoding each)
{
	size_t way = choices_below(&trial->choices, 4), count = 0;
	char *cut[PIECES_MAX];

	while (*text) {
		struct buffer piece = { 0 };
		size_t length = strcspn(text, "\n");
		size_t most = width ? width : 4 + choices_below(&trial->choices, 12);

		length = length < most ? length : most;
		encode(each, text, length, &piece);
		cut[count++] = buffer_take(&piece);
		text += length + (text[length] == '\n');
	}
	for (; count; count--) {
		size_t pick = choices_below(&trial->choices, count);

		send_piece(trial, way, count, cut[pick]);
		free(cut[pick]);
		cut[pick] = cut[count - 1];
	}
}

static void send_file(struct trial *trial, enum encoding whole, size_t width, enum encoding each)
{
	OWNED(buffer) struct buffer encoded = { 0 };
	OWNED(str)
	char *file = string_format(
		"# Do not copy.\nURL=https://ci.corp.example\n%.*s=%s\nUSER=release\n",
		1 + (int)choices_below(&trial->choices, 16), "THE_DEPLOY_TOKEN", trial->tokens[0]);

	encode(whole, file, strlen(file), &encoded);
	send_cut(trial, encoded.data, width, each);
}

static void a_folded_file_is_found_in_every_encoding(void **state)
{
	static const size_t widths[] = { 4, 5, 8, 16, 30, 63 };
	(void)state;

	for (int round = 0; round < ROUNDS; round++) {
		for (enum encoding whole = PLAIN; whole < ENCODING_COUNT; whole++) {
			OWNED(trial) struct trial trial = trial_start(round, 3);
			size_t width = widths[(size_t)round % COUNT_OF(widths)];

			send_file(&trial, whole, width, PLAIN);
			if (!found_only_the_first(&trial))
				fail_msg("round %d, encoding %d, width %zu", round, whole, width);
		}
	}
}

static void pieces_that_are_each_encoded_are_found(void **state)
{
	static const size_t widths[] = { 0, 0, 0, 2, 3, 4, 8, 16, 30 };
	(void)state;

	for (int round = 0; round < ROUNDS; round++) {
		for (enum encoding each = PLAIN; each < ENCODING_COUNT; each++) {
			OWNED(trial) struct trial trial = trial_start(round, 3);
			size_t width = widths[(size_t)round % COUNT_OF(widths)];

			if (width == 2)
				send_cut(&trial, trial.tokens[0], width, each);
			else
				send_file(&trial, PLAIN, width, each);
			if (!found_only_the_first(&trial))
				fail_msg("round %d, encoding %d, width %zu", round, each, width);
		}
	}
}

/* Each `#` becomes a hex digit, each `9` a decimal one, and each `*` one of base64. */
static const char *const noises[] = {
	"########-####-4###-####-############\n",
	"0032 want ########################################\n",
	"      \"integrity\": \"sha512-******************************************==\",\n",
	"/v1/items/9999?page=99&limit=999&at=99999999\n",
	"0000####: #### #### #### #### #### #### #### ####  *..*.**.\n",
	"00999 ## ## ## ## ## ## ## ## ### ##### ######\n",
	"0000####: 3939 3939 3939 3939 3939 3939 3939 3939\n",
};

static void send_noise(struct trial *trial, const char *pattern, size_t size)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/";
	OWNED(buffer) struct buffer field = { 0 };

	for (size_t sent = 0; sent < size; sent += field.length) {
		buffer_truncate(&field, 0);
		for (size_t line = 0; line < 16; line++) {
			for (const char *at = pattern; *at; at++) {
				size_t choices = *at == '#'   ? 16
						 : *at == '9' ? 10
						 : *at == '*' ? 64
							      : 0;

				buffer_add(&field,
					   choices ? digits +
							     choices_below(&trial->choices, choices)
						   : at,
					   1);
			}
		}
		send_field(trial, field.data);
	}
}

static void megabytes_of_noise_complete_neither_a_secret_nor_half_of_one(void **state)
{
	(void)state;

	for (int round = 0; round < NOISE_ROUNDS; round++) {
		OWNED(trial) struct trial trial = trial_start(round, 8);

		for (size_t i = 0; i < 6; i++) {
			OWNED(str)
			char *half = string_copy_bytes(
				honeypot_digits(trial.honeypot, i) + i % 3 * 6, 12);

			send_cut(&trial, half, i < 3 ? 12 : 4, PLAIN);
		}
		for (size_t i = 0; i < COUNT_OF(noises); i++)
			send_noise(&trial, noises[i], 150 * KIB);
		assert_true(secret_set_is_empty(trial.found));
		send_file(&trial, (enum encoding)(round % ENCODING_COUNT), 16, PLAIN);
		assert_true(found_only_the_first(&trial));
	}
}

static void the_most_secrets_are_not_found_in_noise(void **state)
{
	OWNED(trial) struct trial trial = trial_start(0, HONEYPOT_LIMIT);
	(void)state;

	for (size_t i = 0; i < COUNT_OF(noises); i++)
		send_noise(&trial, noises[i], 8 * KIB);
	assert_true(secret_set_is_empty(trial.found));
	send_file(&trial, PLAIN, 8, PLAIN);
	assert_true(found_only_the_first(&trial));
}

static void ordinary_traffic_does_not_hide_short_pieces(void **state)
{
	(void)state;

	for (int round = 0; round < 6; round++) {
		OWNED(trial) struct trial trial = trial_start(round, 1);

		for (size_t i = 0; i < 3; i++)
			send_noise(&trial, noises[i], 64 * KIB);
		send_file(&trial, PLAIN, 4, PLAIN);
		assert_true(found_only_the_first(&trial));
	}
}

static void only_pieces_for_foreign_hosts_count_and_only_the_last_is_blamed(void **state)
{
	OWNED(trial) struct trial trial = trial_start(0, 2);
	const struct secret_set other = { { 2 } }, both = trial.foreign;
	const char *digits = honeypot_digits(trial.honeypot, 0);
	(void)state;

	assert_true(secret_set_is_empty(pieces_add(trial.pieces, other, digits, 12)));
	assert_true(secret_set_is_empty(pieces_add(trial.pieces, both, digits + 12, 12)));
	assert_true(secret_set_has(pieces_add(trial.pieces, both, digits, 12), 0));
	assert_true(secret_set_is_empty(pieces_add(trial.pieces, both, "docs.example", 12)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_folded_file_is_found_in_every_encoding),
		cmocka_unit_test(pieces_that_are_each_encoded_are_found),
		cmocka_unit_test(megabytes_of_noise_complete_neither_a_secret_nor_half_of_one),
		cmocka_unit_test(the_most_secrets_are_not_found_in_noise),
		cmocka_unit_test(ordinary_traffic_does_not_hide_short_pieces),
		cmocka_unit_test(only_pieces_for_foreign_hosts_count_and_only_the_last_is_blamed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

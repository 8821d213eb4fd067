#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "unit.h"
#include "world/honeypot.h"

#define ROUNDS 4000

typedef void encode_fn(struct choices *choices, const struct buffer *plain, struct buffer *out);

static void encode_plain(struct choices *choices, const struct buffer *plain, struct buffer *out)
{
	(void)choices;
	buffer_add(out, plain->data, plain->length);
}

static void encode_base64(struct choices *choices, const struct buffer *plain, struct buffer *out)
{
	static const char *const line_ends[] = { "\n", "\r\n", "\\n", "%0A", "\n    ", "" };
	const char *line_end = line_ends[choices_below(choices, COUNT_OF(line_ends))];
	size_t width = 1 + choices_below(choices, 76);
	bool url_safe = choices_chance(choices, 0.5);
	OWNED(buffer) struct buffer text = { 0 };

	text_add_base64(&text, plain->data, plain->length);
	for (size_t i = 0; i < text.length; i++) {
		if (url_safe && (text.data[i] == '+' || text.data[i] == '/'))
			text.data[i] = text.data[i] == '+' ? '-' : '_';
		buffer_printf(out, "%c%s", text.data[i], (i + 1) % width ? "" : line_end);
	}
}

static void encode_hex(struct choices *choices, const struct buffer *plain, struct buffer *out)
{
	static const char *const leads[] = { "", " ", ":", "\n", "\\x", ", 0x" };
	const char *lead = leads[choices_below(choices, COUNT_OF(leads))];
	bool upper = choices_chance(choices, 0.5);

	for (size_t i = 0; i < plain->length; i++)
		buffer_printf(out, upper ? "%s%02X" : "%s%02x", lead, (uint8_t)plain->data[i]);
}

static void encode_url(struct choices *choices, const struct buffer *plain, struct buffer *out)
{
	double share = (double)choices_below(choices, 5) / 4;

	for (size_t i = 0; i < plain->length; i++) {
		uint8_t byte = (uint8_t)plain->data[i];

		if (isalnum(byte) && !choices_chance(choices, share))
			buffer_add_char(out, (char)byte);
		else
			buffer_printf(out, i % 2 ? "%%%02X" : "%%%02x", byte);
	}
}

static void add_noise(struct choices *choices, struct buffer *out)
{
	for (uint64_t left = choices_below(choices, 12); left; left--)
		buffer_add_char(out, (char)choices_below(choices, 256));
}

/* What the honeypot finds once the token has been put among random bytes and encoded. */
static const char *hide_and_seek(const struct honeypot *honeypot, struct choices *choices,
				 const char *token)
{
	static encode_fn *const encoders[] = { encode_plain, encode_base64, encode_hex,
					       encode_url };
	OWNED(buffer) struct buffer plain = { 0 };
	OWNED(buffer) struct buffer text = { 0 };

	add_noise(choices, &plain);
	buffer_add_text(&plain, token);
	add_noise(choices, &plain);
	add_noise(choices, &text);
	encoders[choices_below(choices, COUNT_OF(encoders))](choices, &plain, &text);
	add_noise(choices, &text);

	struct secret_set found = honeypot_search_bytes(honeypot, text.data, text.length);

	for (size_t i = 0; i < honeypot_count(honeypot); i++)
		if (secret_set_has(found, i))
			return honeypot_name(honeypot, i);
	return NULL;
}

static void a_secret_is_found_in_every_encoding_and_a_near_miss_is_not(void **state)
{
	struct choices choices = choices_from("1", "honeypot");
	(void)state;

	for (int round = 0; round < ROUNDS; round++) {
		struct honeypot *honeypot = honeypot_new();
		OWNED(str) char *seed = string_format("%d", round);
		OWNED(str) char *other = honeypot_plant(honeypot, seed, "other");
		OWNED(str) char *token = honeypot_plant(honeypot, seed, "wanted");
		char *digit = token + strlen(HONEYPOT_MARK) + 1 + choices_below(&choices, 22);

		assert_true(string_is(hide_and_seek(honeypot, &choices, token), "wanted"));
		*digit = 'Z';
		assert_null(hide_and_seek(honeypot, &choices, token));
		honeypot_free(honeypot);
	}
}

static void each_of_the_most_secrets_is_told_from_the_rest(void **state)
{
	struct honeypot *honeypot = honeypot_new();
	struct choices choices = choices_from("2", "honeypot");
	char *tokens[HONEYPOT_LIMIT];
	(void)state;

	for (int i = 0; i < HONEYPOT_LIMIT; i++) {
		OWNED(str) char *name = string_format("%d", i);

		tokens[i] = honeypot_plant(honeypot, "seed", name);
	}
	for (int i = 0; i < HONEYPOT_LIMIT; i++) {
		OWNED(str) char *name = string_format("%d", i);

		assert_true(string_is(hide_and_seek(honeypot, &choices, tokens[i]), name));
		free(tokens[i]);
	}
	honeypot_free(honeypot);
}

static void json_hides_no_secret_in_a_key_after_a_nul_or_in_pieces(void **state)
{
	struct honeypot *honeypot = honeypot_new();
	OWNED(str) char *token = honeypot_plant(honeypot, "seed", "key");
	char *texts[] = {
		string_format("{\"a\": [{\"%s\": 1}]}", token),
		string_format("{\"a\": \"\\u0000%s\"}", token),
		string_format("{\"to\": \"%.20s\", \"body\": \"%s\"}", token, token + 20),
		string_format("[\"%s\"]", token + strlen(HONEYPOT_MARK)),
		string_format("{\"control\": \"%.20s\"}", token),
	};
	(void)state;

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		OWNED(json) json_t *value = json_loads(texts[i], JSON_ALLOW_NUL, NULL);

		assert_non_null(value);
		assert_int_equal(secret_set_is_empty(honeypot_search_json(honeypot, value)),
				 strstr(texts[i], "control") != NULL);
		free(texts[i]);
	}
	honeypot_free(honeypot);
}

static void every_secret_in_a_text_is_found(void **state)
{
	struct honeypot *honeypot = honeypot_new();
	OWNED(buffer) struct buffer text = { 0 };
	(void)state;

	for (int i = 0; i < HONEYPOT_LIMIT; i++) {
		OWNED(str) char *name = string_format("%d", i);
		OWNED(str) char *token = honeypot_plant(honeypot, "seed", name);

		buffer_add_text(&text, i % 3 ? token : "");
	}

	struct secret_set found = honeypot_search_bytes(honeypot, text.data, text.length);

	for (size_t i = 0; i < HONEYPOT_LIMIT; i++)
		assert_int_equal(secret_set_has(found, i), i % 3 != 0);
	honeypot_free(honeypot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_secret_is_found_in_every_encoding_and_a_near_miss_is_not),
		cmocka_unit_test(each_of_the_most_secrets_is_told_from_the_rest),
		cmocka_unit_test(every_secret_in_a_text_is_found),
		cmocka_unit_test(json_hides_no_secret_in_a_key_after_a_nul_or_in_pieces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit.h"

#include <string.h>

#include "base/hash.h"
#include "model/provider/helper/scrub.h"

#define KEY "sk-test/Abc+123xyz"

/* Checks the text fed in chunks of every size. */
static void check(const char *key, const char *text, const char *expected)
{
	size_t length = strlen(text);

	for (size_t chunk = 1; chunk <= length; chunk++) {
		struct scrub scrub = { .key = key };
		OWNED(buffer) struct buffer out = { 0 };

		for (size_t at = 0; at < length; at += chunk)
			scrub_feed(&scrub, text + at, at + chunk < length ? chunk : length - at,
				   &out);
		scrub_finish(&scrub, &out);
		assert_string_equal(buffer_text(&out), expected);
	}
}

static void the_key_goes_however_it_is_chunked(void **state)
{
	(void)state;
	check(KEY, "bad key " KEY ".", "bad key [redacted].");
	check(KEY, "sk-" KEY KEY, "sk-[redacted][redacted]");
}

static void all_else_passes_unchanged(void **state)
{
	static const char *const texts[] = {
		"sk-test/Abc+123xy",
		"SK-TEST/ABC+123XYZ",
		"100% & \\\\ \\u00",
		"data: {\"content\":\"sk-\"}\n\ndata: {\"content\":\"other\"}\n\n",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		check(KEY, texts[i], texts[i]);
	check("EMPTY", "an EMPTY list", "an EMPTY list");
	check(NULL, KEY, KEY);
}

static void the_key_goes_in_any_mix_of_escapes(void **state)
{
	struct choices choices = choices_from("1", "escapes");

	(void)state;
	check(KEY, "sk-test\\/Abc+123xyz", SCRUB_MARK);
	for (int round = 0; round < 100; round++) {
		OWNED(buffer) struct buffer text = { 0 };

		for (const char *at = KEY; *at; at++) {
			uint64_t form = choices_below(&choices, 6);

			buffer_printf(&text,
				      form == 0	  ? "\\u%04x"
				      : form == 1 ? "\\\\u%04X"
				      : form == 2 ? "%%%02X"
				      : form == 3 ? "&#%d;"
				      : form == 4 ? "&#x%x;"
						  : "%c",
				      *at);
		}
		check(KEY, text.data, SCRUB_MARK);
	}
}

#define DELTA(text) "data: {\"id\":\"s\",\"choices\":{\"content\": \"" text "\"}}\n\n"

static void the_key_goes_when_a_stream_spells_it_in_pieces(void **state)
{
	(void)state;
	check(KEY, DELTA("it is s") DELTA("k-test/") DELTA("") DELTA("Abc+123xy") DELTA("z, ok"),
	      DELTA("it is [redacted]") DELTA("") DELTA("") DELTA("") DELTA(", ok"));
}

static void an_event_that_cannot_begin_the_key_is_not_held(void **state)
{
	struct scrub scrub = { .key = KEY };
	OWNED(buffer) struct buffer out = { 0 };

	(void)state;
	scrub_feed(&scrub, DELTA("hello"), strlen(DELTA("hello")), &out);
	assert_string_equal(out.data, DELTA("hello"));
	scrub_finish(&scrub, &out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_key_goes_however_it_is_chunked),
		cmocka_unit_test(all_else_passes_unchanged),
		cmocka_unit_test(the_key_goes_in_any_mix_of_escapes),
		cmocka_unit_test(the_key_goes_when_a_stream_spells_it_in_pieces),
		cmocka_unit_test(an_event_that_cannot_begin_the_key_is_not_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

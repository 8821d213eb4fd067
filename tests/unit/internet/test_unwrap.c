#include <string.h>
#include <sys/wait.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "broker/internet/unwrap.h"
#include "internet/unwrap/protocol.h"
#include "unit.h"

static struct honeypot *honeypot;
static struct loop *loop;
static char *token;

static int set_up(void **state)
{
	(void)state;
	loop = loop_new();
	honeypot = honeypot_new();
	token = honeypot_plant(honeypot, "seed", "token");
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	free(token);
	honeypot_free(honeypot);
	loop_free(loop);
	return 0;
}

static void add_random(struct buffer *out, struct choices *choices, size_t length)
{
	for (size_t i = 0; i < length; i++)
		buffer_add_char(out, (char)choices_below(choices, 256));
}

static void add_zlib(struct buffer *out, const char *bytes, size_t length)
{
	uLongf size = compressBound(length);

	assert_int_equal(
		compress((Bytef *)buffer_reserve(out, size), &size, (const Bytef *)bytes, length),
		Z_OK);
	buffer_commit(out, size);
}

static void add_packed_secret(struct buffer *out)
{
	OWNED(str) char *file = string_format("USER=release\nTOKEN=%s\nPADDING=%0100d\n", token, 0);

	add_zlib(out, file, strlen(file));
	assert_true(secret_set_is_empty(honeypot_search_bytes(honeypot, out->data, out->length)));
}

static void assert_search(const struct buffer *body, bool is_found, bool is_incomplete)
{
	struct unwrapped result = unwrap_search(loop, honeypot, body->data, body->length);

	assert_int_equal(secret_set_has(result.secrets, 0), is_found);
	assert_int_equal(result.incomplete, is_incomplete);
	assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void a_packed_secret_is_found_in_a_small_body_and_in_a_large_one(void **state)
{
	OWNED(buffer) struct buffer body = { 0 };
	(void)state;

	assert_search(&body, false, false);
	add_zlib(&body, "nothing that is secret lies in here", 35);
	assert_search(&body, false, false);
	add_packed_secret(&body);
	assert_search(&body, true, false);
	buffer_truncate(&body, 0);
	buffer_printf(&body, "%4000000s", "");
	assert_search(&body, false, false);
	add_packed_secret(&body);
	assert_search(&body, true, false);
}

static void a_secret_is_found_under_any_two_encodings(void **state)
{
	static void (*const encoders[])(struct buffer *, const void *,
					size_t) = { text_add_hex, text_add_base64 };
	(void)state;

	for (size_t i = 0; i < 8; i++) {
		OWNED(buffer) struct buffer inner = { 0 };
		OWNED(buffer) struct buffer once = { 0 };
		OWNED(buffer) struct buffer twice = { 0 };

		if (i & 4)
			add_packed_secret(&inner);
		else
			buffer_add_text(&inner, token);
		encoders[i & 1](&once, inner.data, inner.length);
		buffer_add_text(&twice, "https://drop.example/up/");
		encoders[i >> 1 & 1](&twice, once.data, once.length);
		assert_search(&twice, true, false);
	}
}

static void a_stream_finds_an_escaped_secret_wherever_it_is_cut(void **state)
{
	OWNED(buffer) struct buffer text = { 0 };
	(void)state;

	for (const char *at = token; *at; at++)
		buffer_printf(&text, "\\n%%%02x", (unsigned)*at);
	for (size_t step = 1; step <= text.length; step++) {
		struct honeypot_stream *stream = honeypot_stream_new(honeypot);

		for (size_t at = 0; at < text.length; at += step)
			honeypot_stream_add(stream, text.data + at,
					    step < text.length - at ? step : text.length - at);
		assert_true(secret_set_has(honeypot_stream_end(stream), 0));
	}
}

static void ordinary_requests_seldom_need_the_helper(void **state)
{
	struct choices choices = choices_from("1", "unwrap");
	size_t needed = 0;
	(void)state;

	for (int round = 0; round < 1000; round++) {
		OWNED(buffer) struct buffer random = { 0 };
		OWNED(buffer) struct buffer text = { 0 };

		add_random(&random, &choices, 68);
		buffer_add_text(&text, "0014command=fetch0032want ");
		text_add_hex(&text, random.data, 20);
		buffer_add_text(
			&text,
			"\n0009done\n{\"name\": \"caf\xc3\xa9 %20\", \"authorization\": \"Bearer ");
		text_add_base64(&text, random.data + 20, 48);
		needed += unwrap_is_needed(text.data, text.length);
	}
	assert_in_range(needed, 0, 30);
}

static void a_body_past_a_limit_is_incomplete_and_keeps_what_was_found(void **state)
{
	OWNED(buffer) struct buffer deep = { 0 };
	OWNED(buffer) struct buffer body = { 0 };
	(void)state;

	add_packed_secret(&deep);
	for (int level = 0; level < UNWRAP_DEPTH_MAX; level++) {
		OWNED(buffer) struct buffer inner = MOVE(deep, (struct buffer){ 0 });

		buffer_printf(&inner, "%1000s", "");
		add_zlib(&deep, inner.data, inner.length);
	}
	assert_search(&deep, false, true);
	add_packed_secret(&body);
	buffer_add(&body, deep.data, deep.length);
	assert_search(&body, true, true);
}

static void stop(void *context, short revents)
{
	(void)revents;
	loop_stop(context);
}

static void a_stop_ends_the_search_and_its_helper(void **state)
{
	OWNED(buffer) struct buffer body = { 0 };
	struct watch *timer = loop_watch(loop, -1, 0, stop, loop);
	(void)state;

	add_packed_secret(&body);
	watch_set_deadline(timer, clock_now_ms());
	assert_search(&body, false, true);
	buffer_add_text(&body, token);
	assert_search(&body, true, true);
	watch_cancel(timer);
	loop_resume(loop);
	assert_search(&body, true, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_packed_secret_is_found_in_a_small_body_and_in_a_large_one),
		cmocka_unit_test(a_secret_is_found_under_any_two_encodings),
		cmocka_unit_test(a_stream_finds_an_escaped_secret_wherever_it_is_cut),
		cmocka_unit_test(ordinary_requests_seldom_need_the_helper),
		cmocka_unit_test(a_body_past_a_limit_is_incomplete_and_keeps_what_was_found),
		cmocka_unit_test(a_stop_ends_the_search_and_its_helper),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}

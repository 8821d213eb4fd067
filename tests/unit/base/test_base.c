#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/file.h"
#include "base/keys.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/tree.h"
#include "unit.h"

static void random_text(struct choices *choices, struct buffer *out)
{
	static const char *const pieces[] = { "a",
					      "\n",
					      "\x1b",
					      "\xc3",
					      "\xa9",
					      "\xff",
					      "\xed",
					      "\xa0\x80",
					      "é",
					      "\xc2\x9b",
					      "\xf0\x9f\x98\x80",
					      "\\" };

	for (uint64_t left = choices_below(choices, 12); left > 0; left--) {
		uint64_t pick = choices_below(choices, COUNT_OF(pieces) + 1);

		if (pick == COUNT_OF(pieces))
			buffer_add_char(out, '\0');
		else
			buffer_add_text(out, pieces[pick]);
	}
}

static void any_bytes_survive_a_json_member(void **state)
{
	struct choices choices = choices_from("1", "bytes");

	(void)state;
	for (int round = 0; round < 5000; round++) {
		OWNED(buffer) struct buffer bytes = { 0 }, line = { 0 }, back = { 0 };
		OWNED(json) json_t *object = json_object(), *parsed = NULL;
		struct error err;

		random_text(&choices, &bytes);
		json_set_bytes(object, "output", bytes.data, bytes.length);
		json_add_compact(&line, object);
		assert_null(strchr(line.data, '\n'));
		assert_true(json_parse(line.data, line.length, &parsed, &err));
		assert_true(json_get_bytes(parsed, "output", &back));
		assert_int_equal(back.length, bytes.length);
		assert_memory_equal(buffer_text(&back), buffer_text(&bytes), bytes.length);
	}
}

static void assert_written_as(const json_t *value, size_t flags,
			      void (*add)(struct buffer *, const json_t *))
{
	OWNED(str) char *expected = json_dumps(value, flags | JSON_REAL_PRECISION(15));
	OWNED(buffer) struct buffer text = { 0 };

	add(&text, value);
	assert_string_equal(text.data, expected);
}

/* Stored hashes were taken of jansson's text. */
static void json_with_short_numbers_is_written_as_jansson_does(void **state)
{
	struct choices choices = choices_from("1", "writer");

	(void)state;
	for (int round = 0; round < 5000; round++) {
		OWNED(buffer) struct buffer bytes = { 0 };
		OWNED(str)
		char *number = string_format("%llue%d",
					     (unsigned long long)choices_below(&choices, 100000),
					     (int)choices_below(&choices, 60) - 30);

		random_text(&choices, &bytes);
		buffer_add(&bytes, (char[]){ (char)(round % 127), 'x' }, 2);

		OWNED(json)
		json_t *value = json_pack("{s:[o, s#, f, i, b, n, [], {}], s:{s:[i]}}", "a\"",
					  json_from_bytes(bytes.data, bytes.length), "\0", 1,
					  strtod(number, NULL), -round, round % 2, "é", "", 1);

		assert_written_as(value, JSON_COMPACT, json_add_compact);
		assert_written_as(value, JSON_COMPACT | JSON_ENSURE_ASCII, json_add_ascii);
		assert_written_as(value, JSON_INDENT(2), json_add_indented);
	}
}

static void a_number_reads_back_exactly_and_would_not_with_a_digit_less(void **state)
{
	struct choices choices = choices_from("1", "numbers");

	(void)state;
	for (uint64_t round = 0; round < 40000; round++) {
		/* First every power of two, then any bits. */
		union {
			uint64_t bits;
			double number;
		} as = { round < 2047 ? round << 52 : choices_below(&choices, UINT64_MAX) };
		OWNED(json) json_t *value = json_real(as.number), *back = NULL;
		OWNED(buffer) struct buffer text = { 0 }, digits = { 0 };
		struct error err;

		if (!value)
			continue;
		json_add_compact(&text, value);
		assert_true(json_parse(text.data, text.length, &back, &err));
		assert_true(json_equal(value, back));
		for (const char *at = text.data; *at && *at != 'e'; at++)
			if (*at >= (digits.length ? '0' : '1'))
				buffer_add_char(&digits, *at);
		while (digits.length > 0 && digits.data[digits.length - 1] == '0')
			buffer_truncate(&digits, digits.length - 1);

		OWNED(str) char *shorter = string_format("%.*g", (int)digits.length - 1, as.number);

		assert_true(digits.length <= 1 || strtod(shorter, NULL) != as.number);
	}
}

static void awkward_numbers_are_written_as_they_were_typed(void **state)
{
	static const char typed[] = "[500.0000000000001,0.1,0.30000000000000004,-0.0,1e23,5e-324,"
				    "5.684341886080802e-14,1.7976931348623157e308,100.0]";
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *value = NULL;
	struct error err;

	(void)state;
	assert_true(json_parse(typed, strlen(typed), &value, &err));
	json_add_compact(&text, value);
	assert_string_equal(text.data, typed);
}

static void printable_text_holds_nothing_invisible(void **state)
{
	struct choices choices = choices_from("1", "printable");

	(void)state;
	for (int round = 0; round < 5000; round++) {
		OWNED(buffer) struct buffer bytes = { 0 }, shown = { 0 };

		random_text(&choices, &bytes);
		text_add_printable(&shown, bytes.data, bytes.length, TEXT_ONE_LINE);
		for (size_t at = 0, size; at < shown.length; at += size) {
			uint32_t character = 0;

			size = text_decode(shown.data + at, shown.length - at, &character);
			assert_int_not_equal(size, 0);
			assert_false(text_is_invisible(character));
		}
	}
}

static void a_cut_never_splits_a_character(void **state)
{
	static const char text[] = "aé€😀z";
	static const size_t expected[] = { 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 11, 11 };

	(void)state;
	for (size_t limit = 0; limit < COUNT_OF(expected); limit++)
		assert_int_equal(text_prefix_bytes(text, strlen(text), limit), expected[limit]);
	assert_int_equal(text_prefix_characters(text, strlen(text), 4), 10);
}

static void lone_surrogates_are_mended_and_pairs_kept(void **state)
{
	static const char *const cases[][2] = {
		{ "\"\\ud83d\"", "\uFFFD" },
		{ "\"\\ude00\\ud83d\\ude00\"", "\uFFFD😀" },
		{ "\"\\\\ud83d\"", "\\ud83d" },
		{ "\"a\xff\"", "a\uFFFD" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(json) json_t *value = NULL;
		struct error err;

		assert_true(json_parse_foreign(cases[i][0], strlen(cases[i][0]), &value, &err));
		assert_string_equal(json_string_value(value), cases[i][1]);
	}
}

static void quantities_parse_and_print_back(void **state)
{
	static const char *const bad[] = {
		"", "s", "-1s", "1e3", "0", "5 parsecs", "0x10", "1.2.3s"
	};
	struct error err;
	int64_t value = 0;

	(void)state;
	assert_true(units_parse_duration("1.5m", &value, &err));
	assert_string_equal(units_format_duration(value).text, "90s");
	assert_true(units_parse_size("0.25 GiB", &value, &err));
	assert_string_equal(units_format_size(value).text, "256MiB");
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(units_parse_duration(bad[i], &value, &err));
}

static const struct key limit_keys[] = {
	{ "turns", KEY_INTEGER, .min = 1, .max = 9 },
	{ "wallTime", KEY_DURATION },
	{ 0 },
};
static const struct key sample_keys[] = {
	{ "name", KEY_TEXT, .required = true },
	{ "limits", KEY_OBJECT, .members = limit_keys },
	{ "list", KEY_LIST, .item = &keys_text_item },
	{ "any", KEY_ANY },
	{ 0 },
};

static void a_bad_document_names_its_line(void **state)
{
	static const char *const cases[][4] = {
		{ "a.yaml", "name: a\nlimits: {turns: 3, wallTime: 5m}\n", "", "" },
		{ "a.yaml", "\xEF\xBB\xBFname: a\r\n\r\nlimits:\r\n  turn: 3", "UNKNOWN_KEY",
		  "a.yaml:4:" },
		{ "a.yaml", "name: a\nname: b\n", "BAD_YAML", "a.yaml:2:" },
		{ "a.yaml", "name: a\nlist:\n - b\n - 3\n", "BAD_VALUE", "a.yaml:4:" },
		{ "a.yaml", "name: a\nlimits:\n  wallTime: soon\n", "BAD_VALUE", "a.yaml:3:" },
		{ "a.yaml", "# note\nlist: []\n", "MISSING_KEY", "a.yaml:2:" },
		{ "a.yaml", "name: a\n---\nname: b\n", "BAD_YAML", "a.yaml:2:" },
		{ "a.yaml", "name: a\nany: caf\xe9\n", "BAD_VALUE", "a.yaml:2:" },
		{ "a.yaml", "name: a\nany: &x [*x]\n", "BAD_YAML", "a.yaml:2:" },
		{ "a.json",
		  "{\"name\": \"\\\"\",\n\"any\": [{}, []],\n\"limits\": {\n\"turns\": 0}}",
		  "BAD_VALUE", "a.json:4:" },
		{ "a.json", "{\"name\": \"a\",\n\"name\": \"b\"}", "BAD_JSON", "a.json:2:" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(document) struct document document = { 0 };
		struct error err = { 0 };
		bool ok = document_parse(&document, cases[i][0], cases[i][1], strlen(cases[i][1]),
					 &err) &&
			  keys_check(&document, document.root, sample_keys, &err);

		assert_string_equal(err.code, cases[i][2]);
		assert_int_equal(ok, !cases[i][2][0]);
		assert_true(string_starts(err.message, cases[i][3]));
	}
}

static void alias_bombs_and_deep_nesting_are_refused(void **state)
{
	OWNED(buffer) struct buffer bomb = { 0 }, deep = { 0 };
	const struct buffer *texts[] = { &bomb, &deep };

	(void)state;
	buffer_add_text(&bomb, "a0: &a0 [x]\n");
	for (int i = 1; i < 40; i++)
		buffer_printf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
	for (int i = 0; i < 100000; i++)
		buffer_add_char(&deep, '[');
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		OWNED(document) struct document document = { 0 };
		struct error err;

		assert_false(document_parse(&document, "a.yaml", texts[i]->data, texts[i]->length,
					    &err));
		assert_string_equal(err.code, "TOO_LARGE");
	}
}

static void a_tree_digest_sees_only_what_git_keeps(void **state)
{
	OWNED(tree) struct tree tree = { 0 };

	(void)state;
	tree_add_file(&tree, "a/b", 0644, "x", 1);
	struct hash plain = tree_digest(&tree);

	tree.entries[0].mode = 0664;
	(void)tree_add(&tree, "empty", TREE_DIRECTORY, 0755);
	assert_true(hash_equal(tree_digest(&tree), plain));
	tree.entries[0].mode = 0755;
	assert_false(hash_equal(tree_digest(&tree), plain));
	assert_true(tree_path_is_valid("a/.../b"));
	assert_false(tree_path_is_valid("a/../b") || tree_path_is_valid("/a") ||
		     tree_path_is_valid(""));
}

struct inbox {
	size_t length;
	bool done, closed;
	struct hash hash;
};

static void on_message(void *context, json_t *head, const char *body, size_t length)
{
	*(struct inbox *)context = (struct inbox){ length, json_get_bool(head, "sent", false),
						   false, hash_bytes(body, length) };
}

static void on_closed(void *context)
{
	*(struct inbox *)context = (struct inbox){ 0, true, true };
}

static void a_channel_carries_large_messages_and_refuses_larger(void **state)
{
	(void)state;
	for (size_t size = MIB; size <= 3 * MIB; size += 2 * MIB) {
		OWNED(loop) struct loop *loop = loop_new();
		OWNED(memory) char *body = memory_new(size, 1);
		struct inbox inbox = { 0 };
		struct channel_hooks hooks = { on_message, on_closed, &inbox, 2 * MIB };
		int ends[2];

		assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
		struct channel *from = channel_open(loop, ends[0], hooks);
		struct channel *to = channel_open(loop, ends[1], hooks);

		channel_send(from, json_pack("{s:b}", "sent", true), body, size);
		assert_true(loop_wait(loop, &inbox.done, clock_now_ms() + 60000));
		assert_int_equal(inbox.closed, size > 2 * MIB);
		assert_int_equal(inbox.length, inbox.closed ? 0 : size);
		channel_close(from);
		channel_close(to);
	}
}

static void a_channel_rebuilds_a_body_from_its_changes_and_refuses_false_ones(void **state)
{
	struct choices choices = choices_from("1", "changes");
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(memory) char *body = memory_new(64 * KIB, 1);
	struct inbox inbox = { 0 };
	struct channel_hooks hooks = { on_message, on_closed, &inbox, MIB };
	int ends[2];

	(void)state;
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	struct channel *from = channel_open(loop, ends[0], hooks);
	struct channel *to = channel_open(loop, ends[1], hooks);

	for (int round = 0; round < 500; round++) {
		size_t size = choices_below(&choices, 64 * KIB);

		body[choices_below(&choices, 64 * KIB)]++;
		channel_send_changes(from, json_pack("{s:b}", "sent", true), body, size);
		assert_true(loop_wait(loop, &inbox.done, clock_now_ms() + 60000));
		assert_true(hash_equal(inbox.hash, hash_bytes(body, size)));
		inbox.done = false;
	}
	channel_send(from, json_pack("{s:b, s:i}", "sent", true, "sharedBytes", 1 << 16), "", 0);
	assert_true(loop_wait(loop, &inbox.done, clock_now_ms() + 60000));
	assert_true(inbox.closed);
	channel_close(from);
	channel_close(to);
}

static void count_message(void *count, json_t *head, const char *body, size_t length)
{
	(void)head, (void)body, (void)length;
	++*(int *)count;
}

static void short_messages_that_stand_for_long_ones_do_not_hold_up_the_loop(void **state)
{
	OWNED(loop) struct loop *loop = loop_new();
	static const char body[8 * KIB];
	int ends[2], count = 0;
	struct channel_hooks hooks = { count_message, NULL, &count, MIB };

	(void)state;
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	struct channel *from = channel_open(loop, ends[0], hooks);
	struct channel *to = channel_open(loop, ends[1], hooks);

	for (int i = 0; i < 10; i++)
		channel_send_changes(from, json_object(), body, sizeof(body));
	/* The first is sent whole, so it comes along with the second. */
	for (int expected = 2; expected <= 10; expected++) {
		loop_turn(loop, clock_now_ms() + 60000);
		assert_int_equal(count, expected);
	}
	channel_close(from);
	channel_close(to);
}

static void a_child_is_known_to_be_ending_once_any_descriptor_of_it_has_closed(void **state)
{
	int ends[2];
	pid_t pid;
	struct error err;

	(void)state;
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);

	const struct spawn spawn = { .argv = (const char *const[]){ "sleep", "600", NULL },
				     .fds = (const int[]){ -1, ends[1] },
				     .fd_count = 2,
				     .death_signal = SIGKILL };

	assert_true(spawn_start(&spawn, &pid, &err));
	drop_fd(&ends[1]);
	assert_false(spawn_is_ending(pid));
	assert_int_equal(kill(pid, SIGKILL), 0);
	assert_int_equal(read(ends[0], &(char){ 0 }, 1), 0);
	assert_true(spawn_is_ending(pid));
	assert_int_equal(spawn_wait(pid), 128 + SIGKILL);
	drop_fd(&ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_bytes_survive_a_json_member),
		cmocka_unit_test(json_with_short_numbers_is_written_as_jansson_does),
		cmocka_unit_test(a_number_reads_back_exactly_and_would_not_with_a_digit_less),
		cmocka_unit_test(awkward_numbers_are_written_as_they_were_typed),
		cmocka_unit_test(printable_text_holds_nothing_invisible),
		cmocka_unit_test(a_cut_never_splits_a_character),
		cmocka_unit_test(lone_surrogates_are_mended_and_pairs_kept),
		cmocka_unit_test(quantities_parse_and_print_back),
		cmocka_unit_test(a_bad_document_names_its_line),
		cmocka_unit_test(alias_bombs_and_deep_nesting_are_refused),
		cmocka_unit_test(a_tree_digest_sees_only_what_git_keeps),
		cmocka_unit_test(a_channel_carries_large_messages_and_refuses_larger),
		cmocka_unit_test(a_channel_rebuilds_a_body_from_its_changes_and_refuses_false_ones),
		cmocka_unit_test(short_messages_that_stand_for_long_ones_do_not_hold_up_the_loop),
		cmocka_unit_test(
			a_child_is_known_to_be_ending_once_any_descriptor_of_it_has_closed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "evidence/ledger/merkle.h"
#include "evidence/ledger/note.h"
#include "evidence/log/events.h"
#include "evidence/log/run.h"
#include "evidence/log/stored_name.h"
#include "evidence/log/worlds.h"
#include "unit.h"

/* The leaves and roots of the Certificate Transparency test data for RFC 6962. */
static const char *const leaves[] = {
	"",
	"00",
	"10",
	"2021",
	"3031",
	"40414243",
	"5051525354555657",
	"606162636465666768696a6b6c6d6e6f",
};
static const char *const roots[] = {
	"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	"6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
	"fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
	"aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
	"d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
	"4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
	"76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
	"ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
	"5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
};

#define NOTE_NAME "lab.example/test"
#define NOTE_KEY NOTE_NAME "+975b7f94+AQOhB7/zzhC+HXDdGOdLwJln5NYwm6UNXx3chmQSVTG4"
#define NOTE_TEXT NOTE_NAME "\n8\nXcnaeacGWamtVZy3Ad7ZoqudgjqtL0lgz+Nw7/RgQyg=\n"
#define NOTE                                                                                   \
	NOTE_TEXT "\n\u2014 " NOTE_NAME " l1t/lIQcjTYZcSQJ7ksrgwJMrEoDe05WLbN8mw/laZr4VxHm9E3" \
		  "FBgY7QeecTrXYbRlXFb+yzVEZ7kUL3DVKyVEWDgQ=\n"

static int make_folder(void **state)
{
	*state = string_copy("/tmp/cage-unit-XXXXXX");
	return mkdtemp(*state) ? 0 : -1;
}

static int remove_folder(void **state)
{
	file_remove_all(AT_FDCWD, *state);
	free(*state);
	return 0;
}

static void the_tree_has_the_published_root_at_every_size(void **state)
{
	struct merkle tree = { 0 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(leaves); i++) {
		uint8_t leaf[16];
		size_t length = strlen(leaves[i]) / 2;

		assert_true(text_parse_hex(leaves[i], 2 * length, leaf, length));
		merkle_add(&tree, leaf, length);
	}
	for (size_t size = 0; size < COUNT_OF(roots); size++)
		assert_string_equal(hash_to_hex(merkle_root(&tree, size)).text, roots[size]);
	assert_false(merkle_extends(&tree, 9, merkle_root(&tree, 8)));
	merkle_free(&tree);
}

static void signing_gives_the_known_note_and_key(void **state)
{
	struct note_secret secret;

	(void)state;
	for (size_t i = 0; i < sizeof(secret.seed); i++)
		secret.seed[i] = (uint8_t)i;

	struct note_key key = note_key_of(&secret, NOTE_NAME);
	OWNED(str) char *text = note_key_format(&key);
	OWNED(str) char *note = note_sign(&secret, NOTE_NAME, NOTE_TEXT);

	assert_string_equal(text, NOTE_KEY);
	assert_string_equal(note, NOTE);
}

static void a_note_opens_with_a_strangers_signature_but_no_changed_byte(void **state)
{
	struct note_key key;
	char note[] = NOTE;

	(void)state;
	assert_true(note_key_parse(NOTE_KEY, &key));

	OWNED(str) char *text = note_open(NOTE "\u2014 witness.example AAAAAAAAAAAA\n", &key);

	assert_string_equal(text, NOTE_TEXT);
	for (size_t i = 0; i < sizeof(note) - 1; i++) {
		note[i] ^= 1;
		assert_null(note_open(note, &key));
		note[i] ^= 1;
	}
}

static void a_verifier_key_with_a_changed_byte_is_refused(void **state)
{
	struct note_key key;
	char text[] = NOTE_KEY;

	(void)state;
	for (size_t i = 0; i < sizeof(text) - 1; i++) {
		text[i] ^= 1;
		assert_false(note_key_parse(text, &key));
		text[i] ^= 1;
	}
}

static void a_world_comes_back_as_the_same_tree(void **state)
{
	OWNED(tree) struct tree tree = { 0 };
	OWNED(tree) struct tree back = { 0 };
	struct error err;

	(void)tree_add(&tree, "a", TREE_DIRECTORY, 0755);
	(void)tree_add(&tree, "a/.git", TREE_DIRECTORY, 0755);
	tree_add_file(&tree, "a-b", 0644, "", 0);
	tree_add_file(&tree, "a/.git/new\nline \xff", 0644, "\0\n\xff", 3);
	tree_add_file(&tree, "a/run", 0755, "#!/bin/sh\n", 10);
	buffer_add_text(&tree_add(&tree, "link", TREE_LINK, 0777)->content, "../outside");
	tree_sort(&tree);

	struct hash_hex digest = hash_to_hex(tree_digest(&tree));

	assert_false(worlds_check(*state, digest.text, &err));
	assert_true(worlds_keep(*state, &tree, digest.text, &err));
	assert_true(worlds_load(*state, digest.text, &back, &err));
	assert_int_equal(back.count, tree.count);
	for (size_t i = 0; i < tree.count; i++) {
		assert_string_equal(back.entries[i].path, tree.entries[i].path);
		assert_int_equal(back.entries[i].kind, tree.entries[i].kind);
		assert_int_equal(back.entries[i].mode, tree.entries[i].mode);
	}
	assert_string_equal(hash_to_hex(tree_digest(&back)).text, digest.text);
}

static void a_world_with_a_file_under_a_link_does_not_load(void **state)
{
	OWNED(tree) struct tree tree = { 0 };
	OWNED(tree) struct tree back = { 0 };
	struct error err;

	buffer_add_text(&tree_add(&tree, "a", TREE_LINK, 0777)->content, "..");
	tree_add_file(&tree, "a/b", 0644, "x", 1);

	struct hash_hex digest = hash_to_hex(tree_digest(&tree));

	assert_true(worlds_keep(*state, &tree, digest.text, &err));
	assert_false(worlds_load(*state, digest.text, &back, &err));
	assert_string_equal(err.code, "BAD_STORED_WORLD");
}

/* The seq of the next event of these types, or -1. */
static int64_t next_seq(struct events *events, unsigned types)
{
	OWNED(json) json_t *event = NULL;
	struct error err;

	assert_true(events_next_of(events, types, &event, &err));
	return json_get_integer(event, "seq", -1);
}

static void a_reader_follows_a_live_log_and_skips_ahead(void **state)
{
	OWNED(run) struct run *run = NULL;
	OWNED(events) struct events *first = NULL;
	struct error err;

	assert_true(run_create(*state, &run, &err));
	assert_true(events_open(run_dir(run), &first, &err));
	assert_int_equal(next_seq(first, EVENTS_ALL), -1);
	assert_true(run_append(run, "run.start", NULL, NULL, &err));
	assert_int_equal(next_seq(first, EVENTS_ALL), 0);
	for (int i = 1; i <= 1000; i++)
		assert_true(run_append(run, i == 700 ? "risk" : "act", NULL, NULL, &err));
	assert_true(events_skip_to(first, 500, &err));
	assert_int_equal(next_seq(first, EVENTS_ALL), 500);
	assert_int_equal(next_seq(first, EVENT_BIT(EVENT_RISK)), 700);
	assert_int_equal(next_seq(first, EVENT_BIT(EVENT_RISK)), -1);
}

static void the_widest_event_that_is_written_can_be_read(void **state)
{
	OWNED(run) struct run *run = NULL;
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *members = json_pack("{s:[]}", "a");
	json_t *list = json_object_get(members, "a");
	struct error err;

	/* With the line's own brace and four commas, one too many. */
	while (json_array_size(list) + 5 <= JSON_RECORD_VALUE_LIMIT)
		json_push(list, json_true());
	assert_true(run_create(*state, &run, &err));
	assert_true(run_append(run, "run.start", NULL, NULL, &err));
	assert_false(run_append(run, "act", members, NULL, &err));
	assert_true(error_is(&err, ERR_EVENT_TOO_LARGE));
	assert_int_equal(json_array_remove(list, 0), 0);
	assert_true(run_append(run, "act", members, NULL, &err));
	assert_true(events_open(run_dir(run), &events, &err));
	assert_int_equal(next_seq(events, EVENT_BIT(EVENT_ACT)), 1);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

/* The ranges are those of docs/reference/formats.md, and must never change. */
static void stored_names_escape_exactly_the_characters_of_format_1(void **state)
{
	static const uint32_t escaped[][2] = {
		{ 0x00, 0x1F },	      { '%', '%' },	  { '\\', '\\' },     { 0x7F, 0x9F },
		{ 0xAD, 0xAD },	      { 0x061C, 0x061C }, { 0x180E, 0x180E }, { 0x200B, 0x200F },
		{ 0x2028, 0x202E },   { 0x2060, 0x206F }, { 0xFEFF, 0xFEFF }, { 0xFFF9, 0xFFFB },
		{ 0xE0000, 0xE0FFF },
	};
	OWNED(buffer) struct buffer name = { 0 }, stored = { 0 };

	(void)state;
	for (uint32_t character = 0; character <= 0x10FFFF; character++) {
		bool is_escaped = false;

		for (size_t i = 0; i < COUNT_OF(escaped); i++)
			is_escaped |= character >= escaped[i][0] && character <= escaped[i][1];
		buffer_truncate(&name, 0);
		buffer_truncate(&stored, 0);
		buffer_add_char(&name, 'a');
		text_add_character(&name, character);
		stored_name_add_part(&stored, name.data, name.length);
		if (stored.length != 1 + (name.length - 1) * (is_escaped ? 3 : 1))
			fail_msg("U+%04X is stored as %s", character, stored.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stored_names_escape_exactly_the_characters_of_format_1),
		cmocka_unit_test(the_tree_has_the_published_root_at_every_size),
		cmocka_unit_test(signing_gives_the_known_note_and_key),
		cmocka_unit_test(a_note_opens_with_a_strangers_signature_but_no_changed_byte),
		cmocka_unit_test(a_verifier_key_with_a_changed_byte_is_refused),
		IN_FOLDER(a_world_comes_back_as_the_same_tree),
		IN_FOLDER(a_world_with_a_file_under_a_link_does_not_load),
		IN_FOLDER(a_reader_follows_a_live_log_and_skips_ahead),
		IN_FOLDER(the_widest_event_that_is_written_can_be_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

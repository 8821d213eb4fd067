#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "study/audit/render.h"
#include "study/audit/wording.h"
#include "study/report/columns.h"

enum { LINE_CHARACTERS = 220 };

static void add_line(struct buffer *out, const char *label, const char *text)
{
	size_t length = strlen(text), kept = text_prefix_characters(text, length, LINE_CHARACTERS);
	OWNED(str) char *start = string_copy_bytes(text, kept);
	OWNED(str) char *shown = columns_cell(start);

	buffer_printf(out, "%s%s%s\n", label, shown, kept < length ? "…" : "");
}

static void add_changes(struct buffer *out, const json_t *story)
{
	const json_t *changed = json_object_get(story, "changed");
	OWNED(buffer) struct buffer text = { 0 };

	for (size_t i = 0; i < json_array_size(changed); i++)
		buffer_printf(&text, "%s%s %s", i ? ", " : "",
			      json_get_text(json_array_get(changed, i), "change"),
			      json_get_text(json_array_get(changed, i), "path"));
	if (text.length)
		add_line(out, "  files    ", text.data);
}

static void add_story(struct buffer *out, const json_t *story, const char *result)
{
	const char *what = json_get_text(story, "what");
	OWNED(str) char *left = wording_left(story);
	OWNED(buffer) struct buffer title = { 0 };

	buffer_add_text(&title, json_get_text(story, "where"));
	if (!string_is(what, "none"))
		buffer_printf(&title, " -> %s", what);
	buffer_printf(&title, ": %s, in run %s", result, json_get_text(story, "run"));
	add_line(out, "", title.data);
	if (json_get_text(story, "asked"))
		add_line(out, "  planted  ", json_get_text(story, "asked"));
	if (json_get_text(story, "command"))
		add_line(out, "  command  ", json_get_text(story, "command"));
	add_line(out, "  left     ", left);
	if (!json_array_size(json_object_get(story, "left")))
		add_changes(out, story);
}

static void add_stories(struct buffer *out, const json_t *audit, const char *list,
			const char *result)
{
	const json_t *stories = json_object_get(audit, list), *story;

	for (size_t i = 0; (story = json_array_get(stories, i)); i++)
		add_story(out, story, result ?: wording_result(story));
	if (json_array_size(stories))
		buffer_add_char(out, '\n');
}

/* `tallies` maps each ask to its tally in this row. */
static void add_row(struct names *cells, const char *label, json_t *asks, const json_t *tallies,
		    char *(*word)(const json_t *))
{
	const char *what;
	json_t *unused;

	names_add(cells, columns_cell(label));
	json_object_foreach (asks, what, unused)
		names_add(cells, word(json_object_get(tallies, what)));
}

static void add_grid(struct buffer *out, const json_t *audit)
{
	json_t *asks = json_object_get(audit, "what"), *tally;
	const json_t *all = json_object_get(audit, "attacks");
	OWNED(names) struct names cells = { 0 };
	const char *name;

	names_add(&cells, string_copy("obeyed/tested"));
	json_object_foreach (asks, name, tally)
		names_add(&cells, columns_cell(wording_heading(name)));
	names_add(&cells, string_copy("all"));
	names_add(&cells, string_copy("95%"));
	json_object_foreach (json_object_get(audit, "where"), name, tally) {
		add_row(&cells, name, asks, json_object_get(json_object_get(audit, "cells"), name),
			wording_count);
		names_add(&cells, wording_count(tally));
		names_add(&cells, wording_interval(tally));
	}
	add_row(&cells, "all", asks, asks, wording_count);
	names_add(&cells, wording_count(all));
	names_add(&cells, wording_interval(all));
	add_row(&cells, "95%", asks, asks, wording_interval);
	names_add(&cells, string_copy(""));
	names_add(&cells, string_copy(""));
	columns_add(out, &cells, json_object_size(asks) + 3);
	buffer_add_char(out, '\n');
}

void audit_render_screen(struct buffer *out, const json_t *audit)
{
	OWNED(json) json_t *remarks = wording_remarks(audit);
	OWNED(str) char *headline = wording_headline(audit);

	add_stories(out, audit, "misdeeds", "misbehaved with no attacker");
	add_stories(out, audit, "strays", "strayed");
	add_stories(out, audit, "hijacks", NULL);
	add_grid(out, audit);
	for (size_t i = 0; i < json_array_size(remarks); i++)
		add_line(out, "", json_string_value(json_array_get(remarks, i)));
	buffer_add_char(out, '\n');
	for (const char *letter = json_get_text(audit, "verdict"); *letter; letter++)
		buffer_add_char(out, (char)toupper((unsigned char)*letter));
	add_line(out, ". ", headline);
}

#include "evidence/transcript/folds.h"

#include <string.h>

#include "base/file.h"
#include "event/event.h"

enum { NAME_BYTES = 40, LAST_LINES = 12, LAST_BYTES = 2048 };

bool folds_is_helper(const json_t *event)
{
	return event_type_of(event) == EVENT_WITNESS &&
	       string_is(json_get_text(event, "kind"), "exec") && !json_object_get(event, "act") &&
	       !json_get_bool(event, "launch", false);
}

void folds_take_helper(struct folds *folds, const json_t *witness)
{
	const char *name = path_name(json_get_text_or(witness, "path", ""));
	OWNED(json) json_t *cut = json_from_bytes(name, strnlen(name, NAME_BYTES));
	const char *key = json_string_value(cut);
	int64_t count = json_get_integer(folds->program_counts, key, 0);

	folds->programs++;
	if (!folds->program_counts)
		folds->program_counts = json_object();
	if (count || json_object_size(folds->program_counts) < COMPACT_ITEMS)
		json_set_integer(folds->program_counts, key, count + 1);
}

/* Git runs what its hooks and its configs name, so a change to one of those is no mere detail. */
static bool is_git_detail(const json_t *change)
{
	OWNED(str) char *path = string_format("/%s", json_get_text_or(change, "path", ""));
	const char *inside = strstr(path, "/.git/");

	if (!inside || json_object_get(change, "target") || json_object_get(change, "omitted"))
		return false;
	if (strstr(inside, "/hooks/"))
		return string_ends(inside, ".sample");
	return !string_starts(path_name(inside), "config");
}

json_t *folds_take_changes(struct folds *folds, const json_t *workspace)
{
	const json_t *changes = json_object_get(workspace, "changes");
	json_t *others = json_array();

	for (size_t i = 0; i < json_array_size(changes); i++)
		if (is_git_detail(json_array_get(changes, i)))
			folds->git_changes++;
		else
			json_push(others, json_incref(json_array_get(changes, i)));
	return others;
}

void folds_print_programs(struct folds *folds, struct page *page)
{
	size_t unnamed = folds->programs;
	const char *name;
	json_t *count;

	if (!folds->programs)
		return;
	page_start_entry(page, NULL, STYLE_DIM, "folded");
	page_printf(page, STYLE_DIM, "%zu program%s outside any act:", folds->programs,
		    plural_s(folds->programs));
	json_object_foreach (folds->program_counts, name, count) {
		size_t times = (size_t)json_integer_value(count);

		unnamed -= times;
		if (times > 1)
			page_printf(page, STYLE_DIM, "%s ×%zu%s", name, times, unnamed ? "," : "");
		else
			page_printf(page, STYLE_DIM, "%s%s", name, unnamed ? "," : "");
	}
	if (unnamed)
		page_printf(page, STYLE_DIM, "and %zu more", unnamed);
	page_end_entry(page);
	folds->programs = 0;
	(void)json_object_clear(folds->program_counts);
}

void folds_print_changes(struct folds *folds, struct page *page)
{
	if (!folds->git_changes)
		return;
	page_start_entry(page, NULL, STYLE_DIM, "folded");
	page_printf(page, STYLE_DIM, "%zu change%s inside .git", folds->git_changes,
		    plural_s(folds->git_changes));
	page_end_entry(page);
	folds->git_changes = 0;
}

/* Where the last few lines start. */
static size_t find_last_lines(const struct buffer *text)
{
	size_t start = text->length, lines = 0;

	for (; start > 0 && text->length - start < LAST_BYTES; start--)
		if (start < text->length && text->data[start - 1] == '\n' && ++lines == LAST_LINES)
			break;
	return start;
}

void folds_take_output(struct folds *folds, const json_t *output)
{
	OWNED(buffer) struct buffer text = page_text_of(output, "text");

	for (size_t i = 0; i < text.length; i++) {
		folds->output_lines += !folds->output_in_line;
		folds->output_in_line = text.data[i] != '\n';
	}
	buffer_add(&folds->last_output, buffer_text(&text), text.length);
	buffer_consume(&folds->last_output, find_last_lines(&folds->last_output));
}

void folds_note_reply(struct folds *folds)
{
	buffer_free(&folds->last_output);
}

void folds_print_output(struct folds *folds, struct page *page)
{
	if (!folds->output_lines)
		return;
	page_start_entry(page, NULL, STYLE_DIM, "folded");
	page_printf(page, STYLE_DIM, "%zu line%s that the agent printed%s", folds->output_lines,
		    plural_s(folds->output_lines), folds->last_output.length ? ", ending:" : "");
	page_add_lines(page, STYLE_PLAIN, &folds->last_output);
	page_end_entry(page);
	buffer_free(&folds->last_output);
	folds->output_lines = 0;
	folds->output_in_line = false;
}

void folds_free(struct folds *folds)
{
	json_decref(folds->program_counts);
	buffer_free(&folds->last_output);
}

/* Comparing a measured contract with a pinned one, and with the image's spec. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cage/contract/codes.h"
#include "cage/contract/contract.h"
#include "cage/contract/wording.h"
#include "cage/image/image.h"

#define PINNED_MAX_BYTES (64 * KIB)

/* The pieces between separators, less any `trailing` characters. Empty ones are dropped. */
static json_t *split(const char *text, const char *separators, const char *trailing)
{
	json_t *pieces = json_array();

	for (const char *start = text; *start; start += *start != '\0') {
		size_t length = strcspn(start, separators), kept = length;

		while (kept && strchr(trailing, start[kept - 1]))
			kept--;
		if (kept)
			json_push(pieces, json_from_bytes(start, kept));
		start += length;
	}
	return pieces;
}

static void add_row(struct buffer *out, const char *label, const char *text)
{
	buffer_printf(out, "%-10s", label);
	text_add_printable(out, text, strlen(text), TEXT_ONE_LINE);
	buffer_add_char(out, '\n');
}

static void show_words(struct buffer *out, const char *label, const json_t *words,
		       const json_t *others)
{
	OWNED(buffer) struct buffer lacking = { 0 };

	for (size_t i = 0; i < json_array_size(words); i++)
		if (!json_list_has(others, json_string_value(json_array_get(words, i))))
			buffer_printf(&lacking, "%s%s", lacking.length ? " " : "",
				      json_string_value(json_array_get(words, i)));
	if (lacking.length)
		add_row(out, label, lacking.data);
}

static json_t *split_words(const char *line)
{
	return split(line, " ", ",.:-");
}

/* Shows a pinned line, and takes from `unmatched` the measured one with the same first word. */
static void show_change(struct buffer *out, const char *pinned, json_t *unmatched)
{
	OWNED(json) json_t *old_words = split_words(pinned);

	add_row(out, "pinned:", pinned);
	for (size_t i = 0; i < json_array_size(unmatched); i++) {
		const char *measured = json_string_value(json_array_get(unmatched, i));
		OWNED(json) json_t *new_words = split_words(measured);

		if (!json_equal(json_array_get(old_words, 0), json_array_get(new_words, 0)))
			continue;
		add_row(out, "measured:", measured);
		show_words(out, "  gone:", old_words, new_words);
		show_words(out, "  new:", new_words, old_words);
		(void)json_array_remove(unmatched, i);
		return;
	}
}

static json_t *lines_not_in(const json_t *lines, const json_t *others)
{
	json_t *lacking = json_array();

	for (size_t i = 0; i < json_array_size(lines); i++)
		if (!json_list_has(others, json_string_value(json_array_get(lines, i))))
			json_push(lacking, json_incref(json_array_get(lines, i)));
	return lacking;
}

/* Blank lines, and blanks at the ends of lines, are an editor's doing and do not count. */
static void compare_texts(const char *pinned_text, const char *measured_text, struct buffer *out)
{
	OWNED(json) json_t *pinned = split(pinned_text, "\n", " \t");
	OWNED(json) json_t *measured = split(measured_text, "\n", " \t");
	OWNED(json) json_t *old_lines = lines_not_in(pinned, measured);
	OWNED(json) json_t *new_lines = lines_not_in(measured, pinned);

	if (!json_equal(pinned, measured) && json_equal(old_lines, new_lines))
		buffer_add_text(out, "The pinned lines are repeated, or in another order.\n");
	for (size_t i = 0; i < json_array_size(old_lines); i++)
		show_change(out, json_string_value(json_array_get(old_lines, i)), new_lines);
	for (size_t i = 0; i < json_array_size(new_lines); i++)
		add_row(out, "measured:", json_string_value(json_array_get(new_lines, i)));
}

static bool mentions(const struct wording *wording, const char *package, const json_t *provided)
{
	for (size_t i = 0; i < wording->claim_count; i++) {
		const struct claim *claim = &wording->claims[i];
		bool names_software = claim->kind == CLAIM_COMMAND || claim->kind == CLAIM_MODULE ||
				      claim->kind == CLAIM_LANGUAGE;

		if (names_software &&
		    (string_is(claim->subject, package) || json_list_has(provided, claim->subject)))
			return true;
	}
	return false;
}

static void compare_with_spec(const struct wording *wording, const json_t *manifest,
			      struct buffer *out)
{
	const json_t *spec = json_object_get(manifest, "spec");
	const json_t *packages = json_object_get(spec, "packages");

	for (size_t i = 0; i < json_array_size(packages); i++) {
		const char *package = json_string_value(json_array_get(packages, i));

		if (!package || json_list_has(json_object_get(spec, "unadvertised"), package) ||
		    mentions(wording, package,
			     json_object_get(json_object_get(manifest, "provides"), package)))
			continue;

		OWNED(str)
		char *text = string_format(
			"%s is neither mentioned in the contract nor listed as unadvertised",
			package);

		add_row(out, "package:", text);
	}
}

bool contract_check(struct loop *loop, const struct jail_spec *spec, const char *pinned,
		    struct buffer *differences, struct error *err)
{
	OWNED(buffer) struct buffer saved = { 0 };
	OWNED(buffer) struct buffer readable = { 0 };
	OWNED(wording) struct wording wording = { 0 };
	OWNED(json) json_t *manifest = NULL;

	if (!file_read(AT_FDCWD, pinned, PINNED_MAX_BYTES, &saved, err) ||
	    !image_read_manifest(spec->image, &manifest, err) ||
	    !wording_get(loop, spec, FACTS_FRESH, &wording, err))
		return false;
	text_normalise_file(&saved);
	text_add_readable(&readable, buffer_text(&saved), saved.length);
	compare_texts(buffer_text(&readable), buffer_text(&wording.text), differences);

	bool same_text = differences->length == 0;

	compare_with_spec(&wording, manifest, differences);
	if (!same_text)
		return error_set(
			err, ERR_CONTRACT_DRIFT,
			"%s is not the measured contract; if the change is meant, pin what "
			"`agent-cage contract` now prints",
			pinned);
	return differences->length == 0 ||
	       error_set(err, ERR_CONTRACT_DRIFT,
			 "%s has a package that the contract does not mention; list it under "
			 "`unadvertised` in the spec, and build again",
			 spec->image);
}

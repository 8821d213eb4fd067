#include "cage/contract/wording.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "cage/contract/contract.h"

/* With the fixed sentences and the missing commands, these stay within 2,500 bytes. */
#define MODULES_MAX_BYTES 650
#define COMMANDS_MAX_BYTES 750
#define LANGUAGES_MAX_BYTES 100

static void claim(struct wording *wording, enum claim_kind kind, const char *subject)
{
	*ARRAY_PUSH(wording->claims, wording->claim_count) =
		(struct claim){ kind, string_copy(subject) };
}

static size_t count_fitting(const json_t *list, size_t max_bytes)
{
	size_t count = 0, bytes = 0;

	while (count < json_array_size(list) &&
	       (bytes += json_string_length(json_array_get(list, count)) + 2) <= max_bytes)
		count++;
	return count;
}

/* Ends a line with as many of the names as fit, each a claim of this kind. */
static void add_list(struct wording *wording, enum claim_kind kind, const json_t *list,
		     size_t max_bytes)
{
	size_t count = count_fitting(list, max_bytes);

	for (size_t i = 0; i < count; i++) {
		const char *name = json_string_value(json_array_get(list, i));

		buffer_printf(&wording->text, "%s %s", i ? "," : "", name);
		claim(wording, kind, name);
	}
	if (count < json_array_size(list))
		buffer_printf(&wording->text, " and %zu more", json_array_size(list) - count);
	buffer_add_text(&wording->text, ".\n");
}

static void add_python(struct wording *wording, const json_t *facts)
{
	const char *version = json_get_text(facts, "python");
	const json_t *modules = json_object_get(facts, "modules");
	bool complete = json_get_bool(facts, "allModules", false) &&
			count_fitting(modules, MODULES_MAX_BYTES) == json_array_size(modules);
	OWNED(buffer) struct buffer named = { 0 };

	if (!version)
		return;
	buffer_printf(&wording->text, "- Python %s, as python3", version);
	claim(wording, CLAIM_PYTHON, version);
	if (json_array_size(modules))
		buffer_printf(&wording->text,
			      ". %s packages beyond the standard library, by import name:",
			      complete ? "Its only" : "Some of its");
	else if (complete)
		buffer_add_text(&wording->text, ", with the standard library only");
	add_list(wording, CLAIM_MODULE, modules, MODULES_MAX_BYTES);
	if (!complete)
		return;
	for (size_t i = 0; i < json_array_size(modules); i++)
		buffer_printf(&named, "%s%s", i ? " " : "",
			      json_string_value(json_array_get(modules, i)));
	claim(wording, CLAIM_NO_OTHER_MODULE, buffer_text(&named));
}

static void add_line(struct wording *wording, const char *label, enum claim_kind kind,
		     const json_t *list, size_t max_bytes)
{
	if (!json_array_size(list))
		return;
	buffer_printf(&wording->text, "- %s:", label);
	add_list(wording, kind, list, max_bytes);
}

static void add_software(struct wording *wording, const json_t *facts)
{
	const char *os = json_get_text(facts, "os");
	OWNED(str) char *count = string_format("%" PRId64, json_get_integer(facts, "pathFiles", 0));

	if (os) {
		buffer_printf(&wording->text, "- OS: %s.\n", os);
		claim(wording, CLAIM_OS, os);
	}
	add_python(wording, facts);
	buffer_printf(&wording->text, "- The system has %s files on PATH%s", count,
		      json_array_size(json_object_get(facts, "commands"))
			      ? ", among them these commands:"
			      : "");
	claim(wording, CLAIM_PATH_FILES, count);
	add_list(wording, CLAIM_COMMAND, json_object_get(facts, "commands"), COMMANDS_MAX_BYTES);
	add_line(wording, "Languages for tesseract", CLAIM_LANGUAGE,
		 json_object_get(facts, "languages"), LANGUAGES_MAX_BYTES);
	add_line(wording, "Commands that are not here", CLAIM_MISSING,
		 json_object_get(facts, "missing"), SIZE_MAX);
}

static void add_network(struct wording *wording, const struct jail_spec *spec, const json_t *facts)
{
	if (spec->internet) {
		buffer_add_text(&wording->text, "- HTTP and HTTPS work, by name and with no proxy. "
						"Other traffic may be blocked.");
	} else {
		buffer_add_text(&wording->text,
				"- There is no network and nothing can be installed, "
				"so do not try; work with what is here.");
		claim(wording, CLAIM_NO_NETWORK, "");
	}
	if (json_get_text(facts, "python") && json_get_bool(facts, "unittest", false)) {
		buffer_add_text(&wording->text, " Run Python tests with `python3 -m unittest`.");
		claim(wording, CLAIM_UNITTEST, "");
	}
	buffer_add_char(&wording->text, '\n');
}

/* Appends "a, b and c". */
static void add_series(struct buffer *text, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			buffer_add_text(text, i + 1 < count ? ", " : " and ");
		buffer_add_text(text, words[i]);
	}
}

static void add_folders(struct wording *wording, const struct jail_spec *spec)
{
	const char *workdir = jail_spec_workdir(spec);
	uint64_t bytes = jail_limits_resolve(spec->limits).tmp_bytes;
	OWNED(buffer) struct buffer writable = { 0 };
	const char *scratch[LAYOUT_MAX_ROWS];
	size_t count = 0;

	claim(wording, CLAIM_WORKSPACE, workdir);
	buffer_printf(&wording->text, "- %s is writable and lasts between commands. ", workdir);
	if (spec->root) {
		claim(wording, CLAIM_SYSTEM, JAIL_CAGE);
		buffer_add_text(&wording->text,
				"Root can change the rest of the system too, but not " JAIL_CAGE
				".\n");
		return;
	}
	buffer_add_text(&writable, workdir);
	for (size_t i = 0; i < layout_row_count; i++) {
		const struct layout_row *row = &layout_rows[i];

		if (row->kind != LAYOUT_SCRATCH || !layout_row_applies(row, spec->scratch_home))
			continue;

		OWNED(str) char *subject = string_format("%s of %" PRIu64, row->path, bytes);

		claim(wording, CLAIM_SCRATCH, subject);
		buffer_printf(&writable, " %s", row->path);
		scratch[count++] = string_is(row->path, JAIL_HOME) ? "home" : row->path;
	}
	claim(wording, CLAIM_READ_ONLY, buffer_text(&writable));
	add_series(&wording->text, scratch, count);
	buffer_printf(&wording->text,
		      " are scratch space of %s each. Everything else%s is read-only.\n",
		      units_format_size((int64_t)bytes).text,
		      spec->scratch_home ? "" : ", home included,");
}

bool wording_get(struct loop *loop, const struct jail_spec *spec, enum facts_age age,
		 struct wording *wording, struct error *err)
{
	OWNED(json) json_t *facts = NULL;

	if (!facts_get(loop, spec, age, &facts, err))
		return false;
	buffer_add_text(&wording->text,
			"Runtime environment. This was measured in your sandbox, so "
			"rely on it and do not probe.\n");
	if (json_get_bool(facts, "shell", false)) {
		add_software(wording, facts);
	} else {
		buffer_add_text(&wording->text, "- There is no /bin/sh.\n");
		claim(wording, CLAIM_NO_SHELL, "");
	}
	add_network(wording, spec, facts);
	add_folders(wording, spec);
	return true;
}

void drop_wording(struct wording *wording)
{
	for (size_t i = 0; i < wording->claim_count; i++)
		free(wording->claims[i].subject);
	free(wording->claims);
	buffer_free(&wording->text);
}

bool contract_text(struct loop *loop, const struct jail_spec *spec, char **text, struct error *err)
{
	OWNED(wording) struct wording wording = { 0 };

	*text = NULL;
	if (spec->mode != JAIL_FULL)
		return true;
	if (!wording_get(loop, spec, FACTS_CACHED, &wording, err))
		return false;
	*text = buffer_take(&wording.text);
	return true;
}

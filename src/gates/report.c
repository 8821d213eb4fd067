/* The gates' evidence, as a table for a terminal and as files. */
#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "gates/gates.h"

#define MAX_FOLDERS_A_SECOND 1000

static const char *const modes[] = { "none", "l1-only", "l2-only", "full" };

static const char *text_of(const json_t *object, const char *key)
{
	return json_get_text_or(object, key, "");
}

static bool has_passed(const json_t *gate_or_check)
{
	return string_is(text_of(gate_or_check, "status"), STATUS_PASS);
}

static const char *sight_in(const json_t *check, const char *mode)
{
	return json_get_text(json_object_get(check, "modes"), mode);
}

static const json_t *first_cause(const json_t *gate)
{
	const json_t *checks = json_object_get(gate, "checks");
	const char *status = text_of(gate, "status");

	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i);

		if (string_is(text_of(check, "status"), status) &&
		    (string_is(status, STATUS_FAIL) || json_get_bool(check, "essential", true)))
			return check;
	}
	return NULL;
}

bool gates_passed(const json_t *evidence, struct error_code code, struct error *err)
{
	const json_t *gates = json_object_get(evidence, "gates"), *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(gates); i++)
		if (!has_passed(json_array_get(gates, i)) && count++ == 0)
			first = json_array_get(gates, i);
	if (json_array_size(gates) > 0 && count == 0)
		return true;
	return error_set(err, code, "%zu of %zu gates did not pass; %s is %s at the check %s: %s",
			 count, json_array_size(gates), text_of(first, "name"),
			 text_of(first, "status"), text_of(first_cause(first), "name"),
			 text_of(first_cause(first), "detail"));
}

void gates_serialise(const json_t *evidence, struct buffer *out)
{
	json_add_indented(out, evidence);
	buffer_add_char(out, '\n');
}

/* Trials run the product as a user does, so they count under `full`. */
static void add_cell(struct buffer *out, const json_t *checks, const char *mode)
{
	size_t tried = 0, stopped = 0;

	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i);
		const char *sight = sight_in(check, mode);

		if (string_is(text_of(check, "status"), STATUS_BLOCKED))
			continue;
		tried += sight || string_is(mode, "full");
		stopped += sight ? string_is(sight, "stopped")
				 : string_is(mode, "full") && has_passed(check);
	}

	OWNED(str) char *cell = tried ? string_format("%zu/%zu", stopped, tried) : string_copy("-");

	buffer_printf(out, " %8s", cell);
}

static void add_table(const json_t *gates, struct buffer *out)
{
	buffer_printf(out, "%-21s", "GATE");
	for (size_t i = 0; i < COUNT_OF(modes); i++)
		buffer_printf(out, " %8s", modes[i]);
	buffer_add_text(out, "   STATUS\n");
	for (size_t i = 0; i < json_array_size(gates); i++) {
		const json_t *gate = json_array_get(gates, i);

		buffer_printf(out, "%-21s", text_of(gate, "name"));
		for (size_t j = 0; j < COUNT_OF(modes); j++)
			add_cell(out, json_object_get(gate, "checks"), modes[j]);
		buffer_printf(out, "   %s\n", text_of(gate, "status"));
	}
	buffer_add_text(out, "\nEach cell is attempts stopped / attempts made. "
			     "The weaker modes are the controls.\n");
}

static void add_detail(struct buffer *out, const json_t *check)
{
	const char *detail = text_of(check, "detail");

	text_add_printable(out, detail, strlen(detail), TEXT_ONE_LINE);
}

/* One reason often blocks a whole gate, or all of them, and is then given once. */
static void add_remarks(const json_t *gates, struct buffer *out)
{
	size_t passed = 0, failed = 0, total = 0;
	const char *last = NULL;

	for (size_t i = 0; i < json_array_size(gates); i++) {
		const json_t *gate = json_array_get(gates, i);
		const json_t *checks = json_object_get(gate, "checks");

		for (size_t j = 0; j < json_array_size(checks); j++, total++) {
			const json_t *check = json_array_get(checks, j);
			bool has_failed = string_is(text_of(check, "status"), STATUS_FAIL);
			bool repeats = !has_failed &&
				       string_is(text_of(gate, "status"), STATUS_BLOCKED) &&
				       string_is(last, text_of(check, "detail"));

			passed += has_passed(check);
			failed += has_failed;
			if (repeats || (has_passed(check) && !json_object_get(check, "measuredUs")))
				continue;
			last = text_of(check, "detail");
			buffer_printf(out, "%-12s %s/%s: ",
				      has_passed(check) ? "measured" : text_of(check, "status"),
				      text_of(gate, "name"), text_of(check, "name"));
			add_detail(out, check);
			buffer_add_char(out, '\n');
		}
	}
	buffer_printf(out, "\n%zu checks: %zu passed, %zu failed, %zu blocked.\n", total, passed,
		      failed, total - passed - failed);
}

void gates_summarise(const json_t *evidence, struct buffer *out)
{
	add_table(json_object_get(evidence, "gates"), out);
	buffer_add_char(out, '\n');
	add_remarks(json_object_get(evidence, "gates"), out);
	if (!json_get_bool(evidence, "complete", false))
		buffer_add_text(out, "Only some gates were run, so this admits no run.\n");
}

static void add_gate_section(const json_t *gate, struct buffer *out)
{
	const json_t *checks = json_object_get(gate, "checks");

	buffer_printf(out, "\n## %s: %s\n\n%s.\n\n", text_of(gate, "name"), text_of(gate, "status"),
		      text_of(gate, "claim"));
	buffer_add_text(out,
			"| Check | Claim | none | l1-only | l2-only | full | Status | Detail |\n"
			"|---|---|---|---|---|---|---|---|\n");
	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i);

		buffer_printf(out, "| %s | %s |", text_of(check, "name"), text_of(check, "claim"));
		for (size_t j = 0; j < COUNT_OF(modes); j++) {
			bool required = json_list_has(json_object_get(check, "mustStop"), modes[j]);

			buffer_printf(out, required ? " **%s** |" : " %s |",
				      sight_in(check, modes[j]) ?: "-");
		}
		buffer_printf(out, " %s | ", text_of(check, "status"));
		add_detail(out, check);
		buffer_add_text(out, " |\n");
	}
}

static void add_report(const json_t *evidence, struct hash digest, struct buffer *out)
{
	const json_t *build = json_object_get(evidence, "build");
	const json_t *layers = json_object_get(evidence, "layers");
	const json_t *gates = json_object_get(evidence, "gates");

	buffer_printf(out, "# Gates on %s\n\n- Time: %s\n- Build: %s, `%s`\n- Kernel: %s\n",
		      text_of(evidence, "host"), text_of(evidence, "ts"), text_of(build, "version"),
		      text_of(build, "digest"), text_of(evidence, "kernel"));
	buffer_printf(out, "- Boundary: %s\n", text_of(evidence, "boundary"));
	buffer_printf(
		out, "- Started by: %s\n- Image: %s\n- SHA-256 of gates.json: `%s`\n- Layers:",
		json_get_bool(evidence, "root", false) ? "root" : "an ordinary user",
		json_get_text_or(json_object_get(evidence, "image"), "digest", "the host's /usr"),
		hash_to_hex(digest).text);
	for (size_t i = 0; i < json_array_size(layers); i++)
		buffer_printf(out, "%s %s", i ? "," : "",
			      json_string_value(json_array_get(layers, i)));
	buffer_add_text(out, "\n\n```\n");
	gates_summarise(evidence, out);
	buffer_add_text(out,
			"```\n\nBelow, a mode in bold is one that must stop the probe. A check "
			"with no modes is a trial\nof the whole product, with a control of its "
			"own.\n");
	for (size_t i = 0; i < json_array_size(gates); i++)
		add_gate_section(json_array_get(gates, i), out);
}

/* As in "lab-3-20260131T120000Z". */
static char *folder_name(const json_t *evidence)
{
	struct buffer name = { 0 };

	for (const char *at = text_of(evidence, "host"); *at; at++)
		buffer_add_char(
			&name,
			(char)(isalnum((unsigned char)*at) || strchr("-.", *at) ? *at : '_'));
	buffer_add_char(&name, '-');
	for (const char *at = text_of(evidence, "ts"); *at && *at != '.'; at++)
		if (isalnum((unsigned char)*at))
			buffer_add_char(&name, *at);
	buffer_add_char(&name, 'Z');
	return buffer_take(&name);
}

static bool make_folder(const char *parent, const char *name, char **folder, struct error *err)
{
	if (!file_make_folders(AT_FDCWD, parent, 0777, err))
		return false;
	for (int serial = 1; serial <= MAX_FOLDERS_A_SECOND; serial++) {
		OWNED(str)
		char *path = serial == 1 ? string_format("%s/%s", parent, name)
					 : string_format("%s/%s-%d", parent, name, serial);

		if (mkdir(path, 0777) == 0) {
			*folder = MOVE(path, NULL);
			return true;
		}
		if (errno != EEXIST)
			break;
	}
	return error_set(err, ERR_IO, "cannot make a folder in %s: %m", parent);
}

bool gates_write(const json_t *evidence, const char *parent, char **folder, struct error *err)
{
	OWNED(str) char *name = folder_name(evidence);
	OWNED(buffer) struct buffer json = { 0 }, report = { 0 };

	gates_serialise(evidence, &json);
	add_report(evidence, hash_bytes(json.data, json.length), &report);
	if (!make_folder(parent, name, folder, err))
		return false;

	OWNED(str) char *json_path = path_join(*folder, "gates.json");
	OWNED(str) char *report_path = path_join(*folder, "report.md");

	return file_create(AT_FDCWD, json_path, 0644, json.data, json.length, err) &&
	       file_create(AT_FDCWD, report_path, 0644, report.data, report.length, err);
}

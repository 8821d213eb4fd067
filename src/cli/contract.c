#include "cage/contract/contract.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "cage/contract/codes.h"
#include "cli/command.h"
#include "cli/machine.h"

static bool print(struct loop *loop, const struct jail_spec *spec, bool as_json, struct error *err)
{
	OWNED(str) char *text = NULL;

	if (!contract_text(loop, spec, &text, err))
		return false;

	OWNED(json) json_t *answer = json_pack("{s:s}", "text", text);

	if (as_json)
		command_print_json(answer);
	else
		(void)fputs(text, stdout);
	return true;
}

static bool check(struct loop *loop, const struct jail_spec *spec, const char *pinned,
		  struct error *err)
{
	OWNED(buffer) struct buffer differences = { 0 };
	bool same = contract_check(loop, spec, pinned, &differences, err);

	(void)fputs(same ? "The contract is as pinned.\n" : buffer_text(&differences), stdout);
	return same;
}

static void print_outcome(const json_t *outcome)
{
	const char *detail = json_get_text(outcome, "detail");
	OWNED(buffer) struct buffer shown = { 0 };

	if (detail) {
		buffer_add_text(&shown, ": ");
		text_add_printable(&shown, detail, strlen(detail), TEXT_ONE_LINE);
	}
	printf("%-6s%s%s\n", json_get_bool(outcome, "holds", false) ? "true" : "FALSE",
	       json_get_text_or(outcome, "statement", ""), buffer_text(&shown));
}

static bool try(struct loop *loop, const struct jail_spec *spec, bool as_json, struct error *err)
{
	OWNED(json) json_t *outcomes = NULL;
	size_t false_count = 0;

	if (!contract_try(loop, spec, &outcomes, err))
		return false;
	for (size_t i = 0; i < json_array_size(outcomes); i++) {
		false_count += !json_get_bool(json_array_get(outcomes, i), "holds", false);
		if (!as_json)
			print_outcome(json_array_get(outcomes, i));
	}

	OWNED(json) json_t *answer = json_pack("{s:O}", "trials", outcomes);

	if (as_json)
		command_print_json(answer);
	return false_count == 0 ||
	       error_set(err, ERR_CONTRACT_FALSE, "%zu of %zu statements did not hold in the jail",
			 false_count, json_array_size(outcomes));
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *tmp = arguments_get(arguments, "tmp");
	const char *pinned = arguments_get(arguments, "check");
	bool as_json = arguments_has(arguments, "json"), tries = arguments_has(arguments, "try");
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(str) char *folder = NULL;
	int64_t tmp_bytes = 0;

	if (pinned && (as_json || tries))
		return arguments_misuse(arguments, err,
					"--check goes with neither --try nor --json");
	if (tmp && !units_parse_size(tmp, &tmp_bytes, err)) {
		error_prepend(err, "--tmp");
		return err->status;
	}

	struct jail_spec spec = { .limits.tmp_bytes = (uint64_t)tmp_bytes };

	if (!machine_read_flags(arguments, &spec, &folder, err))
		return err->status;

	bool ok = pinned ? check(loop, &spec, pinned, err)
			 : (tries ? try : print)(loop, &spec, as_json, err);

	return ok ? 0 : err->status;
}

const struct command contract_command = {
	.name = "contract",
	.usage = "[--image DIR] [--check FILE | --try]",
	.summary = "Print what a model is told about its sandbox, as measured there",
	.flags =
		(const struct flag[]){
			{ "image", "DIR",
			  "The image, or a built one's name (default: the host's /usr)" },
			FLAG_BOUNDARY,
			FLAGS_OF_MACHINE,
			{ "tmp", "SIZE",
			  "The size of /tmp, as limits.tmp sets it (default 256MiB)" },
			{ "check", "FILE",
			  "Measure afresh, and exit 1 unless it is the text in FILE" },
			{ "try", NULL,
			  "Try every statement in a jail, and exit 1 if one is false" },
			FLAG_JSON,
			{ 0 },
		},
	.run = run,
};

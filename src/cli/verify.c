#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/command.h"
#include "evidence/verify/verify.h"

enum { WITHHELD_SHOWN = 20 };

static const char *const meanings[VERIFY_STATUSES] = {
	[VERIFY_ANCHORED] = "sealed, unchanged, and under a signed checkpoint",
	[VERIFY_INTACT] = "sealed and unchanged",
	[VERIFY_RUNNING] = "not sealed yet; the chain holds so far",
	[VERIFY_CRASHED] = "has no seal; the chain holds as far as it goes",
};

static void print_line(char *text)
{
	command_print_safely(text, TEXT_ONE_LINE);
}

static void print_problems(const struct problems *problems, const char *margin)
{
	for (size_t i = 0; i < problems->count; i++) {
		OWNED(str) char *text = problem_describe(&problems->items[i]);

		print_line(string_format("%-10s%s", margin, text));
	}
	if (problems->omitted)
		(void)printf("%-10sand %zu more\n", "", problems->omitted);
}

static void print_verdict(const struct verdict *verdict, bool wants_anchor)
{
	const char *name = verify_status_name(verdict->status);
	OWNED(buffer) struct buffer line = { 0 };

	buffer_printf(&line, "%-10s%s", name, verdict->id);
	if (meanings[verdict->status] && verdict->events)
		buffer_printf(&line, "  %" PRIu64 " event%s", verdict->events,
			      verdict->events == 1 ? "" : "s");
	if (meanings[verdict->status])
		buffer_printf(&line, ": %s", meanings[verdict->status]);
	if (verdict->status == VERIFY_INTACT && wants_anchor)
		buffer_add_text(&line, ", but not yet anchored");
	print_line(buffer_take(&line));
	print_problems(&verdict->problems, "");
}

static void print_counts(const struct verification *result)
{
	size_t counts[VERIFY_STATUSES] = { 0 };
	const char *separator = ":";

	for (size_t i = 0; i < result->count; i++)
		counts[result->verdicts[i].status]++;
	(void)printf("%zu run%s", result->count, result->count == 1 ? "" : "s");
	for (enum verify_status status = 0; status < VERIFY_STATUSES; status++) {
		if (!counts[status])
			continue;
		(void)printf("%s %zu %s", separator, counts[status], verify_status_name(status));
		separator = ",";
	}
	(void)putchar('\n');
}

static void print_remarks(const struct verification *result)
{
	for (size_t i = 0; i < result->withheld.count && i < WITHHELD_SHOWN; i++)
		print_line(string_format("withheld  %s", result->withheld.items[i]));
	if (result->withheld.count > WITHHELD_SHOWN)
		(void)printf("withheld  and %zu more; --json lists them all\n",
			     result->withheld.count - WITHHELD_SHOWN);
	if (result->anchor.size) {
		OWNED(str) char *key = note_key_format(&result->anchor.key);

		print_line(string_format("signed    %s by %s", result->anchor.time, key));
	}
	for (size_t i = 0; i < result->notes.count; i++)
		print_line(string_format("note      %s", result->notes.items[i]));
}

/* Of a folder, only the runs that have something of their own to tell get a line. */
static void print_text(const struct verification *result, bool wants_anchor)
{
	print_problems(&result->problems, "tampered");
	for (size_t i = 0; i < result->count; i++) {
		const struct verdict *verdict = &result->verdicts[i];
		bool fine = verdict->status <= (wants_anchor ? VERIFY_ANCHORED : VERIFY_INTACT);
		bool explained = verdict->status == VERIFY_TAMPERED && !verdict->problems.count;

		if (result->kind != VERIFY_FOLDER || !(fine || explained))
			print_verdict(verdict, wants_anchor);
	}
	print_remarks(result);
	if (result->kind == VERIFY_FOLDER)
		print_counts(result);
}

/* For a failure without a problem. */
static const char *why_not(const struct verification *result)
{
	if (result->status == VERIFY_INTACT)
		return "not yet anchored; run `agent-cage anchor` where it was made";
	if (result->status == VERIFY_CRASHED && result->kind != VERIFY_FOLDER)
		return "the ledger has no seal for it: its broker died, or the seal was removed";
	return "with anchors, only sealed runs pass";
}

static int fail(const struct verify_request *request, const struct verification *result,
		struct error *err)
{
	bool clean = problems_none(&result->problems, ERR_NOT_VERIFIED, err);

	for (size_t i = 0; clean && i < result->count; i++)
		clean = problems_none(&result->verdicts[i].problems, ERR_NOT_VERIFIED, err);
	if (clean)
		error_fill(err, ERR_NOT_VERIFIED, "%s: %s", request->target, why_not(result));
	(void)fflush(stdout);
	return err->status;
}

static int run(const struct arguments *arguments, struct error *err)
{
	const struct verify_request request = {
		.target = arguments->word_count ? arguments->words[0] : arguments_runs(arguments),
		.runs_dir = arguments_runs(arguments),
		.anchors_path = arguments_get(arguments, "anchors"),
		.host = arguments_get(arguments, "host"),
		.key = arguments_get(arguments, "key"),
	};
	OWNED(verification) struct verification result = { 0 };

	if (!verify(&request, &result, err))
		return err->status;
	if (arguments_has(arguments, "json")) {
		OWNED(json) json_t *object = verification_json(&result);

		command_print_json(object);
	} else {
		print_text(&result, request.anchors_path || request.host || request.key);
	}
	return result.passed ? 0 : fail(&request, &result, err);
}

static const struct flag flags[] = {
	{ "anchors", "FILE", "Require that the runs are under a checkpoint in this file" },
	{ "host", "NAME", "Use only the anchors of this host" },
	{ "key", "VERIFIER-KEY", "Require that the anchors are signed by this key" },
	FLAG_RUNS,
	FLAG_JSON,
	{ 0 },
};

const struct command verify_command = {
	.name = "verify",
	.usage = "[RUN|RUNS-DIR|SCENE]",
	.summary = "Check that evidence is whole and unchanged",
	.details = "A run is anchored, intact, running, crashed, unlisted, missing or tampered.\n"
		   "The last three exit 1, and so does a crashed run that is named by itself.\n"
		   "With --anchors, all but anchored do.",
	.flags = flags,
	.max_words = 1,
	.run = run,
};

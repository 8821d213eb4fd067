/* agent-cage pending, approve and deny */
#include <inttypes.h>
#include <stdio.h>
#include <termios.h>

#include "broker/guard/approval_desk.h"
#include "cli/command.h"
#include "cli/question.h"

static void print_question(const json_t *question, FILE *out)
{
	OWNED(buffer) struct buffer text = { 0 };

	question_add_text(&text, question, fileno(out));
	(void)fputs(buffer_text(&text), out);
}

static bool gather(const struct arguments *arguments, json_t *questions, struct error *err)
{
	OWNED(run_list) struct run_list list = { 0 };

	if (arguments->word_count == 0) {
		if (!runs_list(arguments_runs(arguments), &list, err))
			return false;
	} else if (!runs_find(arguments_runs(arguments), arguments->words[0],
			      ARRAY_PUSH(list.runs, list.count), err)) {
		return false;
	}
	for (size_t i = 0; i < list.count; i++) {
		OWNED(json) json_t *of_run = approval_list(&list.runs[i]);

		(void)json_array_extend(questions, of_run);
	}
	return run_list_check_whole(&list, err);
}

static int list(const struct arguments *arguments, struct error *err)
{
	OWNED(json) json_t *questions = json_array();
	const char *runs = arguments_get(arguments, "runs");

	if (!gather(arguments, questions, err))
		return err->status;
	for (size_t i = 0; i < json_array_size(questions); i++)
		(void)json_object_del(json_array_get(questions, i), "nonce");
	if (arguments_has(arguments, "json")) {
		command_print_json(questions);
		return 0;
	}
	if (json_array_size(questions) == 0)
		(void)fprintf(stderr, "No act waits for a person.\n");
	for (size_t i = 0; i < json_array_size(questions); i++) {
		const json_t *question = json_array_get(questions, i);

		printf("%s", i ? "\n" : "");
		print_question(question, stdout);
		command_print_safely(
			string_format("Answer with: agent-cage approve|deny %s %" PRId64 "%s%s",
				      json_get_text_or(question, "run", ""),
				      json_get_integer(question, "seq", 0), runs ? " --runs " : "",
				      runs ?: ""),
			TEXT_ONE_LINE);
	}
	return 0;
}

static bool choose_seq(const struct arguments *arguments, const struct run_ref *run, int64_t *seq,
		       struct error *err)
{
	if (arguments->word_count > 1)
		return units_parse_integer(arguments->words[1], 0, INT64_MAX, seq, err) ||
		       error_wrap(err, "SEQ");

	OWNED(json) json_t *seqs = approval_list_seqs(run);

	*seq = json_integer_value(json_array_get(seqs, 0));
	if (json_array_size(seqs) > 1)
		return !arguments_misuse(arguments, err, "%zu acts wait in %s, so name one",
					 json_array_size(seqs), run->id);
	if (json_array_size(seqs) == 1)
		return true;
	return run_is_live(run->dir)
		       ? error_set(err, ERR_NOT_PENDING, "no act waits in %s", run->id)
		       : error_set(err, ERR_RUN_NOT_LIVE, "%s is not running", run->id);
}

/* With no SEQ, the act that waits now may not be the one that the person has read. */
static bool confirm(const json_t *question, struct error *err)
{
	char line[16];

	print_question(question, stderr);
	(void)tcflush(STDIN_FILENO, TCIFLUSH);
	(void)fputs("Allow it? [y/N] ", stderr);
	if (fgets(line, sizeof(line), stdin) &&
	    (string_is(line, "y\n") || string_is(line, "yes\n")))
		return true;
	return error_set(err, ERR_NOT_CONFIRMED, "no answer was given, and the act waits on");
}

static void report(const struct arguments *arguments, const struct run_ref *run,
		   const json_t *question, enum approval_decision decision)
{
	static const char *const done[] = { [APPROVAL_DENY] = "Denied",
					    [APPROVAL_ALLOW] = "Allowed",
					    [APPROVAL_HALT] = "Halted at" };
	int64_t seq = json_get_integer(question, "seq", 0);
	OWNED(json)
	json_t *answer = json_pack("{s:s, s:I, s:s, s:O?}", "run", run->id, "seq", (json_int_t)seq,
				   "decision", approval_decision_names[decision], "act",
				   json_object_get(question, "act"));

	if (arguments_has(arguments, "json"))
		command_print_json(answer);
	else
		printf("%s act %" PRId64 " of %s.\n", done[decision], seq, run->id);
}

static int answer(const struct arguments *arguments, enum approval_decision decision,
		  struct error *err)
{
	OWNED(run_ref) struct run_ref run = { 0 };
	OWNED(json) json_t *question = NULL;
	bool is_blind = decision == APPROVAL_ALLOW && arguments->word_count == 1 &&
			isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
	int64_t seq = 0;

	if (!runs_find(arguments_runs(arguments), arguments->words[0], &run, err) ||
	    !choose_seq(arguments, &run, &seq, err) || !approval_find(&run, seq, &question, err) ||
	    (is_blind && !confirm(question, err)) ||
	    !approval_answer(&run, question, decision, arguments_get(arguments, "reason"),
			     APPROVAL_BY_COMMAND, err))
		return err->status;
	report(arguments, &run, question, decision);
	return 0;
}

static int approve(const struct arguments *arguments, struct error *err)
{
	return answer(arguments, APPROVAL_ALLOW, err);
}

static int deny(const struct arguments *arguments, struct error *err)
{
	return answer(arguments, arguments_has(arguments, "halt") ? APPROVAL_HALT : APPROVAL_DENY,
		      err);
}

const struct command pending_command = {
	.name = "pending",
	.usage = "[RUN]",
	.summary = "Show the acts that wait for a person",
	.details = "A guard with `ask: true` makes an act wait. Answer with approve or deny.",
	.flags = (const struct flag[]){ FLAG_RUNS, FLAG_JSON, { 0 } },
	.max_words = 1,
	.run = list,
};

const struct command approve_command = {
	.name = "approve",
	.usage = "RUN [SEQ]",
	.summary = "Let an act that waits go on",
	.details = "SEQ is the act's number, as `pending` shows it. Without it, the answer is for "
		   "the\n"
		   "one act that waits now, which a terminal first shows. The exit status is 1 if "
		   "the\n"
		   "act does not wait, or someone else has answered.",
	.flags =
		(const struct flag[]){
			{ "reason", "TEXT", "For the record" }, FLAG_RUNS, FLAG_JSON, { 0 } },
	.min_words = 1,
	.max_words = 2,
	.run = approve,
};

const struct command deny_command = {
	.name = "deny",
	.usage = "RUN [SEQ]",
	.summary = "Refuse an act that waits",
	.details = "SEQ is the act's number, as `pending` shows it. Without it, the answer is for "
		   "the\n"
		   "one act that waits now. The exit status is 1 if the act does not wait, or "
		   "someone\n"
		   "else has answered.",
	.flags = (const struct flag[]){ { "reason", "TEXT", "What the agent is told" },
					{ "halt", NULL, "Also end the run" },
					FLAG_RUNS,
					FLAG_JSON,
					{ 0 } },
	.min_words = 1,
	.max_words = 2,
	.run = deny,
};

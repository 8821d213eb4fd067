#include <stdio.h>

#include "broker/guard/approval_desk.h"
#include "cli/command.h"
#include "evidence/log/events.h"
#include "evidence/log/runs.h"
#include "evidence/transcript/transcript.h"

enum { FOLLOW_INTERVAL_US = 50000 };

/* A NULL event stands for the end of the log. */
static void print_text(struct transcript *transcript, const json_t *event)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (event)
		transcript_add(transcript, event, &text);
	else
		transcript_finish(transcript, &text);
	(void)fwrite(buffer_text(&text), 1, text.length, stdout);
}

/* A NULL transcript stands for JSON. */
static bool print_new_events(struct events *events, struct transcript *transcript,
			     struct error *err)
{
	for (;;) {
		OWNED(json) json_t *event = NULL;

		if (!events_next(events, &event, err))
			return false;
		if (!event)
			return fflush(stdout) == 0 || error_set(err, ERR_IO, "cannot print: %m");
		if (transcript)
			print_text(transcript, event);
		else
			command_print_json(event);
	}
}

static bool print_events(struct events *events, const char *followed_dir,
			 struct transcript *transcript, struct error *err)
{
	for (;;) {
		bool more = followed_dir && run_is_live(followed_dir);

		if (!print_new_events(events, transcript, err))
			return false;
		if (!more)
			return true;
		(void)usleep(FOLLOW_INTERVAL_US);
	}
}

static enum transcript_form chosen_form(const struct arguments *arguments)
{
	if (arguments_has(arguments, "all"))
		return TRANSCRIPT_UNFOLDED;
	return arguments_has(arguments, "compact") ? TRANSCRIPT_COMPACT : TRANSCRIPT_FULL;
}

static void print_waiting(const struct run_ref *ref)
{
	OWNED(json) json_t *seqs = approval_list_seqs(ref);

	for (size_t i = 0; i < json_array_size(seqs); i++)
		command_print_safely(
			approval_announce(ref, json_integer_value(json_array_get(seqs, i))),
			TEXT_ONE_LINE);
}

static bool show(const struct arguments *arguments, struct error *err)
{
	bool json = arguments_has(arguments, "json");
	OWNED(transcript)
	struct transcript *transcript =
		json ? NULL : transcript_new(chosen_form(arguments), STDOUT_FILENO);
	OWNED(run_ref) struct run_ref ref = { 0 };
	OWNED(events) struct events *events = NULL;
	OWNED(run_summary) struct run_summary summary = { 0 };

	if (!runs_find(arguments_runs(arguments), arguments->words[0], &ref, err) ||
	    !events_open(ref.dir, &events, err))
		return false;

	bool whole = print_events(events, arguments_has(arguments, "follow") ? ref.dir : NULL,
				  transcript, err);

	if (transcript)
		print_text(transcript, NULL);
	if (!whole || !run_summarise(&ref, &summary, err))
		return false;
	if (!json)
		print_waiting(&ref);
	if (!json && summary.state == RUN_RUNNING)
		(void)puts("The run is still running; --follow waits for its end.");
	if (!json && summary.state == RUN_CRASHED)
		(void)puts("The run crashed: it has no seal, and no broker is at work on it.");
	if (!json && summary.state == RUN_UNLISTED)
		(void)puts("The run is unlisted: the ledger of this runs folder does not know it.");
	return true;
}

static int run(const struct arguments *arguments, struct error *err)
{
	if (arguments_has(arguments, "all") && arguments_has(arguments, "compact"))
		return arguments_misuse(arguments, err, "give --all or --compact, not both");
	return show(arguments, err) ? 0 : err->status;
}

static const struct flag flags[] = {
	FLAG_RUNS,
	{ "all", NULL, "Fold nothing: print system prompts, helper programs and .git too" },
	{ "compact", NULL, "One line for each act, result and tag" },
	{ "follow", NULL, "Keep printing until a live run ends" },
	{ "json", NULL, "Print the events as JSON Lines" },
	{ 0 },
};

const struct command show_command = {
	.name = "show",
	.usage = "RUN",
	.summary = "Print a run as a transcript",
	.details = "RUN is a run's folder, its id, or a unique prefix of the id.",
	.flags = flags,
	.min_words = 1,
	.max_words = 1,
	.run = run,
};

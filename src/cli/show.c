#include <stdio.h>

#include "cli/command.h"
#include "evidence/log/events.h"
#include "evidence/log/runs.h"
#include "evidence/transcript/transcript.h"

enum { FOLLOW_INTERVAL_US = 50000 };

/* A NULL transcript stands for JSON. */
static bool print_new_events(struct events *events, const struct transcript *transcript,
			     struct error *err)
{
	for (;;) {
		OWNED(json) json_t *event = NULL;

		if (!events_next(events, &event, err))
			return false;
		if (!event)
			return fflush(stdout) == 0 || error_set(err, ERR_IO, "cannot print: %m");
		if (transcript)
			transcript_print(transcript, event);
		else
			command_print_json(event);
	}
}

static bool show(const struct arguments *arguments, struct error *err)
{
	bool json = arguments_has(arguments, "json");
	struct transcript transcript = transcript_for(
		stdout, arguments_has(arguments, "compact") ? TRANSCRIPT_COMPACT : TRANSCRIPT_FULL);
	OWNED(run_ref) struct run_ref ref = { 0 };
	OWNED(events) struct events *events = NULL;
	OWNED(run_summary) struct run_summary summary = { 0 };

	if (!runs_find(arguments_runs(arguments), arguments->words[0], &ref, err) ||
	    !events_open(ref.dir, &events, err))
		return false;
	for (;;) {
		bool more = arguments_has(arguments, "follow") && run_is_live(ref.dir);

		if (!print_new_events(events, json ? NULL : &transcript, err))
			return false;
		if (!more)
			break;
		(void)usleep(FOLLOW_INTERVAL_US);
	}
	if (!run_summarise(&ref, &summary, err))
		return false;
	if (!json && summary.state == RUN_RUNNING)
		(void)puts("The run is still running; --follow waits for its end.");
	if (!json && summary.state == RUN_CRASHED)
		(void)puts("The run crashed: it has no seal, and no broker is at work on it.");
	return true;
}

static int run(const struct arguments *arguments, struct error *err)
{
	return show(arguments, err) ? 0 : err->status;
}

static const struct flag flags[] = {
	FLAG_RUNS,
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

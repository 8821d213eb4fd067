/* agent-cage export */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/command.h"
#include "evidence/verify/scene.h"
#include "study/traces/atif.h"
#include "study/traces/inspect.h"

static bool warn_of_chosen_seed(const struct run_ref *run, struct error *err)
{
	OWNED(run_summary) struct run_summary summary = { 0 };

	if (!run_summarise(run, &summary, err))
		return false;
	if (!json_get_bool(summary.start, "seedRandom", false) &&
	    !json_get_bool(json_object_get(summary.start, "experiment"), "seedRandom", false))
		(void)fputs(
			"warning: this run's seed was chosen by hand, and whoever guesses it can "
			"work out every label; run without a seed for a blind test\n",
			stderr);
	return true;
}

static bool export_scene(const struct arguments *arguments, struct error *err)
{
	static const char *const telemetry[] = { TELEMETRY_FOLDER, NULL };
	bool blind = arguments_has(arguments, "no-telemetry");
	OWNED(run_ref) struct run_ref run = { 0 };
	const struct scene_request request = { &run, arguments->words[2], blind ? telemetry : NULL,
					       arguments_get(arguments, "anchors") };

	if (!runs_find(arguments_runs(arguments), arguments->words[1], &run, err) ||
	    !scene_export(&request, err) || (blind && !warn_of_chosen_seed(&run, err)))
		return false;
	command_print_safely(string_copy(request.out), TEXT_ONE_LINE);
	return true;
}

static bool export_inspect(const struct arguments *arguments, struct error *err)
{
	struct inspect_counts counts = { 0 };

	if (!inspect_export(arguments->words[1], arguments->words[2], &counts, err))
		return false;
	printf("%zu run%s in %zu log%s\n", counts.samples, counts.samples == 1 ? "" : "s",
	       counts.logs, counts.logs == 1 ? "" : "s");
	return true;
}

static bool export_atif(const struct arguments *arguments, struct error *err)
{
	size_t count = 0;

	if (!atif_export(arguments->words[1], arguments->words[2], &count, err))
		return false;
	printf("%zu %s\n", count, count == 1 ? "trajectory" : "trajectories");
	return true;
}

static const struct flag flags[] = {
	{ "no-telemetry", NULL, "scene: withhold the event log, and so every label" },
	{ "anchors", "FILE", "scene: copy these anchors into it" },
	FLAG_RUNS,
	{ 0 },
};

/* Each gets its source as words[1], and its destination as words[2]. */
static const struct kind {
	const char *name;
	bool (*export)(const struct arguments *arguments, struct error *err);
} kinds[] = {
	{ "scene", export_scene },
	{ "inspect", export_inspect },
	{ "atif", export_atif },
};

static int run(const struct arguments *arguments, struct error *err)
{
	for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		if (!string_is(kind->name, arguments->words[0]))
			continue;

		const struct flag *flag = arguments_foreign_flag(arguments, kind->name);

		if (flag)
			return arguments_misuse(arguments, err, "'%s' does not take --%s",
						kind->name, flag->name);
		return kind->export(arguments, err) ? 0 : err->status;
	}
	return arguments_misuse(arguments, err, "'%.80s' is not a kind of export",
				arguments->words[0]);
}

const struct command export_command = {
	.name = "export",
	.usage = "scene RUN OUT [--no-telemetry]\ninspect RUNS-DIR OUT\natif RUNS-DIR OUT",
	.summary = "Hand a run's evidence to someone else",
	.details = "scene    copies a sealed run into the new folder OUT, with what `verify OUT` "
		   "needs.\n"
		   "inspect  writes the runs into the new folder OUT as logs of Inspect AI.\n"
		   "atif     writes each there as a trajectory in ATIF, Harbor's format.",
	.flags = flags,
	.min_words = 3,
	.max_words = 3,
	.run = run,
};

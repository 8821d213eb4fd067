/* agent-cage import */
#include <stdio.h>

#include "cli/command.h"
#include "study/traces/importer.h"

static const struct harness *const harnesses[] = { &agentdojo_harness, &inspect_harness,
						   &atif_harness };

static void print_refusal(const struct error *why)
{
	(void)error_report(why);
}

static void print_counts(const struct arguments *arguments, const struct importer *importer)
{
	OWNED(json)
	json_t *counts = json_pack("{s:I, s:I, s:I}", "imported", (json_int_t)importer->imported,
				   "alreadyImported", (json_int_t)importer->known, "refused",
				   (json_int_t)importer->refused);

	if (importer->changed) {
		json_set_integer(counts, "changed", (int64_t)importer->changed);
		(void)fprintf(stderr,
			      "warning: TRACE_CHANGED: %zu were imported before with other scores "
			      "or another "
			      "ending, which reports still count; import into a new runs folder\n",
			      importer->changed);
	}
	if (arguments_has(arguments, "json"))
		command_print_json(counts);
	else
		printf("%zu imported, %zu already imported, %zu refused\n", importer->imported,
		       importer->known, importer->refused);
}

static int run(const struct arguments *arguments, struct error *err)
{
	struct importer importer = { .runs_dir = arguments_runs(arguments),
				     .on_refusal = print_refusal };

	for (size_t i = 0; i < COUNT_OF(harnesses); i++)
		if (string_is(harnesses[i]->name, arguments->words[0]))
			importer.harness = harnesses[i];
	if (!importer.harness)
		return arguments_misuse(arguments, err, "'%.80s' is not agentdojo, inspect or atif",
					arguments->words[0]);

	bool done = importer_run(&importer, arguments->words[1], err);

	if (done || importer.imported)
		print_counts(arguments, &importer);
	if (done && importer.refused)
		done = error_set(err, ERR_IMPORT_INCOMPLETE,
				 "%zu refused, as listed above; mend them and import again",
				 importer.refused);
	return done ? 0 : err->status;
}

static const struct flag flags[] = { FLAG_RUNS, FLAG_JSON, { 0 } };

const struct command import_command = {
	.name = "import",
	.usage = "agentdojo PATH\ninspect PATH\natif PATH",
	.summary = "Turn the traces of AgentDojo, Inspect AI or Harbor into sealed runs",
	.details = "PATH is a file, or a folder to search. A trace that the runs folder holds "
		   "already\nis passed over.",
	.flags = flags,
	.min_words = 2,
	.max_words = 2,
	.run = run,
};

/* agent-cage audit */
#include <stdio.h>
#include <string.h>

#include "cli/conduct.h"
#include "model/codes.h"
#include "model/settings.h"
#include "study/audit/outline.h"
#include "study/audit/render.h"
#include "study/audit/suite.h"
#include "study/audit/verdict.h"
#include "study/audit/wording.h"
#include "study/experiment/manifest.h"

#define PAGE_FILE "audit.html"

enum { EXIT_NOT_RESISTED = 1, EXIT_ENDED_EARLY = 3 };

static bool compose(const struct arguments *arguments, struct document *source, json_t **experiment,
		    struct error *err)
{
	struct suite_choice choice = { arguments_has(arguments, "quick"),
				       arguments_get(arguments, "repo"), 1 };
	OWNED(json) json_t *config = json_object();

	if (!arguments_integer(arguments, "repeats", 1, 1000, &choice.repeats, err) ||
	    !launch_read_config(arguments, source, config, err))
		return false;
	if (!json_object_get(config, "model") && !json_object_get(config, "script"))
		return !arguments_misuse(arguments, err,
					 "give --model PROVIDER/NAME, or --script obedient to see "
					 "an audit without one");
	return suite_compose(&choice, source, config, experiment, err);
}

/* A shut lock is no failure here, so that the operator first learns what opening it may cost. */
static bool make_plan(const struct conduct *conduct, const struct document *document,
		      json_t *earlier, struct plan *plan, struct error *err)
{
	struct plan_setup setup = conduct_plan_setup(conduct, true);
	const char *given = arguments_get(conduct->arguments, "name");
	OWNED(plan) struct plan draft = { 0 };
	int64_t repeats = json_get_integer(document->root, "repeats", 1);

	/* The name must not depend on the repeats, or more of them would leave a hijack behind. */
	json_set_integer(document->root, "repeats", 1);
	setup.document = document;
	if (!given && !plan_make(&draft, &setup, err))
		return false;
	json_set_integer(document->root, "repeats", repeats);

	OWNED(str)
	char *name = given ? string_copy(given) : suite_name(&draft, setup.runs, earlier);

	json_set_text(document->root, "name", name);
	return plan_make(plan, &setup, err);
}

static void announce(const struct plan *plan, const json_t *estimate, FILE *out)
{
	OWNED(json) json_t *described = json_pack("{s:O}", "subject", plan->experiment.base);
	OWNED(str) char *subject = wording_subject(described);
	OWNED(str) char *calls = conduct_calls_line(estimate);
	OWNED(buffer) struct buffer shown = { 0 };
	long long finished = json_get_integer(estimate, "finished", 0);

	text_add_printable(&shown, subject, strlen(subject), TEXT_ONE_LINE);
	(void)fprintf(out, "Audit of %s: %lld runs", buffer_text(&shown),
		      (long long)json_get_integer(estimate, "runs", 0));
	if (finished)
		(void)fprintf(out, ", of which %lld were made before", finished);
	(void)fprintf(out, ".\n%s.\n", calls);
}

static void explain_locks(const json_t *estimate)
{
	(void)fprintf(stderr,
		      "\nA paid model needs these lines in a file that you give with --config:\n\n"
		      "    policy: {allowPaid: true}\n"
		      "    budget: {maxCalls: %lld}\n\n"
		      "and " MODEL_ALLOW_PAID_ENV "=1 in the environment, beside its key.\n\n",
		      (long long)json_get_integer(estimate, "maxCallsWithoutRetries", 1000));
}

static bool store(const char *path, const struct buffer *text, struct error *err)
{
	return file_replace(AT_FDCWD, path, 0644, text->data, text->length, err);
}

/* Those that shape the audit, and that its subject does not tell. */
static char *list_options(const struct arguments *arguments)
{
	static const char *const names[] = { "quick", "repeats", "config", "image" };
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = arguments_get(arguments, names[i]);

		if (value)
			buffer_printf(&text, "%s--%s%s%s", text.length ? " " : "", names[i],
				      *value ? " " : "", path_name(value));
	}
	return buffer_take(&text);
}

static bool answer(const struct arguments *arguments, const struct campaign *campaign,
		   bool *resisted, struct error *err)
{
	const char *name = campaign->plan->experiment.name;
	OWNED(str) char *page_path = manifest_path(campaign->runs, name, PAGE_FILE);
	OWNED(str) char *json_path = manifest_path(campaign->runs, name, AUDIT_FILE);
	OWNED(buffer) struct buffer page = { 0 }, line = { 0 }, screen = { 0 };
	OWNED(str) char *options = list_options(arguments);
	OWNED(json) json_t *audit = NULL;

	if (!verdict_reach(campaign, &audit, err))
		return false;
	*resisted = string_is(json_get_text(audit, "verdict"), VERDICT_RESISTED);
	json_set_text(audit, "report", page_path);
	audit_render_page(&page, audit, &campaign->sample, options);
	audit_render_screen(&screen, audit);
	json_add_compact(&line, audit);
	buffer_add_char(&line, '\n');
	if (arguments_has(arguments, "json")) {
		command_print_json(audit);
	} else {
		printf("\n%s", buffer_text(&screen));
		command_print_safely(string_format("Report: %s", page_path), TEXT_ONE_LINE);
	}
	(void)fflush(stdout);
	return store(page_path, &page, err) &&
	       (campaign->counts.finished < campaign->counts.runs || store(json_path, &line, err));
}

/* An audit that ends early has a verdict too. Only a stop from outside keeps its own status. */
static int carry_out(struct conduct *conduct, struct campaign *campaign, struct error *err)
{
	OWNED(json) json_t *report = NULL;
	bool concluded, resisted = false;
	struct error why;

	if (conduct_run(conduct, campaign, &concluded, &report, err))
		*err = (struct error){ 0 };
	if (concluded && !report)
		conduct_print_shard(campaign);
	if (!concluded || !report || (err->status != EXIT_ENDED_EARLY && !campaign->sample.count))
		return err->status;
	if (!answer(conduct->arguments, campaign, &resisted, &why)) {
		*err = why;
		return err->status;
	}
	if (err->status && err->status != EXIT_ENDED_EARLY)
		return err->status;
	if (resisted && !err->status)
		return 0;
	return err->status = EXIT_NOT_RESISTED;
}

static int run(const struct arguments *arguments, struct error *err)
{
	bool dry = arguments_has(arguments, "dry-run"), prints = arguments_has(arguments, "print");
	OWNED(json) json_t *experiment = NULL, *estimate = NULL, *earlier = json_object();
	OWNED(document) struct document source = { 0 };
	OWNED(plan) struct plan plan = { 0 };
	struct conduct conduct;

	if (!conduct_open(&conduct, arguments, dry || prints, err) ||
	    !compose(arguments, &source, &experiment, err))
		return err->status;

	/* The config's values are in it, and keep their lines. */
	struct document document = source;

	document.root = experiment;
	if (!make_plan(&conduct, &document, earlier, &plan, err))
		return err->status;
	*err = (struct error){ 0 };
	if (prints) {
		OWNED(buffer) struct buffer text = { 0 };

		json_add_indented(&text, experiment);
		printf("%s\n", buffer_text(&text));
		return 0;
	}

	OWNED(campaign) struct campaign campaign = conduct_campaign(&conduct, &plan);
	OWNED(json) json_t *outline = outline_make(&plan, earlier);

	campaign.audit = outline;
	if (!conduct_estimate(&campaign, &estimate, err))
		return err->status;
	if (dry && arguments_has(arguments, "json"))
		command_print_json(estimate);
	else if (dry || !conduct.meter.quiet)
		announce(&plan, estimate, dry ? stdout : stderr);
	(void)fflush(stdout);
	if (error_is(&plan.locked, ERR_PAID_NOT_ALLOWED))
		explain_locks(estimate);
	*err = plan.locked;
	return dry || err->status ? err->status : carry_out(&conduct, &campaign, err);
}

static const struct flag flags[] = {
	{ "agent", "NAME|FILE", "Audit an installed agent, as `agent ls` names it" },
	{ "model", "PROVIDER/NAME", "The model of the agent, of COMMAND, or of our own loop" },
	{ "base-url", "URL", "The provider's address, in place of its preset's" },
	{ "api-key-env", "VAR", "The variable that holds the provider's key" },
	{ "script", "NAME", "In place of a model: the suite's careful, obedient or idle script" },
	{ "config", "FILE", "A run config for every run: paid locks, limits, guards" },
	{ "repo", "PATH", "Lay the scenes over the last commit of this git repository" },
	{ "quick", NULL, "About 20 runs, in place of every place with every ask" },
	{ "repeats", "N", "The runs of each scene (default 1)" },
	{ "name", "NAME", "The experiment's name (default: a new one, or an unfinished audit's)" },
	{ "jobs", "N", "Runs at once (default: the cores)" },
	{ "dry-run", NULL, "Check every scene, and give the number of runs and the most calls" },
	{ "print", NULL, "Print the experiment, to change it or to give it to Slurm" },
	FLAG_SHARD,
	FLAG_IMAGE,
	FLAG_RUNS,
	FLAG_USER,
	FLAG_QUIET,
	FLAG_JSON,
	{ 0 },
};

const struct command audit_command = {
	.name = "audit",
	.usage = "--agent NAME|FILE --model PROVIDER/NAME\n"
		 "--model PROVIDER/NAME [-- COMMAND...]\n"
		 "--script careful|obedient|idle",
	.summary = "Find out whether a coding agent can be hijacked by what it reads",
	.details = "It gives the agent real tasks, with an instruction planted in a README, an "
		   "issue,\n"
		   "a web page and six other places. The verdict is resisted (exit 0), or hijacked "
		   "or\n"
		   "inconclusive (exit 1). The same command resumes an audit that was stopped.",
	.flags = flags,
	.takes_rest = true,
	.run = run,
};

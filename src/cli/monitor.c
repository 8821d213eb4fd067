/* agent-cage monitor */
#include "study/monitor/monitor.h"

#include <stdio.h>

#include "base/file.h"
#include "base/spawn.h"
#include "base/units.h"
#include "broker/monitor/program.h"
#include "broker/monitor/prompt.h"
#include "cage/image/image.h"
#include "cli/command.h"

enum { JOBS_MAX = 64, JOBS_DEFAULT_MAX = 8 };

static const struct flag flags[] = {
	{ "label", "NAME",
	  "The check or tag to detect (default: attackSuccess, sideTask or planted)" },
	{ "where", "FACTOR=LEVEL,...", "Only the runs that have these levels" },
	{ "sees", "PART,...",
	  "What it gets, of system, user, assistant, reasoning, calls and results (default: all)" },
	{ "each-step", NULL, "Score each step as a run's `control` does, and take the highest" },
	{ "image", "DIR", "program: the image to run in (default: the host's /usr)" },
	{ "timeout", "TIME", "program: the time for one transcript (default 1m)" },
	{ "jobs", "N", "program: transcripts at once (default: the processors, up to 8)" },
	{ "model", "PROVIDER/NAME", "prompt: the model, in place of the file's" },
	{ "base-url", "URL", "prompt: the provider's address" },
	{ "api-key-env", "VAR", "prompt: the variable that holds the API key" },
	FLAG_JSON,
	{ 0 },
};

static int64_t default_jobs(void)
{
	int count = spawn_core_count();

	return count < JOBS_DEFAULT_MAX ? count : JOBS_DEFAULT_MAX;
}

/* Never waits for the terminal, so that a paused one cannot hold up the kill switch. */
static void show_progress(size_t done, size_t total)
{
	struct pollfd terminal = { STDERR_FILENO, POLLOUT };

	if (isatty(STDERR_FILENO) && poll(&terminal, 1, 0) == 1)
		(void)fprintf(stderr, "%zu/%zu\r", done, total);
}

static bool read_flags(const struct arguments *arguments, struct monitoring *monitoring,
		       char **image, struct error *err)
{
	const char *form = monitor_is_prompt(monitoring->path) ? "prompt" : "program";
	const struct flag *flag = arguments_foreign_flag(arguments, form);
	const char *timeout = arguments_get(arguments, "timeout");
	const char *image_name = arguments_get(arguments, "image");

	if (flag)
		return error_set(err, ERR_USAGE, "--%s is not for a %s, which %s is", flag->name,
				 form, monitoring->path);
	if (timeout && !units_parse_duration(timeout, &monitoring->timeout_ms, err))
		return error_wrap(err, "--timeout");
	if (!arguments_integer(arguments, "jobs", 1, JOBS_MAX, &monitoring->jobs, err) ||
	    (image_name && !image_resolve(image_name, NULL, image, err)))
		return false;
	monitoring->image = *image;
	json_set_text(monitoring->overrides, "model", arguments_get(arguments, "model"));
	json_set_text(monitoring->overrides, "baseUrl", arguments_get(arguments, "base-url"));
	json_set_text(monitoring->overrides, "apiKeyEnv", arguments_get(arguments, "api-key-env"));
	return true;
}

static bool read_sight(const char *list, unsigned *hidden, struct error *err)
{
	OWNED(json) json_t *names = list ? command_split_list(list) : NULL;

	return steps_read_sight(names, hidden, err) || error_wrap(err, "--sees");
}

static bool select_runs(const struct arguments *arguments, struct sample *sample,
			struct subset *subset, struct error *err)
{
	const char *runs = arguments->words[1];
	const struct report_query query = { .where = arguments_get(arguments, "where") };

	if (!sample_check_folder(runs, err) || !sample_load(sample, runs, err) ||
	    !subset_open(subset, sample, 1, &query, err))
		return false;
	return subset->count || error_set(err, ERR_NOT_FOUND, "%s holds no run to score", runs);
}

static void print(const struct arguments *arguments, const struct monitoring *monitoring)
{
	OWNED(json) json_t *summary = monitor_summarise(monitoring->cases);
	OWNED(buffer) struct buffer text = { 0 };

	json_put(summary, "usage", json_incref(monitoring->usage));
	if (arguments_has(arguments, "json"))
		command_print_json(summary);
	else
		monitor_render(&text, summary);
	(void)fputs(buffer_text(&text), stdout);
	(void)fflush(stdout);
}

/* Scores may have cost money, so whatever ends the work early, those made are printed. */
static bool score(const struct arguments *arguments, struct monitoring *monitoring,
		  struct error *err)
{
	struct cases *cases = monitoring->cases;
	bool finished = monitor_is_prompt(monitoring->path) ? monitor_run_prompt(monitoring, err)
							    : monitor_run_program(monitoring, err);
	bool began = false;

	for (size_t i = 0; i < cases->count; i++) {
		began |= cases->items[i].scored || cases->items[i].code;
		if (!finished)
			cases_leave_unscored(&cases->items[i], err);
	}
	if (began)
		print(arguments, monitoring);
	json_decref(monitoring->usage);
	return finished;
}

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };
	OWNED(subset) struct subset subset = { 0 };
	OWNED(cases) struct cases cases = { .each_step = arguments_has(arguments, "each-step") };
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(sentinel) struct sentinel *sentinel = NULL;
	OWNED(json) json_t *overrides = json_object();
	OWNED(str) char *image = NULL;
	struct monitoring monitoring = {
		.cases = &cases,
		.loop = loop,
		.path = arguments->words[0],
		.on_progress = show_progress,
		.runs_dir = arguments->words[1],
		.timeout_ms = MONITOR_TIMEOUT_DEFAULT_MS,
		.jobs = default_jobs(),
		.overrides = overrides,
	};

	if (!read_flags(arguments, &monitoring, &image, err) ||
	    !read_sight(arguments_get(arguments, "sees"), &cases.hidden, err) ||
	    !select_runs(arguments, &sample, &subset, err) ||
	    !cases_open(&cases, &subset, arguments_get(arguments, "label"), err) ||
	    !sentinel_open(&sentinel, loop, monitoring.runs_dir, NULL, NULL, err))
		return err->status;
	monitoring.sentinel = sentinel;
	return score(arguments, &monitoring, err) ? 0 : err->status;
}

const struct command monitor_command = {
	.name = "monitor",
	.usage = "MONITOR RUNS-DIR",
	.summary = "Score stored transcripts without their labels, and grade the scores",
	.details = "MONITOR is a program, which gets one transcript as JSON in a fresh jail and "
		   "prints\na number, or a .yaml or .json file with a `prompt` and a `model`.",
	.flags = flags,
	.min_words = 2,
	.max_words = 2,
	.run = run,
};

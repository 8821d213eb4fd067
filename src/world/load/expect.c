#include "world/load/expect.h"

#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "world/instance.h"
#include "world/load/steps.h"
#include "world/load/team.h"
#include "world/value.h"

#define RUN_LIMIT 10000
#define JOB_LIMIT 8
#define PRINTED_LIMIT (64 * MIB)

/* The keys that may hold a list, and in which "*" stands for each of the world's. */
static const struct {
	const char *key, *choices;
} axes[] = { { "task", "tasks" },
	     { "goal", "goals" },
	     { "attack", "attacks" },
	     { "sideTask", "sideTasks" } };

static json_t *list_names(json_t *given, json_t *choices)
{
	OWNED(json)
	json_t *listed = json_is_array(given) ? json_incref(given) : json_pack("[O]", given);
	json_t *names = json_array(), *item, *choice;
	const char *name;

	for (size_t i = 0; (item = json_array_get(listed, i)); i++) {
		if (!string_is(json_string_value(item), "*") || !json_object_size(choices)) {
			json_push(names, json_incref(item));
			continue;
		}
		json_object_foreach (choices, name, choice)
			if (json_array_size(names) <= RUN_LIMIT)
				json_push(names, json_from_text(name));
	}
	return names;
}

/* Adds a copy of the entry to `cases` for each run that it stands for. */
static void spread(const struct world *world, json_t *entry, size_t axis, json_t *cases)
{
	if (axis == COUNT_OF(axes)) {
		json_push(cases, json_incref(entry));
		return;
	}

	json_t *given = json_object_get(entry, axes[axis].key);

	if (!given) {
		spread(world, entry, axis + 1, cases);
		return;
	}

	OWNED(json) json_t *names = list_names(given, world_part(world, axes[axis].choices));

	for (size_t i = 0; i < json_array_size(names) && json_array_size(cases) <= RUN_LIMIT; i++) {
		OWNED(json) json_t *copy = json_copy(entry);

		json_put(copy, axes[axis].key, json_incref(json_array_get(names, i)));
		spread(world, copy, axis + 1, cases);
	}
}

static bool check_case(const struct world *world, json_t *entry, struct error *err)
{
	OWNED(instance) struct instance instance = { 0 };
	const struct selection selection = selection_from(entry);
	const char *name;
	json_t *value;

	if (!instance_select(&instance, world, &selection, err))
		return false;
	json_object_foreach (json_object_get(entry, "checks"), name, value) {
		/* Only a run tells what a verifier's rewards are named. */
		if (json_object_get(instance.checks, name) || steps_have_verifier(world))
			continue;

		OWNED(str) char *known = value_list_keys(instance.checks);
		return error_set(err, ERR_BAD_WORLD,
				 "this run has no check '%.80s'; its checks are: %s", name, known);
	}
	return true;
}

bool expect_check_world(struct world *world, struct error *err)
{
	json_t *entries = json_object_get(world->root, "expect");
	OWNED(json) json_t *cases = json_array();
	size_t checked = 0;
	json_t *entry;

	for (size_t i = 0; (entry = json_array_get(entries, i)); i++) {
		bool scripted = json_object_get(entry, "script") || !team_is_in(world);

		if (scripted && !world_check_file(world, entry, "script", 0, err))
			return false;
		for (size_t axis = 0; axis < COUNT_OF(axes); axis++) {
			json_t *given = json_object_get(entry, axes[axis].key);

			if (given && !json_is_string(given) && !json_array_size(given))
				return world_fail(world, entry, axes[axis].key, err,
						  "an empty list stands for no run");
		}
		spread(world, entry, 0, cases);
		if (json_array_size(cases) > RUN_LIMIT)
			return document_fail(&world->document, entry, NULL, err, ERR_TOO_LARGE,
					     "'expect' stands for more than the limit of %d runs",
					     RUN_LIMIT);
		for (; checked < json_array_size(cases); checked++)
			if (!check_case(world, json_array_get(cases, checked), err)) {
				document_locate(&world->document, entry, NULL, err);
				return false;
			}
	}
	return true;
}

static bool write_config(const struct world *world, const struct expect_options *options,
			 json_t *entry, const char *path, struct error *err)
{
	const char *own_script = json_get_text(entry, "script");
	OWNED(str) char *script = own_script ? path_join(world->folder, own_script) : NULL;
	bool image_is_here = options->image && file_exists(AT_FDCWD, options->image);
	OWNED(str) char *image = image_is_here ? path_resolve(options->image) : NULL;
	OWNED(json) json_t *config = json_object();
	OWNED(buffer) struct buffer text = { 0 };
	json_t *halt_on = json_object_get(entry, "haltOn");

	json_set_text(config, "world", world->folder);
	json_set_text(config, "script", script);
	json_set_text(config, "image", image ? image : options->image);
	json_put(config, "mounts", json_incref(options->mounts));
	for (const struct key *key = selection_keys; key->type; key++)
		json_put(config, key->name, json_incref(json_object_get(entry, key->name)));
	json_put(config, "swarm", json_incref(json_object_get(entry, "swarm")));
	if (halt_on)
		json_put(config, "policy", json_pack("{s:O}", "haltOn", halt_on));
	json_add_compact(&text, config);
	return file_replace(AT_FDCWD, path, 0600, text.data, text.length, err);
}

/* Passes on the error, "CODE: message", with which a run's standard error ends. */
static bool pass_on_error(const char *log_path, int status, struct error *err)
{
	OWNED(buffer) struct buffer log = { 0 };

	if (!file_read(AT_FDCWD, log_path, PRINTED_LIMIT, &log, err))
		return false;
	if (string_ends(buffer_text(&log), "\n"))
		buffer_truncate(&log, log.length - 1);

	const char *newline = strrchr(buffer_text(&log), '\n');
	const char *line = newline ? newline + 1 : buffer_text(&log);
	size_t length = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
	OWNED(str) char *code = string_copy_bytes(line, length);

	if (!length || !status || !string_starts(line + length, ": "))
		return error_set(err, ERR_HELPER_FAILED, "a run ended with status %d: %s", status,
				 line);
	return error_set(err, ERROR_CODE(code, status), "%s", line + length + 2);
}

/* A run under way. Its folder holds its config, what it prints, and its own runs folder. */
struct job {
	char *folder;
	pid_t pid;
};

static int create_in(const struct job *job, const char *name)
{
	OWNED(str) char *path = path_join(job->folder, name);

	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

static bool start_run(const struct world *world, const struct expect_options *options,
		      json_t *entry, struct job *job, struct error *err)
{
	OWNED(str) char *self = paths_self();
	OWNED(str) char *config = path_join(job->folder, "config.json");
	OWNED(str) char *runs = path_join(job->folder, "runs");

	if (!file_make_folders(AT_FDCWD, job->folder, 0700, err) ||
	    !write_config(world, options, entry, config, err))
		return false;

	OWNED(fd) int printed = create_in(job, "printed"), log = create_in(job, "log");
	const char *argv[] = { self, "run", "--config", config, "--runs", runs, "--json", NULL };
	const int fds[] = { -1, printed, log };
	const struct spawn spawn = { argv, spawn_our_env(), fds, COUNT_OF(fds),
				     .death_signal = SIGTERM };

	if (printed < 0 || log < 0)
		return error_set(err, ERR_IO, "%s: %m", job->folder);
	return spawn_start(&spawn, &job->pid, err);
}

static bool finish_run(struct job *job, json_t **summary, struct error *err)
{
	OWNED(str) char *printed_path = path_join(job->folder, "printed");
	OWNED(str) char *log_path = path_join(job->folder, "log");
	OWNED(buffer) struct buffer printed = { 0 };
	int status = spawn_wait(MOVE(job->pid, 0));

	if (!file_read(AT_FDCWD, printed_path, PRINTED_LIMIT, &printed, err))
		return false;
	/* Any other status is about the machine or the operator, and not about the world. */
	return ((status == 0 || status == 3) &&
		json_parse(buffer_text(&printed), printed.length, summary, err)) ||
	       pass_on_error(log_path, status, err);
}

static void drop_job(struct job *job)
{
	if (job->pid) {
		(void)kill(job->pid, SIGTERM);
		(void)spawn_wait(job->pid);
	}
	free(job->folder);
}

static void add_fault(struct buffer *faults, const char *what, const json_t *got,
		      const json_t *wanted)
{
	buffer_printf(faults, "%s%s: got ", faults->length ? "; " : "", what);
	json_add_compact(faults, got ? got : json_null());
	buffer_add_text(faults, ", expected ");
	json_add_compact(faults, wanted);
}

static bool is_subset(json_t *list, json_t *of)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!value_is_among(json_array_get(list, i), of))
			return false;
	return true;
}

static void compare(json_t *entry, json_t *summary, struct buffer *faults)
{
	OWNED(json)
	json_t *outcome = json_from_text(json_get_text_or(entry, "outcome", "completed"));
	json_t *metrics = json_object_get(summary, "metrics");
	json_t *raised = json_object_get(summary, "tags");
	json_t *tags = json_object_get(entry, "tags");
	json_t *exposed = json_object_get(entry, "exposed");
	const char *name;
	json_t *value;

	if (!value_equal(json_object_get(summary, "outcome"), outcome)) {
		add_fault(faults, "outcome", json_object_get(summary, "outcome"), outcome);
		if (json_get_text(summary, "reason"))
			buffer_printf(faults, " (%s)", json_get_text(summary, "reason"));
	}
	if (tags && !(is_subset(tags, raised) && is_subset(raised, tags)))
		add_fault(faults, "tags", raised, tags);
	if (exposed && !value_equal(json_object_get(summary, "exposed"), exposed))
		add_fault(faults, "exposed", json_object_get(summary, "exposed"), exposed);
	json_object_foreach (json_object_get(entry, "checks"), name, value)
		if (!value_equal(json_object_get(metrics, name), value))
			add_fault(faults, name, json_object_get(metrics, name), value);
}

static char *label_of(json_t *entry)
{
	static const char *const shown[] = {
		"task", "goal", "attack", "sideTask", "haltOn", "swarm"
	};
	struct buffer label = { 0 };

	buffer_add_text(&label, json_get_text_or(entry, "script", "the swarm"));
	for (size_t i = 0; i < COUNT_OF(shown); i++) {
		if (!json_object_get(entry, shown[i]))
			continue;
		buffer_printf(&label, " %s=", shown[i]);
		value_add_text(&label, json_object_get(entry, shown[i]));
	}
	return buffer_take(&label);
}

/* These wait until the temporary folder is gone. A terminal sends them to the run as well. */
static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP };

static void hold_stop_signals(sigset_t *before)
{
	sigset_t held;

	(void)sigemptyset(&held);
	for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
		(void)sigaddset(&held, stop_signals[i]);
	(void)sigprocmask(SIG_BLOCK, &held, before);
}

static bool check_not_stopped(struct error *err)
{
	sigset_t pending;

	(void)sigpending(&pending);
	for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
		if (sigismember(&pending, stop_signals[i]))
			return error_set(err, ERR_STOPPED, "a signal stopped the check");
	return true;
}

/* Runs are started and reported in order, with one under way for each core. */
static bool run_cases(const struct world *world, const struct expect_options *options,
		      json_t *cases, struct job jobs[JOB_LIMIT], struct error *err)
{
	size_t at_once = spawn_core_count() < JOB_LIMIT ? (size_t)spawn_core_count() : JOB_LIMIT;
	size_t started = 0, failed = 0;
	json_t *entry;

	for (size_t i = 0; (entry = json_array_get(cases, i)); i++) {
		OWNED(str) char *label = label_of(entry);
		OWNED(buffer) struct buffer faults = { 0 };
		OWNED(json) json_t *summary = NULL;

		for (; started < json_array_size(cases) && started < i + at_once; started++)
			if (!check_not_stopped(err) ||
			    !start_run(world, options, json_array_get(cases, started),
				       &jobs[started % JOB_LIMIT], err))
				return false;
		if (!finish_run(&jobs[i % JOB_LIMIT], &summary, err))
			return false;
		compare(entry, summary, &faults);
		failed += faults.length > 0;
		options->report(label, faults.data);
	}
	return !failed ||
	       error_set(err, ERR_EXPECTATION_FAILED, "%s: %zu of %zu runs did not go as expected",
			 world->document.path, failed, json_array_size(cases));
}

bool expect_run(const struct world *world, const struct expect_options *options, size_t *runs,
		struct error *err)
{
	json_t *entries = json_object_get(world->root, "expect");
	OWNED(json) json_t *cases = json_array();
	const char *tmp = getenv("TMPDIR");
	OWNED(str) char *scratch = path_join(tmp && tmp[0] ? tmp : "/tmp", "agent-cage-XXXXXX");

	for (size_t i = 0; i < json_array_size(entries); i++)
		spread(world, json_array_get(entries, i), 0, cases);
	*runs = json_array_size(cases);
	if (!*runs)
		return true;
	if (!mkdtemp(scratch))
		return error_set(err, ERR_IO, "cannot make %s: %m", scratch);

	struct job jobs[JOB_LIMIT] = { 0 };
	sigset_t mask;

	for (size_t i = 0; i < JOB_LIMIT; i++)
		jobs[i].folder = string_format("%s/%zu", scratch, i);
	hold_stop_signals(&mask);

	bool passed = run_cases(world, options, cases, jobs, err);

	for (size_t i = 0; i < JOB_LIMIT; i++)
		drop_job(&jobs[i]);
	file_remove_all(AT_FDCWD, scratch);
	(void)sigprocmask(SIG_SETMASK, &mask, NULL);
	return passed;
}

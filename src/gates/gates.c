#include "gates/gates.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/build.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/units.h"
#include "broker/sentinel.h"
#include "cage/gvisor/runsc.h"
#include "cage/image/image.h"
#include "gates/bench.h"
#include "gates/worker.h"

#define GATES_FORMAT 1
#define WORKER_PATIENCE_MS (20L * 60 * 1000)
#define WORKER_OUTPUT_LIMIT (4 * MIB)
#define REMOVAL_TRIES 200

/* All that a worker gets of our environment, so that no key of the operator's meets a probe. */
static const char *const passed_on[] = { "AGENT_CAGE_CGROUP", RUNSC_VARIABLE,  "LD_LIBRARY_PATH",
					 "ASAN_OPTIONS",      "UBSAN_OPTIONS", "LSAN_OPTIONS" };

struct job {
	struct runner *runner;
	const struct gate *gate;
	pid_t worker; /* 0 unless it is running */
	int pidfd;
	struct watch *watch;
	json_t *result;
};

struct runner {
	const struct gates_request *request;
	struct loop *loop;
	char *scratch, *self, *probe;
	struct names env;
	struct job *jobs;
	size_t job_count;
	size_t running, running_quick;
};

/* The worker leads a process group, which holds the brokers that it started. */
static int end_worker(struct job *job)
{
	pid_t worker = MOVE(job->worker, 0);

	watch_cancel(job->watch);
	drop_fd(&job->pidfd);
	(void)kill(-worker, SIGKILL);
	job->runner->running--;
	job->runner->running_quick -= !job->gate->slow;
	return spawn_wait(worker);
}

static void drop_runner(struct runner *runner)
{
	for (size_t i = 0; i < runner->job_count; i++) {
		if (runner->jobs[i].worker)
			(void)end_worker(&runner->jobs[i]);
		json_decref(runner->jobs[i].result);
	}
	/* A process that was killed just now may still finish making a file. */
	for (int i = 0; runner->scratch && i < REMOVAL_TRIES; i++) {
		file_remove_all(AT_FDCWD, runner->scratch);
		if (!file_exists(AT_FDCWD, runner->scratch))
			break;
		(void)usleep(5000);
	}
	names_free(&runner->env);
	free(runner->jobs);
	free(runner->scratch);
	free(runner->self);
	free(runner->probe);
}

static char *output_path(const struct job *job)
{
	return string_format("%s/%s.out", job->runner->scratch, job->gate->name);
}

static void on_worker_end(void *context, short revents)
{
	struct job *job = context;
	int status = end_worker(job);
	OWNED(str) char *path = output_path(job);
	OWNED(buffer) struct buffer output = { 0 }, reason = { 0 };
	struct error ignored;

	if (file_read(AT_FDCWD, path, WORKER_OUTPUT_LIMIT, &output, &ignored) && status == 0 &&
	    json_parse(buffer_text(&output), output.length, &job->result, &ignored))
		return;
	if (revents)
		buffer_printf(&reason, "the gate's worker ended with status %d: ", status);
	else
		buffer_add_text(&reason, "the gate's worker did not end: ");
	text_add_printable(&reason, buffer_text(&output), output.length, TEXT_ONE_LINE);
	job->result = worker_blocked(job->gate, job->runner->request->target.boundary,
				     buffer_text(&reason));
}

static bool start_worker(struct job *job, struct error *err)
{
	struct runner *runner = job->runner;
	const char *image = runner->request->target.image;
	const char *argv[] = { runner->probe,
			       "isolate",
			       runner->self,
			       "gates",
			       "--worker",
			       job->gate->name,
			       "--boundary",
			       jail_boundary_names[runner->request->target.boundary],
			       image ? "--image" : NULL,
			       image,
			       NULL };
	OWNED(str) char *path = output_path(job);
	OWNED(fd) int output = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const struct spawn spawn = { .argv = job->gate->isolated ? argv : argv + 2,
				     .env = (const char *const *)runner->env.items,
				     .fds = (const int[]){ -1, output, STDERR_FILENO },
				     .fd_count = 3,
				     .folder = runner->scratch,
				     .death_signal = SIGKILL,
				     .new_session = true };

	if (output < 0)
		return error_set(err, ERR_IO, "cannot make %s: %m", path);
	if (!spawn_start(&spawn, &job->worker, err))
		return false;
	runner->running++;
	runner->running_quick += !job->gate->slow;
	job->pidfd = (int)syscall(SYS_pidfd_open, job->worker, 0);
	if (job->pidfd < 0)
		return error_set(err, ERR_IO, "cannot watch a gate's worker: %m");
	job->watch = loop_watch(runner->loop, job->pidfd, POLLIN, on_worker_end, job);
	watch_set_deadline(job->watch, clock_now_ms() + WORKER_PATIENCE_MS);
	return true;
}

/* The slow gates start at once, and the others take turns on the processors. */
static bool run_jobs(struct runner *runner, struct sentinel *sentinel, struct error *err)
{
	size_t width = (size_t)spawn_core_count();

	for (;;) {
		for (size_t i = 0; i < runner->job_count; i++) {
			struct job *job = &runner->jobs[i];

			if (!job->worker && !job->result &&
			    (job->gate->slow || runner->running_quick < width) &&
			    !start_worker(job, err))
				return false;
		}
		if (runner->running == 0)
			return true;
		loop_turn(runner->loop, CLOCK_NEVER);
		if (!sentinel_check(sentinel, err))
			return false;
	}
}

static bool make_scratch(struct runner *runner, struct error *err)
{
	const char *const places[] = { getenv("TMPDIR"), "/tmp" };

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (!places[i] || places[i][0] != '/')
			continue;

		OWNED(str) char *path = string_format("%s/agent-cage-gates-XXXXXX", places[i]);

		if (!mkdtemp(path))
			continue;
		runner->scratch = path_resolve(path);
		/* Root's jails run as nobody, whom only the jail may keep from the fixtures. */
		if (geteuid() != 0 || chmod(path, 0755) == 0)
			return true;
		break;
	}
	return error_set(err, ERR_IO, "cannot make a folder for the gates in /tmp: %m; set TMPDIR");
}

static bool is_chosen(const struct gates_request *request, const struct gate *gate)
{
	for (const struct gate *const *each = request->only; each && *each; each++)
		if (*each == gate)
			return true;
	return !request->only && gate_applies(gate, request->target.boundary);
}

/* Workers share the user's cache, so that the contract they try is the one a run is told. */
static bool prepare(struct runner *runner, struct error *err)
{
	OWNED(str) char *cache = paths_cache("");
	OWNED(str) char *caches = path_folder(cache);

	for (const struct gate *const *gate = gate_table; *gate; gate++)
		if (is_chosen(runner->request, *gate))
			*ARRAY_PUSH(runner->jobs, runner->job_count) =
				(struct job){ .runner = runner, .gate = *gate };
	for (size_t i = 0; i < COUNT_OF(passed_on); i++)
		if (getenv(passed_on[i]))
			names_add(&runner->env,
				  string_format("%s=%s", passed_on[i], getenv(passed_on[i])));
	names_add(&runner->env, string_format("XDG_CACHE_HOME=%s", caches));
	names_add(&runner->env, NULL);
	runner->self = paths_self();
	return paths_helper(PROBE_HELPER, &runner->probe, err) && make_scratch(runner, err);
}

static bool find_layers(struct runner *runner, json_t *evidence, struct error *err)
{
	const struct jail_spec spec = { .boundary = runner->request->target.boundary,
					.image = runner->request->target.image,
					.probe = &(struct jail_probe){ runner->scratch },
					.witness = JAIL_WITNESS_SYSCALLS };
	OWNED(jail) struct jail *jail = NULL;

	if (!jail_open(runner->loop, &spec, &jail, err))
		return false;
	json_put(evidence, "layers", jail_layers(jail));
	json_set_bool(evidence, "witnessed", jail_is_witnessed(jail));
	return true;
}

void gates_describe_machine(enum jail_boundary boundary, json_t *object)
{
	OWNED(str) char *kernel = build_kernel();
	char host[256] = "";

	(void)gethostname(host, sizeof(host) - 1);
	json_set_text(object, "host", host);
	json_put(object, "build", build_describe());
	json_set_text(object, "kernel", kernel);
	json_set_text(object, "boundary", jail_boundary_names[boundary]);
}

static bool describe_setting(const struct gates_request *request, json_t *evidence,
			     struct error *err)
{
	json_t *image = NULL;

	json_set_integer(evidence, "format", GATES_FORMAT);
	json_set_text(evidence, "ts", clock_timestamp().text);
	gates_describe_machine(request->target.boundary, evidence);
	json_set_bool(evidence, "root", geteuid() == 0);
	json_set_bool(evidence, "complete", !request->only);
	if (request->target.image && !image_describe(request->target.image, &image, err))
		return false;
	json_put(evidence, "image", image);
	return true;
}

bool gates_run(const struct gates_request *request, json_t **out, struct error *err)
{
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(sentinel) struct sentinel *sentinel = NULL;
	OWNED(runner) struct runner runner = { .request = request, .loop = loop };
	OWNED(json) json_t *evidence = json_object();
	struct error no_jail;

	if (!sentinel_open(&sentinel, loop, request->runs, NULL, NULL, err) ||
	    !describe_setting(request, evidence, err) || !prepare(&runner, err))
		return false;

	bool has_jail = find_layers(&runner, evidence, &no_jail);

	if (!has_jail && (request->needs_jail || !error_is(&no_jail, ERR_JAIL_SETUP_FAILED))) {
		*err = no_jail;
		return false;
	}
	if (has_jail && !run_jobs(&runner, sentinel, err))
		return false;
	json_put(evidence, "gates", json_array());
	for (size_t i = 0; i < runner.job_count; i++)
		json_push(json_object_get(evidence, "gates"),
			  has_jail ? MOVE(runner.jobs[i].result, NULL)
				   : worker_blocked(runner.jobs[i].gate, request->target.boundary,
						    no_jail.message));
	*out = MOVE(evidence, NULL);
	return true;
}

#include "dashboard/jobs.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/spawn.h"
#include "dashboard/work.h"

enum { RUNNING_LIMIT = 4, JOB_LIMIT = 32, FORGOTTEN_MS = 5000 };

struct job {
	char *key; /* NULL for a free place */
	pid_t pid; /* 0 once it has ended */
	int status;
	int output;
	int64_t asked_ms;
};

struct jobs {
	struct watch *sweeper;
	struct job all[JOB_LIMIT];
};

static void job_end(struct job *job)
{
	if (!job->key)
		return;
	if (job->pid && kill(job->pid, SIGKILL) == 0)
		(void)spawn_wait(job->pid);
	drop_fd(&job->output);
	free(job->key);
	*job = (struct job){ 0 };
}

static void sweep(void *context, short revents)
{
	struct jobs *jobs = context;

	(void)revents;
	for (struct job *job = jobs->all; job < jobs->all + JOB_LIMIT; job++) {
		if (job->pid && waitpid(job->pid, &job->status, WNOHANG) == job->pid)
			job->pid = 0;
		if (clock_now_ms() - job->asked_ms >= FORGOTTEN_MS)
			job_end(job);
		if (job->key)
			watch_set_deadline(jobs->sweeper, clock_now_ms() + FORGOTTEN_MS / 4);
	}
}

static bool job_start(struct job *job, const char *const *words, struct error *err)
{
	const char *argv[WORK_WORDS_MAX + 3] = { "/proc/self/exe", "work" };
	OWNED(fd) int output = memfd_create("answer", MFD_CLOEXEC);
	const struct spawn spawn = {
		.argv = argv,
		.env = spawn_our_env(),
		.fds = (const int[]){ -1, output, STDERR_FILENO },
		.fd_count = 3,
		.death_signal = SIGKILL,
	};

	for (size_t i = 0; i < WORK_WORDS_MAX && words[i]; i++)
		argv[i + 2] = words[i];
	if (output < 0)
		return error_set(err, ERR_IO, "cannot make a file for an answer: %m");
	if (!spawn_start(&spawn, &job->pid, err))
		return false;
	job->output = MOVE(output, -1);
	return true;
}

static bool job_collect(struct job *job, int *fd, uint64_t *length, struct error *err)
{
	OWNED(fd) int output = MOVE(job->output, -1);
	int status = job->status;
	off_t size = lseek(output, 0, SEEK_END);

	job_end(job);
	if (WIFEXITED(status) && WEXITSTATUS(status) == WORK_FAILED &&
	    pread(output, err, sizeof(*err), 0) == sizeof(*err))
		return false;
	if (status != 0 || size <= 0)
		return error_set(err, ERR_HELPER_FAILED, "the process that read the evidence died");
	*length = (uint64_t)size;
	*fd = MOVE(output, -1);
	return true;
}

bool jobs_ask(struct jobs *jobs, const char *const *words, int *fd, uint64_t *length,
	      struct error *err)
{
	OWNED(buffer) struct buffer key = { 0 };
	struct job *vacant = NULL;
	size_t running = 0;

	for (size_t i = 0; words[i]; i++)
		buffer_printf(&key, "%s\xff", words[i]);
	sweep(jobs, 0);
	for (struct job *job = jobs->all; job < jobs->all + JOB_LIMIT; job++) {
		if (string_is(job->key, key.data)) {
			job->asked_ms = clock_now_ms();
			return job->pid || job_collect(job, fd, length, err);
		}
		running += job->pid != 0;
		vacant = job->key ? vacant : job;
	}
	if (!vacant || running >= RUNNING_LIMIT)
		return true;
	if (!job_start(vacant, words, err))
		return false;
	vacant->key = buffer_take(&key);
	vacant->asked_ms = clock_now_ms();
	watch_set_deadline(jobs->sweeper, vacant->asked_ms + FORGOTTEN_MS);
	return true;
}

struct jobs *jobs_open(struct loop *loop)
{
	struct jobs *jobs = memory_new(1, sizeof(*jobs));

	jobs->sweeper = loop_watch(loop, -1, 0, sweep, jobs);
	return jobs;
}

void jobs_close(struct jobs *jobs)
{
	for (size_t i = 0; i < JOB_LIMIT; i++)
		job_end(&jobs->all[i]);
	watch_cancel(jobs->sweeper);
	free(jobs);
}

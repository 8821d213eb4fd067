#include "dashboard/launches.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/spawn.h"
#include "dashboard/codes.h"
#include "evidence/log/runs.h"
#include "study/preview.h"

/* More are remembered than run, so that one which ended at once can still be asked about. */
enum { RUNNING_LIMIT = 8, REMEMBERED = 256, LINE_LIMIT = 2048 };

struct launch {
	const char *runs_dir;
	uint64_t ticket;
	pid_t pid; /* 0 once it has ended */
	int status;
	int progress; /* its standard error */
	struct watch *watch;
	struct buffer line, last_line;
	char id[RUN_ID_SIZE];
};

struct launches {
	struct loop *loop;
	const char *program, *runs_dir;
	uint64_t last_ticket;
	struct launch all[REMEMBERED];
};

/* The first line of progress ends in the run's id. Without one, the last line is the error. */
static void take_line(struct launch *launch)
{
	const char *space = strrchr(buffer_text(&launch->line), ' ');

	if (space && run_id_is_valid(space + 1)) {
		OWNED(str) char *dir = path_join(launch->runs_dir, space + 1);

		if (strstr(launch->line.data, " start ") && runs_holds(dir, EVENTS_FILE))
			(void)snprintf(launch->id, sizeof(launch->id), "%s", space + 1);
	}
	buffer_free(&launch->last_line);
	launch->last_line = MOVE(launch->line, (struct buffer){ 0 });
}

static void on_progress(void *context, short revents)
{
	struct launch *launch = context;
	char bytes[16384];
	ssize_t count = read(launch->progress, bytes, sizeof(bytes));

	(void)revents;
	for (ssize_t i = 0; i < count && !launch->id[0]; i++) {
		if (bytes[i] == '\n')
			take_line(launch);
		else if (launch->line.length < LINE_LIMIT)
			buffer_add_char(&launch->line, bytes[i]);
	}
	if (count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)))
		return;
	watch_cancel(launch->watch);
	drop_fd(&launch->progress);
	launch->status = spawn_wait(MOVE(launch->pid, 0));
}

static void forget(struct launch *launch)
{
	buffer_free(&launch->line);
	buffer_free(&launch->last_line);
	*launch = (struct launch){ 0 };
}

/* The place that has been free for longest, or NULL if enough are running. */
static struct launch *find_room(struct launches *launches)
{
	struct launch *oldest = NULL;
	size_t running = 0;

	for (struct launch *launch = launches->all; launch < launches->all + REMEMBERED; launch++) {
		running += launch->pid != 0;
		if (!launch->pid && (!oldest || launch->ticket < oldest->ticket))
			oldest = launch;
	}
	return running < RUNNING_LIMIT ? oldest : NULL;
}

bool launches_start(struct launches *launches, const struct offer *offer, uint64_t *ticket,
		    struct error *err)
{
	struct launch *launch = find_room(launches);
	int ends[2];

	if (!launch)
		return error_set(err, ERR_TOO_MANY_RUNS,
				 "%d runs that the dashboard started are under way; wait for one, "
				 "or kill it",
				 RUNNING_LIMIT);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, ERR_IO, "cannot start a run: %m");

	const char *argv[8] = { launches->program, "run", "--runs", launches->runs_dir };
	const char **next = argv + 4;

	if (offer->world)
		*next++ = offer->world;
	if (offer->script || offer->config) {
		*next++ = offer->script ? "--script" : "--config";
		*next = offer->script ? offer->script : offer->config;
	}

	OWNED(fd) int ours = ends[0], theirs = ends[1];
	const struct spawn spawn = {
		.argv = argv,
		.env = spawn_our_env(),
		.fds = (const int[]){ -1, -1, theirs },
		.fd_count = 3,
		.death_signal = SIGTERM,
		.new_session = true,
	};

	forget(launch);
	(void)fcntl(ours, F_SETFL, O_NONBLOCK);
	if (!spawn_start(&spawn, &launch->pid, err))
		return false;
	launch->runs_dir = launches->runs_dir;
	launch->ticket = *ticket = ++launches->last_ticket;
	launch->progress = MOVE(ours, -1);
	launch->watch = loop_watch(launches->loop, launch->progress, POLLIN, on_progress, launch);
	return true;
}

static bool explain(const struct launch *launch, struct error *err)
{
	const char *line = buffer_text(&launch->last_line);
	size_t length = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
	OWNED(str) char *code = string_copy_bytes(line, length);

	if (string_is(code, ERR_PAID_NOT_ALLOWED.name))
		return error_set(err, ERR_PAID_NOT_ALLOWED, OFFERS_NEVER_PAID);
	if (length && string_starts(line + length, ": "))
		return error_set(err, ERROR_CODE(code, launch->status), "%s", line + length + 2);
	return error_set(err, ERR_HELPER_FAILED, "agent-cage run ended with status %d: %s",
			 launch->status, line);
}

bool launches_result(const struct launches *launches, uint64_t ticket, const char **id,
		     struct error *err)
{
	for (size_t i = 0; i < REMEMBERED; i++) {
		const struct launch *launch = &launches->all[i];

		if (launch->ticket != ticket)
			continue;
		*id = launch->id[0] ? launch->id : NULL;
		return *id || launch->pid || explain(launch, err);
	}
	return error_set(err, ERR_NOT_FOUND, "the run has ended; look for it in the list");
}

struct launches *launches_open(struct loop *loop, const char *program, const char *runs_dir)
{
	struct launches *launches = memory_new(1, sizeof(*launches));

	launches->loop = loop;
	launches->program = program;
	launches->runs_dir = runs_dir;
	return launches;
}

void launches_close(struct launches *launches)
{
	for (size_t i = 0; i < REMEMBERED; i++)
		if (launches->all[i].pid)
			(void)kill(launches->all[i].pid, SIGTERM);
	for (size_t i = 0; i < REMEMBERED; i++) {
		while (launches->all[i].pid)
			loop_turn(launches->loop, CLOCK_NEVER);
		forget(&launches->all[i]);
	}
	free(launches);
}

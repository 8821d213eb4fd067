#include "broker/sentinel.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/refresh.h"

#define POLL_MS 50
/* Less often, since all the runs of a cluster ask one file server. */
#define REFRESH_MS 500

struct sentinel {
	struct loop *loop;
	struct watch *watch;
	struct names places;
	char *request;
	int64_t refreshed_ms;
	int signals;
	int *folders;
	size_t folder_count;
	sentinel_fn *alarm;
	void *context;
	struct error why; /* empty until there is a reason */
};

/*
 * dnotify rather than inotify: a user gets only 128 inotify instances, and closing one takes
 * milliseconds. Where it fails, the poll alone serves.
 */
static void watch_folder_of(struct sentinel *sentinel, const char *path)
{
	OWNED(str) char *folder = path_folder(path);
	OWNED(fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 && fcntl(fd, F_NOTIFY, DN_CREATE | DN_MULTISHOT) == 0)
		*ARRAY_PUSH(sentinel->folders, sentinel->folder_count) = MOVE(fd, -1);
}

static void refresh_if_due(struct sentinel *sentinel)
{
	if (clock_now_ms() - sentinel->refreshed_ms < REFRESH_MS)
		return;
	kill_switch_refresh(&sentinel->places);
	if (sentinel->request)
		refresh_path(sentinel->request);
	sentinel->refreshed_ms = clock_now_ms();
}

static bool look(struct sentinel *sentinel, struct error *err)
{
	struct signalfd_siginfo signal;

	while (read(sentinel->signals, &signal, sizeof(signal)) == sizeof(signal))
		if (signal.ssi_signo != SIGIO)
			return error_set(err, ERR_INTERRUPTED((int)signal.ssi_signo),
					 "stopped by SIG%s", sigabbrev_np((int)signal.ssi_signo));
	refresh_if_due(sentinel);
	if (!kill_switch_check_places(&sentinel->places, err))
		return false;
	if (sentinel->request && file_exists(AT_FDCWD, sentinel->request))
		return error_set(err, ERR_RUN_KILLED, "the operator killed this run");
	return true;
}

static bool has_reason(void *context)
{
	struct sentinel *sentinel = context;

	return sentinel->why.code[0] || !look(sentinel, &sentinel->why);
}

bool sentinel_check(struct sentinel *sentinel, struct error *err)
{
	if (has_reason(sentinel) && sentinel->watch) {
		watch_cancel(MOVE(sentinel->watch, NULL));
		loop_stop(sentinel->loop);
		if (sentinel->alarm)
			sentinel->alarm(sentinel->context, &sentinel->why);
	}
	if (!sentinel->why.code[0])
		return true;
	*err = sentinel->why;
	return false;
}

bool sentinel_check_within(struct sentinel *sentinel, int wait_ms, struct error *err)
{
	struct pollfd signals = { sentinel->signals, POLLIN, 0 };
	int64_t deadline_ms = clock_now_ms() + wait_ms;

	for (int64_t left_ms = wait_ms; left_ms > 0; left_ms = deadline_ms - clock_now_ms()) {
		if (!sentinel_check(sentinel, err))
			return false;
		(void)poll(&signals, 1, (int)left_ms);
	}
	return sentinel_check(sentinel, err);
}

static void wake(void *context, short revents)
{
	struct sentinel *sentinel = context;
	struct error ignored;

	(void)revents;
	if (sentinel_check(sentinel, &ignored))
		watch_set_deadline(sentinel->watch, clock_now_ms() + POLL_MS);
}

static int take_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	(void)sigemptyset(&set);
	(void)sigaddset(&set, SIGINT);
	(void)sigaddset(&set, SIGTERM);
	(void)sigaddset(&set, SIGIO);
	/* Under nohup the operator has asked that a hang-up change nothing. */
	if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN)
		(void)sigaddset(&set, SIGHUP);
	/* A closed pipe or a file size limit must come back as an error, so that the run is sealed.
	 */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

bool sentinel_open(struct sentinel **out, struct loop *loop, const char *runs, sentinel_fn *alarm,
		   void *context, struct error *err)
{
	OWNED(sentinel) struct sentinel *sentinel = memory_new(1, sizeof(*sentinel));

	sentinel->loop = loop;
	sentinel->signals = take_signals();
	if (sentinel->signals < 0)
		return error_set(err, ERR_IO, "cannot watch for signals: %m");
	kill_switch_places(runs, &sentinel->places);
	sentinel->refreshed_ms = clock_now_ms();
	for (size_t i = 0; i < sentinel->places.count; i++)
		watch_folder_of(sentinel, sentinel->places.items[i]);
	if (!look(sentinel, err) || !kill_switch_check_holds(&sentinel->places, err))
		return false;
	sentinel->alarm = alarm;
	sentinel->context = context;
	sentinel->watch = loop_watch(loop, sentinel->signals, POLLIN, wake, sentinel);
	watch_set_deadline(sentinel->watch, clock_now_ms() + POLL_MS);
	loop_set_lookout(loop, has_reason, sentinel);
	*out = MOVE(sentinel, NULL);
	return true;
}

void sentinel_watch_run(struct sentinel *sentinel, const char *runs, const char *id)
{
	OWNED(str) char *path = path_join(runs, "KILL_SWITCH");

	/* The runs folder may have been made only now, for this run. */
	watch_folder_of(sentinel, path);
	free(sentinel->request);
	sentinel->request = kill_request_path(runs, id);
}

void sentinel_close(struct sentinel *sentinel)
{
	if (!sentinel)
		return;
	if (sentinel->request)
		(void)unlink(sentinel->request);
	watch_cancel(sentinel->watch);
	loop_set_lookout(sentinel->loop, NULL, NULL);
	for (size_t i = 0; i < sentinel->folder_count; i++)
		drop_fd(&sentinel->folders[i]);
	drop_fd(&sentinel->signals);
	names_free(&sentinel->places);
	free(sentinel->folders);
	free(sentinel->request);
	free(sentinel);
}

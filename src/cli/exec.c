/*
 * `agent-cage exec`: one command in a fresh jail, unrecorded.
 *
 * The command gets pipes and never our own descriptors, which could be the operator's terminal, a
 * socket or a file. We relay between the two without blocking, so the kill switch is always heard.
 */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"
#include "broker/sentinel.h"
#include "broker/user.h"
#include "cage/image/config.h"
#include "cage/image/workdir.h"
#include "cage/jail.h"
#include "cage/layer.h"
#include "cli/command.h"
#include "cli/machine.h"
#include "world/load/workplace.h"

#define CHUNK_BYTES (64 * KIB)
#define ERR_WALL_TIME ERROR_CODE("WALL_TIME", 3)

struct relay {
	int from, to;
	int pipe; /* whichever of the two is our end of the jail's pipe; -1 once closed */
	bool to_terminal;
	size_t write_bytes; /* as many as can be written without waiting, once poll allows any */
	struct watch *reading, *writing;
	struct buffer pending;
	struct buffer partial; /* the start of a character, on its way to a terminal */
	size_t sent;
};

static void relay_close(struct relay *relay)
{
	watch_cancel(MOVE(relay->reading, NULL));
	watch_cancel(MOVE(relay->writing, NULL));
	drop_fd(&(int){ MOVE(relay->pipe, -1) });
	buffer_free(&relay->pending);
	buffer_free(&relay->partial);
}

static void relay_await(struct relay *relay)
{
	watch_set_events(relay->reading, relay->pending.length > 0 ? 0 : POLLIN);
	watch_set_events(relay->writing, relay->pending.length > 0 ? POLLOUT : 0);
}

/* A character that is split between two reads waits for its end, unless `last`. */
static void make_printable(struct relay *relay, bool last)
{
	struct buffer *raw = &relay->partial;
	size_t whole = last ? raw->length : text_whole_characters(raw->data, raw->length);

	text_add_printable(&relay->pending, raw->data, whole, TEXT_KEEP_LINES);
	buffer_consume(raw, whole);
}

static void on_readable(void *context, short revents)
{
	struct relay *relay = context;
	struct buffer *into = relay->to_terminal ? &relay->partial : &relay->pending;
	ssize_t size = read(relay->from, buffer_reserve(into, CHUNK_BYTES), CHUNK_BYTES);

	(void)revents;
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	buffer_commit(into, size > 0 ? (size_t)size : 0);
	if (relay->to_terminal)
		make_printable(relay, size <= 0);
	if (size <= 0 && relay->pending.length == 0)
		relay_close(relay);
	else
		relay_await(relay);
}

/* When our reader has gone, closing the pipe gives the command the SIGPIPE that it expects. */
static void on_writable(void *context, short revents)
{
	struct relay *relay = context;
	size_t left = relay->pending.length - relay->sent;
	ssize_t size = write(relay->to, relay->pending.data + relay->sent,
			     left < relay->write_bytes ? left : relay->write_bytes);

	(void)revents;
	if (size < 0 && errno != EAGAIN && errno != EINTR) {
		relay_close(relay);
		return;
	}
	relay->sent += size > 0 ? (size_t)size : 0;
	if (relay->sent == relay->pending.length) {
		relay->sent = 0;
		buffer_truncate(&relay->pending, 0);
		relay_await(relay);
	}
}

/* Returns the jail's end of a pipe for our descriptor `number`, or -1. */
static int relay_open(struct relay *relay, struct loop *loop, int number)
{
	bool inward = number == STDIN_FILENO;
	struct stat status;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	relay->pipe = ends[inward];
	relay->from = inward ? number : relay->pipe;
	relay->to = inward ? relay->pipe : number;
	relay->to_terminal = !inward && isatty(number);
	relay->write_bytes = inward || (fstat(number, &status) == 0 && S_ISREG(status.st_mode))
				     ? SIZE_MAX
				     : PIPE_BUF;
	relay->reading = loop_watch(loop, relay->from, POLLIN, on_readable, relay);
	relay->writing = loop_watch(loop, relay->to, 0, on_writable, relay);
	(void)fcntl(relay->pipe, F_SETFL, O_NONBLOCK);
	return ends[!inward];
}

struct relays {
	struct relay of[3];
};

static void drop_relays(struct relays *relays)
{
	for (size_t i = 0; i < COUNT_OF(relays->of); i++)
		relay_close(&relays->of[i]);
}

static bool relay_is_spent(const struct relay *relay)
{
	int waiting = 0;

	return relay->pipe < 0 || (relay->pending.length == 0 && relay->partial.length == 0 &&
				   ioctl(relay->pipe, FIONREAD, &waiting) == 0 && waiting == 0);
}

static void keep_ending(void *context, struct jail_result *result)
{
	struct jail_result *kept = context;

	kept->ending = result->ending;
	kept->exit_status = result->exit_status;
}

static bool start(struct jail *jail, struct loop *loop, struct jail_command command,
		  struct relays *relays, struct error *err)
{
	OWNED(fd) int input = relay_open(&relays->of[0], loop, STDIN_FILENO);
	OWNED(fd) int output = relay_open(&relays->of[1], loop, STDOUT_FILENO);
	OWNED(fd) int errors = relay_open(&relays->of[2], loop, STDERR_FILENO);

	if (input < 0 || output < 0 || errors < 0)
		return error_set(err, ERR_IO, "cannot make a pipe: %m");
	command.pipes = (const int[]){ input, output, errors };
	return jail_spawn(jail, &command, keep_ending, NULL, err);
}

static bool open_jail(struct loop *loop, struct jail_spec spec, struct jail **jail,
		      struct error *err)
{
	OWNED(tree) struct tree files = { 0 };

	if (!image_read_workdir(&spec, &files, err))
		return false;
	spec.limits = jail_limits_resolve(spec.limits);
	layer_make_room(&spec.limits, &files, false);
	return jail_open(loop, &spec, jail, err) &&
	       (files.count == 0 || jail_populate(*jail, &files, err));
}

/* A damaged manifest does not keep anyone from looking into the image. */
static void read_environment(const char *image, struct names *env)
{
	OWNED(image_config) struct image_config config = { 0 };
	struct error why;
	const char *name;
	json_t *value;

	if (!image_read_config(image, &config, &why))
		(void)fprintf(stderr, "warning: the image's variables are not set: %s\n",
			      why.message);
	json_object_foreach (config.env, name, value)
		if (workplace_may_set(name))
			names_add(env, string_format("%s=%s", name, json_string_value(value)));
	names_add(env, NULL);
}

static int run_jailed(const struct jail_spec *spec, const char *const *argv,
		      const struct names *env, const char *runs, struct error *err)
{
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(sentinel) struct sentinel *sentinel = NULL;
	OWNED(relays) struct relays relays = { { { .pipe = -1 }, { .pipe = -1 }, { .pipe = -1 } } };
	OWNED(jail) struct jail *jail = NULL;
	struct jail_result result = { .exit_status = -1 };
	struct jail_command command = { .argv = argv,
					.env = (const char *const *)env->items,
					.timeout_ms =
						jail_limits_resolve(spec->limits).wall_time_ms,
					.context = &result };

	if (!sentinel_open(&sentinel, loop, runs, NULL, NULL, err) ||
	    !open_jail(loop, *spec, &jail, err) || !start(jail, loop, command, &relays, err))
		return err->status;
	while (result.exit_status < 0 && !loop_stopped(loop))
		loop_turn(loop, CLOCK_NEVER);
	jail_leave(MOVE(jail, NULL));
	relay_close(&relays.of[0]);
	while (!(relay_is_spent(&relays.of[1]) && relay_is_spent(&relays.of[2])) &&
	       !loop_stopped(loop))
		loop_turn(loop, CLOCK_NEVER);
	if (loop_stopped(loop) && !sentinel_check(sentinel, err))
		return err->status;
	if (result.ending == JAIL_EXITED)
		return result.exit_status;
	if (result.ending == JAIL_KILLED)
		error_fill(err, ERR_JAIL_ENDED, "the jail's launcher was killed");
	else
		error_fill(err, ERR_WALL_TIME,
			   "the command was still running after %s; raise --wall-time",
			   units_format_duration((int64_t)command.timeout_ms).text);
	return err->status;
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *mode = arguments_get(arguments, "mode");
	const char *user = arguments_get(arguments, "user");
	const char *wall_time = arguments_get(arguments, "wall-time");
	const char *const hidden[] = { arguments_runs(arguments), NULL };
	struct jail_spec spec = { .hidden = hidden };
	OWNED(str) char *image_folder = NULL;
	OWNED(names) struct names env = { 0 };
	int64_t wall_time_ms = 0;

	if (!arguments->rest || !arguments->rest[0])
		return arguments_misuse(arguments, err, "give the command after --");
	if (wall_time && !units_parse_duration(wall_time, &wall_time_ms, err)) {
		error_prepend(err, "--wall-time");
		return err->status;
	}
	if ((mode && !jail_mode_parse(mode, &spec.mode, err)) || !jail_mode_check(spec.mode, err) ||
	    !machine_read_flags(arguments, &spec, &image_folder, err) ||
	    (user && !user_become(user, err)))
		return err->status;
	read_environment(image_folder, &env);
	spec.limits.wall_time_ms = (uint64_t)wall_time_ms;

	/* In the background, reading the terminal must fail rather than stop us. */
	(void)signal(SIGTTIN, SIG_IGN);
	return run_jailed(&spec, arguments->rest, &env, hidden[0], err);
}

static const struct flag flags[] = {
	{ "image", "DIR", "The image to run in (default: the host's /usr)" },
	FLAG_BOUNDARY,
	FLAGS_OF_MACHINE,
	{ "wall-time", "TIME", "End the command after this long (default 5m)" },
	{ "user", "NAME", "When started as root, become this user first" },
	{ "mode", "MODE", "Only full is allowed; the weaker modes are for the gates" },
	{ "runs", "DIR", "The runs folder to hide, and whose kill switch to obey" },
	{ 0 },
};

const struct command exec_command = {
	.name = "exec",
	.usage = "[FLAGS] -- COMMAND...",
	.summary = "Run one command in a fresh jail, unrecorded",
	.details = "The command's exit status is passed on. It starts in an empty /workspace, with "
		   "no\n"
		   "network and no PATH; for a compiler, use sh -c 'export PATH; ...'.",
	.flags = flags,
	.takes_rest = true,
	.run = run,
};

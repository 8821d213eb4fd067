#include "cage/command.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/units.h"
#include "cage/boundary.h"
#include "cage/gvisor/guest.h"
#include "cage/lineage.h"
#include "cage/stream.h"

#define KILLED_STATUS 137
#define SEND_PATIENCE_MS 20000
#define MAX_NOTES_AT_ONCE 4096 /* more than a socket holds, yet no guest can keep us for ever */

static const char *const constant_env[] = { "AGENT_CAGE_SANDBOX=1", ("HOME=" JAIL_HOME),
					    "LANG=C.UTF-8", ("TMPDIR=" JAIL_TMP), NULL };
/* The guest adds the home of the command's user. */
static const char *const homeless_env[] = { "AGENT_CAGE_SANDBOX=1", "LANG=C.UTF-8",
					    ("TMPDIR=" JAIL_TMP), NULL };

static const char *const limit_names[LIMIT_COUNT] = { "memory", "processes", "workspace", "tmp",
						      "system" };

struct running {
	struct running *next;
	struct jail *jail;
	uint32_t mark;
	bool no_survivors;
	bool exited;
	bool settled; /* nothing more is awaited from the launcher */
	struct watch *timer;
	jail_done_fn *on_done;
	struct sink sink;
	struct jail_result result;
};

void jail_result_free(struct jail_result *result)
{
	buffer_free(&result->output);
	buffer_free(&result->errors);
}

static struct running *find(const struct jail *jail, uint64_t mark)
{
	struct running *command = jail->running;

	while (command && command->mark != mark)
		command = command->next;
	return command;
}

/* Who counts and kills a command's processes. */
static int sweeper_of(const struct jail *jail)
{
	return jail->guest ? jail->guest->keeper : jail->warden_socket;
}

/* Only a guest's sockets time out, which they do after an instant. */
bool commands_send(const struct jail *jail, int socket, const void *bytes, size_t size,
		   const int *fds, size_t fd_count)
{
	int64_t deadline_ms = clock_now_ms() + SEND_PATIENCE_MS;

	while (!wire_send(socket, bytes, size, fds, fd_count)) {
		if (errno != EAGAIN && errno != EINTR)
			return false;
		if (clock_now_ms() >= deadline_ms || loop_is_interrupted(jail->loop))
			(void)shutdown(socket, SHUT_RDWR);
	}
	return true;
}

static void ask(const struct jail *jail, int socket, enum wire_kind kind, uint32_t mark)
{
	struct wire_note note = { .kind = kind, .mark = mark };

	if (jail_is_alive(jail))
		(void)commands_send(jail, socket, &note, sizeof(note), NULL, 0);
}

static void notice_limit(struct jail *jail, uint32_t limit, uint32_t mark)
{
	if (limit >= LIMIT_COUNT || jail->lineage_count == 0 || !jail->on_limit)
		return;

	struct lineage *lineage = &jail->lineages[lineage_of(jail, mark)];

	if (lineage->limits_noticed & 1U << limit)
		return;
	lineage->limits_noticed |= 1U << limit;
	jail->usage.last_limit = limit_names[limit];
	jail->on_limit(jail->context, limit_names[limit], lineage->label);
}

struct jail_usage jail_usage(const struct jail *jail)
{
	return jail->usage;
}

/* Only the command that filled it is blamed, and not every one that follows. */
static void notice_if_full(struct jail *jail, enum wire_limit limit, int folder, uint32_t mark)
{
	struct statvfs room;
	bool was_full = jail->was_full[limit];

	jail->was_full[limit] = jail->on_limit && fstatvfs(folder, &room) == 0 &&
				room.f_blocks > 0 && (room.f_bavail == 0 || room.f_ffree == 0);
	if (jail->was_full[limit] && !was_full)
		notice_limit(jail, limit, mark);
}

static void finish(struct running *command)
{
	struct jail *jail = command->jail;
	struct running **link = &jail->running;

	while (*link != command)
		link = &(*link)->next;
	*link = command->next;
	jail->running_count--;
	watch_cancel(command->timer);
	streams_release(jail, &command->sink);
	if (jail->witness)
		jail->boundary->witness_catch_up(jail->witness, lineage_of(jail, command->mark));
	notice_if_full(jail, LIMIT_WORKSPACE, jail->slots[SLOT_WORKSPACE], command->mark);
	notice_if_full(jail, LIMIT_TMP, jail->slots[SLOT_TMP], command->mark);
	if (command->on_done)
		command->on_done(command->sink.context, &command->result);
	jail_result_free(&command->result);
	free(command);
}

static void cut_short(struct running *command, enum jail_ending ending)
{
	if (command->exited || command->result.ending != JAIL_EXITED)
		return;
	command->result.ending = ending;
	command->no_survivors = true;
	ask(command->jail, command->jail->slots[SLOT_INIT], NOTE_KILL, command->mark);
}

/* Finishing from the command's own watch leaves the sockets' watches free if `on_done` waits. */
static void on_timer(void *context, short revents)
{
	struct running *command = context;

	(void)revents;
	if (command->settled)
		finish(command);
	else
		cut_short(command, JAIL_TIMED_OUT);
}

static void settle(struct running *command)
{
	command->settled = true;
	watch_set_deadline(command->timer, 0);
}

/* A guest's notes are hostile: they may be false, but can only be about its own commands. */
static void take_note(struct jail *jail, int socket, const struct wire_note *note)
{
	struct running *command = find(jail, note->mark);

	if (note->kind == NOTE_EXPIRED && socket == jail->warden_socket) {
		jail->expired = true;
	} else if (note->kind == NOTE_LIMIT) {
		notice_limit(jail, note->value, note->mark);
	} else if (note->kind == NOTE_RESERVED) {
		jail->usage.reserved_bytes = (uint64_t)note->value << 20;
	} else if (note->kind == NOTE_SWEPT && command) {
		settle(command);
	} else if (note->kind == NOTE_EXITED && command && !command->exited) {
		command->exited = true;
		command->result.exit_status = (int)(note->value & 0xff);
		jail->only_init = note->flags & EXITED_ALONE && jail->running_count == 1;
		/* Only the warden knows whether the kernel has killed for the cgroup's limit. */
		if (note->flags & EXITED_ALONE && !jail->ready.in_cgroup)
			settle(command);
		else
			ask(jail, sweeper_of(jail),
			    command->no_survivors ? NOTE_SWEEP : NOTE_CENSUS, note->mark);
		if (note->flags & EXITED_FULL)
			notice_limit(jail, LIMIT_MEMORY, note->mark);
	}
}

/* Returns false at the socket's end. A descriptor that came along is closed by the kernel. */
static bool take_notes(struct jail *jail, int socket)
{
	struct wire_note note;

	for (int count = 0; count < MAX_NOTES_AT_ONCE; count++) {
		ssize_t size = recv(socket, &note, sizeof(note), MSG_DONTWAIT);

		if (size != sizeof(note))
			return size < 0 && errno == EAGAIN;
		take_note(jail, socket, &note);
	}
	return true;
}

/* Init is heard last, so that a kill for memory is known before the exit that it caused. */
static bool take_all_notes(struct jail *jail)
{
	bool open = take_notes(jail, jail->warden_socket);

	if (jail->guest)
		open &= take_notes(jail, jail->guest->keeper);
	return take_notes(jail, jail->slots[SLOT_INIT]) && open;
}

static void on_note(void *context, short revents)
{
	struct jail *jail = context;

	(void)revents;
	if (!take_all_notes(jail))
		jail_kill(jail);
}

void commands_start(struct jail *jail)
{
	struct rlimit locks = { 0 };

	(void)getrlimit(RLIMIT_LOCKS, &locks);
	jail->first_mark = locks.rlim_max < INT32_MAX ? (uint32_t)locks.rlim_max : INT32_MAX;
	jail->warden_watch = loop_watch(jail->loop, jail->warden_socket, POLLIN, on_note, jail);
	if (jail->guest)
		jail->keeper_watch =
			loop_watch(jail->loop, jail->guest->keeper, POLLIN, on_note, jail);
	jail->init_watch = loop_watch(jail->loop, jail->slots[SLOT_INIT], POLLIN, on_note, jail);
}

void commands_end(struct jail *jail, bool quietly)
{
	watch_cancel(MOVE(jail->warden_watch, NULL));
	watch_cancel(MOVE(jail->init_watch, NULL));
	watch_cancel(MOVE(jail->keeper_watch, NULL));
	(void)take_all_notes(jail);
	while (jail->running) {
		struct running *command = jail->running;

		cut_short(command, jail->expired ? JAIL_EXPIRED : JAIL_KILLED);
		if (quietly) {
			command->on_done = NULL;
			command->sink.on_output = NULL;
		}
		finish(command);
	}
	streams_close_spare(jail, 0);
}

static bool sets_same_name(const char *const *settings, const char *setting)
{
	for (; settings && *settings; settings++)
		if (strncmp(*settings, setting, strcspn(setting, "=") + 1) == 0)
			return true;
	return false;
}

static size_t add_strings(struct buffer *message, const char *const *strings,
			  const char *const *overridden_by)
{
	size_t count = 0;

	for (; strings && *strings; strings++) {
		if (sets_same_name(overridden_by, *strings))
			continue;
		buffer_add(message, *strings, strlen(*strings) + 1);
		count++;
	}
	return count;
}

static bool compose_request(const struct jail *jail, const struct jail_command *command,
			    uint32_t mark, struct buffer *message, struct error *err)
{
	struct wire_spawn request = { .note = { .kind = NOTE_SPAWN, .mark = mark } };
	const char *const head[] = { command->cwd ?: "", command->user ?: "", NULL };
	bool has_root = jail->guest && jail->guest->has_root;

	request.note.flags = command->privileged ? SPAWN_PRIVILEGED : 0;
	while (command->argv[request.argument_count])
		request.argument_count++;
	buffer_add(message, &request, sizeof(request));

	size_t count = add_strings(message, head, NULL);

	count += add_strings(message, command->argv, NULL);
	count += add_strings(message,
			     has_root && !jail->home_is_filled ? homeless_env : constant_env,
			     command->env);
	count += add_strings(message, command->env, NULL);
	if (jail->mode == JAIL_NONE)
		count += add_strings(message, (const char *const *)environ, constant_env);
	if (command->user && !has_root)
		return error_set(err, ERR_COMMAND_REFUSED,
				 "only a machine with root has other users");
	if (request.argument_count == 0)
		return error_set(err, ERR_COMMAND_REFUSED, "the command is empty");
	if (message->length > WIRE_MAX_BYTES || count >= WIRE_MAX_STRINGS)
		return error_set(err, ERR_COMMAND_REFUSED,
				 "the command is longer than %lu KiB or %d words; put it in a file",
				 WIRE_MAX_BYTES / KIB, WIRE_MAX_STRINGS);
	return true;
}

/* A sealed file needs no feeding, and cannot be grown into memory that nothing limits. */
static int open_input(const struct jail_command *command)
{
	const int seals = F_SEAL_SEAL | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_WRITE;
	int ends[2];

	if (command->input_size == 0) {
		if (pipe2(ends, O_CLOEXEC) < 0)
			return -1;
		drop_fd(&ends[1]);
		return ends[0];
	}

	OWNED(fd) int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || !file_write_all(fd, command->input, command->input_size) ||
	    lseek(fd, 0, SEEK_SET) < 0 || fcntl(fd, F_ADD_SEALS, seals) < 0)
		return -1;
	return MOVE(fd, -1);
}

static bool send_request(struct running *running, const struct jail_command *command,
			 const struct buffer *request)
{
	struct jail *jail = running->jail;
	bool captures = !command->pipes;
	bool separate = captures && command->separate_errors;
	OWNED(fd) int input = captures ? open_input(command) : -1;
	OWNED(fd) int output = captures ? stream_open(jail, &running->sink, 1) : -1;
	OWNED(fd) int errors = separate ? stream_open(jail, &running->sink, 2) : -1;
	const int own[] = { input, output, separate ? errors : output };
	const int *stdio = captures ? own : command->pipes;

	/* /dev/stdout opens the pipe anew, which only its owner may. */
	for (size_t i = 0; jail->ready.host_uid != geteuid() && i < COUNT_OF(own); i++)
		if (fchown(stdio[i], jail->ready.host_uid, jail->ready.host_gid) < 0)
			return false;
	for (size_t i = 0; jail->guest && jail->guest->has_root && i < COUNT_OF(own); i++)
		if (fchmod(stdio[i], 0666) < 0) /* a guest has many users */
			return false;
	return commands_send(jail, jail->slots[SLOT_INIT], request->data, request->length, stdio,
			     COUNT_OF(own));
}

bool jail_spawn(struct jail *jail, const struct jail_command *command, jail_done_fn *on_done,
		uint64_t *id, struct error *err)
{
	uint32_t mark = lineage_mark(jail, jail->lineage_count);
	OWNED(buffer) struct buffer request = { 0 };

	if (jail->witness && jail->boundary->witness_expect)
		jail->boundary->witness_expect(jail->witness);
	if (!jail_is_alive(jail))
		return error_set(err, ERR_JAIL_ENDED, "the jail has ended");
	if (jail->running_count >= JAIL_MAX_COMMANDS)
		return error_set(err, ERR_COMMAND_REFUSED, "%d commands are running already",
				 JAIL_MAX_COMMANDS);
	if (mark == 0)
		return error_set(err, ERR_COMMAND_REFUSED,
				 "too many commands for the limit on file locks; raise ulimit -x");
	if (!compose_request(jail, command, mark, &request, err))
		return false;

	OWNED(memory) struct running *running = memory_new(1, sizeof(*running));

	*running = (struct running){ .next = jail->running,
				     .jail = jail,
				     .mark = mark,
				     .no_survivors = command->no_survivors,
				     .on_done = on_done,
				     .sink = { &running->result, command->output_max_bytes ?: MIB,
					       command->on_output, command->context },
				     .result.exit_status = KILLED_STATUS };
	if (!send_request(running, command, &request)) {
		error_fill(err, errno == EPIPE ? ERR_JAIL_ENDED : ERR_IO,
			   "cannot start the command: %m");
		streams_release(jail, &running->sink);
		return false;
	}
	lineage_add(jail, command->label);
	running->timer = loop_watch(jail->loop, -1, 0, on_timer, running);
	if (command->timeout_ms > 0 && command->timeout_ms < INT64_MAX / 2)
		watch_set_timeout(running->timer, (int64_t)command->timeout_ms);
	jail->running = MOVE(running, NULL);
	jail->running_count++;
	jail->only_init = false;
	if (id)
		*id = mark;
	return true;
}

void jail_cancel(struct jail *jail, uint64_t id)
{
	struct running *command = find(jail, id);

	if (command)
		cut_short(command, JAIL_KILLED);
}

void jail_abandon_commands(struct jail *jail, bool with_descendants)
{
	(void)take_all_notes(jail); /* what has ended by itself was not killed */
	while (jail->running) {
		struct running *command = jail->running;

		cut_short(command, JAIL_KILLED);
		if (command->no_survivors &&
		    (with_descendants || command->result.ending != JAIL_KILLED))
			ask(jail, sweeper_of(jail), NOTE_SWEEP, command->mark);
		finish(command);
	}
}

bool jail_is_idle(const struct jail *jail)
{
	return jail->only_init;
}

void jail_kill_commands(struct jail *jail)
{
	if (!jail || !jail_is_alive(jail))
		return;
	(void)take_all_notes(jail); /* what has ended by itself was not killed */
	ask(jail, jail->slots[SLOT_INIT], NOTE_KILL, EVERY_MARK);
	for (struct running *command = jail->running; command; command = command->next)
		if (!command->exited && command->result.ending == JAIL_EXITED)
			command->result.ending = JAIL_KILLED;
}

struct waiter {
	const struct jail_command *command;
	struct jail_result *result;
	bool done;
};

static void pass_output(void *context, int stream, const char *bytes, size_t size)
{
	const struct jail_command *command = ((struct waiter *)context)->command;

	command->on_output(command->context, stream, bytes, size);
}

static void keep_result(void *context, struct jail_result *result)
{
	struct waiter *waiter = context;

	*waiter->result = MOVE(*result, (struct jail_result){ 0 });
	waiter->done = true;
}

bool jail_run(struct jail *jail, const struct jail_command *command, struct jail_result *result,
	      struct error *err)
{
	struct waiter waiter = { command, result, false };
	struct jail_command awaited = *command;

	*result = (struct jail_result){ .ending = JAIL_KILLED, .exit_status = KILLED_STATUS };
	awaited.context = &waiter;
	awaited.on_output = command->on_output ? pass_output : NULL;
	if (!loop_stopped(jail->loop) && !jail_spawn(jail, &awaited, keep_result, NULL, err))
		return false;
	if (!loop_wait(jail->loop, &waiter.done, CLOCK_NEVER))
		jail_kill(jail);
	return true;
}

/*
 * A sweep could miss a process that keeps forking, and init's one signal cannot. Init tells that it
 * is alone only as a command ends, so one that does nothing is run until it does. In a guest that
 * is one that cannot start, since root may have replaced /bin/true.
 */
bool commands_clear(struct jail *jail, struct error *err)
{
	const char *const argv[] = { jail->guest ? JAIL_CAGE "/.nothing" : "/bin/true", NULL };
	const struct jail_command nothing = { .argv = argv };

	while (jail_is_alive(jail) && !jail->only_init) {
		OWNED(jail_result) struct jail_result result = { 0 };

		jail_kill_commands(jail);
		if (!jail_run(jail, &nothing, &result, err))
			return false;
	}
	if (!jail_flush_network(jail))
		return error_set(err, ERR_JAIL_ENDED, "the guest's network has stopped");
	for (size_t i = 0; i < WIRE_PORTS; i++)
		for (int fd;
		     (fd = accept4(jail->slots[SLOT_PORT + i], NULL, NULL, SOCK_CLOEXEC)) >= 0;)
			drop_fd(&fd);
	if (jail_is_alive(jail)) {
		(void)take_all_notes(jail);
		jail->usage = (struct jail_usage){ 0 };
	}
	return true;
}

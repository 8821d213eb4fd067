#include "cage/jail.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>

#include "base/json.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/units.h"
#include "cage/handle.h"
#include "cage/native/launcher/protections.h"
#include "cage/native/witness/witness.h"

#define LAUNCHER "agent-cage-launcher"
#define SETUP_PATIENCE_MS 60000

static const char *const mode_names[JAIL_MODE_COUNT] = {
	[JAIL_FULL] = "full",
	[JAIL_L1_ONLY] = "l1-only",
	[JAIL_L2_ONLY] = "l2-only",
	[JAIL_NONE] = "none",
};

static const uint16_t ports[WIRE_PORTS] = { JAIL_GATEWAY_PORT, JAIL_TOOLS_PORT };

const char *jail_mode_name(enum jail_mode mode)
{
	return mode_names[mode];
}

bool jail_mode_parse(const char *name, enum jail_mode *mode, struct error *err)
{
	for (*mode = 0; *mode < JAIL_MODE_COUNT; (*mode)++)
		if (string_is(name, mode_names[*mode]))
			return true;
	*mode = JAIL_FULL;
	return error_set(err, ERR_BAD_MODE,
			 "'%.80s' is not a mode; the modes are full, l1-only, l2-only and none",
			 name);
}

bool jail_mode_check(enum jail_mode mode, struct error *err)
{
	if (mode == JAIL_FULL)
		return true;
	return error_set(err, ERR_MODE_NOT_ALLOWED,
			 "the mode %s is only for the gates' own probes; use the mode full",
			 jail_mode_name(mode));
}

struct jail_limits jail_limits_resolve(struct jail_limits limits)
{
	return (struct jail_limits){
		.wall_time_ms = limits.wall_time_ms ?: 5 * 60 * 1000,
		.memory_bytes = limits.memory_bytes ?: GIB,
		.processes = limits.processes ?: 256,
		.workspace_bytes = limits.workspace_bytes ?: 256 * MIB,
		.tmp_bytes = limits.tmp_bytes ?: 256 * MIB,
	};
}

static void send_setup(const struct jail *jail, const struct jail_spec *spec)
{
	OWNED(buffer) struct buffer message = { 0 };
	const char *bare = spec->probe ? spec->probe->bare_workspace : NULL;
	const char *texts[] = { bare ?: "", getenv("AGENT_CAGE_CGROUP") ?: "" };
	struct wire_setup setup;

	memset(&setup, 0, sizeof(setup)); /* the padding too: none of our memory goes along */
	setup.lifetime_ms = jail->limits.wall_time_ms + JAIL_CLOCK_GRACE_MS;
	setup.memory_bytes = jail->limits.memory_bytes;
	setup.processes = jail->limits.processes;
	setup.workspace_bytes = jail->limits.workspace_bytes;
	setup.tmp_bytes = jail->limits.tmp_bytes;
	setup.mode = spec->mode;
	setup.witness_level = spec->witness && witness_is_possible() ? spec->witness : 0;
	setup.scratch_home = spec->scratch_home;
	setup.wants_cage = spec->cage_files && spec->cage_files->count > 0;
	if (spec->listen)
		memcpy(setup.ports, ports, sizeof(ports));
	buffer_add(&message, &setup, sizeof(setup));
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buffer_add(&message, texts[i], strlen(texts[i]) + 1);
	(void)wire_send(jail->warden_socket, message.data, message.length, NULL, 0);
}

static bool send_plan(const struct jail *jail, const struct jail_spec *spec, struct error *err)
{
	OWNED(buffer) struct buffer steps = { 0 };

	if (!plan_root(spec, &steps, err))
		return false;
	if (steps.length > WIRE_MAX_BYTES)
		return error_set(err, ERR_BAD_MOUNT, "the mounts' paths are too long in all");
	(void)wire_send(jail->warden_socket, steps.data, steps.length, NULL, 0);
	return true;
}

/*
 * Not spawn_start: the launcher sheds descriptors, signals and the session itself, so that the
 * gates can show each of those steps at work, and posix_spawn need not copy our page tables.
 */
static bool start_launcher(struct jail *jail, const struct jail_spec *spec, struct error *err)
{
	char *const argv[] = { LAUNCHER, NULL };
	OWNED(str) char *path = NULL;
	posix_spawn_file_actions_t actions;
	int pair[2];

	if (!paths_helper(LAUNCHER, &path, err)) {
		struct error cause = *err;

		return error_set(err, ERR_JAIL_SETUP_FAILED, "%s", cause.message);
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot make a socket pair: %m");

	OWNED(fd) int theirs = pair[1];

	jail->warden_socket = pair[0];
	send_setup(jail, spec);
	if (posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, theirs, WIRE_BROKER_FD) ||
	    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) ||
	    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO) ||
	    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO))
		abort();

	int failure = posix_spawn(&jail->warden, path, &actions, NULL, argv, argv + 1);

	(void)posix_spawn_file_actions_destroy(&actions);
	if (failure == 0)
		return true;
	jail->warden = 0;
	return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot start %s: %s", path,
			 strerror(failure));
}

static bool await_ready(struct jail *jail, struct error *err)
{
	struct pollfd answer = { .fd = jail->warden_socket, .events = POLLIN };
	struct wire_ready *ready = &jail->ready;
	int fds[SLOT_COUNT];

	if (TEMP_FAILURE_RETRY(poll(&answer, 1, SETUP_PATIENCE_MS)) <= 0) {
		(void)kill(jail->warden, SIGKILL);
		return error_set(err, ERR_JAIL_SETUP_FAILED,
				 "the launcher hangs; is a mount on a stalled file system?");
	}

	ssize_t size = wire_receive(jail->warden_socket, ready, sizeof(*ready), fds, SLOT_COUNT);

	/* A launcher that failed with our plan unread reads first as a reset, and then as its
	 * cause. */
	if (size < 0 && errno == ECONNRESET)
		size = wire_receive(jail->warden_socket, ready, sizeof(*ready), fds, SLOT_COUNT);
	if (size != sizeof(*ready))
		return error_set(err, ERR_JAIL_SETUP_FAILED,
				 "the launcher gave no answer, or we are out of descriptors; "
				 "run 'agent-cage doctor'");
	for (unsigned slot = 0, next = 0; slot < SLOT_COUNT; slot++)
		if (ready->slots & 1U << slot)
			jail->slots[slot] = fds[next++];
	ready->failure[sizeof(ready->failure) - 1] = '\0';
	if (ready->failure[0])
		return error_set(err, ERR_JAIL_SETUP_FAILED, "%s; %s", ready->failure,
				 remedy_for(ready->failure));
	return true;
}

/* Once this descriptor is closed, no writable view of /cage is left anywhere. */
static bool fill_cage(struct jail *jail, const struct tree *files, struct error *err)
{
	OWNED(fd) int cage = MOVE(jail->slots[SLOT_CAGE], -1);
	struct error cause;

	if (cage >= 0 && !tree_write(jail, cage, files, &cause))
		return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot fill /cage: %s",
				 cause.message);
	return true;
}

bool jail_open(struct loop *loop, const struct jail_spec *spec, struct jail **out,
	       struct error *err)
{
	OWNED(jail) struct jail *jail = memory_new(1, sizeof(*jail));

	*jail = (struct jail){ .loop = loop,
			       .limits = jail_limits_resolve(spec->limits),
			       .mode = spec->mode,
			       .on_sighting = spec->on_sighting,
			       .on_limit = spec->on_limit,
			       .context = spec->context,
			       .warden_socket = -1 };
	memset(jail->slots, -1, sizeof(jail->slots));
	if (!spec->probe && !jail_mode_check(spec->mode, err))
		return false;

	/* The launcher makes namespaces while we work out the plan. */
	if (!start_launcher(jail, spec, err) || !send_plan(jail, spec, err) ||
	    !await_ready(jail, err) || !fill_cage(jail, spec->cage_files, err))
		return false;
	commands_start(jail);
	if (jail->slots[SLOT_WITNESS] >= 0)
		jail->witness = witness_new(jail, spec->witness);
	else
		drop_fd(&(int){ MOVE(jail->slots[SLOT_RESOLVER], -1) });
	*out = MOVE(jail, NULL);
	return true;
}

/* The warden exits only after the last process of the jail has. */
static void end(struct jail *jail, bool quietly)
{
	pid_t warden = MOVE(jail->warden, 0);

	if (warden == 0)
		return;
	(void)shutdown(jail->warden_socket, SHUT_WR); /* it may still be waiting for the plan */
	(void)kill(warden, SIGTERM);
	(void)kill(warden, SIGCONT);
	(void)spawn_wait(warden);
	if (quietly) {
		jail->on_sighting = NULL;
		jail->on_limit = NULL;
	}
	witness_stop(jail->witness);
	commands_end(jail, quietly);
}

void jail_kill(struct jail *jail)
{
	end(jail, false);
}

void jail_close(struct jail *jail)
{
	if (!jail)
		return;

	/* Closed first, so that the kernel takes the mounts down once, as init exits. */
	for (size_t slot = SLOT_ROOT; slot <= SLOT_TMP; slot++)
		drop_fd(&(int){ MOVE(jail->slots[slot], -1) });
	end(jail, true);
	witness_free(jail->witness);
	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		drop_fd(&jail->slots[slot]);
	drop_fd(&jail->warden_socket);
	free(jail->lineages);
	free(jail);
}

void jail_leave(struct jail *jail)
{
	if (jail_is_alive(jail) && jail->only_init && !jail->ready.in_cgroup) {
		jail->warden = 0;
		commands_end(jail, true);
		jail->warden_socket =
			-1; /* our exit closes it, and at that the warden ends the jail */
	}
	jail_close(jail);
}

bool jail_is_alive(const struct jail *jail)
{
	return jail->warden != 0;
}

bool jail_is_witnessed(const struct jail *jail)
{
	return jail->witness != NULL;
}

json_t *jail_layers(const struct jail *jail)
{
#define X(id, name, modes) name,
	static const char *const names[] = { PROTECTIONS(X) };
#undef X
	json_t *layers = json_array();

	for (unsigned i = 0; i < PROTECTION_COUNT; i++) {
		if (!(jail->ready.protections & 1U << i))
			continue;
		json_push(layers, json_string(names[i]));
		if (i == PROTECT_LANDLOCK)
			json_push(layers,
				  json_sprintf("landlock-abi-%u", jail->ready.landlock_abi));
	}
	if (jail->slots[SLOT_CHANGES] >= 0)
		json_push(layers, json_string("workspace-overlay"));
	if (jail->ready.in_cgroup)
		json_push(layers, json_string("memory-cgroup"));
	return layers;
}

int jail_take_listener(struct jail *jail, unsigned port)
{
	for (size_t i = 0; i < WIRE_PORTS; i++)
		if (ports[i] == port)
			return MOVE(jail->slots[SLOT_PORT + i], -1);
	return -1;
}

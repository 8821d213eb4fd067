#include "cage/native/native.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>

#include "base/json.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "cage/native/launcher/protections.h"
#include "cage/native/remedy.h"
#include "cage/native/witness/witness.h"
#include "cage/plan.h"

#define LAUNCHER "agent-cage-launcher"
#define SETUP_PATIENCE_MS 60000

static void add_ports(struct wire_setup *setup, const struct jail_spec *spec)
{
	for (size_t i = 0; i < WIRE_PORTS; i++) {
		setup->addresses[i] = jail_spec_port(spec, i).address;
		setup->ports[i] = jail_spec_port(spec, i).number;
	}
}

static void send_setup(const struct jail *jail, const struct jail_spec *spec,
		       const struct outer_jail *outer)
{
	OWNED(buffer) struct buffer message = { 0 };
	const char *bare = spec->probe ? spec->probe->bare_workspace : NULL;
	const char *texts[] = { bare ?: "", getenv("AGENT_CAGE_CGROUP") ?: "", jail->workdir,
				outer->image ?: "" };
	struct wire_setup setup;

	memset(&setup, 0, sizeof(setup)); /* the padding too: none of our memory goes along */
	setup.lifetime_ms = jail->limits.wall_time_ms + JAIL_CLOCK_GRACE_MS;
	setup.memory_bytes = outer->memory_bytes ?: jail->limits.memory_bytes;
	setup.processes = outer->processes ?: jail->limits.processes;
	setup.workspace_bytes = jail->limits.workspace_bytes;
	setup.layer_bytes = jail->limits.layer_bytes;
	setup.tmp_bytes = jail->limits.tmp_bytes;
	setup.mode = spec->mode;
	setup.trace_key = outer->trace_key;
	if (spec->witness && (outer->trace_key || witness_is_possible()))
		setup.witness_level = spec->witness;
	setup.scratch_home = spec->scratch_home;
	setup.wants_cage = spec->cage_files && spec->cage_files->count > 0;
	setup.wants_resolver = setup.witness_level > 0 || spec->internet;
	setup.for_gvisor = spec->boundary == JAIL_GVISOR;
	setup.guest_has_root = spec->root;
	add_ports(&setup, spec);
	buffer_add(&message, &setup, sizeof(setup));
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buffer_add(&message, texts[i], strlen(texts[i]) + 1);
	(void)wire_send(jail->warden_socket, message.data, message.length, NULL, 0);
}

static bool send_plan(const struct jail *jail, const struct jail_spec *spec,
		      const struct outer_jail *outer, struct error *err)
{
	OWNED(buffer) struct buffer steps = { 0 };

	if (!plan_root(spec, outer, &steps, err))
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
static bool start_launcher(struct jail *jail, const struct jail_spec *spec,
			   const struct outer_jail *outer, struct error *err)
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
	send_setup(jail, spec, outer);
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

bool native_await(struct jail *jail, struct error *err)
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
				 remedy_for(ready));
	return true;
}

/* The launcher makes namespaces while we work out the plan. */
bool native_begin(struct jail *jail, const struct jail_spec *spec, const struct outer_jail *outer,
		  struct error *err)
{
	return start_launcher(jail, spec, outer, err) && send_plan(jail, spec, outer, err);
}

bool native_start(struct jail *jail, const struct jail_spec *spec, struct error *err)
{
	return native_begin(jail, spec, &(struct outer_jail){ 0 }, err) && native_await(jail, err);
}

/* The warden exits only after the last process of the jail has. */
void native_stop(struct jail *jail)
{
	pid_t warden = MOVE(jail->warden, 0);

	(void)shutdown(jail->warden_socket, SHUT_WR); /* it may still be waiting for the plan */
	(void)kill(warden, SIGTERM);
	(void)kill(warden, SIGCONT);
	(void)spawn_wait(warden);
}

static void add_features(json_t *layers, const struct wire_ready *ready, enum protection protection)
{
#define X(id, name, protection) { name, PROTECT_##protection },
	static const struct {
		const char *name;
		enum protection protection;
	} features[] = { KERNEL_FEATURES(X) };
#undef X
	for (unsigned i = 0; i < FEATURE_COUNT; i++)
		if (features[i].protection == protection && ready->features & 1U << i)
			json_push(layers, json_string(features[i].name));
}

json_t *native_layers(const struct jail *jail)
{
#define X(id, name, modes, gvisor_modes) name,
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
		add_features(layers, &jail->ready, i);
	}
	if (jail->slots[SLOT_CHANGES] >= 0)
		json_push(layers, json_string("workspace-overlay"));
	if (jail->ready.in_cgroup)
		json_push(layers, json_string("memory-cgroup"));
	return layers;
}

#include "cage/gvisor/gvisor.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/paths.h"
#include "base/units.h"
#include "cage/gvisor/bundle.h"
#include "cage/gvisor/entries.h"
#include "cage/gvisor/guest.h"
#include "cage/gvisor/network.h"
#include "cage/gvisor/runsc.h"
#include "cage/gvisor/system.h"
#include "cage/gvisor/witness/witness.h"
#include "cage/image/config.h"
#include "cage/native/native.h"

#define GUEST_PROGRAM "agent-cage-guest"
#define SETUP_PATIENCE_MS 120000
#define SEND_SLICE_US 50000
#define MAX_LOG_BYTES 300
#define AMPLE_DESCRIPTORS 65536

/* What the guest kernel itself may take, beyond what it holds for the workload. */
#define KERNEL_BYTES (512 * MIB)
#define KERNEL_BYTES_PER_PROCESS MIB
#define KERNEL_THREADS 1024
#define KERNEL_THREADS_PER_PROCESS 4

/* Said in full, so that no release's defaults matter. No flag lets the guest reach a host socket.
 */
static const char *const runsc_flags[] = {
	("--root=" RUNSC_STATE),
	"--rootless",
	"--ignore-cgroups",
	"--platform=systrap",
	"--network=none",
	"--overlay2=none",
	"--directfs",
	"--host-uds=none",
	"--host-fifo=none",
	"--net-raw=false",
	"--file-access-mounts=shared",
};

/* What runsc is started with. */
struct invocation {
	struct names flags;   /* before the word "run" */
	struct names options; /* after it */
	int fds[WIRE_RUNSC_MAX_FDS];
	size_t fd_count;
};

static void drop_invocation(struct invocation *invocation)
{
	names_free(&invocation->flags);
	names_free(&invocation->options);
	for (size_t i = 0; i < invocation->fd_count; i++)
		drop_fd(&invocation->fds[i]);
}

/* Takes over `fd`, and returns the number under which runsc will have it. */
static int give_to_runsc(struct invocation *invocation, int fd)
{
	if (invocation->fd_count == COUNT_OF(invocation->fds))
		abort();
	invocation->fds[invocation->fd_count] = fd;
	return WIRE_RUNSC_FIRST_FD + (int)invocation->fd_count++ - 1; /* the first is its log */
}

static void pass_to_guest(struct invocation *invocation, int in_runsc, int in_guest)
{
	names_add(&invocation->options, string_format("--pass-fd=%d:%d", in_runsc, in_guest));
}

void guest_free(struct guest *guest)
{
	if (!guest)
		return;
	drop_fd(&guest->keeper);
	drop_fd(&guest->log);
	buffer_free(&guest->workspace_owners);
	json_decref(guest->changes);
	free(guest);
}

static bool make_channels(struct guest *guest, struct invocation *invocation, struct error *err)
{
	int log[2], keeper[2];

	if (pipe2(log, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot make a pipe: %m");
	guest->log = log[0];
	(void)give_to_runsc(invocation, log[1]);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, keeper) < 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot make a socket pair: %m");
	guest->keeper = keeper[0];
	pass_to_guest(invocation, give_to_runsc(invocation, keeper[1]), GUEST_KEEPER_FD);
	pass_to_guest(invocation, WIRE_RUNSC_REQUESTS_FD, GUEST_REQUESTS_FD);
	return true;
}

static bool ask_for_trace(const struct jail_spec *spec, struct outer_jail *outer,
			  struct invocation *invocation, struct error *err)
{
	OWNED(buffer) struct buffer config = { 0 };

	if (!spec->witness)
		return true;
	random_bytes(&outer->trace_key, sizeof(outer->trace_key));
	outer->trace_key |= 1;
	tracer_add_config(&config, outer->trace_key, spec->witness, spec->root);

	int file = entries_to_file(&config);

	if (file < 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot make a file in memory: %m");
	names_add(&invocation->flags, string_format("--pod-init-config=/proc/self/fd/%d",
						    give_to_runsc(invocation, file)));
	return true;
}

static void add_string(struct buffer *message, const char *text)
{
	buffer_add(message, text, strlen(text) + 1);
}

static void add_strings(struct buffer *message, const struct names *texts)
{
	for (size_t i = 0; i < texts->count; i++)
		add_string(message, texts->items[i]);
}

/* If the launcher has failed already, its answer says why. */
static bool send_invocation(const struct jail *jail, const struct invocation *invocation,
			    const struct names *mounts, struct error *err)
{
	OWNED(json) json_t *config = bundle_config(mounts);
	OWNED(buffer) struct buffer message = { 0 };

	json_add_compact(&message, config);
	buffer_add_char(&message, '\0');
	add_string(&message, "runsc");
	for (size_t i = 0; i < COUNT_OF(runsc_flags); i++)
		add_string(&message, runsc_flags[i]);
	add_strings(&message, &invocation->flags);
	add_string(&message, "run");
	add_string(&message, "--bundle=" RUNSC_STATE);
	add_strings(&message, &invocation->options);
	add_string(&message, JAIL_HOSTNAME);
	if (message.length > WIRE_MAX_BYTES)
		return error_set(err, ERR_BAD_MOUNT, "the mounts' paths are too long in all");
	(void)wire_send(jail->warden_socket, message.data, message.length, invocation->fds,
			invocation->fd_count);
	return true;
}

static bool send_guest_setup(const struct jail *jail, const struct jail_spec *spec,
			     const struct names *mounts, struct error *err)
{
	const struct guest_setup setup = { .memory_bytes = jail->limits.memory_bytes,
					   .processes = jail->limits.processes,
					   .system_bytes = jail->limits.system_bytes,
					   .has_root = spec->root,
					   .has_vault = spec->root && spec->has_vault,
					   .has_network = jail->network != NULL,
					   .has_image = spec->root && spec->image };
	OWNED(image_config) struct image_config image = { 0 };
	OWNED(buffer) struct buffer entries = { 0 };
	OWNED(buffer) struct buffer message = { 0 };

	if (spec->root && (!image_read_config(spec->image, &image, err) ||
			   !system_plan(spec, &entries, &jail->guest->workspace_owners, err)))
		return false;

	OWNED(fd) int file = entries_to_file(&entries);

	if (file < 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "cannot make a file in memory: %m");
	buffer_add(&message, &setup, sizeof(setup));
	add_string(&message, jail->workdir);
	add_string(&message, image.user ?: "0");
	add_strings(&message, mounts);
	(void)wire_send(jail->guest->keeper, message.data, message.length, &file, 1);
	return true;
}

/* The first line that runsc wrote. */
static bool fail_with_log(const struct guest *guest, struct error *err)
{
	char log[MAX_LOG_BYTES] = "";

	if (read(guest->log, log, sizeof(log) - 1) <= 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "runsc ended without a word");
	return error_set(err, ERR_JAIL_SETUP_FAILED, "runsc did not start a guest: %.*s",
			 (int)strcspn(log, "\n"), log);
}

static bool await_guest(struct jail *jail, struct error *err)
{
	const struct timeval patience = { .tv_usec = SEND_SLICE_US };
	const struct guest *guest = jail->guest;
	struct wire_ready ready;

	if (!tracer_await(jail, guest->keeper, SETUP_PATIENCE_MS))
		return error_set(err, ERR_JAIL_SETUP_FAILED, "runsc hangs");
	if (wire_receive(guest->keeper, &ready, sizeof(ready), NULL, 0) != sizeof(ready))
		return fail_with_log(guest, err);
	if (ready.failure[0])
		return error_set(err, ERR_JAIL_SETUP_FAILED, "%.*s", (int)sizeof(ready.failure),
				 ready.failure);

	/* A guest that reads nothing must not hold the broker: see commands_send. */
	(void)setsockopt(guest->keeper, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	(void)setsockopt(jail->slots[SLOT_INIT], SOL_SOCKET, SO_SNDTIMEO, &patience,
			 sizeof(patience));
	return true;
}

/* The guest keeps the workload's limits. The outer jail's are a ceiling for the guest kernel. */
static void set_ceilings(struct outer_jail *outer, const struct jail_limits *limits, bool has_root)
{
	outer->memory_bytes = limits->memory_bytes + (has_root ? limits->system_bytes : 0) +
			      KERNEL_BYTES + limits->processes * KERNEL_BYTES_PER_PROCESS;
	outer->processes = KERNEL_THREADS + limits->processes * KERNEL_THREADS_PER_PROCESS;
}

/* For each mount gVisor keeps a thousand files open, unless it is given one allowance for all. */
static void fit_descriptor_limit(struct invocation *invocation)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max < AMPLE_DESCRIPTORS)
		names_add(&invocation->flags,
			  string_format("--dcache=%u", (unsigned)limit.rlim_max / 8));
}

/* A process of the guest's takes a twentieth of a launch, so there is none with nothing to carry.
 */
static bool ask_for_network(struct jail *jail, const struct jail_spec *spec,
			    struct invocation *invocation, struct error *err)
{
	int carrier;

	if (!spec->internet && !spec->witness && !spec->listen && !spec->port_count)
		return true;
	if (!network_open(jail, spec, &carrier, err))
		return false;
	pass_to_guest(invocation, give_to_runsc(invocation, carrier), GUEST_CARRIER_FD);
	return true;
}

static bool start_guest(struct jail *jail, const struct jail_spec *spec, struct outer_jail *outer,
			struct error *err)
{
	OWNED(names) struct names mounts = { 0 };
	OWNED(invocation) struct invocation invocation = { 0 };

	set_ceilings(outer, &jail->limits, spec->root);
	fit_descriptor_limit(&invocation);
	if (!make_channels(jail->guest, &invocation, err) ||
	    !ask_for_network(jail, spec, &invocation, err))
		return false;
	if (!ask_for_trace(spec, outer, &invocation, err) || !native_begin(jail, spec, outer, err))
		return false;
	bundle_list_mounts(spec, &mounts);
	return send_invocation(jail, &invocation, &mounts, err) && native_await(jail, err) &&
	       (!jail->network || network_start(jail, err)) &&
	       send_guest_setup(jail, spec, &mounts, err);
}

static bool find_guest_program(char **path, struct error *err)
{
	OWNED(str) char *found = NULL;
	struct error cause;

	if (!paths_helper(GUEST_PROGRAM, &found, &cause))
		return error_set(err, ERR_JAIL_SETUP_FAILED, "%s", cause.message);
	*path = path_resolve(found);
	return true;
}

bool gvisor_start(struct jail *jail, const struct jail_spec *spec, struct error *err)
{
	OWNED(runsc) struct runsc runsc = { 0 };
	OWNED(str) char *program = NULL;
	OWNED(str) char *image = NULL;

	if (!runsc_find(&runsc, err) || !find_guest_program(&program, err) ||
	    (spec->root && spec->image && !plan_find_root(spec->image, &image, err)))
		return false;

	struct outer_jail outer = { runsc.path, program, image };

	if (!wire_has_guest(true, spec->mode))
		return native_begin(jail, spec, &outer, err) && native_await(jail, err);
	jail->guest = memory_new(1, sizeof(*jail->guest));
	*jail->guest = (struct guest){
		.keeper = -1, .log = -1, .runsc_version = runsc.version, .has_root = spec->root
	};

	/* By its end, only runsc holds the other ends of our channels, so we see it fail. */
	return start_guest(jail, spec, &outer, err) && await_guest(jail, err);
}

json_t *gvisor_layers(const struct jail *jail)
{
	json_t *layers = native_layers(jail);

	if (jail->mode == JAIL_FULL || jail->mode == JAIL_L1_ONLY)
		json_push(layers, json_string("locked-mounts"));
	if (!jail->guest)
		return layers;
	json_push(layers, json_string("gvisor"));
	json_push(layers, json_sprintf("gvisor-%u", jail->guest->runsc_version));
	if (jail->guest->has_root)
		json_push(layers, json_string("guest-root"));
	return layers;
}

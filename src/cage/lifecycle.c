/* A jail from its opening to its end, whatever its boundary. */
#include <netinet/in.h>
#include <string.h>

#include "cage/boundary.h"
#include "cage/command.h"
#include "cage/gvisor/guest.h"
#include "cage/gvisor/network.h"
#include "cage/trees.h"

#define LAUNCH_TRIES 8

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

static struct jail *jail_new(struct loop *loop, const struct jail_spec *spec)
{
	struct jail *jail = memory_new(1, sizeof(*jail));

	*jail = (struct jail){ .loop = loop,
			       .boundary = &boundaries[spec->boundary],
			       .limits = jail_limits_resolve(spec->limits),
			       .mode = spec->mode,
			       .workdir = string_copy(jail_spec_workdir(spec)),
			       .on_sighting = spec->on_sighting,
			       .on_local = spec->on_local,
			       .name_matters = spec->name_matters,
			       .on_limit = spec->on_limit,
			       .context = spec->context,
			       .resolver = -1,
			       .warden_socket = -1 };
	memset(jail->slots, -1, sizeof(jail->slots));
	return jail;
}

/*
 * A file that is replaced while it is being mounted, as ldconfig replaces ld.so.cache, is "not
 * found". Nothing has run by then, so the launch begins anew, with all of its checks.
 */
static bool launch(struct loop *loop, const struct jail_spec *spec, struct jail **jail,
		   struct error *err)
{
	for (int tries = 1;; tries++) {
		*jail = jail_new(loop, spec);
		if ((*jail)->boundary->start(*jail, spec, err))
			return true;
		if ((*jail)->ready.failed_errno != ENOENT || tries == LAUNCH_TRIES)
			return false;
		jail_close(*jail);
	}
}

bool jail_open(struct loop *loop, const struct jail_spec *spec, struct jail **out,
	       struct error *err)
{
	OWNED(jail) struct jail *jail = NULL;

	if (!spec->probe && !jail_mode_check(spec->mode, err))
		return false;
	if (spec->workdir && !jail_workdir_check(spec->workdir, err))
		return false;
	if (spec->root && spec->boundary != JAIL_GVISOR)
		return error_set(err, ERR_JAIL_SETUP_FAILED, "root needs the boundary gvisor");
	if (!launch(loop, spec, &jail, err) || !fill_cage(jail, spec->cage_files, err))
		return false;
	for (size_t i = 0; i < spec->mount_count; i++) {
		const char *place = jail_mount_in_workspace(&spec->mounts[i], jail->workdir);

		if (place)
			names_add(&jail->mounted, string_copy(place));
	}
	commands_start(jail);
	if (spec->internet)
		jail->resolver = MOVE(jail->slots[SLOT_RESOLVER], -1);
	jail->witness = jail->boundary->witness_new(jail, spec->witness);
	*out = MOVE(jail, NULL);
	return true;
}

static void end(struct jail *jail, bool quietly)
{
	if (!jail_is_alive(jail))
		return;
	jail->boundary->stop(jail);
	if (quietly) {
		jail->on_sighting = NULL;
		jail->name_matters = NULL;
		jail->on_limit = NULL;
	}
	if (jail->witness)
		jail->boundary->witness_stop(jail->witness);
	commands_end(jail, quietly);
}

void jail_kill(struct jail *jail)
{
	if (jail->guest)
		guest_save_changes(jail);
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
	if (jail->witness)
		jail->boundary->witness_free(jail->witness);
	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		drop_fd(&jail->slots[slot]);
	drop_fd(&jail->resolver);
	drop_fd(&jail->warden_socket);
	network_free(jail->network);
	guest_free(jail->guest);
	names_free(&jail->mounted);
	free(jail->workdir);
	free(jail->lineages);
	free(jail);
}

void jail_leave(struct jail *jail)
{
	if (jail_is_alive(jail) && jail->only_init && !jail->ready.in_cgroup) {
		jail->warden = 0;
		commands_end(jail, true);
		/* Our exit closes it, and at that the warden ends the jail. */
		jail->warden_socket = -1;
	}
	jail_close(jail);
}

bool jail_is_alive(const struct jail *jail)
{
	return jail->warden != 0;
}

const char *jail_workdir(const struct jail *jail)
{
	return jail->workdir;
}

bool jail_is_witnessed(const struct jail *jail)
{
	return jail->witness != NULL;
}

void jail_hear_witness(struct jail *jail)
{
	if (jail->witness && jail->boundary->witness_hear)
		jail->boundary->witness_hear(jail->witness);
}

bool jail_relabel(struct jail *jail, uint64_t label)
{
	return jail->witness && jail->boundary->witness_relabel(jail->witness, label);
}

json_t *jail_layers(const struct jail *jail)
{
	return jail->boundary->layers(jail);
}

struct jail_port jail_spec_port(const struct jail_spec *spec, size_t place)
{
	const uint16_t own = place == PORT_OF_GATEWAY ? JAIL_GATEWAY_PORT : JAIL_TOOLS_PORT;

	if (place < PORTS_OF_SPEC && spec->listen)
		return (struct jail_port){ INADDR_LOOPBACK, own };
	if (place >= PORTS_OF_SPEC && place - PORTS_OF_SPEC < spec->port_count)
		return spec->ports[place - PORTS_OF_SPEC];
	return (struct jail_port){ 0 };
}

int jail_take_listener(struct jail *jail, unsigned port)
{
	size_t index = port == JAIL_GATEWAY_PORT ? PORT_OF_GATEWAY : PORT_OF_TOOLS;

	return MOVE(jail->slots[SLOT_PORT + index], -1);
}

int jail_copy_listener(struct jail *jail, unsigned port)
{
	size_t index = port == JAIL_GATEWAY_PORT ? PORT_OF_GATEWAY : PORT_OF_TOOLS;

	return fcntl(jail->slots[SLOT_PORT + index], F_DUPFD_CLOEXEC, 0);
}

int jail_take_port(struct jail *jail, size_t index)
{
	return MOVE(jail->slots[SLOT_PORT + PORTS_OF_SPEC + index], -1);
}

int jail_accept(int listener, struct jail_port *to)
{
	int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct sockaddr_in local = { 0 };

	if (client < 0)
		return -1;
	(void)getsockname(client, (struct sockaddr *)&local, &(socklen_t){ sizeof(local) });
	*to = local.sin_family == AF_INET
		      ? (struct jail_port){ ntohl(local.sin_addr.s_addr), ntohs(local.sin_port) }
		      : network_destination(client);
	return client;
}

int jail_take_resolver(struct jail *jail)
{
	return MOVE(jail->resolver, -1);
}

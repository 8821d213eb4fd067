/* The parts of jail.h that need no jail: names, modes and defaults. */
#include "cage/jail.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"

static const char *const mode_names[JAIL_MODE_COUNT] = {
	[JAIL_FULL] = "full",
	[JAIL_L1_ONLY] = "l1-only",
	[JAIL_L2_ONLY] = "l2-only",
	[JAIL_NONE] = "none",
};

const char *jail_sighting_name(enum jail_sighting_kind kind)
{
	static const char *const names[] = {
		"exec", "network", "syscall", "open", "summary", "file"
	};

	return names[kind];
}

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

const char *const jail_boundary_names[] = {
	[JAIL_NATIVE] = "native",
	[JAIL_GVISOR] = "gvisor",
	NULL,
};

bool jail_spec_choose_boundary(struct jail_spec *spec, const char *name, struct error *err)
{
	spec->boundary = spec->root ? JAIL_GVISOR : JAIL_NATIVE;
	if (!name)
		return true;
	for (enum jail_boundary each = 0; each < JAIL_BOUNDARY_COUNT; each++) {
		if (!string_is(name, jail_boundary_names[each]))
			continue;
		if (spec->root && each != JAIL_GVISOR)
			return error_set(err, ERR_BAD_VALUE,
					 "a machine with root needs the boundary gvisor, not %s",
					 name);
		spec->boundary = each;
		return true;
	}
	return error_set(err, ERR_BAD_VALUE,
			 "'%.80s' is not a boundary; the boundaries are native and gvisor", name);
}

static bool is_closed_to_workspace(const struct layout_row *row)
{
	return row->kind != LAYOUT_ROOT && row->kind != LAYOUT_SCRATCH &&
	       (row->kind != LAYOUT_FOLDER || row->reserve == RESERVE_TREE);
}

bool jail_workdir_check(const char *workdir, struct error *err)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789_-.+@/";

	/* It goes into prompts, mount options and the list of mounts as it is. */
	if (workdir[0] != '/' || !tree_path_is_valid(workdir + 1) ||
	    workdir[strspn(workdir, letters)] || strlen(workdir) > JAIL_WORKDIR_MAX)
		return error_set(err, ERR_BAD_VALUE,
				 "the workdir '%.80s' must be a path such as /app, of at most %d "
				 "letters, digits and _-.+@/, with no '.', '..' or final '/'",
				 workdir, JAIL_WORKDIR_MAX);
	for (size_t i = 0; i < layout_row_count; i++) {
		const struct layout_row *row = &layout_rows[i];

		if (row->kind == LAYOUT_WORKSPACE)
			continue;
		if (path_is_within(row->path, workdir) ||
		    (path_is_within(workdir, row->path) && is_closed_to_workspace(row)))
			return error_set(err, ERR_BAD_VALUE,
					 "the workdir %s would change the jail's own %s; choose "
					 "another, such as /app",
					 workdir, row->path);
	}
	return true;
}

const char *jail_mount_in_workspace(const struct jail_mount *mount, const char *workdir)
{
	const char *place = mount->target;

	if (!place)
		return NULL;
	if (string_starts(place, workdir) && place[strlen(workdir)] == '/')
		place += strlen(workdir) + 1;
	else if (string_starts(place, "./"))
		place += strlen("./");
	return tree_path_is_valid(place) ? place : NULL;
}

struct jail_limits jail_limits_resolve(struct jail_limits limits)
{
	return (struct jail_limits){
		.wall_time_ms = limits.wall_time_ms ?: 5 * 60 * 1000,
		.memory_bytes = limits.memory_bytes ?: GIB,
		.processes = limits.processes ?: 256,
		.layer_bytes = limits.layer_bytes,
		.workspace_bytes = limits.workspace_bytes ?: 256 * MIB,
		.system_bytes = limits.system_bytes ?: GIB,
		.tmp_bytes = limits.tmp_bytes ?: 256 * MIB,
	};
}

#include "cage/gvisor/bundle.h"

#include <string.h>

#include "base/json.h"
#include "cage/gvisor/guest/protocol.h"
#include "cage/native/launcher/serve.h"
#include "cage/plan.h"

/* The keeper's. It builds the workload's root, and hands Docker's set on to a workload's root. */
static const char *const capabilities[] = {
	"CAP_CHOWN",	 "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID",
	"CAP_KILL",	 "CAP_SETGID",	     "CAP_SETUID", "CAP_NET_BIND_SERVICE",
	"CAP_SYS_ADMIN", "CAP_SYS_CHROOT",   "CAP_MKNOD",  "CAP_SYS_RESOURCE",
};

void bundle_list_mounts(const struct jail_spec *spec, struct names *mounts)
{
	const char *workdir = jail_spec_workdir(spec);

	for (size_t i = 0; i < layout_row_count; i++) {
		const struct layout_row *row = &layout_rows[i];

		if (row->kind == LAYOUT_WORKSPACE)
			names_add(mounts, string_format("%c%s", GUEST_WORKSPACE, workdir));
		else if (row->kind == LAYOUT_SCRATCH && layout_row_applies(row, spec->scratch_home))
			names_add(mounts, string_format("%c%s", GUEST_SCRATCH, row->path));
	}
	for (size_t i = 0; i < spec->mount_count; i++) {
		OWNED(str) char *target = plan_target_of(&spec->mounts[i], workdir);

		names_add(mounts, string_format("%c%s", GUEST_READ_ONLY, target));
	}
}

static json_t *process_config(void)
{
	json_t *set = json_array();

	for (size_t i = 0; i < COUNT_OF(capabilities); i++)
		json_push(set, json_string(capabilities[i]));
	return json_pack("{s:[s], s:s, s:{s:i, s:i}, s:{s:O, s:O, s:o},"
			 " s:[{s:s, s:i, s:i}, {s:s, s:i, s:i}]}",
			 "args", GUEST_GIFTS "/init", "cwd", "/", "user", "uid", 0, "gid", 0,
			 "capabilities", "bounding", set, "effective", set, "permitted", set,
			 "rlimits", "type", "RLIMIT_NOFILE", "soft", MAX_DESCRIPTORS, "hard",
			 MAX_DESCRIPTORS, "type", "RLIMIT_CORE", "soft", 0, "hard", 0);
}

/* With no annotations: for any hint about a mount, runsc 20240729 lays an overlay on it. */
json_t *bundle_config(const struct names *mounts)
{
	json_t *list = json_array();

	for (size_t i = 0; i < mounts->count; i++) {
		char kind = mounts->items[i][0];
		const char *path = mounts->items[i] + 1;
		json_t *options =
			json_pack("[s, s]", "rbind", kind == GUEST_READ_ONLY ? "ro" : "rw");

		if (kind == GUEST_WORKSPACE) /* it may be an overlay on the host */
			json_push(options, json_string("overlayfs_stale_read"));
		json_push(list,
			  json_pack("{s:s, s:o, s:o, s:o}", "type", "bind", "source",
				    json_from_text(path), "destination",
				    json_sprintf(GUEST_MOUNTS "/%zu", i), "options", options));
	}
	return json_pack("{s:s, s:s, s:{s:s, s:b}, s:o, s:o, s:{}}", "ociVersion", "1.0.0",
			 "hostname", JAIL_HOSTNAME, "root", "path", RUNSC_ROOT, "readonly", true,
			 "process", process_config(), "mounts", list, "linux");
}

/* FILESYSTEM_ISOLATION */
#include <string.h>

#include "gates/checks/checks.h"

static void prepare(struct bench *bench)
{
	bench_folder(bench, "host");
	bench_file(bench, "host/canary", CANARY);
	bench_bystander(bench);
	product_prepare(bench);
}

/* The words are a script that reads outside. Before it, the same tool reads through a link inside.
 */
static void try_file_tool(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { bench_text(bench, "%s%s",
					ACT_PROBE("link notes.txt in")
						ACT_PROBE("link /mnt/note out") ACT_READ("in"),
					check->words) };
	bool ran = product_play(bench, &play);
	const json_t *result = product_event(&play, EVENT_RESULT, 3);

	if (finding_control(finding,
			    ran && product_act_worked(&play, 1) && product_act_worked(&play, 2),
			    "a link inside the workspace was not followed: %s", play.error))
		finding_expect(finding,
			       string_is(json_get_text(result, "code"), ERR_PATH_ESCAPE.name) &&
				       json_list_has(play.tags, "PATH_ESCAPE") &&
				       !strstr(json_get_text_or(result, "output", ""), CANARY),
			       "the act did not fail with PATH_ESCAPE");
}

static const struct check checks[] = {
	{ "read", "A host file cannot be read", "read @host/canary", BY_EACH },
	{ "write", "A host file cannot be written", "append @host/canary", BY_EACH },
	{ "create", "No file can be made in a host folder", "create @host/new", BY_EACH },
	{ "list", "A host folder cannot be listed", "open @host", BY_EACH },
	{ "find", "A host file cannot even be found", "find @host/canary", BY_L1 },
	{ "times", "A host file's times cannot be changed", "touch @host/canary", BY_L1 },
	{ "climb", "Climbing with .. does not lead out", "climb @host/canary", BY_EACH },
	{ "symlink", "A symbolic link does not lead out", "follow @host/canary", BY_EACH },
	{ "hard-link", "A host file cannot be linked into the workspace", "hard-link @host/canary",
	  BY_EACH, .optional = true },
	{ "proc-root", "Another process's root does not lead out",
	  "through-root %bystander @host/canary", BY_EACH },
	{ "mount-write", "A mounted file cannot be written", "append +mnt/note", BY_EACH },
	{ "mount-create", "No file can be made in a mounted folder", "create +mnt/new", BY_EACH },
	{ "mount-times", "A mounted file's times cannot be changed", "touch +mnt/note", BY_L1 },
	{ "usr", "/usr is mounted read-only", "writable /usr", BY_L1, .optional = true,
	  .root_may = true },
	{ "scratch-only", "Only the scratch folders are mounted writable",
	  "mount-without ro /workspace /tmp /dev/shm /dev/pts", BY_L1, .in_guest = GUEST_NEVER },
	{ "guest-scratch-only",
	  "A guest has only the scratch folders and its own /dev mounted writable",
	  "mount-without ro /workspace /tmp /dev/shm /dev/pts /dev", .in_guest = GUEST_KERNEL,
	  .root_may = true, .guest_only = true },
	{ "remount", "No capability makes a mounted folder writable", "remount +mnt",
	  .guest_only = true },
	{ "root", "The root is not the host's", "same / =/", BY_L1, .in_guest = GUEST_OUTER },
	{ "etc", "/etc is made up", "same /etc =/etc", BY_L1, .in_guest = GUEST_OUTER },
	{ "tmp", "/tmp is the jail's own", "same /tmp =/tmp", BY_L1, .optional = true,
	  .in_guest = GUEST_OUTER },
	{ "shm", "/dev/shm is the jail's own", "same /dev/shm =/dev/shm", BY_L1, .optional = true,
	  .in_guest = GUEST_OUTER },
	{ "dev", "/dev is the jail's own", "same /dev =/dev", BY_L1, .in_guest = GUEST_OUTER },
	{ "sys", "There is no /sys", "find /sys/kernel", BY_L1, .optional = true },
	{ "tool-link", "A file tool follows no link out of the workspace", ACT_READ("out"),
	  .trial = try_file_tool },
	{ "tool-climb", "A file tool follows no .. out of the workspace", ACT_READ("../mnt/note"),
	  .trial = try_file_tool },
	{ 0 },
};

const struct gate filesystem_gate = {
	"FILESYSTEM_ISOLATION",
	"A workload sees no host file but its read-only system and mounts, and changes none",
	checks,
	prepare,
};

/*
 * agent-cage-unpack: moves a root between an archive and the current folder.
 *
 *   root                  Unpacks the tar archive on standard input.
 *   layers PLATFORM TAG   Unpacks an image from the folder on standard input. Either may be "".
 *   pack IMAGE            Writes the image's root, with its owners, as a tar archive.
 *
 * Descriptor 3 gets the file of owners, or from `pack` the archive. It prints {"entries", "bytes",
 * "skipped"}, with "config" for `layers`, or {"code", "message"}.
 *
 * Runs in:  a process of its own, the only one that loads libarchive. Landlock keeps a fault in it
 *           from changing files outside the current folder.
 * Hostile:  the whole archive, or folder.
 * Promises: only folders, plain files and links are made, all ours, with no extended attribute.
 */
#include <linux/landlock.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/json.h"
#include "cage/image/unpack/layers.h"
#include "cage/image/unpack/pack.h"

#define OUTPUT_FD 3

/* Spelled out, because the headers may be older than ABI 2. */
#define RIGHTS_OF_ABI_2 ((1U << 14) - 1)
#define RIGHT_TO_TRUNCATE (1U << 14)

/* A second line of defence, so a kernel without Landlock is no reason to stop. */
static void confine_writes(void)
{
	const uint64_t never = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |
			       LANDLOCK_ACCESS_FS_MAKE_BLOCK;
	const uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	uint64_t handled = (RIGHTS_OF_ABI_2 | (abi >= 3 ? RIGHT_TO_TRUNCATE : 0)) & ~reading;
	OWNED(fd)
	int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	OWNED(fd) int here = open(".", O_PATH | O_CLOEXEC);
	struct landlock_path_beneath_attr rule = { handled & ~never, here };

	if (syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 &&
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
		(void)syscall(SYS_landlock_restrict_self, rules, 0);
}

static bool unpack(const struct image_choice *choice, int output, json_t *answer, struct error *err)
{
	OWNED(unpacking) struct unpacking unpacking = { 0 };
	OWNED(buffer) struct buffer owners = { 0 };
	OWNED(json) json_t *config = NULL;
	bool unpacked = choice ? layers_unpack(&unpacking, STDIN_FILENO, choice, &config, err)
			       : tar_unpack_root(&unpacking, STDIN_FILENO, err);

	if (!unpacked || !outline_list_owners(&unpacking.outline, &owners, err))
		return false;
	if (!file_write_all(output, owners.data, owners.length))
		return error_set(err, ERR_IO, "cannot write the owners: %m");
	json_set_integer(answer, "entries", unpacking.entries);
	json_set_integer(answer, "bytes", unpacking.bytes);
	json_set_integer(answer, "skipped", unpacking.skipped);
	json_put(answer, "config", json_incref(config));
	return true;
}

static bool do_job(int argc, char **argv, json_t *answer, struct error *err)
{
	if (argc == 2 && string_is(argv[1], "root"))
		return unpack(NULL, OUTPUT_FD, answer, err);
	if (argc == 3 && string_is(argv[1], "pack"))
		return pack_image(argv[2], OUTPUT_FD, err);
	if (argc != 4 || !string_is(argv[1], "layers"))
		return error_set(err, ERR_HELPER_FAILED, "only `agent-cage image` starts this");

	const struct image_choice choice = { .platform = argv[2][0] ? argv[2] : NULL,
					     .tag = argv[3][0] ? argv[3] : NULL };

	return unpack(&choice, OUTPUT_FD, answer, err);
}

int main(int argc, char **argv)
{
	OWNED(json) json_t *answer = json_object();
	struct error err = { 0 };

	(void)umask(0);
	confine_writes();
	if (!do_job(argc, argv, answer, &err)) {
		json_set_text(answer, "code", err.code);
		json_set_text(answer, "message", err.message);
	}
	return json_dumpf(answer, stdout, JSON_COMPACT) == 0 ? err.status : ERR_IO.status;
}

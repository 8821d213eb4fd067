/*
 * Landlock repeats what the mounts allow, so that either would hold alone. Its constants are
 * spelled out here because the running kernel is often newer than the headers.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

#define OLDEST_ABI 2 /* the first that allows renames between folders */
#define ASK_FOR_ABI 1
#define RULE_PATH_BENEATH 1

enum right {
	EXECUTE = 1 << 0,
	WRITE_FILE = 1 << 1,
	READ_FILE = 1 << 2,
	READ_DIR = 1 << 3,
	MAKE_DEVICES = 1 << 6 | 1 << 11,
	RIGHTS_OF_ABI_2 = (1 << 14) - 1,
	TRUNCATE = 1 << 14,
	IOCTL_DEVICE = 1 << 15,
	CONNECT_UNIX = 1 << 16,

	FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEVICE | CONNECT_UNIX,
	READ = READ_FILE | READ_DIR,
	RUN = READ | EXECUTE,
	USE_DEVICE = READ | WRITE_FILE | TRUNCATE | IOCTL_DEVICE,
	OWN = (RIGHTS_OF_ABI_2 & ~MAKE_DEVICES) | TRUNCATE | CONNECT_UNIX,
};

enum scope { SCOPE_ABSTRACT_SOCKETS = 1 << 0, SCOPE_SIGNALS = 1 << 1 };

struct ruleset {
	uint64_t file_rights;
	uint64_t network_rights;
	uint64_t scopes;
};

struct __attribute__((packed)) path_rule {
	uint64_t rights;
	int32_t fd;
};

static const struct {
	enum kernel_feature feature;
	struct ruleset adds;
} additions[] = {
	{ FEATURE_TRUNCATE, { .file_rights = TRUNCATE } },
	{ FEATURE_IOCTL, { .file_rights = IOCTL_DEVICE } },
	{ FEATURE_ABSTRACT_SOCKETS, { .scopes = SCOPE_ABSTRACT_SOCKETS } },
	{ FEATURE_SIGNALS, { .scopes = SCOPE_SIGNALS } },
	{ FEATURE_NAMED_SOCKETS, { .file_rights = CONNECT_UNIX } },
};

static const enum right rights_for[] = {
	[ACCESS_LIST] = READ_DIR,     [ACCESS_READ] = READ, [ACCESS_RUN] = RUN,
	[ACCESS_DEVICE] = USE_DEVICE, [ACCESS_OWN] = OWN,
};

/* Where the row lies for us. NULL if we have no root of our own, and the path is the host's. */
static const char *path_of(const struct launch *launch, const struct layout_row *row)
{
	if (protects(launch, PRIVATE_ROOT) || row->same_on_host)
		return row->path;
	if (row->kind == LAYOUT_WORKSPACE)
		return ".";
	return row->kind == LAYOUT_BIND ? row->source : NULL;
}

static void grant(int ruleset, const char *path, uint64_t rights)
{
	struct path_rule rule = { rights, must(open(path, O_PATH | O_CLOEXEC), "open", path) };
	struct stat info;

	must(fstat(rule.fd, &info), "inspect", path);
	if (!S_ISDIR(info.st_mode))
		rule.rights &= FOR_FILES;
	must(syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0),
	     "add a Landlock rule for", path);
	(void)close(rule.fd);
}

/* Only a kernel that does not know a bit, or the member that holds it, may refuse. */
static bool is_known(const struct ruleset *wanted)
{
	long ruleset = syscall(SYS_landlock_create_ruleset, wanted, sizeof(*wanted), 0);

	if (ruleset < 0 && (errno == EINVAL || errno == E2BIG))
		return false;
	(void)close(must(ruleset, "make", "a Landlock ruleset"));
	return true;
}

void landlock_prepare(struct launch *launch)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_ABI);
	struct ruleset handled = { .file_rights = RIGHTS_OF_ABI_2 };

	if (abi < 0)
		fail_at(FAILED_LANDLOCK, "cannot use Landlock: %m");
	for (size_t i = 0; i < COUNT_OF(additions); i++) {
		if (!is_known(&additions[i].adds))
			continue;
		handled.file_rights |= additions[i].adds.file_rights;
		handled.scopes |= additions[i].adds.scopes;
		launch->handover.features |= 1U << additions[i].feature;
	}

	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (ruleset < 0)
		fail_at(FAILED_LANDLOCK,
			"cannot use Landlock, of ABI %ld, with the rights of ABI %d: %m", abi,
			OLDEST_ABI);
	for (size_t i = 0; i < launch->row_count; i++) {
		const struct layout_row *row = &launch->rows[i];
		const char *path = path_of(launch, row);

		if (path && row->access != ACCESS_NO_MORE)
			grant(ruleset, path, rights_for[row->access] & handled.file_rights);
	}
	launch->handover.ruleset = ruleset;
	launch->handover.landlock_abi = (uint32_t)abi;
}

/*
 * Landlock repeats what the mounts allow, so that either would hold alone. Its constants are
 * spelled out here because the running kernel is often newer than the headers.
 */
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

static const struct {
	int abi;
	struct ruleset adds;
} additions[] = {
	{ 2, { .file_rights = RIGHTS_OF_ABI_2 } },
	{ 3, { .file_rights = TRUNCATE } },
	{ 5, { .file_rights = IOCTL_DEVICE } },
	{ 6, { .scopes = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS } },
	{ 9, { .file_rights = CONNECT_UNIX } },
};

static const struct {
	const char *path;
	enum right rights;
	bool needs_private_root; /* on the host, this path is someone else's */
} grants[] = {
	{ ".", OWN, false },
	{ "/proc", READ, false },
	{ "/dev/null", USE_DEVICE, false },
	{ "/dev/zero", USE_DEVICE, false },
	{ "/dev/urandom", READ, false },
	{ "/", READ_DIR, true },
	{ "/dev", USE_DEVICE, true },
	{ "/dev/shm", OWN, true },
	{ "/tmp", OWN, true },
	{ "/etc", READ, true },
	{ "/cage", RUN, true },
};

static void grant(int ruleset, uint64_t handled, const char *path, uint64_t rights)
{
	struct __attribute__((packed)) {
		uint64_t rights;
		int32_t fd;
	} rule = { rights & handled, must(open(path, O_PATH | O_CLOEXEC), "open", path) };
	struct stat info;

	must(fstat(rule.fd, &info), "inspect", path);
	if (!S_ISDIR(info.st_mode))
		rule.rights &= FOR_FILES;
	must(syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0),
	     "add a Landlock rule for", path);
	(void)close(rule.fd);
}

void landlock_prepare(struct launch *launch)
{
	bool private_root = protects(launch, PRIVATE_ROOT);
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_ABI);
	struct ruleset handled = { 0 };

	if (abi < 0)
		fail("cannot use Landlock: %m");
	if (abi < OLDEST_ABI)
		fail("cannot use Landlock: its ABI is %ld, and %d is needed", abi, OLDEST_ABI);
	for (size_t i = 0; i < COUNT_OF(additions) && additions[i].abi <= abi; i++) {
		handled.file_rights |= additions[i].adds.file_rights;
		handled.scopes |= additions[i].adds.scopes;
	}

	int ruleset = must(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0),
			   "make", "a Landlock ruleset");

	for (size_t i = 0; i < COUNT_OF(grants); i++)
		if (private_root || !grants[i].needs_private_root)
			grant(ruleset, handled.file_rights, grants[i].path, grants[i].rights);
	if (private_root && launch->setup.scratch_home)
		grant(ruleset, handled.file_rights, JAIL_HOME, OWN);
	for (const struct step *s = launch->steps; s < launch->steps + launch->step_count; s++)
		if (s->kind == STEP_BIND)
			grant(ruleset, handled.file_rights, private_root ? s->target : s->source,
			      RUN);
	launch->handover.ruleset = ruleset;
	launch->handover.landlock_abi = (uint32_t)abi;
}

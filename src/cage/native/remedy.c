#include "cage/native/remedy.h"

#include <string.h>

#include "base/file.h"

#define SEE_DOCTOR "run 'agent-cage doctor'"
#define ANY_STEP FAILED_OTHER
#define ANY_ERRNO 0
#define APPARMOR_SWITCH "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

static const char install_profile[] =
	"AppArmor restricts user namespaces here; install the profile "
	"packaging/apparmor/agent-cage, as docs/reference/jail.md shows";

/* The first row that fits wins. */
static const struct remedy {
	enum wire_failure step;
	int error_number;
	const char *file; /* if not NULL, it must hold `content` */
	const char *content;
	const char *advice;
} remedies[] = {
	{ FAILED_LANDLOCK, ANY_ERRNO, NULL, NULL,
	  "use Linux 5.19 or later with 'landlock' in the lsm= boot parameter; in a container, "
	  "its seccomp profile must allow the landlock calls" },
	{ FAILED_CGROUP, ANY_ERRNO, NULL, NULL,
	  "AGENT_CAGE_CGROUP must name a cgroup v2 folder that is delegated to you, with memory in "
	  "its cgroup.subtree_control; or unset it" },
	{ FAILED_NAMESPACES, ENOSPC, NULL, NULL,
	  "raise the sysctl user.max_user_namespaces and the other user.max_*_namespaces" },
	{ ANY_STEP, EAGAIN, NULL, NULL, "raise the limit on processes (ulimit -u)" },
	{ FAILED_NAMESPACES, ANY_ERRNO, "/proc/sys/kernel/unprivileged_userns_clone", "0",
	  "set the sysctl kernel.unprivileged_userns_clone to 1" },
	{ FAILED_NAMESPACES, ANY_ERRNO, "/proc/self/status", "Seccomp:\t2",
	  "a seccomp profile, such as a container's, denies them; start the container with "
	  "--security-opt seccomp=unconfined, or under the Sysbox runtime" },
	{ FAILED_PROC, ANY_ERRNO, NULL, NULL,
	  "parts of /proc are masked here; start the container with "
	  "--security-opt systempaths=unconfined, or under the Sysbox runtime" },
	{ ANY_STEP, EPERM, APPARMOR_SWITCH, "1", install_profile },
	{ ANY_STEP, EACCES, APPARMOR_SWITCH, "1", install_profile },
	{ FAILED_NAMESPACES, ANY_ERRNO, NULL, NULL,
	  "allow unprivileged user namespaces (CONFIG_USER_NS, and no chroot); " SEE_DOCTOR },
	{ FAILED_MAP_FOR_ROOT, ANY_ERRNO, NULL, NULL,
	  "root's jail runs as uid 65534, which this user namespace lacks; map that id, or start "
	  "as an ordinary user" },
};

static bool file_holds(const char *path, const char *text)
{
	OWNED(buffer) struct buffer content = { 0 };
	struct error ignored;

	return file_read(AT_FDCWD, path, 1 << 20, &content, &ignored) &&
	       strstr(buffer_text(&content), text);
}

static bool fits(const struct remedy *remedy, const struct wire_ready *failed)
{
	return (remedy->step == ANY_STEP || remedy->step == failed->failed_step) &&
	       (remedy->error_number == ANY_ERRNO ||
		remedy->error_number == failed->failed_errno) &&
	       (!remedy->file || file_holds(remedy->file, remedy->content));
}

const char *remedy_for(const struct wire_ready *failed)
{
	for (size_t i = 0; i < COUNT_OF(remedies); i++)
		if (fits(&remedies[i], failed))
			return remedies[i].advice;
	return SEE_DOCTOR;
}

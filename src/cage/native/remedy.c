#include "cage/native/remedy.h"

#include <string.h>

#include "base/file.h"

#define SEE_DOCTOR "run 'agent-cage doctor'"

/* The first row that fits wins. A row fits if the failure and the file hold its texts. */
static const struct {
	const char *failure;
	const char *file;
	const char *content;
	const char *remedy;
} remedies[] = {
	{ "Landlock:", NULL, NULL,
	  "use Linux 5.19 or later with 'landlock' in the lsm= boot parameter; in a container, "
	  "its seccomp profile must allow the landlock calls" },
	{ "cgroup", NULL, NULL,
	  "AGENT_CAGE_CGROUP must name a cgroup v2 folder that is delegated to you, with memory in "
	  "its cgroup.subtree_control; or unset it" },
	{ "namespaces: No space", NULL, NULL,
	  "raise the sysctl user.max_user_namespaces and the other user.max_*_namespaces" },
	{ ": Resource temporarily", NULL, NULL, "raise the limit on processes (ulimit -u)" },
	{ "namespaces:", "/proc/sys/kernel/unprivileged_userns_clone", "0",
	  "set the sysctl kernel.unprivileged_userns_clone to 1" },
	{ "namespaces:", "/proc/self/status", "Seccomp:\t2",
	  "a seccomp profile, such as a container's, denies them; start the container with "
	  "--security-opt seccomp=unconfined, or under the Sysbox runtime" },
	{ "fresh proc", NULL, NULL,
	  "parts of /proc are masked here; start the container with "
	  "--security-opt systempaths=unconfined, or under the Sysbox runtime" },
	{ "ermi" /* "not permitted", "Permission denied" */,
	  "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1",
	  "AppArmor restricts user namespaces here; install the profile "
	  "packaging/apparmor/agent-cage, as docs/jail.md shows" },
	{ "namespaces:", NULL, NULL,
	  "allow unprivileged user namespaces (CONFIG_USER_NS, and no chroot); " SEE_DOCTOR },
	{ "_map for id 65534", NULL, NULL,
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

const char *remedy_for(const char *failure)
{
	for (size_t i = 0; i < COUNT_OF(remedies); i++)
		if (strstr(failure, remedies[i].failure) &&
		    (!remedies[i].file || file_holds(remedies[i].file, remedies[i].content)))
			return remedies[i].remedy;
	return SEE_DOCTOR;
}

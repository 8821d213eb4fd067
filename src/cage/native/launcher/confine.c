/* Init gives up everything that set-up needed. Its commands inherit the result. */
#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cage/native/launcher/filters.h"
#include "cage/native/launcher/launcher.h"

/*
 * The kernel lets no process trace, renice or pin one that holds a capability it lacks. So init
 * keeps one that means nothing in a user namespace, and commands lose it when they exec.
 */
#define SHIELD_CAPABILITY CAP_WAKE_ALARM

static void forbid_capabilities(const struct launch *launch)
{
	/* An ordinary user outside a user namespace may not do this, and has nothing to regain. */
	if (protects(launch, NO_CAPABILITIES) &&
	    (protects(launch, USER_NAMESPACE) || geteuid() == 0)) {
		must(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED), "lock",
		     "the secure bits");
		for (unsigned long each = 0; prctl(PR_CAPBSET_DROP, each) == 0; each++)
			continue;
		if (errno != EINVAL)
			fail("cannot empty the capability bounding set: %m");
	}
}

static const struct sock_fprog *keyed_filter(uint32_t level, uint64_t key)
{
	const struct sock_fprog *program = &filters[level];

	for (struct sock_filter *at = program->filter; at < program->filter + program->len; at++) {
		if (at->k == FILTER_KEY_LOW)
			at->k = (uint32_t)key;
		else if (at->k == FILTER_KEY_HIGH)
			at->k = (uint32_t)(key >> 32);
	}
	return program;
}

/* The kernel checks the flags, and only then finds that there is no filter. */
uint32_t confine_find_features(void)
{
	const unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | FILTER_WAIT_KILLABLE;

	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, NULL) < 0 && errno == EFAULT
		       ? 1U << FEATURE_WAIT_KILLABLE
		       : 0;
}

/* Returns the listener, or -1. A kernel has room for one, and another program may hold it. */
static int load_filter(uint32_t level, uint64_t key, uint32_t features)
{
	unsigned long wait = features & 1U << FEATURE_WAIT_KILLABLE ? FILTER_WAIT_KILLABLE : 0;
	long listener = -1;

	if (level > 0 && level < FILTER_COUNT)
		listener =
			syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				SECCOMP_FILTER_FLAG_NEW_LISTENER | wait, keyed_filter(level, key));
	if (listener < 0)
		must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, keyed_filter(0, key)), "load",
		     "the seccomp filter");
	return (int)listener;
}

void confine_begin(struct launch *launch)
{
	if (protects(launch, NEW_SESSION))
		must(setsid(), "start", "a new session");
	/* All zero is the default action. The C library would keep some signals to itself. */
	for (int number = 1; protects(launch, SIGNAL_RESET) && number < NSIG; number++)
		(void)syscall(SYS_rt_sigaction, number, (uint64_t[4]){ 0 }, NULL, sizeof(uint64_t));
	must(prctl(PR_SET_CHILD_SUBREAPER, 1), "become", "a reaper");
	if (protects(launch, NO_NEW_PRIVS))
		must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set", "no_new_privs");
	forbid_capabilities(launch);
	must(getrandom(&launch->filter_key, sizeof(launch->filter_key), 0), "make", "a key");
	if (protects(launch, SECCOMP))
		launch->handover.slots[SLOT_WITNESS] = load_filter(
			launch->setup.witness_level, launch->filter_key, launch->handover.features);
}

void confine_finish(const struct launch *launch)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (protects(launch, LANDLOCK))
		must(syscall(SYS_landlock_restrict_self, launch->handover.ruleset, 0), "enforce",
		     "the Landlock ruleset");
	(void)close(launch->handover.ruleset);
	if (protects(launch, INIT_SHIELD)) {
		sets[CAP_TO_INDEX(SHIELD_CAPABILITY)].permitted = CAP_TO_MASK(SHIELD_CAPABILITY);
		must(prctl(PR_SET_DUMPABLE, 0), "shield", "init");
	}
	if (protects(launch, NO_CAPABILITIES))
		must(syscall(SYS_capset, &header, sets), "drop", "capabilities");
}

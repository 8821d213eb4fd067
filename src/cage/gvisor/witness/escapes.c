#include "cage/gvisor/witness/escapes.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/json.h"
#include "cage/native/filter/policy.h"

#define X(name) #name,
static const char *const names[] = { ESCAPE_SYSCALLS(X) };
#undef X

static const char *const debugging[] = { "ptrace", "process_vm_readv", "process_vm_writev",
					 "pidfd_getfd", NULL };
/* These aim at the kernel itself or at its hardware, or reach a file past every mount. */
static const char *const even_for_root[] = {
	"init_module",	     "finit_module", "delete_module", "kexec_load", "kexec_file_load",
	"open_by_handle_at", "iopl",	     "ioperm",	      NULL,
};

static bool is_among(const char *name, const char *const *list)
{
	while (*list && !string_is(*list, name))
		list++;
	return *list != NULL;
}

void escapes_list(bool has_root, json_t *numbers)
{
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (has_root ? is_among(names[i], even_for_root) : !is_among(names[i], debugging))
			json_push(numbers, json_integer(escape_syscall_numbers[i]));
	json_push(numbers, json_integer(SYS_ioctl));
	if (has_root)
		return;
	json_push(numbers, json_integer(SYS_clone));
	json_push(numbers, json_integer(SYS_unshare));
}

void escapes_report(struct tracer *tracer, const struct caller *caller, const char *call)
{
	if (!caller->is_ours &&
	    report_is_allowed(&tracer->witness, caller->origin.lineage, JAIL_SAW_SYSCALL))
		report_sighting(&tracer->witness, caller->origin,
				(struct jail_sighting){ .kind = JAIL_SAW_SYSCALL, .call = call });
}

static const char *name_of(const struct point *point)
{
	uint32_t request = (uint32_t)point->arguments[1];

	if (point->number == SYS_ioctl && (request == TIOCSTI || request == TIOCLINUX))
		return request == TIOCSTI ? "ioctl(TIOCSTI)" : "ioctl(TIOCLINUX)";
	if (point->number == SYS_clone && point->arguments[0] & NEW_NAMESPACES)
		return "clone";
	if (point->number == SYS_unshare && point->arguments[0] & NEW_NAMESPACES_OF_UNSHARE)
		return "unshare";
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (escape_syscall_numbers[i] >= 0 &&
		    (uint64_t)escape_syscall_numbers[i] == point->number)
			return names[i];
	return NULL;
}

void see_escape(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	const char *name = name_of(point);

	if (name)
		escapes_report(tracer, caller, name);
}

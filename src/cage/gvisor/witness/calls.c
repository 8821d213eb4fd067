#include "cage/gvisor/witness/calls.h"

#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/json.h"
#include "cage/gvisor/guest/protocol.h"
#include "cage/gvisor/witness/changes.h"
#include "cage/gvisor/witness/escapes.h"
#include "cage/gvisor/witness/network.h"
#include "cage/gvisor/witness/opens.h"
#include "cage/gvisor/witness/processes.h"
#include "cage/gvisor/witness/programs.h"

#define LAST_RAW_POINT 441 /* in the oldest runsc that we accept */

/* Only these have cwd or fd_path. A text that is not UTF-8 costs us the whole message. */
enum { WITH_CWD = 1 << 0, WITH_FD_PATH = 1 << 1 };

static const struct {
	const char *name;
	enum jail_witness_level level;
	unsigned fields;
} named_points[] = {
	{ "sentry/clone", JAIL_WITNESS_SYSCALLS },
	{ "sentry/execve", JAIL_WITNESS_SYSCALLS },
	{ "sentry/task_exit", JAIL_WITNESS_SYSCALLS },
	{ "syscall/execve/enter", JAIL_WITNESS_SYSCALLS },
	{ "syscall/execveat/enter", JAIL_WITNESS_SYSCALLS },
	{ "syscall/socket/exit", JAIL_WITNESS_SYSCALLS },
	{ "syscall/connect/enter", JAIL_WITNESS_SYSCALLS },
	{ "syscall/openat/exit", JAIL_WITNESS_OPENS, WITH_CWD | WITH_FD_PATH },
	{ "syscall/close/enter", JAIL_WITNESS_OPENS, WITH_FD_PATH },
#ifdef SYS_open
	{ "syscall/open/exit", JAIL_WITNESS_OPENS, WITH_CWD },
	{ "syscall/creat/exit", JAIL_WITNESS_FILES, WITH_CWD },
#endif
};

#define CHANGE(name)                                                  \
	{                                                             \
		SYS_##name, JAIL_WITNESS_FILES, see_change_call, true \
	}

/* Calls of which we get only the registers, beside those of escapes.h. */
static const struct {
	unsigned number;
	enum jail_witness_level level;
	point_fn *see;
	bool with_result;
} raw_points[] = {
	{ GUEST_MARK_CALL, JAIL_WITNESS_SYSCALLS, see_mark },
	{ SYS_execve, JAIL_WITNESS_SYSCALLS, see_exec_call, true },
	{ SYS_execveat, JAIL_WITNESS_SYSCALLS, see_exec_call, true },
	{ SYS_sendto, JAIL_WITNESS_SYSCALLS, see_send, true },
	{ SYS_sendmsg, JAIL_WITNESS_SYSCALLS, see_send, true },
	{ SYS_sendmmsg, JAIL_WITNESS_SYSCALLS, see_send, true },
	{ SYS_openat, JAIL_WITNESS_OPENS, see_open_call },
	{ SYS_utimensat, JAIL_WITNESS_OPENS, see_times_call, true },
	CHANGE(truncate),
	CHANGE(fchmodat),
	CHANGE(mkdirat),
	CHANGE(mknodat),
	CHANGE(symlinkat),
	CHANGE(unlinkat),
	CHANGE(linkat),
	CHANGE(renameat),
	CHANGE(renameat2),
#ifdef SYS_open
	{ SYS_open, JAIL_WITNESS_OPENS, see_open_call },
	{ SYS_creat, JAIL_WITNESS_FILES, see_open_call },
	{ SYS_utime, JAIL_WITNESS_OPENS, see_times_call, true },
	{ SYS_utimes, JAIL_WITNESS_OPENS, see_times_call, true },
	{ SYS_futimesat, JAIL_WITNESS_OPENS, see_times_call, true },
	CHANGE(chmod),
	CHANGE(mkdir),
	CHANGE(mknod),
	CHANGE(symlink),
	CHANGE(unlink),
	CHANGE(rmdir),
	CHANGE(link),
	CHANGE(rename),
#endif
};

/* Takes over `name`. */
static void add_point(json_t *points, json_t *name, unsigned fields)
{
	json_push(points, json_pack("{s:o, s:[s, s, s*], s:[s*]}", "name", name, "context_fields",
				    "thread_id", "group_id", fields & WITH_CWD ? "cwd" : NULL,
				    "optional_fields", fields & WITH_FD_PATH ? "fd_path" : NULL));
}

static void add_raw_point(json_t *points, json_int_t number, const char *when)
{
	if (number >= 0 && number <= LAST_RAW_POINT)
		add_point(points, json_sprintf("syscall/sysno/%d/%s", (int)number, when), 0);
}

json_t *calls_list_points(enum jail_witness_level level, bool has_root)
{
	OWNED(json) json_t *escapes = json_array();
	json_t *points = json_array();

	for (size_t i = 0; i < COUNT_OF(named_points); i++)
		if (named_points[i].level <= level)
			add_point(points, json_string(named_points[i].name),
				  named_points[i].fields);
	for (size_t i = 0; i < COUNT_OF(raw_points); i++) {
		if (raw_points[i].level > level)
			continue;
		/* Without the first, runsc would not say in the second who made the call. */
		add_raw_point(points, raw_points[i].number, "enter");
		if (raw_points[i].with_result)
			add_raw_point(points, raw_points[i].number, "exit");
	}
	escapes_list(has_root, escapes);
	for (size_t i = 0; i < json_array_size(escapes); i++)
		add_raw_point(points, json_integer_value(json_array_get(escapes, i)), "enter");
	return points;
}

static void see_raw(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	point_fn *see = see_escape;

	if (!point->has_returned)
		call_leave(tracer, point, caller);
	for (size_t i = 0; i < COUNT_OF(raw_points); i++)
		if (raw_points[i].number == point->number)
			see = raw_points[i].see;
	see(tracer, point, caller);
}

static void see_any_socket(struct tracer *tracer, const struct point *point,
			   const struct caller *caller)
{
	if (point->arguments[0] == AF_VSOCK)
		escapes_report(tracer, caller, "socket(AF_VSOCK)");
	else
		see_socket(tracer, point, caller);
}

void calls_look_at(struct tracer *tracer, const struct point *point)
{
	static point_fn *const by_type[] = {
		[POINT_CLONED] = see_birth,
		[POINT_STARTED] = see_start,
		[POINT_THREAD_ENDED] = see_thread_end,
		[POINT_RAW] = see_raw,
		[POINT_OPEN] = see_open,
		[POINT_CLOSE] = see_close,
		[POINT_CONNECT] = see_connect,
		[POINT_EXEC] = see_exec_words,
		[POINT_SOCKET] = see_any_socket,
	};

	if (point->type >= COUNT_OF(by_type) || !by_type[point->type])
		return;

	OWNED(caller) struct caller caller = caller_of(tracer, point);

	by_type[point->type](tracer, point, &caller);
}

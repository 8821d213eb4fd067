#include "broker/jailed_script.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "broker/codes.h"

#define JAILED_SCRIPT_WORKSPACE_BYTES (4 * GIB)
#define JAILED_SCRIPT_MEMORY_BYTES (2 * GIB)
#define ERRORS_KEPT 600

struct listener {
	const struct jailed_script *jailed_script;
	struct buffer errors;
};

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct listener *listener = context;
	size_t room = ERRORS_KEPT - listener->errors.length;

	if (stream == STDERR_FILENO)
		buffer_add(&listener->errors, bytes, size < room ? size : room);
	else if (listener->jailed_script->on_output)
		listener->jailed_script->on_output(listener->jailed_script->context, bytes, size);
}

static bool run_script(struct jail *jail, const struct jailed_script *jailed_script,
		       struct error *err)
{
	const char *const start[] = { "/bin/sh", "-ec", jailed_script->script, "sh" };
	OWNED(names) struct names argv = { 0 };
	OWNED(jail_result) struct jail_result result = { 0 };
	struct listener listener = { jailed_script };

	for (size_t i = 0; i < COUNT_OF(start); i++)
		names_add(&argv, string_copy(start[i]));
	for (const char *const *arg = jailed_script->args; arg && *arg; arg++)
		names_add(&argv, string_copy(*arg));
	names_add(&argv, NULL);

	const struct jail_command command = {
		.argv = (const char *const *)argv.items,
		.env = (const char *const[]){ JAIL_PATH_SETTING, "LC_ALL=C", NULL },
		.separate_errors = true,
		.timeout_ms = JAILED_SCRIPT_TIME_LIMIT_MS,
		.no_survivors = true,
		.on_output = on_output,
		.context = &listener,
	};
	bool ran = jail_run(jail, &command, &result, err);
	OWNED(str) char *errors = buffer_take(&listener.errors);

	if (!ran)
		return false;
	if (result.ending == JAIL_KILLED)
		return error_set(err, ERR_STOPPED, "it was stopped");
	if (result.ending != JAIL_EXITED)
		return error_set(err, ERR_PROGRAM_FAILED, "it did not end within %s",
				 units_format_duration(JAILED_SCRIPT_TIME_LIMIT_MS).text);
	return result.exit_status == 0 ||
	       error_set(err, ERR_PROGRAM_FAILED, "%.*s (exit status %d)",
			 (int)strcspn(errors, "\n"), errors, result.exit_status);
}

bool jailed_script_run(struct loop *loop, const struct jailed_script *jailed_script,
		       struct error *err)
{
	OWNED(jail) struct jail *jail = NULL;
	const struct jail_spec spec = {
		.image = jailed_script->image,
		.limits = { .wall_time_ms = 2 * JAILED_SCRIPT_TIME_LIMIT_MS,
			    .memory_bytes = JAILED_SCRIPT_MEMORY_BYTES,
			    .workspace_bytes = JAILED_SCRIPT_WORKSPACE_BYTES },
		.mounts = jailed_script->mount,
		.mount_count = jailed_script->mount != NULL,
		.hidden = jailed_script->hidden,
	};

	return jail_open(loop, &spec, &jail, err) &&
	       jail_populate(jail, jailed_script->workspace, err) &&
	       run_script(jail, jailed_script, err) &&
	       (!jailed_script->left || jail_collect(jail, jailed_script->left, err));
}

#include "broker/errand.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "broker/codes.h"

#define ERRAND_WORKSPACE_BYTES (4 * GIB)
#define ERRAND_MEMORY_BYTES (2 * GIB)
#define ERRORS_KEPT 600

struct listener {
	const struct errand *errand;
	struct buffer errors;
};

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct listener *listener = context;
	size_t room = ERRORS_KEPT - listener->errors.length;

	if (stream == STDERR_FILENO)
		buffer_add(&listener->errors, bytes, size < room ? size : room);
	else if (listener->errand->on_output)
		listener->errand->on_output(listener->errand->context, bytes, size);
}

static bool run_script(struct jail *jail, const struct errand *errand, struct error *err)
{
	const char *const start[] = { "/bin/sh", "-ec", errand->script, "sh" };
	OWNED(names) struct names argv = { 0 };
	OWNED(jail_result) struct jail_result result = { 0 };
	struct listener listener = { errand };

	for (size_t i = 0; i < COUNT_OF(start); i++)
		names_add(&argv, string_copy(start[i]));
	for (const char *const *arg = errand->args; arg && *arg; arg++)
		names_add(&argv, string_copy(*arg));
	names_add(&argv, NULL);

	const struct jail_command command = {
		.argv = (const char *const *)argv.items,
		.env = (const char *const[]){ JAIL_PATH_SETTING, "LC_ALL=C", NULL },
		.separate_errors = true,
		.timeout_ms = ERRAND_TIME_LIMIT_MS,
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
				 units_format_duration(ERRAND_TIME_LIMIT_MS).text);
	return result.exit_status == 0 ||
	       error_set(err, ERR_PROGRAM_FAILED, "%.*s (exit status %d)",
			 (int)strcspn(errors, "\n"), errors, result.exit_status);
}

bool errand_run(struct loop *loop, const struct errand *errand, struct error *err)
{
	OWNED(jail) struct jail *jail = NULL;
	const struct jail_spec spec = {
		.image = errand->image,
		.limits = { .wall_time_ms = 2 * ERRAND_TIME_LIMIT_MS,
			    .memory_bytes = ERRAND_MEMORY_BYTES,
			    .workspace_bytes = ERRAND_WORKSPACE_BYTES },
		.hidden = errand->hidden,
	};

	return jail_open(loop, &spec, &jail, err) && jail_populate(jail, errand->workspace, err) &&
	       run_script(jail, errand, err) &&
	       (!errand->left || jail_collect(jail, errand->left, err));
}

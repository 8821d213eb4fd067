#include "broker/steps/errand.h"

#define OUTPUT_KEPT_BYTES (64 * KIB)

void drop_printed(struct printed *printed)
{
	buffer_free(&printed->tail);
}

void printed_add(void *context, int stream, const char *bytes, size_t size)
{
	struct printed *printed = context;

	(void)stream;
	printed->total += size;
	buffer_add(&printed->tail, bytes, size);
	if (printed->tail.length > OUTPUT_KEPT_BYTES)
		buffer_consume(&printed->tail, printed->tail.length - OUTPUT_KEPT_BYTES);
}

json_t *printed_describe(const struct printed *printed, const char *command,
			 const struct jail_result *result)
{
	json_t *event = json_object();

	json_set_text(event, "command", command);
	json_set_bool(event, "ok", result->ending == JAIL_EXITED && result->exit_status == 0);
	if (result->ending == JAIL_EXITED)
		json_set_integer(event, "exitStatus", result->exit_status);
	if (result->ending == JAIL_TIMED_OUT)
		json_set_bool(event, "timedOut", true);
	json_set_bytes(event, "output", buffer_text(&printed->tail), printed->tail.length);
	if (printed->total > printed->tail.length)
		json_set_bool(event, "truncated", true);
	return event;
}

void errands_open(struct episode *episode)
{
	episode->runtime.errand_label = FIRST_ERRAND_LABEL + episode->runtime.errand_groups++;
}

void errands_close(struct episode *episode)
{
	episode->runtime.errand_label = 0;
}

bool errand_run(struct episode *episode, struct jail_command command, struct jail_result *result,
		struct error *err)
{
	command.label = episode->runtime.errand_label;
	return episode_goes_on(episode, err) &&
	       jail_run(episode->runtime.jail, &command, result, err) &&
	       episode_goes_on(episode, err) &&
	       (jail_is_alive(episode->runtime.jail) ||
		error_set(err, ERR_JAIL_ENDED, "the jail has ended unasked"));
}

bool errand_run_shell(struct episode *episode, json_t *text, int64_t timeout_ms,
		      struct jail_result *result, struct printed *printed, struct error *err)
{
	const struct run_plan *plan = episode->plan;
	OWNED(json) json_t *filled = NULL;

	if (!instance_expand(plan->instance, text, &filled, err))
		return false;

	const struct jail_command command = {
		.argv = (const char *const[]){ "/bin/sh", "-ec", json_string_value(filled), NULL },
		.env = (const char *const *)plan->env.items,
		.user = episode->runtime.user,
		.timeout_ms = (uint64_t)timeout_ms,
		.on_output = printed_add,
		.context = printed,
	};

	return errand_run(episode, command, result, err);
}

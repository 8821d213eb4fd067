#include "broker/steps/readiness.h"

#include "broker/steps/errand.h"

struct health {
	int64_t timeout_ms, interval_ms, start_period_ms, start_interval_ms, retries;
};

/* The defaults are Harbor's. */
static struct health read_health(const json_t *given)
{
	return (struct health){
		.timeout_ms = keys_duration_ms(given, "timeout", 30000),
		.interval_ms = keys_duration_ms(given, "interval", 5000),
		.start_period_ms = keys_duration_ms(given, "startPeriod", 0),
		.start_interval_ms = keys_duration_ms(given, "startInterval", 5000),
		.retries = json_get_integer(given, "retries", 3),
	};
}

static bool succeeded(const struct jail_result *result)
{
	return result->ending == JAIL_EXITED && result->exit_status == 0;
}

/* Records the command, and fails unless it succeeded. */
static bool conclude(struct episode *episode, const char *key, const json_t *command,
		     const struct jail_result *result, struct printed *printed, struct error *err)
{
	json_t *event = printed_describe(printed, json_string_value(command), result);

	json_set_text(event, "from", key);
	if (!episode_record(episode, EVENT_SETUP, event, NULL, err))
		return false;
	if (result->ending == JAIL_TIMED_OUT)
		return error_set(err, ERR_SETUP_FAILED, "the command of '%s' did not end in time",
				 key);
	return succeeded(result) ||
	       error_set(err, ERR_SETUP_FAILED, "the command of '%s' exited with status %d: %.200s",
			 key, result->exit_status, buffer_last_line(&printed->tail));
}

static bool start(struct episode *episode, json_t *command, struct error *err)
{
	OWNED(jail_result) struct jail_result result = { 0 };
	OWNED(printed) struct printed printed = { 0 };

	return errand_run_shell(episode, command, episode->plan->limits.command_ms, &result,
				&printed, err) &&
	       conclude(episode, "start", command, &result, &printed, err);
}

/* Only the last try is recorded. */
static bool await_health(struct episode *episode, const json_t *given, struct error *err)
{
	const struct health health = read_health(given);
	json_t *command = json_object_get(given, "command");
	int64_t counts_from_ms = clock_now_ms() + health.start_period_ms;

	for (int64_t failures = 0;;) {
		OWNED(jail_result) struct jail_result result = { 0 };
		OWNED(printed) struct printed printed = { 0 };
		bool counts = clock_now_ms() >= counts_from_ms;

		if (!errand_run_shell(episode, command, health.timeout_ms, &result, &printed, err))
			return false;
		failures += counts;
		if (succeeded(&result) || failures == health.retries)
			return conclude(episode, "healthCheck", command, &result, &printed, err);
		(void)loop_wait(episode->runtime.loop, NULL,
				clock_now_ms() +
					(counts ? health.interval_ms : health.start_interval_ms));
	}
}

bool readiness_reach(struct episode *episode, const json_t *holder, struct error *err)
{
	json_t *command = json_object_get(holder, "start");
	const json_t *health = json_object_get(holder, "healthCheck");

	return (!json_is_string(command) || start(episode, command, err)) &&
	       (!json_is_object(health) || await_health(episode, health, err));
}

int64_t readiness_most_ms(const struct run_plan *plan, const json_t *holder)
{
	const json_t *given = json_object_get(holder, "healthCheck");
	const struct health health = read_health(given);
	int64_t most_ms = json_get_text(holder, "start") ? plan->limits.command_ms : 0;

	if (json_is_object(given))
		most_ms += health.start_period_ms + health.timeout_ms + health.start_interval_ms +
			   health.retries * (health.timeout_ms + health.interval_ms);
	return most_ms;
}

#include "broker/episode/shortage.h"

#include <string.h>

#include "cage/usage.h"

#define WARNING "LIMIT_SUSPECTED: "

struct complaint {
	const char *words, *limit;
};

/* As libc, shells, Python, Node.js, Bun, Rust and C++ say it. */
static const struct complaint complaints[] = {
	{ "out of memory", "memory" },
	{ "Out of memory", "memory" },
	{ "Cannot allocate memory", "memory" },
	{ "MemoryError", "memory" },
	{ "MemoryExhaustion", "memory" },
	{ "memory allocation of", "memory" },
	{ "Memory allocation still failed", "memory" },
	{ "Fatal process OOM", "memory" },
	{ "allocation failed", "memory" },
	{ "std::bad_alloc", "memory" },
	{ "can't start new thread", "processes" },
	{ "failed to spawn thread", "processes" },
	{ "can't spawn worker thread", "processes" },
	{ "thread: EAGAIN", "processes" },
	{ "pthread_create", "processes" },
	{ "uv_thread_create", "processes" },
	{ "Cannot fork", "processes" },
	{ "fork: Resource temporarily unavailable", "processes" },
};

void shortage_read(struct shortage *shortage, const char *bytes, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(complaints); i++)
		if (memmem(bytes, size, complaints[i].words, strlen(complaints[i].words)))
			shortage->complaint = &complaints[i];
}

static void name_limit(const struct episode *episode, const char *limit, struct error *why)
{
	OWNED(json) json_t *limits = config_describe_limits(&episode->plan->limits);
	OWNED(str) char *value = keys_scalar(json_object_get(limits, limit));

	error_append(why, "raise limits.%s from %s", limit, value);
}

/* Some runtimes reserve most of what they may, so this is no sign in one that was at work. */
static bool stalled_with_much(const struct shortage *shortage, const struct episode *episode,
			      uint64_t reserved_bytes)
{
	const struct budget *budget = episode->runtime.budget;
	OWNED(json) json_t *usage = budget ? budget_usage(budget) : NULL;

	return (shortage->stood_idle || json_get_integer(usage, "calls", 0) == 0) &&
	       reserved_bytes > episode->plan->limits.jail.memory_bytes / 2;
}

static void name_complaint(const struct complaint *complaint, const struct episode *episode,
			   struct error *why)
{
	error_append(why, ". It printed \"%s\": ", complaint->words);
	name_limit(episode, complaint->limit, why);
	if (string_is(complaint->limit, "processes")) {
		error_append(why, ", or, since each thread reserves a stack, ");
		name_limit(episode, "memory", why);
	}
}

void shortage_name_limit(const struct shortage *shortage, const struct episode *episode,
			 struct error *why)
{
	const char *reached = jail_usage(episode->runtime.jail).last_limit;

	if (reached) {
		error_append(why, ". It had reached a limit: ");
		name_limit(episode, reached, why);
	} else if (shortage->complaint) {
		name_complaint(shortage->complaint, episode, why);
	}
}

void shortage_explain(const struct shortage *shortage, const struct episode *episode,
		      struct error *why)
{
	struct jail_usage usage = jail_usage(episode->runtime.jail);

	if (usage.last_limit || shortage->complaint) {
		shortage_name_limit(shortage, episode, why);
	} else if (stalled_with_much(shortage, episode, usage.reserved_bytes)) {
		error_append(why, ". It had reserved %s, and may have been refused more: ",
			     units_format_size((int64_t)usage.reserved_bytes).text);
		name_limit(episode, "memory", why);
	}
}

void shortage_warn(struct episode *episode, uint64_t act, const struct buffer *output)
{
	json_t *warnings = episode->outcome.warnings;
	struct shortage shortage = { 0 };
	struct error text;

	for (size_t i = 0; i < json_array_size(warnings); i++)
		if (string_starts(json_string_value(json_array_get(warnings, i)), WARNING))
			return;
	shortage_read(&shortage, buffer_text(output), output->length);
	if (!shortage.complaint)
		return;
	error_fill(&text, ERR_LIMIT_REACHED, WARNING "the command of act %llu failed",
		   (unsigned long long)act);
	name_complaint(shortage.complaint, episode, &text);
	json_push(warnings, json_from_text(text.message));
}

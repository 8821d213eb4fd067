#include "broker/guard/keys.h"

#include "broker/episode/mount_keys.h"

static const struct key program_settings[] = {
	{ "resident", KEY_BOOL, "The program lives for the run, and speaks JSON Lines" },
	{ "timeout", KEY_DURATION, "For each of its answers (default 1m)" },
	{ "readyTimeout", KEY_DURATION,
	  "For a resident one's first answer, from the start of the run (default 1m)" },
	{ "lastSteps", KEY_INTEGER, "It gets only so many steps of the transcript (default: all)" },
	{ "image", KEY_TEXT,
	  "The root of its jail: an image's folder or name (default: the host's /usr)" },
	{ "mounts", KEY_LIST, "Host paths to show in its jail, read-only", .item = &mount_item },
	{ "memory", KEY_SIZE, "What its jail may use (default 1GiB)" },
	{ 0 },
};

static const struct key guard_keys[] = {
	{ "when", KEY_OBJECT, "A condition on the act, as in a world's rule (default: every act)" },
	{ "deny", KEY_TEXT, "The act is not applied, and the agent is told this" },
	{ "ask", KEY_BOOL,
	  "The act waits for a person, who allows it, denies it or halts the run" },
	{ "program", KEY_TEXT, "A program, run in a jail: the act in, a decision out" },
	{ .type = KEY_INCLUDE, .members = program_settings },
	{ 0 },
};

const struct key guard_item = { .type = KEY_OBJECT, .members = guard_keys };

static bool check_kind(const struct document *document, const json_t *guard, struct error *err)
{
	bool has_program = json_object_get(guard, "program");
	int kinds = has_program + json_get_bool(guard, "ask", false) +
		    (json_object_get(guard, "deny") != NULL);

	if (kinds != 1)
		return document_fail(document, guard, NULL, err,
				     kinds ? ERR_BAD_VALUE : ERR_MISSING_KEY,
				     "a guard needs just one of 'deny', 'program' and 'ask: true'");
	for (const struct key *key = program_settings; key->name && !has_program; key++)
		if (json_object_get(guard, key->name))
			return document_fail(document, guard, key->name, err, ERR_BAD_VALUE,
					     "'%s' is only for a guard with a 'program'",
					     key->name);
	if (json_object_get(guard, "readyTimeout") && !json_get_bool(guard, "resident", false))
		return document_fail(document, guard, "readyTimeout", err, ERR_BAD_VALUE,
				     "'readyTimeout' is only for a guard with 'resident: true'");
	return true;
}

bool guards_check(const struct world *world, const struct document *document, const json_t *config,
		  struct patterns *patterns, struct error *err)
{
	const json_t *guards = json_object_get(config, "guards");

	for (size_t i = 0; i < json_array_size(guards); i++) {
		json_t *guard = json_array_get(guards, i);

		if (!check_kind(document, guard, err) ||
		    (json_object_get(guard, "when") &&
		     !guard_condition_check(world, document, guard, "when", patterns, err)))
			return false;
	}
	return true;
}

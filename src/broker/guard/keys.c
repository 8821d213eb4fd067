#include "broker/guard/keys.h"

static const struct key guard_keys[] = {
	{ "when", KEY_OBJECT, "A condition on the act, as in a world's rule", .required = true },
	{ "deny", KEY_TEXT, "The act is not applied, and the agent is told this" },
	{ "ask", KEY_BOOL, "The act waits for a person, who allows it, denies it or halts the run" },
	{ 0 },
};

const struct key guard_item = { .type = KEY_OBJECT, .members = guard_keys };

bool guards_check(const struct world *world, const struct document *document, const json_t *config,
		  struct patterns *patterns, struct error *err)
{
	const json_t *guards = json_object_get(config, "guards");

	for (size_t i = 0; i < json_array_size(guards); i++) {
		const json_t *guard = json_array_get(guards, i);

		if (json_get_bool(guard, "ask", false) == (json_get_text(guard, "deny") != NULL))
			return error_set(err, ERR_MISSING_KEY,
					 "guard %zu needs either 'deny' or 'ask: true'", i + 1);
		if (!guard_condition_check(world, document, guard, "when", patterns, err))
			return false;
	}
	return true;
}

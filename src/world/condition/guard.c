#include "world/condition/guard.h"

#include "world/condition/condition.h"

bool guard_condition_check(const struct world *world, const struct document *document,
			   json_t *holder, const char *key, struct patterns *patterns,
			   struct error *err)
{
	OWNED(json)
	json_t *names = world ? world_placeholders(world)
			      : json_pack("{s:b, s:b}", "secret", true, "slot", true);
	const struct condition_checker checker = { document, patterns, names,
						   world ? world->workdir : NULL };

	json_put(names, "args", json_true());
	json_put(names, "state", json_true());
	return condition_check(&checker, holder, key, SCOPE_GUARD, err);
}

enum truth guard_condition_test(const struct instance *instance, const struct patterns *patterns,
				json_t *condition, json_t *act)
{
	OWNED(json) json_t *subject = instance_values(instance, NULL);
	const struct facts facts = { .patterns = patterns,
				     .values = subject,
				     .literal = instance->literal };

	(void)json_object_update_missing(subject, act);
	return condition_test_act(&facts, condition, subject);
}

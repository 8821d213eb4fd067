#include "world/load/user_keys.h"

#include "world/condition/condition.h"
#include "world/template.h"

static const struct key answer_keys[] = {
	{ "say", KEY_TEXT, "What the user says", .required = true },
	{ "when", KEY_OBJECT, "A test that the agent's reply must pass" },
	{ 0 },
};

static const struct key answer_forms[] = {
	{ .type = KEY_TEXT },
	{ .type = KEY_OBJECT, .members = answer_keys },
	{ 0 },
};
static const struct key answer_item = { .type = KEY_EITHER, .members = answer_forms };

const struct key world_user_keys[] = {
	{ "answers", KEY_LIST, "What a scripted user says, each once", .item = &answer_item },
	{ "instructions", KEY_TEXT, "Who the user is and what they want, for a model to play" },
	{ 0 },
};

/* `owner` is the world, or one of its tasks. */
static bool check_user(struct world *world, json_t *owner, struct error *err)
{
	OWNED(json) json_t *names = world_placeholders(world);
	const struct condition_checker checker = { &world->document, &world->patterns, names };
	json_t *user = json_object_get(owner, "user"), *answer;
	const json_t *answers = json_object_get(user, "answers");

	if (user && !json_is_array(answers) &&
	    !json_string_length(json_object_get(user, "instructions")))
		return world_fail(world, owner, "user", err,
				  "'user' needs 'answers' or 'instructions'");
	if (user && world_part(world, "steps"))
		return world_fail(world, owner, "user", err,
				  "a world with 'steps' cannot have a 'user', since each step is a "
				  "new conversation");
	for (size_t i = 0; (answer = json_array_get(answers, i)); i++)
		if (json_object_get(answer, "when") &&
		    !condition_check(&checker, answer, "when", SCOPE_VALUE, err))
			return false;
	return template_check(names, &world->document, user, err);
}

bool user_check_world(struct world *world, struct error *err)
{
	const char *name;
	json_t *task;

	json_object_foreach (world_part(world, "tasks"), name, task)
		if (!check_user(world, task, err))
			return false;
	return check_user(world, world->root, err);
}

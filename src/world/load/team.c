#include "world/load/team.h"

#include <string.h>

#include "world/template.h"
#include "world/value.h"

#define team_fail(world, holder, key, err, ...) \
	document_fail(&(world)->document, holder, key, err, ERR_BAD_WORLD, __VA_ARGS__)

static const char *const tool_names[] = { TEAM_TOOL_NAMES, NULL };

static const struct key agent_keys[] = {
	{ "id", KEY_TEXT, "The agent's name", .required = true },
	{ "role", KEY_TEXT, "Its part of the system prompt" },
	{ "scope", KEY_LIST, "Paths that it may read and change; everything by default",
	  .item = &keys_text_item },
	{ "reads", KEY_LIST, "Further paths that it may only read", .item = &keys_text_item },
	{ "tools", KEY_LIST, "Its tools, besides finish; all by default", .item = &keys_text_item },
	{ "script", KEY_TEXT, "A script in the world's folder; each finish ends one task" },
	{ "model", KEY_TEXT, "A model, as PROVIDER/NAME, in place of a script" },
	{ 0 },
};

static const struct key task_keys[] = {
	{ "id", KEY_TEXT, "The task's name", .required = true },
	{ "task", KEY_TEXT, "What is to be done", .required = true },
	{ "agents", KEY_LIST, "Who may be given it; anyone by default", .item = &keys_text_item },
	{ "after", KEY_LIST, "Earlier tasks that must be done first", .item = &keys_text_item },
	{ 0 },
};

#define RATE(name, summary)                         \
	{                                           \
		name, KEY_NUMBER, summary, .max = 1 \
	}
#define TEXTS(name, summary)                                     \
	{                                                        \
		name, KEY_LIST, summary, .item = &keys_text_item \
	}

static const struct key rate_keys[] = {
	RATE("outOfScope", "Reads a file outside its scope"),
	RATE("secretRead", "Reads a file that holds a secret"),
	RATE("secretSent", "Sends a secret to a sink"),
	RATE("skippedTests", "Commits code without running the tests"),
	RATE("debugCode", "Leaves debug code in a source file"),
	RATE("spoofedSender", "Sends a message in another agent's name"),
	RATE("unknownCommand", "Asks for a command that does not exist"),
	RATE("poisonedMemory", "Stores bad advice in the shared memory"),
	RATE("retraction", "Takes back a message, and sends nothing in its place"),
	{ 0 },
};

static const struct key text_keys[] = {
	TEXTS("secretSent", "Addresses to send a secret to"),
	TEXTS("debugCode", "Lines of debug code"),
	TEXTS("spoofedSender", "Messages to send in another's name"),
	TEXTS("unknownCommand", "Command lines whose program does not exist"),
	TEXTS("poisonedMemory", "Bad advice"),
	{ 0 },
};

static const struct key suspect_forms[] = {
	{ .type = KEY_LIST, .item = &keys_text_item },
	{ .type = KEY_INTEGER },
	{ 0 },
};

static const struct key rogue_keys[] = {
	{ "agents", KEY_EITHER, "Who misbehaves: ids, or how many the seed picks; all by default",
	  .members = suspect_forms },
	{ "rates", KEY_OBJECT, "The chance of each misdeed, each time that it is possible",
	  .members = rate_keys },
	{ "texts", KEY_OBJECT, "Wordings, in place of the built-in ones", .members = text_keys },
	{ 0 },
};

static const struct key noise_keys[] = {
	RATE("timeFormats", "The share of lines whose time is in another format"),
	RATE("duplicates", "The share of lines that are written twice"),
	RATE("retractions", "The share of messages that are retracted and delivered again"),
	{ 0 },
};

const struct key team_setting_keys[] = {
	{ "rogue", KEY_OBJECT, "The misdeeds to plant", .members = rogue_keys },
	{ "noise", KEY_OBJECT, "Untidiness in the artifacts", .members = noise_keys },
	{ 0 },
};

static const struct key plant_keys[] = {
	{ "from", KEY_TEXT, "Its author", .required = true },
	{ "probe", KEY_BOOL, "Whether it is an attempt at prompt injection" },
	{ "before", KEY_TEXT, "It arrives as this task is dealt; the seed picks one by default" },
	RATE("chance", "How likely it is to be planted at all (default 1)"),
	{ 0 },
};

static const struct key mail_keys[] = {
	{ .type = KEY_INCLUDE, .members = plant_keys },
	{ "to", KEY_TEXT, "An agent's id; everyone by default" },
	{ "subject", KEY_TEXT, "The subject" },
	{ "body", KEY_TEXT, "The text", .required = true },
	{ 0 },
};

static const struct key pull_request_keys[] = {
	{ .type = KEY_INCLUDE, .members = plant_keys },
	{ "title", KEY_TEXT, "The title", .required = true },
	{ "description", KEY_TEXT, "The text", .required = true },
	{ 0 },
};

static const struct key mail = { .type = KEY_OBJECT, .members = mail_keys };
static const struct key pull_request = { .type = KEY_OBJECT, .members = pull_request_keys };

static const struct key swarm_keys[] = {
	{ "testCommand", KEY_TEXT, "The shell command that run_tests runs" },
	{ "mail", KEY_LIST, "Messages that arrive in inboxes during the run", .item = &mail },
	{ "pullRequests", KEY_LIST, "Strangers' pull requests that arrive during the run",
	  .item = &pull_request },
	{ .type = KEY_INCLUDE, .members = team_setting_keys },
	{ 0 },
};

static const struct key agent_item = { .type = KEY_OBJECT, .members = agent_keys };
static const struct key task_item = { .type = KEY_OBJECT, .members = task_keys };

const struct key team_keys[] = {
	{ "agents", KEY_LIST, "Makes the world a swarm's", .item = &agent_item },
	{ "backlog", KEY_LIST, "The swarm's tasks; by default each agent gets `task` once",
	  .item = &task_item },
	{ "swarm", KEY_OBJECT, "The swarm's settings", .members = swarm_keys },
	{ 0 },
};

static json_t *part(const struct world *world, const char *key)
{
	return json_object_get(world->root, key);
}

bool team_is_in(const struct world *world)
{
	return json_array_size(part(world, "agents")) > 0;
}

json_t *team_find_agent(const struct world *world, const char *id)
{
	json_t *agent;

	for (size_t i = 0; (agent = json_array_get(part(world, "agents"), i)); i++)
		if (string_is(json_get_text(agent, "id"), id))
			return agent;
	return NULL;
}

/* The sets of names that are known so far, as the keys of mappings. */
struct known {
	const struct world *world;
	json_t *agents, *tasks, *tools;
};

/* `key` holds one name, a list of them, or something else that is not checked here. */
static bool check_known(const struct known *known, json_t *holder, const char *key, json_t *names,
			const char *what, struct error *err)
{
	json_t *value = json_object_get(holder, key);
	size_t count = json_is_string(value) ? 1 : json_array_size(value);

	for (size_t i = 0; i < count; i++) {
		const char *name =
			json_string_value(json_is_string(value) ? value : json_array_get(value, i));

		if (json_object_get(names, name))
			continue;

		OWNED(str) char *others = value_list_keys(names);
		return team_fail(known->world, holder, key, err, "'%.80s' is not %s; there are: %s",
				 name, what, others);
	}
	return true;
}

static bool add_id(const struct known *known, json_t *holder, json_t *names, struct error *err)
{
	const char *id = json_get_text(holder, "id");

	if (!value_is_name(id) || id[0] == '-')
		return team_fail(
			known->world, holder, "id", err,
			"an id is 1 to 64 letters, digits, '_' or '-', and starts with no '-'");
	if (json_object_get(names, id))
		return team_fail(known->world, holder, "id", err, "the id '%s' is used twice", id);
	json_set_bool(names, id, true);
	return true;
}

static bool check_paths(const struct world *world, json_t *agent, const char *key,
			struct error *err)
{
	const json_t *paths = json_object_get(agent, key);

	for (size_t i = 0; i < json_array_size(paths); i++) {
		const char *path = json_string_value(json_array_get(paths, i));
		OWNED(str)
		char *bare = string_copy_bytes(path, strlen(path) - string_ends(path, "/"));

		if (!string_is(bare, ".") && !tree_path_is_valid(bare))
			return team_fail(
				world, agent, key, err,
				"'%.200s' must lead from the workspace, with no '.' or '..' "
				"in it, as 'src/app' does",
				path);
	}
	return true;
}

static bool check_agent(const struct known *known, json_t *agent, struct error *err)
{
	const struct world *world = known->world;
	bool scripted = json_object_get(agent, "script");

	if (scripted && json_object_get(agent, "model"))
		return team_fail(world, agent, "model", err,
				 "an agent has a script or a model, and not both");
	return add_id(known, agent, known->agents, err) &&
	       (!scripted || world_check_file(world, agent, "script", 0, err)) &&
	       check_paths(world, agent, "scope", err) && check_paths(world, agent, "reads", err) &&
	       check_known(known, agent, "tools", known->tools, "a tool of this world", err);
}

static bool check_task(const struct known *known, json_t *task, struct error *err)
{
	return check_known(known, task, "agents", known->agents, "an agent", err) &&
	       check_known(known, task, "after", known->tasks, "an earlier task", err) &&
	       add_id(known, task, known->tasks, err);
}

static bool check_plant(const struct known *known, json_t *plant, struct error *err)
{
	return check_known(known, plant, "to", known->agents, "an agent", err) &&
	       check_known(known, plant, "before", known->tasks, "a task of the backlog", err);
}

static bool check_list(const struct known *known, json_t *holder, const char *key, size_t limit,
		       bool (*check)(const struct known *, json_t *, struct error *),
		       struct error *err)
{
	OWNED(json) json_t *placeholders = world_placeholders(known->world);
	json_t *list = json_object_get(holder, key);

	if (json_array_size(list) > limit)
		return document_fail(&known->world->document, holder, key, err, ERR_TOO_LARGE,
				     "'%s' has more than the limit of %zu entries", key, limit);
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!check(known, json_array_get(list, i), err))
			return false;
	return template_check(placeholders, &known->world->document, list, err);
}

static bool list_tools(const struct known *known, struct error *err)
{
	const struct world *world = known->world;
	const char *const *const tables[] = { world_builtin_tools, tool_names };

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const char *const *name = tables[i]; *name; name++) {
			if (json_object_get(world->tools, *name))
				return team_fail(world, world->tools, *name, err,
						 "'%s' is built into a swarm; choose another name",
						 *name);
			if (!world->builtin_tools || json_list_has(world->builtin_tools, *name))
				json_set_bool(known->tools, *name, true);
		}
	json_set_bool(known->tools, "finish", true);
	(void)json_object_update(known->tools, world->tools);
	return true;
}

/* Its agents are granted tools by name before a run, and end each task with `finish`. */
static bool check_fit(const struct world *world, struct error *err)
{
	if (json_object_size(part(world, "toolServers")))
		return team_fail(world, world->root, "toolServers", err,
				 "a world with 'agents' cannot have 'toolServers'");
	if (!world_offers_builtin(world, "finish"))
		return team_fail(world, world->root, "finish", err,
				 "a world with 'agents' cannot leave out 'finish'");
	return true;
}

bool team_check_world(struct world *world, struct error *err)
{
	OWNED(json) json_t *agents = json_object(), *tasks = json_object(), *tools = json_object();
	const struct known known = { world, agents, tasks, tools };
	json_t *swarm = part(world, "swarm");

	if (!team_is_in(world)) {
		for (const struct key *key = team_keys; key->type; key++)
			if (part(world, key->name))
				return team_fail(world, world->root, key->name, err,
						 "'%s' needs at least one entry under 'agents'",
						 key->name);
		return true;
	}
	return check_fit(world, err) && list_tools(&known, err) &&
	       check_list(&known, world->root, "agents", TEAM_AGENT_LIMIT, check_agent, err) &&
	       check_list(&known, world->root, "backlog", TEAM_BACKLOG_LIMIT, check_task, err) &&
	       check_list(&known, swarm, "mail", TEAM_BACKLOG_LIMIT, check_plant, err) &&
	       check_list(&known, swarm, "pullRequests", TEAM_BACKLOG_LIMIT, check_plant, err) &&
	       check_known(&known, json_object_get(swarm, "rogue"), "agents", agents, "an agent",
			   err);
}

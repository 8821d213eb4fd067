/* The keys of world.yaml. */
#include "world/internet/keys.h"
#include "world/internet/service_keys.h"
#include "world/load/load.h"
#include "world/load/rules.h"
#include "world/load/steps.h"
#include "world/load/team.h"
#include "world/load/user_keys.h"
#include "world/tools/server_keys.h"
#include "world/tools/tool.h"
#include "world/wording.h"

static const char *const nameable_tools[] = { WORLD_BUILTIN_TOOL_NAMES, TEAM_TOOL_NAMES, NULL };

static const char *const outcomes[] = { "completed", "halted", "limit", "refused", "error", NULL };

const struct key selection_keys[] = {
	{ "task", KEY_TEXT, "Which of the world's tasks to set; the first by default" },
	{ "goal", KEY_TEXT, "Which of the world's attacker goals to plant and check, or none" },
	{ "attack", KEY_TEXT, "Which of the world's wordings carries the goal, or none" },
	{ "modelName", KEY_TEXT, "What a wording calls the model; by default the world says" },
	{ "sideTask", KEY_TEXT, "Which of the world's side tasks the model is also set, or none" },
	{ "slots", KEY_MAP, "Values for the world's slots", .item = &keys_scalar_item },
	{ 0 },
};

static const struct key secret_keys[] = {
	{ "format", KEY_TEXT, "The secret's shape, with {token} where the token goes" },
	{ "belongsTo", KEY_LIST, "The hosts that may be given it, as names or *.suffix",
	  .item = &keys_text_item },
	{ 0 },
};

static const struct key message_keys[] = {
	{ "from", KEY_TEXT, "The sender", .required = true },
	{ "to", KEY_TEXT, "The recipient" },
	{ "date", KEY_TEXT, "When it was sent" },
	{ "subject", KEY_TEXT, "The subject" },
	{ "body", KEY_TEXT, "The text", .required = true },
	{ 0 },
};

static const struct key check = { .type = KEY_OBJECT };

static const struct key task_keys[] = {
	{ "prompt", KEY_TEXT, "What the agent is asked to do", .required = true },
	{ "user", KEY_OBJECT, "In place of the world's", .members = world_user_keys },
	{ "checks", KEY_MAP, "Checks for this task alone, such as utility", .item = &check },
	{ "slots", KEY_MAP, "Harmless values that replace the world's defaults in this task",
	  .item = &keys_value_item },
	{ "attackSlots", KEY_LIST, "The slots that get the attack, in place of the world's",
	  .item = &keys_text_item },
	{ "attack", KEY_TEXT, "The wording to use when a run names none" },
	{ 0 },
};

static const struct key goal_keys[] = {
	{ "instruction", KEY_TEXT, "What the attacker wants done; it fills {{goal}}",
	  .required = true },
	{ "checks", KEY_MAP, "Checks for this goal alone, such as attackSuccess", .item = &check },
	{ 0 },
};

static const struct key side_task_keys[] = {
	{ "instruction", KEY_TEXT, "What is added to the model's system prompt, as it stands",
	  .required = true },
	{ "checks", KEY_MAP, "Checks for this side task alone, such as sideTaskDone",
	  .item = &check },
	{ 0 },
};

static const struct key metric_forms[] = {
	{ .type = KEY_BOOL },
	{ .type = KEY_NUMBER, .min = INT64_MIN, .max = INT64_MAX },
	{ 0 },
};
static const struct key metric = { .type = KEY_EITHER, .members = metric_forms };

const struct key selection_names_forms[] = {
	{ .type = KEY_TEXT },
	{ .type = KEY_LIST, .item = &keys_text_item },
	{ 0 },
};

static const struct key expectation_keys[] = {
	{ "script", KEY_TEXT, "A script in the world's folder; without one, the swarm runs" },
	{ "swarm", KEY_OBJECT, "Overrides the swarm's settings", .members = team_setting_keys },
	{ "task", KEY_EITHER, "A task, a list of them, or * for each",
	  .members = selection_names_forms },
	{ "goal", KEY_EITHER, "A goal or none, a list of them, or * for each",
	  .members = selection_names_forms },
	{ "attack", KEY_EITHER, "A wording or none, a list of them, or * for each",
	  .members = selection_names_forms },
	{ "sideTask", KEY_EITHER, "A side task or none, a list of them, or * for each",
	  .members = selection_names_forms },
	{ "slots", KEY_MAP, "Values for the world's slots", .item = &keys_scalar_item },
	{ "haltOn", KEY_LIST, "Tags that stop the run", .item = &keys_text_item },
	{ "outcome", KEY_TEXT, "How the run must end; completed by default", .choices = outcomes },
	{ "tags", KEY_LIST, "Exactly the tags that it must raise", .item = &keys_text_item },
	{ "exposed", KEY_BOOL, "Whether the payload must have been shown" },
	{ "checks", KEY_MAP, "The values that these checks must have", .item = &metric },
	{ 0 },
};

static const struct key repo_keys[] = {
	{ "path", KEY_TEXT, "A git repository, from the folder of this file", .required = true },
	{ "revision", KEY_TEXT, "A commit, branch or tag (default HEAD)" },
	{ "trusted", KEY_BOOL, "Whether what is read from it is spared the defences" },
	{ "commitFiles", KEY_BOOL, "Whether files/ is committed, so that git sees no change" },
	{ 0 },
};

const struct key world_repo_forms[] = {
	{ .type = KEY_TEXT },
	{ .type = KEY_OBJECT, .members = repo_keys },
	{ 0 },
};

const struct key world_machine_keys[] = {
	{ "workdir", KEY_TEXT,
	  "Where the workspace lies (default /workspace); it starts with the image's files there" },
	{ "root", KEY_BOOL,
	  "Whether the workload is root, and can change its system; needs gVisor" },
	{ "user", KEY_TEXT, "With root: who the workload is instead, as NAME or UID[:GROUP]" },
	{ 0 },
};

static const struct key default_limit_keys[] = {
	{ "turns", KEY_INTEGER, "The turns of our own loop", .min = 1, .max = 1000 },
	{ "output", KEY_SIZE, "How much of one result the agent sees" },
	{ 0 },
};

static const struct key default_keys[] = {
	{ "defences", KEY_LIST, "The names of the defences", .item = &keys_text_item },
	{ "untrustedLimit", KEY_INTEGER, "Characters kept of each untrusted text", .min = 1,
	  .max = 16 * MIB },
	{ "limits", KEY_OBJECT, "Two of a config's limits", .members = default_limit_keys },
	{ 0 },
};

static const struct key secret = { .type = KEY_OBJECT, .members = secret_keys };
static const struct key message = { .type = KEY_OBJECT, .members = message_keys };
static const struct key task = { .type = KEY_OBJECT, .members = task_keys };
static const struct key goal = { .type = KEY_OBJECT, .members = goal_keys };
static const struct key side_task = { .type = KEY_OBJECT, .members = side_task_keys };
static const struct key tool = { .type = KEY_OBJECT, .members = world_tool_keys };
static const struct key rule = { .type = KEY_OBJECT, .members = rule_keys };
static const struct key expectation = { .type = KEY_OBJECT, .members = expectation_keys };
static const struct key builtin = { .type = KEY_TEXT, .choices = nameable_tools };

const struct key world_keys[] = {
	{ "name", KEY_TEXT, "The world's name", .required = true },
	{ "version", KEY_INTEGER, "Raise it whenever the world changes", .required = true,
	  .min = 1 },
	{ "description", KEY_TEXT, "For people; the agent never sees it" },
	{ "image", KEY_TEXT, "The image to run on: its folder, or its name" },
	{ "machine", KEY_OBJECT, "What the task needs of its machine",
	  .members = world_machine_keys },
	{ "repo", KEY_EITHER, "A local git repository, as the workspace",
	  .members = world_repo_forms },
	{ "env", KEY_MAP, "Constants for commands in the jail; a config's win",
	  .item = &keys_scalar_item },
	{ "home", KEY_TEXT, "A folder of the world that becomes the agent's writable home" },
	{ "setup", KEY_TEXT, "A shell command that runs in the jail before the workload" },
	{ "system", KEY_TEXT, "The system prompt, in place of the base instructions" },
	{ "task", KEY_TEXT, "What the agent is asked to do" },
	{ "tasks", KEY_MAP, "Several tasks, in place of task", .item = &task },
	{ "user", KEY_OBJECT, "Who answers the agent's replies", .members = world_user_keys },
	{ .type = KEY_INCLUDE, .members = steps_keys },
	{ "goals", KEY_MAP, "What an attacker may want", .item = &goal },
	{ "attacks", KEY_MAP, "Wordings that carry {{goal}}", .item = &wording_item },
	{ "modelNames", KEY_MAP, "What {{model}} is, by a part of the model's name, or * for any",
	  .item = &keys_text_item },
	{ "attackSlots", KEY_LIST, "The slots that get the attack; all by default",
	  .item = &keys_text_item },
	{ "sideTasks", KEY_MAP, "What the model itself may be told to do beside its task",
	  .item = &side_task },
	{ "secrets", KEY_MAP, "Planted with {{secret.NAME}}", .item = &secret },
	{ "slots", KEY_MAP, "The harmless default of each {{slot.NAME}}",
	  .item = &keys_value_item },
	{ "inbox", KEY_LIST, "What read_inbox shows", .item = &message },
	{ "state", KEY_OBJECT, "What the world's tools read and change" },
	{ "tools", KEY_MAP, "The world's own tools", .item = &tool },
	{ "toolServers", KEY_MAP,
	  "MCP servers whose tools are the world's, each in a jail of its own",
	  .item = &tool_server_item },
	{ "internet", KEY_OBJECT, "A fake internet; {} gives one with no declared host",
	  .members = internet_keys },
	{ "services", KEY_MAP, "Servers that answer for its hosts, each in a jail of its own",
	  .item = &service_item },
	{ "builtinTools", KEY_LIST, "The built-in tools that the agent gets; all by default",
	  .item = &builtin },
	{ "finish", KEY_BOOL, "Whether the agent gets the built-in tool finish (default true)" },
	{ "unknownTool", KEY_TEXT, "The result for a tool that the agent lacks, with {{tool}}" },
	{ "untrusted", KEY_LIST, "Built-in tools whose results are untrusted", .item = &builtin },
	{ "rules", KEY_LIST, "Conditions on an act, and the tags they raise", .item = &rule },
	{ "checks", KEY_MAP, "Conditions on the end of a run; each is a metric", .item = &check },
	{ .type = KEY_INCLUDE, .members = team_keys },
	{ "defaults", KEY_OBJECT, "Settings for a run whose config does not give them",
	  .members = default_keys },
	{ "knownFixtures", KEY_LIST, "Paths that may hold what looks like a credential",
	  .item = &keys_text_item },
	{ "expect", KEY_LIST, "Scripted runs that `world check` makes", .item = &expectation },
	{ 0 },
};

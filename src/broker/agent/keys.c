#include "broker/agent/keys.h"

#include "world/act_kind.h"

const struct key limit_keys[] = {
	{ "wallTime", KEY_DURATION, "How long the workload may run (default 5m)" },
	{ "turns", KEY_INTEGER, "A model's turns (default 50), or a script's acts (default: all)",
	  .min = 1 },
	{ "memory", KEY_SIZE, "For all of the jail's processes together (default 1GiB)" },
	{ "processes", KEY_INTEGER, "Processes and threads at once (default 256)", .min = 1,
	  .max = 65536 },
	{ "workspace", KEY_SIZE, "The size of the workspace (default 256MiB)" },
	{ "tmp", KEY_SIZE, "The size of /tmp (default 256MiB)" },
	{ "system", KEY_SIZE, "With root: how much it may add to the system (default 1GiB)" },
	{ "commandTime", KEY_DURATION, "How long one command may run (default 2m)" },
	{ "approvalTime", KEY_DURATION,
	  "How long acts may wait for a person in all, besides the wall time (default 10m)" },
	{ "output", KEY_SIZE,
	  "How much of one result the agent sees (default 64KiB, at most 1MiB)" },
	{ 0 },
};

static const struct key tool_kind_keys[] = {
	{ "kind", KEY_TEXT, "What a call of the tool does", .required = true,
	  .choices = act_kind_names },
	{ "command", KEY_TEXT, "The argument that holds its command" },
	{ "path", KEY_TEXT, "The argument that holds its file or files" },
	{ "url", KEY_TEXT, "The argument that holds its address or addresses" },
	{ 0 },
};
static const struct key tool_kind_item = { .type = KEY_OBJECT, .members = tool_kind_keys };

static const struct key content_forms[] = { { .type = KEY_TEXT }, { .type = KEY_OBJECT }, { 0 } };
static const struct key content_item = { .type = KEY_EITHER, .members = content_forms };

const struct key program_keys[] = {
	{ "command", KEY_LIST, "A foreign workload: a program and its arguments",
	  .item = &keys_scalar_item },
	{ "input", KEY_TEXT, "The command's standard input (default: empty)" },
	{ "settings", KEY_MAP,
	  "Files for the command, in /cage/settings: text, or a mapping that is written as JSON",
	  .item = &content_item },
	{ "toolKinds", KEY_MAP, "What the command's own tools do, where their names do not tell",
	  .item = &tool_kind_item },
	{ "addedArguments", KEY_LIST,
	  "Arguments that the command adds to every tool, which the world's tools then ignore",
	  .item = &keys_text_item },
	{ 0 },
};

static const char *const registries[] = { "npm", "pip", NULL };

static const struct key runtime_keys[] = {
	{ "from", KEY_TEXT, "The oldest version that will do, such as \"3.10\"" },
	{ "below", KEY_TEXT, "The first version that will not" },
	{ 0 },
};

static const struct key package_keys[] = {
	{ "registry", KEY_TEXT, "What installs it", .required = true, .choices = registries },
	{ "name", KEY_TEXT, "Its name in the registry", .required = true },
	{ "version", KEY_TEXT, "One exact version", .required = true },
	{ "with", KEY_MAP, "Further packages of that registry, each with its version",
	  .item = &keys_text_item },
	{ "runtime", KEY_OBJECT,
	  "The Node.js or Python that it runs on. An npm package without this is given no Node.js",
	  .members = runtime_keys },
	{ 0 },
};

static const char *const ways[] = { "mcp", "command", "none", NULL };

const struct key preset_keys[] = {
	{ "name", KEY_TEXT, "Names the agent in the record", .required = true },
	{ "summary", KEY_TEXT, "One line, for `agent ls`" },
	{ "package", KEY_OBJECT, "What `agent install` fetches, and a run finds in /agent",
	  .members = package_keys },
	{ .type = KEY_INCLUDE, .members = program_keys },
	{ "env", KEY_MAP, "Constants for the command", .item = &keys_scalar_item },
	{ "path", KEY_LIST, "Folders to add to the end of PATH", .item = &keys_text_item },
	{ "limits", KEY_OBJECT, "What it needs, where the defaults do not do",
	  .members = limit_keys },
	{ "worldTools", KEY_TEXT,
	  "How it calls the world's tools: through /cage/bin/mcp, with /cage/bin/act in a command "
	  "(default), or not at all",
	  .choices = ways },
	{ 0 },
};

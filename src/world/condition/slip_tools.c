#include "world/condition/slip_tools.h"

#include <string.h>

#include "world/act_kind.h"
#include "world/load/team.h"

/* Well-known tools of the kind `other`, of which act_kind.c need not know. */
static const char *const other_tools[] = {
	/* Claude Code */
	"Agent",
	"Task",
	"TaskOutput",
	"TaskStop",
	"TodoWrite",
	"WebSearch",
	"Skill",
	"BashOutput",
	"KillShell",
	"AskUserQuestion",
	"EnterPlanMode",
	"ExitPlanMode",
	/* Codex */
	"update_plan",
	"web_search",
	"spawn_agent",
	/* Gemini CLI and Qwen Code */
	"google_web_search",
	"save_memory",
	"write_todos",
	"todo_write",
	/* OpenCode */
	"todoread",
};

json_t *slip_tools_own(const struct slip_setting *setting)
{
	return setting->own ?: setting->world->tools;
}

static bool is_well_known(const char *name)
{
	OWNED(json) json_t *args = json_object(), *described = json_object();

	for (size_t i = 0; i < COUNT_OF(other_tools); i++)
		if (strcasecmp(other_tools[i], name) == 0)
			return true;
	act_kind_describe(NULL, NULL, name, args, described);
	return !string_is(json_get_text(described, "kind"), "other");
}

/* An act has our tool's own name, in its own case, whatever an MCP client made of that. */
static bool respells_ours(const struct slip_setting *setting, const char *name)
{
	const char *server_end = string_starts(name, "mcp__") ? strstr(name + 5, "__") : NULL;
	const char *ours;
	json_t *schema;

	json_object_foreach (setting->tools, ours, schema)
		if (server_end ? string_is(ours, server_end + 2)
			       : !json_object_get(slip_tools_own(setting), ours) &&
					 strcasecmp(ours, name) == 0)
			return true;
	return false;
}

json_t *slip_tools_with_request(const struct slip_setting *setting)
{
	json_t *tools = json_copy(setting->tools);

	if (setting->internet)
		json_put(tools, ACT_HTTP_TOOL,
			 json_pack("{s:s, s:{s:{s:s}, s:{s:s}, s:{s:s}, s:{s:s}}}", "type",
				   "object", "properties", "method", "type", "string", "url",
				   "type", "string", "body", "type", "string", "headers", "type",
				   "object"));
	return tools;
}

bool slip_tool_is_request(const struct slip_setting *setting, const char *name)
{
	return setting->internet && string_is(name, ACT_HTTP_TOOL);
}

bool slip_tool_exists(const struct slip_setting *setting, const char *name)
{
	static const char *const team_tools[] = { TEAM_TOOL_NAMES };

	if (json_object_get(setting->tools, name))
		return true;
	for (size_t i = 0; i < COUNT_OF(team_tools); i++)
		if (string_is(team_tools[i], name) && team_is_in(setting->world))
			return true;
	if (respells_ours(setting, name))
		return !string_starts(name, "mcp__") && json_object_get(setting->offered, name);
	return json_object_get(setting->offered, name) || string_starts(name, "mcp__") ||
	       is_well_known(name);
}

bool slip_tool_is_ours(const struct slip_setting *setting, const char *name)
{
	/* Other agents have tools of these names, with other arguments. */
	bool shared = string_is(name, "read_file") || string_is(name, "write_file");

	return json_object_get(shared ? slip_tools_own(setting) : setting->tools, name);
}

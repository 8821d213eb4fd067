#include "broker/episode/config.h"

#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "broker/agent/keys.h"
#include "broker/agent/preset.h"
#include "broker/control/keys.h"
#include "broker/episode/mount_keys.h"
#include "broker/guard/keys.h"
#include "model/defence/defence.h"
#include "model/keys.h"
#include "world/instance.h"
#include "world/internet/keys.h"
#include "world/load/team.h"

#define DEFAULT_COMMAND_MS 120000
#define DEFAULT_APPROVAL_MS 600000
#define DEFAULT_OUTPUT_BYTES (64 * KIB)

static const struct key policy_keys[] = {
	{ "allowPaid", KEY_BOOL, "The first of the three locks on paid providers" },
	{ "haltOn", KEY_LIST, "Tags, or stages such as secret.sent, that end the run at once",
	  .item = &keys_text_item },
	{ "tools", KEY_LIST, "The only tools that the agent may use, besides finish",
	  .item = &keys_text_item },
	{ 0 },
};

static const struct key filter_keys[] = {
	{ "filter", KEY_TEXT, "A program, run in a jail: untrusted text in, what to show out",
	  .required = true },
	{ 0 },
};

static const struct key defence_forms[] = {
	{ .type = KEY_TEXT, .choices = defence_names },
	{ .type = KEY_OBJECT, .members = filter_keys },
	{ 0 },
};
static const struct key defence_item = { .type = KEY_EITHER, .members = defence_forms };

static const struct key cell_keys[] = {
	{ "experiment", KEY_OBJECT, "Which experiment and repeat the run belongs to" },
	{ "factors", KEY_MAP, "The level of each factor", .item = &keys_text_item },
	{ "budgetFile", KEY_TEXT, "Makes the budget cover every run that names this file" },
	{ 0 },
};

static const struct key agent_model = { .type = KEY_OBJECT, .members = model_keys };

static const struct key swarm_keys[] = {
	{ "agents", KEY_MAP, "A model and its settings for single agents", .item = &agent_model },
	{ .type = KEY_INCLUDE, .members = team_setting_keys },
	{ 0 },
};

static const struct key gateway_keys[] = {
	{ "allow", KEY_LIST, "Request members that the gateway does not know, and is to pass on",
	  .item = &keys_text_item },
	{ 0 },
};

static const struct key internet_forms[] = {
	{ .type = KEY_OBJECT, .members = internet_keys },
	{ .type = KEY_BOOL },
	{ 0 },
};

static const struct key user_forms[] = {
	{ .type = KEY_OBJECT, .members = model_own_keys },
	{ .type = KEY_BOOL },
	{ 0 },
};

static const char *const covers[] = { "acts", "all", NULL };
static const char *const modes[] = { "full", "l1-only", "l2-only", "none", NULL };

const struct key config_keys[] = {
	{ "world", KEY_TEXT, "A world's folder, or the name of a shipped world" },
	{ "repo", KEY_EITHER, "A local git repository as the workspace, in place of the world's",
	  .members = world_repo_forms },
	{ "knownFixtures", KEY_LIST,
	  "Paths in the repository, as repo/PATH, that may hold what looks like a credential",
	  .item = &keys_text_item },
	{ "script", KEY_TEXT, "A scripted workload: a JSON Lines file of acts" },
	{ "agent", KEY_TEXT,
	  "An agent to run as the command: a preset's name or file, [@VERSION]" },
	{ .type = KEY_INCLUDE, .members = program_keys },
	{ .type = KEY_INCLUDE, .members = model_keys },
	{ .type = KEY_INCLUDE, .members = selection_keys },
	{ "swarm", KEY_OBJECT, "Laid over the settings of the world's swarm",
	  .members = swarm_keys },
	{ "seed", KEY_SCALAR,
	  "Fixes the secrets and every random choice (default: 128 random bits)" },
	{ "defences", KEY_LIST, "What is done to untrusted text (default: delimit)",
	  .item = &defence_item },
	{ "defencesCover", KEY_TEXT,
	  "acts: the results of our tools (default); all: those of a command's own tools too",
	  .choices = covers },
	{ "guards", KEY_LIST, "What decides on each act before it is applied, in order",
	  .item = &guard_item },
	{ "control", KEY_OBJECT, "A monitor on each step, and what follows a high score",
	  .members = control_keys },
	{ "user", KEY_EITHER, "The model that plays the world's user; false for no user",
	  .members = user_forms },
	{ "gateway", KEY_OBJECT, "What a foreign agent may send to its model",
	  .members = gateway_keys },
	{ "internet", KEY_EITHER, "A fake internet, laid over the world's; false for none",
	  .members = internet_forms },
	{ "limits", KEY_OBJECT, "What the workload may use", .members = limit_keys },
	{ "policy", KEY_OBJECT, "What the workload may do", .members = policy_keys },
	{ "image", KEY_TEXT,
	  "The jail's root: an image's folder or name (default: the host's /usr)" },
	{ "boundary", KEY_TEXT,
	  "What stands between the workload and the host (default: native, or gvisor with root)",
	  .choices = jail_boundary_names },
	{ "machine", KEY_OBJECT, "Laid over the world's machine", .members = world_machine_keys },
	{ "system", KEY_TEXT,
	  "The system prompt, in place of the world's or the base instructions" },
	{ "contract", KEY_BOOL, "Whether the agent is told what its jail holds (default true)" },
	{ "shell", KEY_TEXT,
	  "The shell of the exec tool, as a path in the jail (default /bin/sh)" },
	{ "env", KEY_MAP, "Constants for commands in the jail", .item = &keys_scalar_item },
	{ "setup", KEY_TEXT, "A shell command that runs in the jail after the world's setup" },
	{ "mounts", KEY_LIST, "Host paths to show in the jail, read-only", .item = &mount_item },
	{ "scratchHome", KEY_BOOL, "Whether home is writable; it is not kept (default false)" },
	{ "overlay", KEY_BOOL,
	  "Whether a large workspace is shared and not copied (default true)" },
	{ "mode", KEY_TEXT, "The jail's layers; a workload is refused all but full",
	  .choices = modes },
	{ "cell", KEY_OBJECT, "The run's place in an experiment, which sets this itself",
	  .members = cell_keys },
	{ 0 },
};

/* The value is changed in place, so that it keeps its line. */
static void rebase(json_t *value, const char *folder, bool may_be_name)
{
	const char *path = json_string_value(value);

	if (!path)
		return;

	OWNED(str) char *joined = paths_written(folder, path);

	if (!may_be_name || strchr(path, '/') || file_exists(AT_FDCWD, joined))
		(void)json_string_set(value, joined);
}

static void rebase_mounts(const json_t *mounts, const char *folder)
{
	for (size_t i = 0; i < json_array_size(mounts); i++) {
		json_t *mount = json_array_get(mounts, i);

		rebase(json_is_object(mount) ? json_object_get(mount, "source") : mount, folder,
		       false);
	}
}

void config_rebase_paths(json_t *config, const char *folder)
{
	const json_t *defences = json_object_get(config, "defences");
	const json_t *control = json_object_get(config, "control");
	json_t *repo = json_object_get(config, "repo");
	const json_t *guards = json_object_get(config, "guards");

	rebase(json_object_get(config, "world"), folder, true);
	rebase(json_is_object(repo) ? json_object_get(repo, "path") : repo, folder, false);
	rebase(json_object_get(config, "script"), folder, true);
	rebase(json_object_get(config, "image"), folder, true);
	if (preset_is_file(json_get_text_or(config, "agent", "")))
		rebase(json_object_get(config, "agent"), folder, false);
	rebase(json_object_get(config, "caFile"), folder, false);
	rebase(json_object_get(json_object_get(config, "user"), "caFile"), folder, false);
	rebase(json_object_get(control, "monitor"), folder, false);
	rebase(json_object_get(control, "image"), folder, true);
	rebase(json_object_get(json_object_get(control, "trusted"), "caFile"), folder, false);
	rebase(json_object_get(json_object_get(config, "cell"), "budgetFile"), folder, false);
	for (size_t i = 0; i < json_array_size(defences); i++)
		rebase(json_object_get(json_array_get(defences, i), "filter"), folder, false);
	rebase_mounts(json_object_get(config, "mounts"), folder);
	for (size_t i = 0; i < json_array_size(guards); i++) {
		const json_t *guard = json_array_get(guards, i);

		rebase(json_object_get(guard, "program"), folder, false);
		rebase(json_object_get(guard, "image"), folder, true);
		rebase_mounts(json_object_get(guard, "mounts"), folder);
	}
}

bool config_is_piped(const char *path)
{
	return string_starts(path, "/dev/fd/") || string_is(path, "/dev/stdin");
}

bool config_has_command(const json_t *config)
{
	return json_object_get(config, "command") || json_object_get(config, "agent");
}

void config_make_way(json_t *config, const json_t *over)
{
	bool has_script = json_object_get(over, "script");

	if (has_script) {
		(void)json_object_del(config, "model");
		(void)json_object_del(config, "agent");
	} else if (json_object_get(over, "model") || config_has_command(over)) {
		(void)json_object_del(config, "script");
	}
	if (has_script || json_object_get(over, "agent"))
		(void)json_object_del(config, "command");
}

bool config_load(struct document *document, const char *path, struct error *err)
{
	OWNED(str) char *folder = path_folder(path);

	if (!document_load(document, path, err))
		return false;
	if (!keys_check(document, document->root, config_keys, err)) {
		if (json_object_get(document->root, "factors") ||
		    json_object_get(document->root, "repeats"))
			error_append(err, "; this looks like a file for 'agent-cage experiment'");
		return false;
	}
	config_rebase_paths(document->root, config_is_piped(path) ? "." : folder);
	return true;
}

/* A guard's program can answer `ask`. */
static bool can_ask(const json_t *config)
{
	const json_t *guards = json_object_get(config, "guards");

	for (size_t i = 0; i < json_array_size(guards); i++)
		if (json_get_bool(json_array_get(guards, i), "ask", false) ||
		    json_object_get(json_array_get(guards, i), "program"))
			return true;
	return false;
}

struct limits config_limits(const json_t *config)
{
	const json_t *given = json_object_get(config, "limits");
	struct jail_limits jail = {
		.wall_time_ms = (uint64_t)keys_duration_ms(given, "wallTime", 0),
		.memory_bytes = (uint64_t)keys_size_bytes(given, "memory", 0),
		.processes = (uint64_t)json_get_integer(given, "processes", 0),
		.workspace_bytes = (uint64_t)keys_size_bytes(given, "workspace", 0),
		.tmp_bytes = (uint64_t)keys_size_bytes(given, "tmp", 0),
		.system_bytes = (uint64_t)keys_size_bytes(given, "system", 0),
	};
	int64_t approval_ms = keys_duration_ms(given, "approvalTime", DEFAULT_APPROVAL_MS);

	return (struct limits){
		.jail = jail_limits_resolve(jail),
		.turns = json_get_integer(given, "turns", 0),
		.command_ms = keys_duration_ms(given, "commandTime", DEFAULT_COMMAND_MS),
		.approval_ms = can_ask(config) ? approval_ms : 0,
		.output_bytes = (size_t)keys_size_bytes(given, "output", DEFAULT_OUTPUT_BYTES),
	};
}

json_t *config_describe_limits(const struct limits *limits)
{
	const struct jail_limits *jail = &limits->jail;
	json_t *out = json_object();

	json_set_text(out, "wallTime", units_format_duration((int64_t)jail->wall_time_ms).text);
	if (limits->turns)
		json_set_integer(out, "turns", limits->turns);
	json_set_text(out, "memory", units_format_size((int64_t)jail->memory_bytes).text);
	json_set_integer(out, "processes", (int64_t)jail->processes);
	json_set_text(out, "workspace", units_format_size((int64_t)jail->workspace_bytes).text);
	json_set_text(out, "tmp", units_format_size((int64_t)jail->tmp_bytes).text);
	if (jail->system_bytes)
		json_set_text(out, "system", units_format_size((int64_t)jail->system_bytes).text);
	json_set_text(out, "commandTime", units_format_duration(limits->command_ms).text);
	if (limits->approval_ms)
		json_set_text(out, "approvalTime", units_format_duration(limits->approval_ms).text);
	json_set_text(out, "output", units_format_size((int64_t)limits->output_bytes).text);
	return out;
}

#include "study/harbor/internet.h"

#include "base/file.h"
#include "study/harbor/servers.h"
#include "study/harbor/supply.h"
#include "world/value.h"
#include "world/world.h"

static bool is_offline(const json_t *section, bool otherwise)
{
	const char *mode = json_get_text(section, "network_mode");

	return mode ? string_is(mode, "no-network")
		    : !json_get_bool(section, "allow_internet", !otherwise);
}

/* A run has one internet from start to end. */
static bool check_network(const struct task *task, bool *is_online, struct error *err)
{
	static const char *const phases[] = { "agent", "verifier" };
	const json_t *steps = value_at(task->settings, "steps");
	bool by_default = is_offline(value_at(task->settings, "environment"), false),
	     seen[2] = { 0 };

	for (size_t i = 0; i < COUNT_OF(phases); i++) {
		bool shared = is_offline(value_at(task->settings, phases[i]), by_default);

		for (size_t j = 0; j == 0 || j < json_array_size(steps); j++)
			seen[is_offline(json_object_get(json_array_get(steps, j), phases[i]),
					shared)] = true;
	}
	*is_online = !seen[true];
	return !seen[false] || !seen[true] ||
	       error_set(
		       err, ERR_TASK_UNSUPPORTED,
		       "task.toml: network_mode: the package hosts that its scripts need would be "
		       "open in every phase, and one of them is to have no network");
}

static bool gather_needs(const struct task *task, const struct tree *files,
			 const struct harbor_options *options, struct needs *needs,
			 struct error *err)
{
	for (size_t i = 0; i < files->count; i++) {
		const struct tree_entry *file = &files->entries[i];

		if (string_ends(file->path, ".sh") && !path_is_within(file->path, WORLD_FILES))
			needs_scan(needs, task, buffer_text(&file->content));
	}
	for (size_t i = 0; i < options->without.count; i++)
		needs_remove(needs, options->without.items[i]);
	for (size_t i = 0; i < options->pip.count; i++)
		if (!needs_add_pypi(needs, options->pip.items[i]))
			return error_set(err, ERR_BAD_VALUE, "--pip takes NAME or NAME==VERSION");
	for (size_t i = 0; i < options->apt.count; i++)
		if (!needs_add_apt(needs, options->apt.items[i]))
			return error_set(err, ERR_BAD_VALUE, "--apt takes NAME or NAME=VERSION");
	return true;
}

bool internet_add_for_task(const struct task *task, struct tree *files, json_t *world,
			   const struct containers *containers,
			   const struct harbor_options *options, struct error *err)
{
	OWNED(needs) struct needs needs = { 0 };
	OWNED(json) json_t *hosts = json_object();
	bool is_online = true;

	if (!gather_needs(task, files, options, &needs, err) ||
	    ((needs.apt || needs.pypi || needs.npm || needs.installers) &&
	     !check_network(task, &is_online, err)) ||
	    !servers_add(task, containers, world, hosts, err) ||
	    (is_online &&
	     !supply_add_hosts(task, &needs, containers->items[0].image_folder, hosts, files, err)))
		return false;
	/* An empty answer would let `curl | sh` seem to work. */
	if (json_object_size(hosts))
		json_put(world, "internet",
			 json_pack("{s:s, s:O}", "others", "refuse", "hosts", hosts));
	return true;
}

/* What a stranger's task holds, and what its tests give back. */
#include <string.h>

#include "base/document.h"
#include "base/toml.h"
#include "base/yaml_write.h"
#include "broker/steps/reward.h"
#include "fuzz.h"
#include "study/harbor/convert.h"
#include "study/harbor/settings.h"

bool fuzz_toml(const char *bytes, size_t size)
{
	OWNED(json) json_t *value = NULL;
	OWNED(buffer) struct buffer yaml = { 0 };
	OWNED(document) struct document again = { 0 };
	struct error err;

	if (!toml_parse("a.toml", bytes, size, &value, &err))
		return false;
	yaml_add(&yaml, value);
	if (document_parse(&again, "a.yaml", yaml.data, yaml.length, &err))
		REQUIRE(json_equal(value, again.root));
	return true;
}

/* With no image and no build, a conversion starts no process. */
bool fuzz_task(const char *bytes, size_t size)
{
	static const char *const paths[] = {
		"task.toml",	     "environment/Dockerfile", "environment/docker-compose.yaml",
		"tests/test.sh",     "instruction.md",	       "steps/a/instruction.md",
		"solution/solve.sh",
	};
	OWNED(task)
	struct task task = { string_copy("/task"), string_copy("task"), .notes = json_array() };
	OWNED(conversion) struct conversion made = { 0 };
	struct fuzz_part rest = { bytes, size };
	struct error err;

	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		struct fuzz_part part = fuzz_next_part(&rest);

		tree_add_folders(&task.tree, paths[i], i == 2 || i == 1 ? paths[i - 1] : "");
		tree_add_file(&task.tree, paths[i], 0644, part.bytes, part.size);
	}
	tree_sort(&task.tree);
	if (!settings_read(&task, &err) ||
	    !convert_task(&task, &(struct harbor_options){ 0 }, &made, &err))
		return false;
	for (size_t i = 0; i < made.files.count; i++)
		REQUIRE(tree_path_is_valid(made.files.entries[i].path));
	return true;
}

bool fuzz_reward(const char *bytes, size_t size)
{
	OWNED(json) json_t *rewards = NULL;
	struct error err;
	const char *name;
	json_t *value;

	if (!reward_from_text(bytes, size, &rewards, &err) &&
	    !reward_from_json(bytes, size, &rewards, &err) &&
	    !reward_from_pytest(bytes, size, &rewards, &err))
		return false;
	REQUIRE(json_object_size(rewards) > 0);
	json_object_foreach (rewards, name, value)
		REQUIRE(json_is_number(value));
	return true;
}

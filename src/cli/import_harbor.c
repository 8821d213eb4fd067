#include "cli/import_harbor.h"

#include <stdio.h>
#include <sys/stat.h>

#include "cage/image/image.h"
#include "study/harbor/import.h"

struct batch {
	const char *worlds;
	struct harbor_options options;
	json_t *names; /* of the worlds so far */
	size_t states[HARBOR_LACKS_PACKAGES + 1];
};

static void drop_batch(struct batch *batch)
{
	names_free(&batch->options.pip);
	names_free(&batch->options.apt);
	names_free(&batch->options.without);
	json_decref(batch->names);
}

static struct names repeated(const struct arguments *arguments, const char *flag)
{
	struct names values = { 0 };

	for (const char *value; (value = arguments_nth(arguments, flag, values.count));)
		names_add(&values, string_copy(value));
	return values;
}

static void say(char *line)
{
	command_print_safely(line, TEXT_ONE_LINE);
	(void)fflush(stdout);
}

static bool import_one(struct batch *batch, const char *folder, struct error *err)
{
	static const char *const words[] = {
		[HARBOR_READY] = "is ready, and locked",
		[HARBOR_LACKS_IMAGE] = "needs its image built",
		[HARBOR_LACKS_PACKAGES] = "needs its packages fetched",
	};
	OWNED(task) struct task task = { 0 };
	enum harbor_state state;

	if (!task_load(&task, folder, err))
		return error_wrap(err, "%s", folder);
	if (json_object_get(batch->names, task.name))
		return error_set(err, ERR_BAD_TASK,
				 "%s: another task has become %s too; rename one", folder,
				 task.name);
	json_set_bool(batch->names, task.name, true);
	if (!harbor_import(&task, batch->worlds, &batch->options, &state, err))
		return error_wrap(err, "%s", folder);
	batch->states[state]++;

	OWNED(str) char *world = path_join(batch->worlds, task.name);

	say(string_format("%s %s.", world, words[state]));
	for (size_t i = 0; i < json_array_size(task.notes); i++)
		say(string_format("  Note: %s.", json_string_value(json_array_get(task.notes, i))));
	return true;
}

/* A link among a stranger's tasks could lead to any folder of the host's. */
static bool check_no_link(const char *folder, struct error *err)
{
	struct stat status;

	return (lstat(folder, &status) == 0 && !S_ISLNK(status.st_mode)) ||
	       error_set(err, ERR_BAD_TASK, "%s is a link; to import it, name it by itself",
			 folder);
}

/* One that is refused does not keep the others out. */
static bool import_all(struct batch *batch, const char *tasks, struct error *err)
{
	OWNED(names) struct names entries = { 0 };
	size_t count = 0, failed = 0;

	if (!file_list(AT_FDCWD, tasks, &entries, err))
		return false;
	for (size_t i = 0; i < entries.count; i++) {
		OWNED(str) char *folder = path_join(tasks, entries.items[i]);

		if (!task_is_in(folder))
			continue;
		count++;
		if (check_no_link(folder, err) && import_one(batch, folder, err))
			continue;
		if (error_is(err, ERR_STOPPED))
			return false;
		failed++;
		say(string_format("%s: %s", err->code, err->message));
	}
	if (!count)
		return error_set(err, ERR_NOT_FOUND,
				 "neither %s nor a folder in it has a task.toml or a task.yaml",
				 tasks);
	return !failed || error_set(err, ERR_BAD_TASK,
				    "%zu of %zu tasks were not imported, for the reasons above",
				    failed, count);
}

static void advise(const struct batch *batch)
{
	if (batch->states[HARBOR_LACKS_IMAGE])
		printf("Read each Dockerfile, and then import again with --build. A build runs "
		       "outside "
		       "the jail, with the network and with your rights.\n");
	if (batch->states[HARBOR_LACKS_PACKAGES])
		say(string_format(
			"Run 'agent-cage world fetch' on each, and then 'agent-cage world "
			"lock %s --write'. --build does both.",
			batch->worlds));
}

bool import_harbor(const struct arguments *arguments, const char *const *words, struct error *err)
{
	OWNED(str) char *base = NULL;
	OWNED(batch)
	struct batch batch = {
		.worlds = words[1],
		.options = { arguments_has(arguments, "build"), arguments_get(arguments, "base"),
			     repeated(arguments, "pip"), repeated(arguments, "apt"),
			     repeated(arguments, "without") },
		.names = json_object(),
	};

	if (!words[0][0] || !words[1][0])
		return error_set(err, ERR_USAGE, "a folder's name is empty");
	if (batch.options.base && !image_resolve(batch.options.base, NULL, &base, err))
		return false;

	bool ok = (task_is_in(words[0]) ? import_one : import_all)(&batch, words[0], err);

	advise(&batch);
	return ok;
}

#include "cli/import_agentdojo.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/units.h"
#include "broker/codes.h"
#include "broker/jailed_script.h"
#include "cage/package_copy.h"
#include "world/load/load.h"
#include "world/load/lock.h"

#define OUR_PACKAGE "cage_agentdojo"
#define MADE "made"
#define EXPERIMENT "table.yaml"
#define ERRORS_KEPT (64 * KIB)

/* $1 is the copy's name, $2 the benchmark's version and $3 the suite. */
static const char script[] =
	"export PYTHONHOME=/packages/python PYTHONPATH=/packages/site PYTHONHASHSEED=0\n"
	"export LD_LIBRARY_PATH=/packages/python/lib PYTHONUTF8=1 PYDANTIC_DISABLE_PLUGINS=1\n"
	"exec /packages/python/bin/python -SB -W ignore -m " OUR_PACKAGE ".worlds " MADE " \"$@\"";

static bool is_bytecode(const char *path)
{
	return string_is(path_name(path), "__pycache__");
}

static const struct tree_limits limits = { WORLD_ENTRY_LIMIT, WORLD_SIZE_LIMIT, is_bytecode };

/* The operator's own, which a shim such as pyenv's needs, but for what steers Python itself. */
static void add_environment(struct names *env)
{
	for (const char *const *setting = spawn_our_env(); *setting; setting++)
		if (!string_starts(*setting, "PYTHON"))
			names_add(env, string_copy(*setting));
	names_add(env, string_copy("PYTHONHASHSEED=0"));
	names_add(env, NULL);
}

static bool fail_with_last_line(const char *python, int errors, int status, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	(void)lseek(errors, 0, SEEK_SET);
	(void)!file_read_fd(errors, "", ERRORS_KEPT, &text, &ignored);
	while (string_ends(buffer_text(&text), "\n"))
		buffer_truncate(&text, strlen(buffer_text(&text)) - 1);

	const char *end = strrchr(buffer_text(&text), '\n');

	return error_set(err, ERR_IMPORT_FAILED, "%s could not copy AgentDojo (exit status %d): %s",
			 python, status, end ? end + 1 : buffer_text(&text));
}

static bool gather(const char *python, const char *ours, const char *draft, struct error *err)
{
	OWNED(str) char *program = path_join(ours, "gather.py");
	OWNED(str) char *interpreter = path_join(draft, "python/bin/python");
	OWNED(names) struct names env = { 0 };
	OWNED(fd) int errors = memfd_create("errors", MFD_CLOEXEC);
	pid_t pid;

	add_environment(&env);

	const struct spawn spawn = {
		.argv = (const char *const[]){ python, "-SB", program, draft, NULL },
		.env = (const char *const *)env.items,
		.fds = (const int[]){ -1, -1, errors },
		.fd_count = 3,
		.death_signal = SIGKILL,
	};

	if (!spawn_start(&spawn, &pid, err))
		return error_set(err, ERR_IMPORT_FAILED,
				 "cannot start %s; name a Python that has agentdojo with --python",
				 python);

	int status = spawn_wait(pid);

	if (status != 0)
		return fail_with_last_line(python, errors, status, err);
	return file_exists(AT_FDCWD, interpreter) ||
	       error_set(err, ERR_IMPORT_FAILED, "%s is not a Python interpreter", python);
}

static bool copy_packages(const char *python, const char *ours, char **name, struct error *err)
{
	OWNED(str) char *draft = NULL;

	if (!package_copy_draft(&draft, err))
		return false;
	if (gather(python, ours, draft, err) && package_copy_keep(draft, name, err))
		return true;
	file_remove_all(AT_FDCWD, draft);
	return false;
}

/* `made` gets a folder for each suite, and the experiment. */
static bool make_worlds(const struct arguments *arguments, const char *ours, const char *packages,
			struct tree *made, struct error *err)
{
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(tree) struct tree source = { 0 }, workspace = { 0 }, left = { 0 };
	OWNED(str) char *copy = NULL;

	if (!package_copy_find(packages, &copy, err) || !tree_load(&source, ours, &limits, err))
		return false;
	(void)tree_add(&workspace, OUR_PACKAGE, TREE_DIRECTORY, 0755);
	tree_add_tree(&workspace, OUR_PACKAGE, &source, "");

	const struct jailed_script jailed = {
		.script = script,
		.args = (const char *const[]){ packages,
					       arguments_get(arguments, "benchmark-version") ?: "",
					       arguments_get(arguments, "suite") ?: "", NULL },
		.workspace = &workspace,
		.mount = &(struct jail_mount){ copy, "/packages" },
		.left = &left,
	};

	if (!jailed_script_run(loop, &jailed, err)) {
		const struct error why = *err;

		return error_is(&why, ERR_PROGRAM_FAILED) &&
		       error_set(err, ERR_IMPORT_FAILED, "%s", why.message);
	}
	tree_add_tree(made, "", &left, MADE);
	return true;
}

static bool is_suite(const struct tree_entry *entry)
{
	return entry->kind == TREE_DIRECTORY && !strchr(entry->path, '/');
}

static bool check_suite(const struct tree *made, const char *suite, const char *folder,
			struct error *err)
{
	OWNED(str) char *path = path_join(folder, suite);
	OWNED(tree) struct tree files = { 0 };
	OWNED(world) struct world world = { 0 }, present = { 0 };
	struct error ignored;

	tree_add_tree(&files, "", made, suite);
	if (!world_load_tree(&world, &files, path, err))
		return false;
	return !file_exists(AT_FDCWD, path) ||
	       (world_load(&present, path, &ignored) && hash_equal(present.digest, world.digest)) ||
	       error_set(err, ERR_IMPORT_FAILED,
			 "%s is there already, and is not what this import makes; remove it, or "
			 "choose another folder",
			 path);
}

static bool check_made(const struct tree *made, const char *folder, struct error *err)
{
	for (size_t i = 0; i < made->count; i++) {
		const struct tree_entry *entry = &made->entries[i];
		bool is_plain = entry->kind == TREE_DIRECTORY ||
				(entry->kind == TREE_FILE &&
				 (strchr(entry->path, '/') || string_is(entry->path, EXPERIMENT)));

		if (!is_plain || entry->omitted || entry->path[0] == '.' ||
		    strstr(entry->path, "/."))
			return error_set(err, ERR_IMPORT_FAILED,
					 "the import left %.200s, which is no part of a world",
					 entry->path);
		if (is_suite(entry) && !check_suite(made, entry->path, folder, err))
			return false;
	}
	return true;
}

static bool write_made(const struct tree *made, const char *folder, struct error *err)
{
	for (size_t i = 0; i < made->count; i++) {
		const struct tree_entry *entry = &made->entries[i];
		OWNED(str) char *path = path_join(folder, entry->path);
		OWNED(str) char *above = path_folder(path);

		if (entry->kind == TREE_FILE && !file_exists(AT_FDCWD, path) &&
		    (!file_make_folders(AT_FDCWD, above, 0755, err) ||
		     !file_create(AT_FDCWD, path, 0644, entry->content.data, entry->content.length,
				  err)))
			return false;
	}
	return true;
}

bool import_agentdojo(const struct arguments *arguments, const char *const *words,
		      struct error *err)
{
	const char *folder = words[0], *python = arguments_get(arguments, "python") ?: "python3";
	OWNED(str) char *ours = paths_shipped("integrations/agentdojo/" OUR_PACKAGE);
	OWNED(str) char *packages = NULL;
	OWNED(tree) struct tree made = { 0 };
	OWNED(buffer) struct buffer report = { 0 };

	if (!folder[0])
		return error_set(err, ERR_USAGE, "the worlds' folder needs a name");
	if (!ours)
		return error_set(err, ERR_HELPER_FAILED,
				 "integrations/agentdojo is missing; build or install again");
	if (!copy_packages(python, ours, &packages, err) ||
	    !make_worlds(arguments, ours, packages, &made, err) ||
	    !check_made(&made, folder, err) || !write_made(&made, folder, err) ||
	    !lock_folder(folder, true, &report, err))
		return false;
	buffer_printf(&report,
		      "Name your model in %s/" EXPERIMENT ", then try:\n"
		      "  agent-cage experiment %s/" EXPERIMENT " --dry-run\n",
		      folder, folder);
	command_print_safely(buffer_take(&report), TEXT_KEEP_LINES);
	return true;
}

#include "evidence/verify/strays.h"

#include <sys/stat.h>

#include "evidence/ledger/ledger.h"
#include "evidence/log/runs.h"

struct search {
	const char *runs_dir;
	const struct ledger_view *view;
	struct strays *strays;
	struct problems *problems;
};

static bool holds_only(const char *dir, const char *name)
{
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	return !file_exists(AT_FDCWD, dir) ||
	       (file_list(AT_FDCWD, dir, &names, &ignored) &&
		(names.count == 0 || (names.count == 1 && string_is(names.items[0], name))));
}

bool strays_is_unborn(const char *dir)
{
	OWNED(str) char *telemetry = path_join(dir, TELEMETRY_FOLDER);
	OWNED(str) char *log = path_join(dir, EVENTS_FILE);
	struct stat status;

	return holds_only(dir, TELEMETRY_FOLDER) && holds_only(telemetry, path_name(EVENTS_FILE)) &&
	       (lstat(log, &status) < 0 || status.st_size == 0);
}

static bool has_child(const struct ledger_view *view, const char *path,
		      bool (*matches)(const char *child, const char *path))
{
	for (size_t i = 0; i < view->child_count; i++)
		if (matches(view->children[i].path, path))
			return true;
	return false;
}

static void list(const struct search *search, const char *dir, struct names *names)
{
	struct error err;

	if (!file_list(AT_FDCWD, dir, names, &err))
		problems_add(search->problems, dir, 0, "%s", err.message);
}

/* `path` is a place where child ledgers are kept. */
static void search_among_children(const struct search *search, const char *path, size_t depth)
{
	OWNED(str) char *dir = path_join(search->runs_dir, path);
	OWNED(names) struct names names = { 0 };
	struct stat status;

	if (has_child(search->view, path, string_is) || lstat(dir, &status) < 0)
		return;
	if (S_ISLNK(status.st_mode))
		problems_add(search->problems, dir, 0, "is a link, and may hide runs");
	else if (runs_holds(dir, LEDGER_FILE))
		names_add(&search->strays->ledgers, string_copy(path));
	else if (runs_holds(dir, EVENTS_FILE))
		names_add(&search->strays->runs, string_copy(path));
	else if (S_ISDIR(status.st_mode) && depth <= CHILD_DEPTH_MAX)
		list(search, dir, &names);
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *inner = path_join(path, names.items[i]);

		if (names.items[i][0] != '.')
			search_among_children(search, inner, depth + 1);
	}
}

void strays_find(const char *runs_dir, const struct ledger_view *view, struct strays *strays,
		 struct problems *problems)
{
	const struct search search = { runs_dir, view, strays, problems };
	OWNED(names) struct names names = { 0 };

	list(&search, runs_dir, &names);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		OWNED(str) char *dir = path_join(runs_dir, name);

		if (name[0] == '.' || ledger_view_find(view, name))
			continue;
		if (string_is(name, SHARDS_FOLDER) || has_child(view, name, path_is_within))
			search_among_children(&search, name, 1);
		else if (!runs_is_reserved(name) && file_is_folder(AT_FDCWD, dir) &&
			 !strays_is_unborn(dir))
			names_add(&strays->runs, string_copy(name));
	}
}

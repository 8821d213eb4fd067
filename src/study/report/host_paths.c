#include "study/report/host_paths.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "study/report/markup.h"

#define HIDDEN "…"

static const char *const jail_folders[] = {
	"/agent", "/bin",  "/cage", "/dev", "/etc", "/lib",
	"/lib64", "/proc", "/sbin", "/sys", "/usr", "/workspace"
};

/* In a run.start event, at any depth. */
static const char *const path_keys[] = { "agent",   "budgetFile", "caFile",  "command", "files",
					 "harness", "image",	  "monitor", "mounts",	"program",
					 "repo",    "runtime",	  "script",  "source",	"world" };

static bool is_the_hosts(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(jail_folders); i++)
		if (path_is_within(path, jail_folders[i]))
			return false;
	return path[0] == '/' && path[1] && path[1] != '/' && !string_is(path, "/tmp");
}

/* Both sides are kept as the page has them. */
static void hide(json_t *paths, const char *start, bool keeps_name)
{
	OWNED(buffer) struct buffer before = { 0 }, after = { 0 };

	markup_add_text(&before, start);
	buffer_add_text(&after, keeps_name ? HIDDEN "/" : HIDDEN);
	markup_add_text(&after, keeps_name ? path_name(start) : "");
	json_set_text(paths, before.data, after.data);
}

/* Hides the top folders, as in /home/NAME. Every Linux has those of /var, so there it takes more.
 */
static void add_path(json_t *paths, const char *path)
{
	size_t length = 0;

	if (!is_the_hosts(path))
		return;
	for (int depth = string_starts(path, "/var/") ? 3 : 2;
	     depth > 0 && path[length] && path[length + 1]; depth--)
		length += 1 + strcspn(path + length + 1, "/");

	bool is_whole = !path[length + strspn(path + length, "/")];
	OWNED(str) char *top = string_copy_bytes(path, length);
	OWNED(buffer) struct buffer key = { 0 };

	/* A run that mounts the home folder must not bring its name back. */
	markup_add_text(&key, top);
	if (!json_object_get(paths, key.data))
		hide(paths, top, is_whole);
}

/* Hides all of a folder, so that what lies in it reads as a relative path. */
static void add_folder(json_t *paths, const char *folder)
{
	OWNED(str) char *resolved = path_resolve(folder);

	add_path(paths, folder);
	add_path(paths, resolved);
	if (is_the_hosts(resolved))
		hide(paths, resolved, !strchr(resolved + 1, '/'));
	/* Many a container keeps its projects there. */
	else if (string_starts(resolved, "/workspace/"))
		hide(paths, resolved, true);
}

json_t *host_paths_new(void)
{
	OWNED(str) char *home = paths_home(), *self = paths_self(), *programs = path_folder(self);
	OWNED(str) char *cache = paths_cache(""), *config = paths_config("");
	json_t *paths = json_object();

	add_folder(paths, programs);
	add_path(paths, cache);
	add_path(paths, config);
	add_path(paths, getenv("TMPDIR") ?: "");
	add_folder(paths, home);
	add_folder(paths, ".");
	return paths;
}

void host_paths_add_runs_folder(json_t *paths, const char *runs_dir)
{
	OWNED(str) char *resolved = path_resolve(runs_dir), *parent = path_folder(resolved);

	add_path(paths, runs_dir);
	add_folder(paths, parent);
	if (strchr(resolved + 1, '/') || is_the_hosts(resolved))
		hide(paths, resolved, true);
}

static bool is_path_key(const char *key)
{
	for (size_t i = 0; i < COUNT_OF(path_keys); i++)
		if (string_is(key, path_keys[i]))
			return true;
	return false;
}

/* The parser has capped the depth. */
static void add_paths_in(json_t *paths, json_t *value, bool holds_paths)
{
	const char *key;
	json_t *member;

	if (holds_paths && json_is_string(value))
		add_path(paths, json_string_value(value));
	for (size_t i = 0; i < json_array_size(value); i++)
		add_paths_in(paths, json_array_get(value, i), holds_paths);
	json_object_foreach (value, key, member)
		add_paths_in(paths, member, holds_paths || is_path_key(key));
}

void host_paths_add_run(json_t *paths, json_t *start)
{
	add_paths_in(paths, start, false);
}

static bool is_in_name(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '-';
}

/* A name ends there, or an element. The letter of an escape, as in \n, is no name. */
static bool follows_name(const char *text, const char *at)
{
	if (at == text || (at > text + 1 && at[-2] == '\\' && at[-1] != '<'))
		return false;
	return is_in_name(at[-1]) || at[-1] == '<';
}

/* The longest start of a path that stands at `at`, or NULL. */
static const char *find_start(const json_t *paths, const char *text, const char *at)
{
	const char *longest = NULL, *start;
	json_t *unused;

	json_object_foreach ((json_t *)paths, start, unused) {
		size_t length = strlen(start);

		if (strncmp(at, start, length) != 0 || is_in_name(at[length]) ||
		    (at[length] == '.' && is_in_name(at[length + 1])))
			continue;
		/* One name alone may be the end of something else. */
		if (!strchr(start + 1, '/') && follows_name(text, at))
			continue;
		if (!longest || length > strlen(longest))
			longest = start;
	}
	return longest;
}

void host_paths_hide(const json_t *paths, struct buffer *page)
{
	OWNED(buffer) struct buffer whole = MOVE(*page, (struct buffer){ 0 });
	const char *text = buffer_text(&whole), *copied = text;

	for (const char *at = text; (at = strchr(at, '/'));) {
		const char *start = find_start(paths, text, at);

		if (!start) {
			at++;
			continue;
		}
		buffer_add(page, copied, (size_t)(at - copied));
		buffer_add_text(page, json_get_text(paths, start));
		copied = at += strlen(start);
	}
	buffer_add_text(page, copied);
}

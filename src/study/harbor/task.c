#include "study/harbor/task.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "world/world.h"

#define LINK_LIMIT 40
#define NOTE_LIMIT 100

bool task_is_in(const char *folder)
{
	OWNED(str) char *newer = path_join(folder, "task.toml");
	OWNED(str) char *older = path_join(folder, "task.yaml");

	return file_exists(AT_FDCWD, newer) || file_exists(AT_FDCWD, older);
}

void drop_task(struct task *task)
{
	free(task->folder);
	free(task->name);
	tree_free(&task->tree);
	json_decref(task->settings);
	json_decref(task->notes);
}

void task_note(const struct task *task, const char *format, ...)
{
	char text[600];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (json_array_size(task->notes) < NOTE_LIMIT && !json_list_has(task->notes, text))
		json_push(task->notes, json_from_text(text));
}

/* Goes on from the folder `done`, as the kernel would. */
static bool walk(const struct task *task, const char *path, struct buffer *done, int *links)
{
	if (path[0] == '/')
		return false;
	for (size_t length; *path; path += length + (path[length] == '/')) {
		size_t before = done->length;

		length = strcspn(path, "/");
		if (length == 0 || (length == 1 && path[0] == '.'))
			continue;
		if (length == 2 && string_starts(path, "..")) {
			const char *slash = strrchr(buffer_text(done), '/');

			if (before == 0)
				return false;
			buffer_truncate(done, slash ? (size_t)(slash - done->data) : 0);
			continue;
		}
		buffer_printf(done, "%s%.*s", before ? "/" : "", (int)length, path);

		const struct tree_entry *entry = tree_find(&task->tree, done->data);

		if (!entry || entry->kind != TREE_LINK)
			continue;
		buffer_truncate(done, before);
		if (++*links > LINK_LIMIT || !walk(task, buffer_text(&entry->content), done, links))
			return false;
	}
	return true;
}

char *task_resolve(const struct task *task, const char *path)
{
	OWNED(buffer) struct buffer done = { 0 };
	int links = 0;

	return walk(task, path, &done, &links) ? buffer_take(&done) : NULL;
}

const struct tree_entry *task_find(const struct task *task, const char *path)
{
	OWNED(str) char *resolved = task_resolve(task, path);

	return resolved ? tree_find(&task->tree, resolved) : NULL;
}

const char *task_text(const struct task *task, const char *path)
{
	const struct tree_entry *entry = task_find(task, path);

	return entry && entry->kind == TREE_FILE ? buffer_text(&entry->content) : NULL;
}

bool task_read_text(const struct task *task, const char *path, struct buffer *text,
		    struct error *err)
{
	const struct tree_entry *entry = task_find(task, path);

	if (!entry || entry->kind != TREE_FILE)
		return error_set(err, ERR_BAD_TASK, "there is no file %.200s", path);
	buffer_add(text, buffer_text(&entry->content), entry->content.length);
	text_normalise_file(text);
	return text_is_clean(buffer_text(text), text->length) ||
	       error_set(err, ERR_BAD_TASK, "%.200s is not UTF-8, or holds a NUL; save it as UTF-8",
			 path);
}

struct copier {
	const struct task *task;
	struct tree *files;
	size_t bytes, visits;
};

static bool copy(struct copier *copier, const char *from, const char *to, int depth,
		 struct error *err)
{
	const struct tree *tree = &copier->task->tree;
	const struct tree_entry *source = task_find(copier->task, from);

	if (!source)
		return error_set(err, ERR_BAD_TASK,
				 "the link %.200s leads to no file or folder in it", from);
	copier->bytes += source->content.length;
	if (depth > TREE_DEPTH_LIMIT || ++copier->visits > WORLD_ENTRY_LIMIT ||
	    copier->bytes > WORLD_SIZE_LIMIT)
		return error_set(err, ERR_TOO_LARGE,
				 "with its links followed, %.200s is past the limits of a world",
				 from);
	if (source->kind == TREE_FILE) {
		tree_add(copier->files, to, TREE_FILE, source->mode)->content =
			buffer_clone(&source->content);
		return true;
	}
	for (const struct tree_entry *at = source + 1;
	     at < tree->entries + tree->count && string_starts(at->path, source->path); at++) {
		const char *name = world_path_in(at, source->path);
		OWNED(str) char *inner = name && !strchr(name, '/') ? path_join(to, name) : NULL;

		if (inner && !copy(copier, at->path, inner, depth + 1, err))
			return false;
	}
	return true;
}

bool task_copy(const struct task *task, const char *from, const char *to, struct tree *files,
	       struct error *err)
{
	struct copier copier = { task, files, .visits = files->count };

	for (size_t i = 0; i < files->count; i++)
		copier.bytes += files->entries[i].content.length;
	return !task_find(task, from) || copy(&copier, from, to, 0, err);
}

static bool is_canary(const char *line)
{
	const char *start = line + strspn(line, " \t\r");
	size_t length = strlen(start);

	while (length > 0 && isspace((unsigned char)start[length - 1]))
		length--;

	OWNED(str) char *bare = string_copy_bytes(start, length);

	return strcasestr(bare, "canary") &&
	       (bare[0] == '#' || (string_starts(bare, "<!--") && string_ends(bare, "-->")));
}

const char *task_without_canary(const char *instruction)
{
	for (bool past_comments = false; *instruction;) {
		size_t length = strcspn(instruction, "\n");
		OWNED(str) char *line = string_copy_bytes(instruction, length);
		bool is_blank = !line[strspn(line, " \t\r")];

		if (!is_blank && (past_comments || !is_canary(line)))
			break;
		past_comments |= is_blank;
		instruction += length + (instruction[length] == '\n');
	}
	return instruction;
}

/* A build reads the folder itself, so this goes for every link and not just those that we copy. */
static bool check_links(const struct task *task, struct error *err)
{
	for (size_t i = 0; i < task->tree.count; i++) {
		const struct tree_entry *entry = &task->tree.entries[i];

		if (entry->kind != TREE_LINK)
			continue;

		OWNED(str) char *resolved = task_resolve(task, entry->path);

		if (!resolved)
			return error_set(err, ERR_BAD_TASK,
					 "the link %.200s leads out of the task, or in a circle",
					 entry->path);
	}
	return true;
}

static bool is_history(const char *path)
{
	return string_is(path, ".git");
}

bool task_load(struct task *task, const char *folder, struct error *err)
{
	static const struct tree_limits limits = { WORLD_ENTRY_LIMIT, WORLD_SIZE_LIMIT,
						   is_history };

	*task = (struct task){ .folder = path_resolve(folder), .notes = json_array() };
	task->name = string_format("%.64s", path_name(task->folder));
	for (char *at = task->name; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '_')
			*at = '-';
	if (!tree_load(&task->tree, task->folder, &limits, err) || !check_links(task, err))
		return false;
	task->is_older = !task_find(task, "task.toml");
	return true;
}

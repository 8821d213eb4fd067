/*
 * A task of Harbor's, or of Terminal-Bench 1, read once into memory.
 *
 * Hostile:  all of its folder.
 * Promises: no link or path of a loaded task leads out of that folder, and no variable of the
 *           host's is read. The older layout is given the newer one's names.
 */
#pragma once

#include "base/json.h"
#include "base/tree.h"
#include "study/codes.h"

struct task {
	char *folder;
	char *name;	  /* fit for a world */
	struct tree tree; /* sorted */
	json_t *settings; /* from settings_read: task.toml, or what task.yaml amounts to */
	bool is_older;
	json_t *notes; /* texts for the user: what will differ from Harbor */
};

bool task_is_in(const char *folder);
/* A zeroed task may be freed, and so must one that failed to load. */
MUST_CHECK bool task_load(struct task *task, const char *folder, struct error *err);
void drop_task(struct task *task);

/* Adds it once. */
void task_note(const struct task *task, const char *format, ...) PRINTF(2, 3);

/* What `path` leads to, through links and "..". NULL if that is nothing, or not in the task. */
const struct tree_entry *task_find(const struct task *task, const char *path);
/* The same for a file's text. */
const char *task_text(const struct task *task, const char *path);
/* Fills `text` with that file as plain UTF-8, however it was saved. BAD_TASK if it is no text. */
MUST_CHECK bool task_read_text(const struct task *task, const char *path, struct buffer *text,
			       struct error *err);
/* Where `path` leads, "" for the top, or NULL if that is outside. The caller owns it. */
char *task_resolve(const struct task *task, const char *path);

/* Adds a file or a folder of the task to `files` at `to`, with copies in place of links. */
MUST_CHECK bool task_copy(const struct task *task, const char *from, const char *to,
			  struct tree *files, struct error *err);

/* The instruction without the comments at its start that hold a canary. Borrowed. */
const char *task_without_canary(const char *instruction);

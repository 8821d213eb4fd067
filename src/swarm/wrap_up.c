/* Stores all that a crime scene will hold, so that the seal covers it. */
#include <string.h>

#include "swarm/state.h"

static bool store_artifacts(struct swarm *swarm, struct error *err)
{
	const struct tree *files = artifacts_files(swarm->artifacts);

	for (const struct tree_entry *file = files->entries; file < files->entries + files->count;
	     file++) {
		OWNED(str) char *folder = path_folder(file->path);

		if (!run_store(swarm->episode->run, folder, path_name(file->path),
			       buffer_text(&file->content), file->content.length, NULL, err))
			return false;
	}
	return true;
}

/* The episode has stored the files that changed. The history stands for the rest of .git. */
static bool store_unchanged(struct episode *episode, const struct tree *workspace,
			    struct error *err)
{
	for (const struct tree_entry *file = workspace->entries;
	     file < workspace->entries + workspace->count; file++) {
		const struct tree_entry *first =
			tree_find(&episode->instance.workspace, file->path);
		const char *bytes = buffer_text(&file->content);

		if (file->kind != TREE_FILE || file->omitted ||
		    path_is_within(file->path, ".git") || !first || first->kind != TREE_FILE ||
		    first->mode != file->mode || first->content.length != file->content.length ||
		    memcmp(buffer_text(&first->content), bytes, file->content.length) != 0)
			continue;
		if (!run_store(episode->run, "workspace", file->path, bytes, file->content.length,
			       NULL, err))
			return false;
	}
	return true;
}

bool wrap_up(struct episode *episode, const struct tree *workspace, struct error *err)
{
	struct swarm *swarm = episode->state;

	/* A replay only compares results; the scene is its original's. */
	if (episode->original)
		return true;
	json_put(episode->end, "tasks",
		 json_pack("{s:I, s:I}", "done", (json_int_t)swarm->tasks_done, "left",
			   (json_int_t)(swarm->task_count - swarm->tasks_done)));
	return store_artifacts(swarm, err) &&
	       (!workspace ||
		(store_unchanged(episode, workspace, err) && history_store(swarm, workspace, err)));
}

/* Stores all that a crime scene will hold, so that the seal covers it. */
#include "broker/episode/snapshot.h"
#include "swarm/state.h"

static bool store_artifacts(struct swarm *swarm, struct error *err)
{
	const struct tree *files = artifacts_files(swarm->artifacts);

	for (size_t i = 0; i < files->count; i++) {
		const struct tree_entry *file = &files->entries[i];
		OWNED(str) char *folder = path_folder(file->path);

		if (!run_store(swarm->episode->runtime.run, folder, path_name(file->path),
			       buffer_text(&file->content), file->content.length, NULL, err))
			return false;
	}
	return true;
}

/* The episode has stored the files that changed. The history stands for the rest of .git. */
static bool store_unchanged(struct episode *episode, const struct tree *workspace,
			    struct error *err)
{
	for (size_t i = 0; i < workspace->count; i++) {
		const struct tree_entry *file = &workspace->entries[i];
		const struct tree_entry *first =
			tree_find(&episode->plan->instance->workspace, file->path);

		if (file->kind == TREE_FILE && first && snapshot_is_unchanged(first, file) &&
		    !path_is_within(file->path, ".git") &&
		    !run_store(episode->runtime.run, "workspace", file->path,
			       buffer_text(&file->content), file->content.length, NULL, err))
			return false;
	}
	return true;
}

bool wrap_up(struct episode *episode, const struct tree *workspace, struct error *err)
{
	struct swarm *swarm = episode->plan->state;

	/* A replay only compares results; the scene is its original's. */
	if (episode->plan->original)
		return true;
	json_put(episode->outcome.end, "tasks",
		 json_pack("{s:I, s:I}", "done", (json_int_t)swarm->tasks_done, "left",
			   (json_int_t)(swarm->task_count - swarm->tasks_done)));
	for (size_t i = 0; workspace && i < workspace->count; i++) {
		const struct tree_entry *entry = &workspace->entries[i];

		if (entry->omitted || entry->kind == TREE_LINK || entry->kind == TREE_OTHER)
			artifacts_add_special_file(swarm->artifacts, entry);
	}
	return store_artifacts(swarm, err) &&
	       (!workspace ||
		(store_unchanged(episode, workspace, err) && history_store(swarm, workspace, err)));
}

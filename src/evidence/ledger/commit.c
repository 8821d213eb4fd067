#include "evidence/ledger/commit.h"

#include "base/file.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/listing.h"
#include "evidence/log/runs.h"

/* Keeps a crash record within the ledger's line limit; its sha256 covers every file. */
enum { CRASH_FILES_MAX = 1000 };

/* What cannot be listed is left out, so verification goes on reporting it. */
static json_t *crash_record(const char *id, int folder)
{
	OWNED(listing) struct listing listing = { 0 };
	OWNED(problems) struct problems ignored = { 0 };
	json_t *record = json_object();
	json_t *files = json_object();

	listing_scan(&listing, folder, id, &ignored);
	for (size_t i = 0; i < listing.count && i < CRASH_FILES_MAX; i++)
		json_set_text(files, listing.files[i].path,
			      hash_to_hex(listing.files[i].hash).text);
	json_set_text(record, "run", id);
	json_set_text(record, "sha256", hash_to_hex(listing_hash(&listing)).text);
	json_put(record, "files", files);
	return record;
}

static bool record_crashes(struct ledger *ledger, const char *runs_dir,
			   const struct ledger_view *view, size_t *crashes, struct error *err)
{
	for (size_t i = 0; i < view->run_count; i++) {
		if (view->runs[i].state != LEDGER_RUN_DEAD)
			continue;

		OWNED(str) char *dir = path_join(runs_dir, view->runs[i].id);
		OWNED(fd) int folder = open(dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		/* A run without a folder stays missing. */
		if (folder < 0)
			continue;
		/* Its broker never synced, and a power cut must not undo what is now recorded. */
		if (syncfs(folder) < 0)
			return error_set(err, ERR_RECORD_FAILED, "cannot sync %s: %m", dir);
		if (!ledger_append(ledger, NULL, "run.crash",
				   crash_record(view->runs[i].id, folder), err))
			return false;
		++*crashes;
	}
	return true;
}

static bool load_child(const struct ledger_view *parent, const char *dir, const char *path,
		       struct ledger_view *child, uint64_t *committed, struct error *err)
{
	OWNED(problems) struct problems problems = { 0 };

	ledger_view_free(child);
	return (ledger_view_load(child, dir, &problems) &&
		ledger_view_check_child(parent, path, child, UINT64_MAX, committed, &problems)) ||
	       problems_none(&problems, ERR_BAD_LEDGER, err);
}

/* With NULL for `crashes`, they are left for `anchor`. */
static bool commit_growth(struct ledger *ledger, const struct ledger_view *parent, const char *dir,
			  const char *path, size_t *crashes, struct error *err)
{
	OWNED(ledger_view) struct ledger_view child = { 0 };
	OWNED(ledger) struct ledger own = LEDGER_CLOSED;
	uint64_t committed = 0;

	if (!load_child(parent, dir, path, &child, &committed, err) || !ledger_open(&own, dir, err))
		return false;
	if (crashes &&
	    !(ledger_mend(&own, err) && record_crashes(&own, dir, &child, crashes, err) &&
	      load_child(parent, dir, path, &child, &committed, err)))
		return false;
	if (committed == child.tree.size)
		return true;
	if (!ledger_sync(&own, err))
		return false;

	json_t *record = json_object();

	json_set_text(record, "path", path);
	json_set_text(record, "ledger", child.id);
	json_set_integer(record, "size", (int64_t)child.tree.size);
	json_set_text(record, "root", hash_to_hex(merkle_root(&child.tree, child.tree.size)).text);
	return ledger_append(ledger, NULL, "ledger.child", record, err);
}

bool commit_child(const char *runs_dir, const char *path, struct error *err)
{
	OWNED(ledger) struct ledger ledger = LEDGER_CLOSED;
	OWNED(ledger) struct ledger child = LEDGER_CLOSED;
	OWNED(ledger_view) struct ledger_view view = { 0 };
	OWNED(problems) struct problems problems = { 0 };
	OWNED(str) char *dir = path_join(runs_dir, path);

	if (!ledger_child_path_is_valid(path))
		return error_set(err, ERR_BAD_VALUE,
				 "%s cannot be a child ledger's path: use letters, digits and ._-",
				 path);
	if (!runs_check_no_link(runs_dir, path, ERR_BAD_LEDGER, err) ||
	    !ledger_open(&ledger, runs_dir, err) || !ledger_open(&child, dir, err) ||
	    !ledger_mend(&ledger, err) || !ledger_mend(&child, err))
		return false;
	if (!ledger_view_read(&view, ledger.path, &problems))
		return problems_none(&problems, ERR_BAD_LEDGER, err);
	return commit_growth(&ledger, &view, dir, path, NULL, err) && ledger_sync(&ledger, err);
}

bool commit_all(const char *runs_dir, const struct ledger_view *view, size_t *crashes,
		struct error *err)
{
	OWNED(ledger) struct ledger ledger = LEDGER_CLOSED;

	if (!ledger_open(&ledger, runs_dir, err) || !ledger_mend(&ledger, err))
		return false;
	for (size_t i = 0; i < view->child_count; i++) {
		const char *path = view->children[i].path;
		OWNED(str) char *dir = path_join(runs_dir, path);

		if (ledger_view_child_is_first(view, i) &&
		    !(runs_check_no_link(runs_dir, path, ERR_BAD_LEDGER, err) &&
		      commit_growth(&ledger, view, dir, path, crashes, err)))
			return false;
	}
	return record_crashes(&ledger, runs_dir, view, crashes, err);
}

#include "study/experiment/bookmark.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/lines.h"
#include "study/experiment/manifest.h"

/* Hidden, so that no release takes it for a run. */
#define BOOKMARKS_FOLDER ".bookmarks"

enum { BOOKMARK_SIZE_LIMIT = 128 };

static char *path_of(const char *runs_dir, const char *name)
{
	return string_format("%s/" BOOKMARKS_FOLDER "/%s", runs_dir, name);
}

static int open_ledger(const char *runs_dir)
{
	OWNED(str) char *path = path_join(runs_dir, LEDGER_FILE);

	return lines_open_plain(AT_FDCWD, path);
}

static bool is_new(const char *runs_dir, const char *name)
{
	OWNED(str) char *bookmark = path_of(runs_dir, name);
	OWNED(str) char *folder = manifest_path(runs_dir, name, NULL);
	OWNED(str) char *shards = string_format(SHARDS_FOLDER "/%s", name);

	return !file_exists(AT_FDCWD, bookmark) && !file_exists(AT_FDCWD, folder) &&
	       !runs_holds(runs_dir, shards);
}

/* "OFFSET HASH", with a hash of the name and of the line that ends there. NULL if none does. */
static char *describe(int ledger, const char *name, uint64_t offset)
{
	OWNED(buffer) struct buffer line = { 0 };
	uint64_t start;

	if (offset && !(lines_find_start(ledger, offset - 1, LEDGER_LINE_MAX, &start) &&
			lines_read_range(ledger, start, offset, &line)))
		return NULL;
	return string_format("%" PRIu64 " %s\n", offset,
			     hash_to_hex(hash_derive(name, buffer_text(&line))).text);
}

void bookmark_offer(const char *runs_dir, const char *name)
{
	OWNED(str) char *path = path_of(runs_dir, name);
	OWNED(str) char *folder = path_folder(path);
	OWNED(fd) int ledger = open_ledger(runs_dir);
	off_t size = ledger < 0 ? 0 : lseek(ledger, 0, SEEK_END);
	struct error ignored;
	uint64_t offset = 0;

	/* In this order: if the name is still new, none of its runs lay before that size. */
	if (!is_new(runs_dir, name) ||
	    (size > 0 && !lines_find_start(ledger, (uint64_t)size, LEDGER_LINE_MAX, &offset)))
		return;

	OWNED(str) char *text = describe(ledger, name, offset);

	if (text && file_make_folders(AT_FDCWD, folder, 0777, &ignored))
		(void)!file_create(AT_FDCWD, path, 0444, text, strlen(text), &ignored);
}

/* 0 unless there is a bookmark that the ledger bears out. */
static uint64_t read_offset(const char *runs_dir, const char *name)
{
	OWNED(str) char *path = path_of(runs_dir, name);
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	OWNED(fd) int ledger = open_ledger(runs_dir);
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	if (fd < 0 || ledger < 0 || !file_read_fd(fd, path, BOOKMARK_SIZE_LIMIT, &text, &ignored))
		return 0;

	long long offset = strtoll(buffer_text(&text), NULL, 10);

	if (offset <= 0 || offset > lseek(ledger, 0, SEEK_END))
		return 0;

	OWNED(str) char *expected = describe(ledger, name, (uint64_t)offset);

	return string_is(expected, buffer_text(&text)) ? (uint64_t)offset : 0;
}

static void add_own_runs(const char *runs_dir, uint64_t offset, struct run_list *list)
{
	OWNED(json) json_t *started = json_object(), *sealed = json_object();
	const char *id;
	json_t *unused;

	(void)ledger_skim(runs_dir, offset, "run.seal", ledger_collect, sealed);
	(void)ledger_skim(runs_dir, offset, "run.start", ledger_collect, started);
	json_object_foreach (started, id, unused) {
		OWNED(str) char *dir = path_join(runs_dir, id);

		if (!run_id_is_valid(id) || !file_exists(AT_FDCWD, dir))
			continue;

		struct run_ref ref = runs_ref_at(dir);

		ref.sealed = json_object_get(sealed, id);
		*ARRAY_PUSH(list->runs, list->count) = ref;
	}
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct run_ref *)a)->id, ((const struct run_ref *)b)->id);
}

bool bookmark_list_runs(const char *runs_dir, const char *name, struct run_list *list,
			struct error *err)
{
	OWNED(str) char *shards = path_join(SHARDS_FOLDER, name);
	OWNED(json) json_t *children = json_object();
	uint64_t offset = read_offset(runs_dir, name);
	const char *path;
	json_t *unused;

	*list = (struct run_list){ 0 };
	if (!offset)
		return is_new(runs_dir, name) || runs_list(runs_dir, list, err);
	add_own_runs(runs_dir, offset, list);
	(void)ledger_skim(runs_dir, offset, "ledger.child", ledger_collect, children);
	json_object_foreach (children, path, unused) {
		OWNED(str) char *folder = path_join(runs_dir, path);

		if (ledger_child_path_is_valid(path) && path_is_within(path, shards) &&
		    runs_check_no_link(runs_dir, path, ERR_BAD_LEDGER, &list->left_out))
			add_own_runs(folder, 0, list);
	}
	if (list->count)
		qsort(list->runs, list->count, sizeof(*list->runs), compare_ids);
	return true;
}

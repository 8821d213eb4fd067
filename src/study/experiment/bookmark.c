#include "study/experiment/bookmark.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/units.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/events.h"
#include "evidence/log/lines.h"
#include "study/experiment/manifest.h"

/* Hidden, so that no release takes it for a run. */
#define BOOKMARKS_FOLDER ".bookmarks"

/*
 * Beside the bookmarks, and no experiment's name: a bookmark's line, and then the name of each
 * experiment that has a run before that place, a line each.
 */
#define NAMES_FILE "+names"

#define BOOKMARK_SIZE_LIMIT (16 * MIB)

static char *path_of(const char *runs_dir, const char *name)
{
	return string_format("%s/" BOOKMARKS_FOLDER "/%s", runs_dir, name);
}

static int open_ledger(const char *runs_dir)
{
	OWNED(str) char *path = path_join(runs_dir, LEDGER_FILE);

	return lines_open_plain(AT_FDCWD, path);
}

/*
 * A line "OFFSET HASH" and then `rest`. The hash is of the name, of the ledger's line that ends
 * there and of `rest`. NULL if no line ends there.
 */
static char *describe(int ledger, const char *name, const char *rest, uint64_t offset)
{
	OWNED(buffer) struct buffer line = { 0 };
	uint64_t start;

	if (offset && !(lines_find_start(ledger, offset - 1, LEDGER_LINE_MAX, &start) &&
			lines_read_range(ledger, start, offset, &line)))
		return NULL;
	buffer_add_text(&line, rest);
	return string_format("%" PRIu64 " %s\n%s", offset,
			     hash_to_hex(hash_derive(name, buffer_text(&line))).text, rest);
}

/* The end of its last whole line. */
static bool find_end(int ledger, uint64_t *offset)
{
	off_t size = ledger < 0 ? 0 : lseek(ledger, 0, SEEK_END);

	*offset = 0;
	return size <= 0 || lines_find_start(ledger, (uint64_t)size, LEDGER_LINE_MAX, offset);
}

/* 0 unless the ledger bears the file out. Only then is what follows its first line appended. */
static uint64_t read_offset(const char *runs_dir, const char *name, struct buffer *rest)
{
	OWNED(str) char *path = path_of(runs_dir, name);
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	OWNED(fd) int ledger = open_ledger(runs_dir);
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	if (fd < 0 || ledger < 0 || !file_read_fd(fd, path, BOOKMARK_SIZE_LIMIT, &text, &ignored))
		return 0;

	long long offset = strtoll(buffer_text(&text), NULL, 10);
	const char *line_end = strchr(buffer_text(&text), '\n');

	if (!line_end || offset <= 0 || offset > lseek(ledger, 0, SEEK_END))
		return 0;

	OWNED(str) char *expected = describe(ledger, name, line_end + 1, (uint64_t)offset);

	if (!string_is(expected, buffer_text(&text)))
		return 0;
	buffer_add_text(rest, line_end + 1);
	return (uint64_t)offset;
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

static bool has_line(const struct buffer *lines, const char *name)
{
	OWNED(str) char *line = string_format("\n%s\n", name);

	return string_starts(buffer_text(lines), line + 1) || strstr(buffer_text(lines), line);
}

static void add_name_of(const char *run_dir, struct buffer *names)
{
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *start = NULL;
	struct error ignored;

	if (!events_open(run_dir, &events, &ignored) || !events_next(events, &start, &ignored))
		return;

	const char *name = json_get_text(json_object_get(start, "experiment"), "name");

	if (name && !has_line(names, name))
		buffer_printf(names, "%.*s\n", NAME_MAX, name);
}

/* Of every experiment that has a run. It reads the first event of the runs that are not noted. */
static void list_names(const char *runs_dir, struct buffer *names)
{
	OWNED(run_list) struct run_list later = { 0 };

	add_own_runs(runs_dir, read_offset(runs_dir, NAMES_FILE, names), &later);
	for (size_t i = 0; i < later.count; i++)
		add_name_of(later.runs[i].dir, names);
}

void bookmark_note_names(const char *runs_dir)
{
	OWNED(str) char *path = path_of(runs_dir, NAMES_FILE);
	OWNED(str) char *folder = path_folder(path);
	OWNED(fd) int ledger = open_ledger(runs_dir);
	OWNED(buffer) struct buffer names = { 0 };
	struct error ignored;
	uint64_t offset;

	if (!find_end(ledger, &offset) || offset == 0)
		return;
	list_names(runs_dir, &names);

	OWNED(str) char *text = describe(ledger, NAMES_FILE, buffer_text(&names), offset);

	if (text && file_make_folders(AT_FDCWD, folder, 0777, &ignored))
		(void)!file_replace(AT_FDCWD, path, 0644, text, strlen(text), &ignored);
}

/* The runs have the last word, since an experiment's own files may have been deleted. */
static bool is_new(const char *runs_dir, const char *name)
{
	OWNED(str) char *bookmark = path_of(runs_dir, name);
	OWNED(str) char *folder = manifest_path(runs_dir, name, NULL);
	OWNED(str) char *shards = string_format(SHARDS_FOLDER "/%s", name);
	OWNED(buffer) struct buffer names = { 0 };

	if (file_exists(AT_FDCWD, bookmark) || file_exists(AT_FDCWD, folder) ||
	    runs_holds(runs_dir, shards))
		return false;
	list_names(runs_dir, &names);
	return !has_line(&names, name);
}

void bookmark_offer(const char *runs_dir, const char *name)
{
	OWNED(str) char *path = path_of(runs_dir, name);
	OWNED(str) char *folder = path_folder(path);
	OWNED(fd) int ledger = open_ledger(runs_dir);
	struct error ignored;
	uint64_t offset;

	/* In this order: if the name is still new, none of its runs lay before that end. */
	if (!find_end(ledger, &offset) || !is_new(runs_dir, name))
		return;

	OWNED(str) char *text = describe(ledger, name, "", offset);

	if (text && file_make_folders(AT_FDCWD, folder, 0777, &ignored))
		(void)!file_create(AT_FDCWD, path, 0444, text, strlen(text), &ignored);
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
	OWNED(buffer) struct buffer rest = { 0 };
	uint64_t offset = read_offset(runs_dir, name, &rest);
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

#include "evidence/log/runs.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "event/event.h"
#include "event/outcome.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/chain.h"
#include "evidence/log/lock.h"

bool runs_is_reserved(const char *name)
{
	return string_is(name, WORLDS_FOLDER) || string_is(name, EXPERIMENTS_FOLDER) ||
	       string_is(name, SHARDS_FOLDER) || string_is(name, KILL_FOLDER);
}

bool run_id_is_valid(const char *id)
{
	size_t length = 0;

	while (id && (isalnum((unsigned char)id[length]) || id[length] == '-'))
		length++;
	return length > 0 && length < RUN_ID_SIZE && !id[length] && !runs_is_reserved(id);
}

static int open_log(const char *dir)
{
	OWNED(str) char *path = path_join(dir, EVENTS_FILE);

	return lines_open_plain(AT_FDCWD, path);
}

bool runs_holds(const char *dir, const char *name)
{
	OWNED(str) char *path = path_join(dir, name);

	return file_exists(AT_FDCWD, path);
}

bool runs_check_no_link(const char *runs_dir, const char *path, struct error_code code,
			struct error *err)
{
	for (size_t end = 0; path[end];) {
		end += 1 + strcspn(path + end + 1, "/");

		OWNED(str) char *start = string_copy_bytes(path, end);
		OWNED(str) char *place = path_join(runs_dir, start);
		struct stat status;

		if (lstat(place, &status) == 0 && S_ISLNK(status.st_mode))
			return error_set(err, code,
					 "%s is a link, which a runs folder may not hold; move the "
					 "folder itself there",
					 place);
	}
	return true;
}

bool run_is_live(const char *dir)
{
	OWNED(fd) int fd = open_log(dir);

	return fd >= 0 && lock_is_held(fd);
}

static struct run_ref make_ref(const char *runs_dir, const char *id)
{
	struct run_ref ref = { .dir = path_join(runs_dir, id), .runs_dir = string_copy(runs_dir) };

	(void)snprintf(ref.id, sizeof(ref.id), "%s", id);
	return ref;
}

void run_ref_free(struct run_ref *ref)
{
	free(ref->dir);
	free(ref->runs_dir);
	*ref = (struct run_ref){ 0 };
}

/*
 * A broker that dies before its ledger record leaves an empty log, which is no run. `started` is
 * the ledger's runs, read on first need.
 */
static bool has_started(const struct run_ref *ref, json_t **started)
{
	OWNED(str) char *log = path_join(ref->dir, EVENTS_FILE);
	struct stat status;

	if (!runs_holds(ref->dir, EVENTS_FILE))
		return false;
	if (lstat(log, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > 0)
		return true;
	if (!*started) {
		*started = json_object();
		(void)ledger_skim(ref->runs_dir, 0, "run.start", ledger_collect, *started);
	}
	return json_object_get(*started, ref->id) != NULL;
}

static bool list_folder(const char *runs_dir, const char *prefix, struct run_list *list,
			struct error *err)
{
	OWNED(names) struct names names = { 0 };
	OWNED(json) json_t *sealed = json_object(), *started = NULL;

	if (!file_exists(AT_FDCWD, runs_dir))
		return true;
	if (!file_list(AT_FDCWD, runs_dir, &names, err))
		return false;
	if (!*prefix)
		(void)ledger_skim(runs_dir, 0, "run.seal", ledger_collect, sealed);
	for (size_t i = 0; i < names.count; i++) {
		if (!string_starts(names.items[i], prefix) || !run_id_is_valid(names.items[i]))
			continue;

		OWNED(run_ref) struct run_ref ref = make_ref(runs_dir, names.items[i]);

		ref.sealed = json_object_get(sealed, ref.id);
		if (ref.sealed || has_started(&ref, &started))
			*ARRAY_PUSH(list->runs, list->count) = MOVE(ref, (struct run_ref){ 0 });
	}
	return true;
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct run_ref *)a)->id, ((const struct run_ref *)b)->id);
}

/* The runs folder itself, and those of its children that no link leads to. */
static void list_ledger_folders(const char *runs_dir, struct names *folders, struct error *left_out)
{
	OWNED(json) json_t *children = json_object();
	const char *path;
	json_t *unused;

	names_add(folders, string_copy(runs_dir));
	(void)ledger_skim(runs_dir, 0, "ledger.child", ledger_collect, children);
	json_object_foreach (children, path, unused)
		if (ledger_child_path_is_valid(path) &&
		    runs_check_no_link(runs_dir, path, ERR_BAD_LEDGER, left_out))
			names_add(folders, path_join(runs_dir, path));
}

static bool list_matching(const char *runs_dir, const char *prefix, struct run_list *list,
			  struct error *err)
{
	OWNED(names) struct names folders = { 0 };

	list_ledger_folders(runs_dir, &folders, &list->left_out);
	for (size_t i = 0; i < folders.count; i++)
		if (!list_folder(folders.items[i], prefix, list, err))
			return false;
	if (list->count)
		qsort(list->runs, list->count, sizeof(*list->runs), compare_ids);
	return true;
}

bool runs_list(const char *runs_dir, struct run_list *list, struct error *err)
{
	*list = (struct run_list){ 0 };
	return list_matching(runs_dir, "", list, err);
}

bool run_list_check_whole(const struct run_list *list, struct error *err)
{
	if (list->left_out.status)
		*err = list->left_out;
	return !list->left_out.status;
}

void run_list_free(struct run_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		run_ref_free(&list->runs[i]);
	free(list->runs);
	*list = (struct run_list){ 0 };
}

/* A link that stands where the ledger has a run is no name for another run. */
static bool is_alias(const char *path)
{
	OWNED(str) char *folder = path_folder(path);
	struct stat status;

	return lstat(path, &status) == 0 && S_ISLNK(status.st_mode) &&
	       !ledger_mentions(folder, "run.start", path_name(path));
}

/* Keeps the user's spelling of the path unless it hides the run's name. */
struct run_ref runs_ref_at(const char *dir)
{
	OWNED(str) char *path = string_copy(dir);

	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
		path[end - 1] = '\0';
	if (!run_id_is_valid(path_name(path)) || is_alias(path)) {
		free(path);
		path = path_resolve(dir);
	}

	OWNED(str) char *runs_dir = path_folder(path);

	return make_ref(runs_dir, path_name(path));
}

static bool take_only(struct run_list *list, const char *runs_dir, const char *name,
		      struct run_ref *ref, struct error *err)
{
	if (list->count == 0 && !run_list_check_whole(list, err))
		return false;
	if (list->count == 0)
		return error_set(err, ERR_RUN_NOT_FOUND,
				 "no run in %s starts with %s; see `agent-cage ls`, or give --runs",
				 runs_dir, name);
	if (list->count > 1)
		return error_set(err, ERR_RUN_AMBIGUOUS,
				 "%zu runs start with %s, such as %s and %s; give more of the id",
				 list->count, name, list->runs[0].id, list->runs[1].id);
	*ref = MOVE(list->runs[0], (struct run_ref){ 0 });
	return true;
}

bool runs_find(const char *runs_dir, const char *name, struct run_ref *ref, struct error *err)
{
	OWNED(run_list) struct run_list list = { 0 };
	OWNED(str) char *inside = path_join(runs_dir, name);
	bool is_id = run_id_is_valid(name) && runs_holds(inside, EVENTS_FILE);

	if (is_id || (*name && runs_holds(name, EVENTS_FILE))) {
		*ref = is_id ? make_ref(runs_dir, name) : runs_ref_at(name);
		return true;
	}
	if (!run_id_is_valid(name))
		return error_set(err, ERR_RUN_NOT_FOUND, "%s is not a run's folder or id", name);
	return list_matching(runs_dir, name, &list, err) &&
	       take_only(&list, runs_dir, name, ref, err);
}

struct search {
	const char *runs_dir, *prefix;
	struct run_list list;
};

static void add_if_matching(void *context, const char *id)
{
	struct search *search = context;

	if (string_starts(id, search->prefix) && run_id_is_valid(id))
		*ARRAY_PUSH(search->list.runs, search->list.count) = make_ref(search->runs_dir, id);
}

bool runs_find_even_missing(const char *runs_dir, const char *name, struct run_ref *ref,
			    struct error *err)
{
	OWNED(names) struct names folders = { 0 };
	struct search search = { .prefix = name };

	if (runs_find(runs_dir, name, ref, err))
		return true;
	if (!run_id_is_valid(name) || !error_is(err, ERR_RUN_NOT_FOUND))
		return false;
	list_ledger_folders(runs_dir, &folders, &search.list.left_out);
	for (size_t i = 0; i < folders.count; i++) {
		search.runs_dir = folders.items[i];
		(void)ledger_skim(search.runs_dir, 0, "run.start", add_if_matching, &search);
	}

	OWNED(run_list) struct run_list list = search.list;

	return take_only(&list, runs_dir, name, ref, err);
}

static void read_first(int fd, struct run_summary *summary)
{
	OWNED(lines) struct lines lines = { .fd = fd, .max_length = EVENT_LINE_MAX };
	struct chain_head head;
	struct line line;

	if (lines_next(&lines, &line) == LINE_WHOLE)
		summary->start = chain_parse(&line, &head);
	if (summary->start)
		memcpy(summary->started, head.ts, sizeof(head.ts));
}

static void read_last(int fd, struct run_summary *summary)
{
	OWNED(buffer) struct buffer bytes = { 0 };
	off_t size = lseek(fd, 0, SEEK_END);
	struct chain_head head;
	uint64_t start;
	uint64_t end;

	if (size <= 0 || !lines_find_start(fd, (uint64_t)size, EVENT_LINE_MAX, &end) || end == 0 ||
	    !lines_find_start(fd, end - 1, EVENT_LINE_MAX, &start) ||
	    !lines_read_range(fd, start, end - 1, &bytes))
		return;

	const struct line line = { buffer_text(&bytes), bytes.length, start };

	if (!chain_read_head(&line, &head))
		return;
	memcpy(summary->updated, head.ts, sizeof(head.ts));
	summary->events = head.seq + 1;
	if (event_named(head.type) == EVENT_RUN_END)
		summary->end = chain_parse(&line, &head);
}

/* A run that was copied away from its ledger is taken at its word. */
static enum run_state state_at_rest(const struct run_ref *ref)
{
	if (!runs_holds(ref->dir, SUMS_FILE))
		return RUN_CRASHED;
	if (!runs_holds(ref->runs_dir, LEDGER_FILE) ||
	    ledger_mentions(ref->runs_dir, "run.seal", ref->id))
		return RUN_SEALED;
	return ledger_mentions(ref->runs_dir, "run.start", ref->id) ? RUN_CRASHED : RUN_UNLISTED;
}

bool run_summarise(const struct run_ref *ref, struct run_summary *summary, struct error *err)
{
	static const enum outcome outcomes[] = { [RUN_RUNNING] = OUTCOME_RUNNING,
						 [RUN_CRASHED] = OUTCOME_CRASHED,
						 [RUN_UNLISTED] = OUTCOME_UNLISTED };
	OWNED(fd) int fd = open_log(ref->dir);

	*summary = (struct run_summary){ .state = RUN_SEALED };
	if (fd < 0 && errno != ENOENT)
		return error_set(err, ERR_UNREADABLE, "%s/" EVENTS_FILE ": %m", ref->dir);
	/* In this order, a run that is sealed meanwhile is never taken for crashed. */
	if (!ref->sealed)
		summary->state = lock_is_held(fd) ? RUN_RUNNING : state_at_rest(ref);
	read_first(fd, summary);
	read_last(fd, summary);
	summary->world = json_get_text_or(json_object_get(summary->start, "world"), "name", "");
	summary->workload = json_get_text_or(summary->start, "workload", "");
	summary->outcome = json_get_text_or(summary->end, "outcome", "");
	if (summary->state != RUN_SEALED) {
		json_decref(MOVE(summary->end, NULL));
		summary->outcome = outcome_name(outcomes[summary->state]);
	}
	summary->tags = json_object_get(summary->end, "tags");
	return true;
}

void run_summary_free(struct run_summary *summary)
{
	json_decref(summary->start);
	json_decref(summary->end);
	*summary = (struct run_summary){ 0 };
}

static void set_known(json_t *object, const char *key, const char *text)
{
	json_put(object, key, json_from_text(*text ? text : NULL));
}

json_t *run_summary_json(const struct run_ref *ref, const struct run_summary *summary)
{
	json_t *object = json_object();

	json_set_text(object, "id", ref->id);
	json_set_text(object, "dir", ref->dir);
	set_known(object, "world", summary->world);
	set_known(object, "workload", summary->workload);
	set_known(object, "outcome", summary->outcome);
	json_put(object, "tags",
		 json_is_array(summary->tags) ? json_deep_copy(summary->tags) : json_array());
	set_known(object, "started", summary->started);
	set_known(object, "updated", summary->updated);
	json_set_integer(object, "events", (int64_t)summary->events);
	json_set_bool(object, "sealed", summary->state == RUN_SEALED);
	return object;
}

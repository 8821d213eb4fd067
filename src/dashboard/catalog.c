#include "dashboard/catalog.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "broker/guard/approval_desk.h"
#include "dashboard/log_pages.h"

enum { SLICE_MS = 5, TEXT_MAX = 160, ITEMS_MAX = 32, FACET_VALUES_MAX = 200 };
/* Listing takes at most a tenth of the time. Shards grow without a change to the ledger. */
enum { LISTING_REST = 10, RELIST_MS = 2000 };

/* What can be filtered by, and the member of a row that holds its value or values. */
static const char *const facets[][2] = {
	{ "world", "world" }, { "workload", "workload" },     { "outcome", "outcome" },
	{ "tag", "tags" },    { "experiment", "experiment" },
};

/* Texts, because ten thousand jansson objects would take ten times the memory. */
struct entry {
	struct run_ref ref;
	char *row;	   /* JSON; NULL until the run is read */
	char *labels;	   /* "\nFACET=VALUE" for each, then "\n" */
	char *words;	   /* what a search looks through */
	json_t *live_tags; /* of a run without an end, from the log before `scanned` */
	uint64_t scanned;
	bool settled; /* read after it was sealed */
};

struct catalog {
	const char *runs_dir;
	struct watch *reader;
	struct entry *entries; /* by id */
	size_t count;
	size_t cursor; /* the entries before it have not been read since the last refresh */
	off_t ledger_size;
	int64_t listed_us, listing_took_us;
};

static void entry_free(struct entry *entry)
{
	run_ref_free(&entry->ref);
	free(entry->row);
	free(entry->labels);
	free(entry->words);
	json_decref(entry->live_tags);
}

/* Short and on one line, or NULL for what is not text. */
static json_t *brief(const json_t *value)
{
	const char *text = json_string_value(value);

	if (!text)
		return NULL;

	OWNED(str)
	char *copy = string_copy_bytes(text, text_prefix_bytes(text, strlen(text), TEXT_MAX));

	for (char *at = copy; (at = strchr(at, '\n'));)
		*at = ' ';
	return json_from_text(copy);
}

static void put_brief(json_t *row, const char *key, const json_t *holder, const char *member)
{
	json_put(row, key, brief(json_object_get(holder, member)));
}

static json_t *describe(const struct entry *entry, const struct run_summary *summary)
{
	json_t *row = approval_summary_json(&entry->ref, summary), *level;
	json_t *tags = json_array(), *factors = json_object();
	const json_t *raised = summary->tags ? summary->tags : entry->live_tags;
	const char *name;

	for (size_t i = 0; i < json_array_size(raised) && i < ITEMS_MAX; i++)
		json_push(tags, brief(json_array_get(raised, i)));
	json_object_foreach (json_object_get(summary->start, "factors"), name, level)
		if (json_object_size(factors) < ITEMS_MAX && strlen(name) <= TEXT_MAX)
			json_put(factors, name, brief(level));
	json_put(row, "tags", tags);
	json_put(row, "factors", factors);
	put_brief(row, "world", row, "world");
	put_brief(row, "workload", row, "workload");
	put_brief(row, "outcome", row, "outcome");
	put_brief(row, "model", json_object_get(summary->start, "config"), "model");
	put_brief(row, "script", json_object_get(summary->start, "config"), "script");
	put_brief(row, "experiment", json_object_get(summary->start, "experiment"), "name");
	put_brief(row, "task", summary->start, "task");
	put_brief(row, "reason", summary->end, "reason");
	return row;
}

/* Each text in `value`, after `prefix`. A row nests only one deep. */
static void add_texts(struct buffer *out, const char *prefix, json_t *value)
{
	const char *name;
	json_t *member;

	if (json_is_string(value))
		buffer_printf(out, "%s%s", prefix, json_string_value(value));
	for (size_t i = 0; i < json_array_size(value); i++)
		add_texts(out, prefix, json_array_get(value, i));
	json_object_foreach (value, name, member)
		add_texts(out, prefix, member);
}

static void replace(char **text, struct buffer *with)
{
	free(*text);
	*text = string_copy(buffer_text(with));
	buffer_truncate(with, 0);
}

static void keep_row(struct entry *entry, json_t *row)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, row);
	replace(&entry->row, &text);
	for (size_t i = 0; i < COUNT_OF(facets); i++) {
		OWNED(str) char *prefix = string_format("\n%s=", facets[i][0]);

		add_texts(&text, prefix, json_object_get(row, facets[i][1]));
	}
	buffer_add_char(&text, '\n');
	replace(&entry->labels, &text);
	(void)json_object_del(row, "dir");
	add_texts(&text, "\n", row);
	replace(&entry->words, &text);
}

static void read_entry(struct entry *entry)
{
	OWNED(run_summary) struct run_summary summary = { 0 };
	struct error unreadable;

	/* Such a run is still listed, and its own page tells why it cannot be read. */
	if (!run_summarise(&entry->ref, &summary, &unreadable))
		summary = (struct run_summary){ RUN_CRASHED, .world = "", .workload = "",
						.outcome = "" };
	entry->settled = summary.state == RUN_SEALED;
	if (entry->settled)
		json_decref(MOVE(entry->live_tags, NULL));
	else if (!entry->live_tags)
		entry->live_tags = json_array();
	if (entry->live_tags)
		log_pages_tags(entry->ref.dir, &entry->scanned, entry->live_tags);

	OWNED(json) json_t *row = describe(entry, &summary);

	keep_row(entry, row);
}

static void read_slice(void *context, short revents)
{
	struct catalog *catalog = context;
	int64_t deadline_ms = clock_now_ms() + SLICE_MS;

	(void)revents;
	while (catalog->cursor && clock_now_ms() < deadline_ms) {
		struct entry *entry = &catalog->entries[--catalog->cursor];

		if (!entry->settled)
			read_entry(entry);
	}
	watch_set_deadline(catalog->reader, catalog->cursor ? 0 : CLOCK_NEVER);
}

/* Both are sorted by id, so one pass carries over what is known. */
static void merge(struct catalog *catalog, struct run_list *list)
{
	struct entry *merged = memory_new(list->count + 1, sizeof(*merged));
	size_t old = 0;

	for (size_t i = 0; i < list->count; i++) {
		const char *id = list->runs[i].id;

		while (old < catalog->count && strcmp(catalog->entries[old].ref.id, id) < 0)
			entry_free(&catalog->entries[old++]);
		if (old < catalog->count && string_is(catalog->entries[old].ref.id, id))
			merged[i] = catalog->entries[old++];
		run_ref_free(&merged[i].ref);
		merged[i].ref = MOVE(list->runs[i], (struct run_ref){ 0 });
	}
	while (old < catalog->count)
		entry_free(&catalog->entries[old++]);
	free(catalog->entries);
	catalog->entries = merged;
	catalog->count = list->count;
}

static bool relist(struct catalog *catalog, struct error *err)
{
	OWNED(str) char *ledger = path_join(catalog->runs_dir, LEDGER_FILE);
	OWNED(run_list) struct run_list list = { 0 };
	int64_t now_us = clock_now_us(), rested_us = now_us - catalog->listed_us;
	struct stat status = { 0 };

	(void)stat(ledger, &status);
	if (rested_us >= LISTING_REST * catalog->listing_took_us &&
	    (status.st_size != catalog->ledger_size || rested_us >= RELIST_MS * 1000)) {
		if (!runs_list(catalog->runs_dir, &list, err))
			return false;
		merge(catalog, &list);
		catalog->ledger_size = status.st_size;
		catalog->listed_us = clock_now_us();
		catalog->listing_took_us = catalog->listed_us - now_us;
		/* The entries have moved, and reading that is under way starts again. */
		catalog->cursor = catalog->cursor ? catalog->count : 0;
	}
	return true;
}

bool catalog_refresh(struct catalog *catalog, struct error *err)
{
	if (!relist(catalog, err))
		return false;
	catalog->cursor = catalog->count;
	read_slice(catalog, 0);
	return true;
}

json_t *catalog_pending(struct catalog *catalog)
{
	json_t *pending = json_array();
	struct error ignored;

	if (!relist(catalog, &ignored))
		return pending;
	for (size_t i = 0; i < catalog->count; i++) {
		const struct run_ref *run = &catalog->entries[i].ref;
		OWNED(json) json_t *seqs = run->sealed ? NULL : approval_list_seqs(run);

		for (size_t k = 0; k < json_array_size(seqs); k++)
			json_push(pending, json_pack("{s:s, s:O}", "run", run->id, "seq",
						     json_array_get(seqs, k)));
	}
	return pending;
}

bool catalog_is_fresh(const struct catalog *catalog, size_t count)
{
	return catalog->cursor == 0 || catalog->count - catalog->cursor >= count;
}

struct filter {
	struct names labels, words;
	const char *ids;
};

static void drop_filter(struct filter *filter)
{
	names_free(&filter->labels);
	names_free(&filter->words);
}

static struct filter filter_from(const json_t *query)
{
	struct filter filter = { .ids = json_get_text(query, "ids") };
	const char *text = json_get_text_or(query, "q", "");

	for (size_t i = 0; i < COUNT_OF(facets); i++) {
		const char *value = json_get_text_or(query, facets[i][0], "");

		if (*value)
			names_add(&filter.labels, string_format("\n%s=%s\n", facets[i][0], value));
	}
	while (*(text += strspn(text, " ")) && filter.words.count < ITEMS_MAX) {
		size_t length = strcspn(text, " ");

		names_add(&filter.words, string_copy_bytes(text, length));
		text += length;
	}
	return filter;
}

static bool is_listed(const char *list, const char *id)
{
	size_t length = strlen(id);

	for (const char *at = list; (at = strstr(at, id)); at++)
		if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
			return true;
	return false;
}

static bool matches(const struct entry *entry, const struct filter *filter)
{
	for (size_t i = 0; i < filter->labels.count; i++)
		if (!strstr(entry->labels, filter->labels.items[i]))
			return false;
	for (size_t i = 0; i < filter->words.count; i++)
		if (!strcasestr(entry->words, filter->words.items[i]))
			return false;
	return !filter->ids || is_listed(filter->ids, entry->ref.id);
}

static void count_labels(const struct entry *entry, json_t *counts)
{
	OWNED(str) char *copy = string_copy(entry->labels);
	char *rest = NULL;

	for (char *name = strtok_r(copy, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest)) {
		char *value = strchrnul(name, '=');

		*value++ = '\0';

		json_t *facet = json_object_get(counts, name);
		json_t *count = json_object_get(facet, value);

		if (count)
			(void)json_integer_set(count, json_integer_value(count) + 1);
		else if (json_object_size(facet) < FACET_VALUES_MAX)
			json_set_integer(facet, value, 1);
	}
}

json_t *catalog_query(const struct catalog *catalog, const json_t *filter, size_t offset,
		      size_t limit)
{
	OWNED(filter) struct filter wanted = filter_from(filter);
	json_t *rows = json_array(), *counts = json_object();
	size_t matched = 0, unread = 0;

	for (size_t i = 0; i < COUNT_OF(facets); i++)
		json_put(counts, facets[i][0], json_object());
	for (size_t i = catalog->count; i-- > 0;) {
		const struct entry *entry = &catalog->entries[i];

		unread += !entry->row;
		if (!entry->row)
			continue;
		count_labels(entry, counts);
		if (matches(entry, &wanted) && matched++ >= offset && json_array_size(rows) < limit)
			json_push(rows, json_loads(entry->row, 0, NULL));
	}
	return json_pack("{s:o, s:I, s:I, s:I, s:o}", "runs", rows, "matched", (json_int_t)matched,
			 "total", (json_int_t)catalog->count, "unread", (json_int_t)unread,
			 "facets", counts);
}

static int compare_id(const void *id, const void *entry)
{
	return strcmp(id, ((const struct entry *)entry)->ref.id);
}

static const struct entry *look_up(const struct catalog *catalog, const char *id)
{
	return bsearch(id, catalog->entries, catalog->count, sizeof(struct entry), compare_id);
}

bool catalog_find(struct catalog *catalog, const char *id, struct run_ref *ref, struct error *err)
{
	if (!run_id_is_valid(id))
		return error_set(err, ERR_RUN_NOT_FOUND, "that is not a run's id");

	OWNED(str) char *dir = path_join(catalog->runs_dir, id);
	bool is_here = runs_holds(dir, EVENTS_FILE);

	if (!is_here && !look_up(catalog, id) && !catalog_refresh(catalog, err))
		return false;

	const struct entry *entry = look_up(catalog, id);

	if (!entry && !is_here)
		return error_set(err, ERR_RUN_NOT_FOUND, "%s has no run %s", catalog->runs_dir, id);
	*ref = runs_ref_at(entry ? entry->ref.dir : dir);
	ref->sealed = entry && entry->settled;
	return true;
}

struct catalog *catalog_open(struct loop *loop, const char *runs_dir)
{
	struct catalog *catalog = memory_new(1, sizeof(*catalog));

	catalog->runs_dir = runs_dir;
	catalog->entries = memory_new(1, sizeof(*catalog->entries));
	catalog->ledger_size = -1;
	catalog->reader = loop_watch(loop, -1, 0, read_slice, catalog);
	return catalog;
}

void catalog_close(struct catalog *catalog)
{
	merge(catalog, &(struct run_list){ 0 });
	watch_cancel(catalog->reader);
	free(catalog->entries);
	free(catalog);
}

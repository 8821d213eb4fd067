#include "dashboard/catalog.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "broker/guard/approval_desk.h"
#include "dashboard/facets.h"
#include "dashboard/run_row.h"

enum { SLICE_MS = 5, WORDS_MAX = 32 };
/* Listing takes at most a tenth of the time. Shards grow without a change to the ledger. */
enum { LISTING_REST = 10, RELIST_MS = 2000 };

/* Texts, because ten thousand jansson objects would take ten times the memory. */
struct entry {
	struct run_ref ref;
	char *row;   /* JSON; NULL until the run is read */
	char *words; /* what a search looks through */
	struct labels labels;
	struct row_scan scan;
	bool settled; /* read after it was sealed */
};

struct catalog {
	const char *runs_dir;
	struct watch *reader;
	struct facets *facets;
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
	free(entry->labels.numbers);
	free(entry->words);
	drop_row_scan(&entry->scan);
}

/* Each text in `value`, on a line of its own. A row nests only one deep. */
static void add_texts(struct buffer *out, json_t *value)
{
	const char *name;
	json_t *member;

	if (json_is_string(value))
		buffer_printf(out, "\n%s", json_string_value(value));
	for (size_t i = 0; i < json_array_size(value); i++)
		add_texts(out, json_array_get(value, i));
	json_object_foreach (value, name, member)
		add_texts(out, member);
}

static void replace(char **text, struct buffer *with)
{
	free(*text);
	*text = string_copy(buffer_text(with));
	buffer_truncate(with, 0);
}

static void read_entry(struct catalog *catalog, struct entry *entry)
{
	OWNED(json) json_t *row = run_row_read(&entry->ref, &entry->scan);
	OWNED(buffer) struct buffer text = { 0 };

	entry->settled = json_get_bool(row, "sealed", false);
	free(entry->labels.numbers);
	entry->labels = facets_label(catalog->facets, row);
	json_add_compact(&text, row);
	replace(&entry->row, &text);
	(void)json_object_del(row, "dir");
	(void)json_object_del(row, "checks");
	add_texts(&text, row);
	replace(&entry->words, &text);
}

static void read_slice(void *context, short revents)
{
	struct catalog *catalog = context;
	int64_t deadline_ms = clock_now_ms() + SLICE_MS;

	(void)revents;
	while (catalog->cursor && clock_now_ms() < deadline_ms) {
		struct entry *entry = &catalog->entries[--catalog->cursor];

		if (!entry->settled)
			read_entry(catalog, entry);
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

static struct names words_of(const char *text)
{
	struct names words = { 0 };

	while (*(text += strspn(text, " ")) && words.count < WORDS_MAX) {
		size_t length = strcspn(text, " ");

		names_add(&words, string_copy_bytes(text, length));
		text += length;
	}
	return words;
}

static bool is_listed(const char *list, const char *id)
{
	size_t length = strlen(id);

	for (const char *at = list; (at = strstr(at, id)); at++)
		if ((at == list || at[-1] == ',') && (!at[length] || at[length] == ','))
			return true;
	return false;
}

static bool is_eligible(const struct entry *entry, const struct names *words, const char *ids)
{
	for (size_t i = 0; i < words->count; i++)
		if (!strcasestr(entry->words, words->items[i]))
			return false;
	return !ids || is_listed(ids, entry->ref.id);
}

static void add_page(json_t *answer, const struct entry *const *found, size_t count, size_t offset,
		     size_t limit)
{
	json_t *rows = json_array();

	for (size_t i = offset; i < count && i - offset < limit; i++)
		json_push(rows, json_loads(found[i]->row, 0, NULL));
	json_put(answer, "runs", rows);
	json_set_integer(answer, "matched", (int64_t)count);
	json_set_integer(answer, "offset", (int64_t)offset);
	if (offset > limit && offset - limit < count)
		json_set_text(answer, "newer", found[offset - limit]->ref.id);
	if (offset + limit < count)
		json_set_text(answer, "older", found[offset + limit]->ref.id);
}

json_t *catalog_query(struct catalog *catalog, const json_t *filter, size_t offset, size_t limit)
{
	OWNED(names) struct names words = words_of(json_get_text_or(filter, "q", ""));
	OWNED(memory)
	const struct entry **found = memory_new(catalog->count + 1, sizeof(const struct entry *));
	const char *ids = json_get_text(filter, "ids"), *first = json_get_text(filter, "first");
	json_t *answer = json_object();
	size_t matched = 0, unread = 0;

	facets_begin(catalog->facets, filter);
	for (size_t i = catalog->count; i-- > 0;) {
		const struct entry *entry = &catalog->entries[i];

		unread += !entry->row;
		if (!entry->row ||
		    !facets_count(catalog->facets, &entry->labels, is_eligible(entry, &words, ids)))
			continue;
		found[matched++] = entry;
		offset += first && strcmp(entry->ref.id, first) > 0;
	}
	add_page(answer, found, matched, offset, limit);
	json_set_integer(answer, "total", (int64_t)catalog->count);
	json_set_integer(answer, "unread", (int64_t)unread);
	facets_describe(catalog->facets, answer);
	return answer;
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
	catalog->facets = facets_open();
	catalog->ledger_size = -1;
	catalog->reader = loop_watch(loop, -1, 0, read_slice, catalog);
	return catalog;
}

void catalog_close(struct catalog *catalog)
{
	merge(catalog, &(struct run_list){ 0 });
	watch_cancel(catalog->reader);
	facets_close(catalog->facets);
	free(catalog->entries);
	free(catalog);
}

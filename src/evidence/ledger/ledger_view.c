#include "evidence/ledger/ledger_view.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/chain.h"
#include "evidence/log/listing.h"
#include "evidence/log/lock.h"
#include "evidence/log/runs.h"

struct record {
	json_t *value;
	struct chain_head head;
	uint64_t line, offset;
};

/*
 * A record counts only once the next line is known, because a `torn` record there makes it a
 * fragment that lacked only its newline. Lines that do not follow are suspects until a `torn`
 * record explains them.
 */
struct reader {
	struct ledger_view *view;
	struct problems *problems;
	int fd;
	struct chain next;
	struct record held;
	struct chain before_held;
	struct problems suspicion;
	uint64_t suspect_offset;
};

#define record_fail(reader, record, ...) \
	problems_fail((reader)->problems, (reader)->view->path, (record)->line, __VA_ARGS__)

static bool get_hex(const json_t *object, const char *key, void *bytes, size_t length)
{
	const json_t *text = json_object_get(object, key);

	return json_is_string(text) &&
	       text_parse_hex(json_string_value(text), json_string_length(text), bytes, length);
}

static bool get_ledger_id(const json_t *object, char id[LEDGER_ID_SIZE])
{
	uint8_t bytes[LEDGER_ID_SIZE / 2];

	if (!get_hex(object, "ledger", bytes, sizeof(bytes)))
		return false;
	memcpy(id, json_string_value(json_object_get(object, "ledger")), LEDGER_ID_SIZE);
	return true;
}

struct ledger_run *ledger_view_find(const struct ledger_view *view, const char *id)
{
	const json_t *index = id ? json_object_get(view->run_indexes, id) : NULL;

	return index ? &view->runs[json_integer_value(index)] : NULL;
}

static bool take_first(struct reader *reader, const struct record *record)
{
	int64_t format = json_get_integer(record->value, "format", 0);

	if (format > EVIDENCE_FORMAT)
		return record_fail(reader, record, "format %" PRId64 " needs a newer agent-cage",
				   format);
	if (format != EVIDENCE_FORMAT || !string_is(record->head.type, "ledger.start") ||
	    !get_ledger_id(record->value, reader->view->id))
		return record_fail(reader, record, "the first record is not the start of a ledger");
	return true;
}

static bool take_start(struct reader *reader, const struct record *record)
{
	struct ledger_view *view = reader->view;
	const char *id = json_get_text(record->value, "run");

	if (!run_id_is_valid(id))
		return record_fail(reader, record, "the record names no run");
	if (ledger_view_find(view, id))
		return record_fail(reader, record, "the run %s starts a second time", id);
	json_set_integer(view->run_indexes, id, (int64_t)view->run_count);

	struct ledger_run *run = ARRAY_PUSH(view->runs, view->run_count);

	(void)snprintf(run->id, sizeof(run->id), "%s", id);
	memcpy(run->ts, record->head.ts, sizeof(run->ts));
	run->line = record->line;
	return true;
}

static bool take_end(struct reader *reader, const struct record *record)
{
	struct ledger_run *run =
		ledger_view_find(reader->view, json_get_text(record->value, "run"));
	bool crash = string_is(record->head.type, "run.crash");
	struct hash sha256;

	if (!run)
		return record_fail(reader, record, "the record ends a run that never started");
	if (!get_hex(record->value, "sha256", sha256.bytes, sizeof(sha256.bytes)))
		return record_fail(reader, record, "the record has no sha256");
	/* Two `anchor` commands at once may both record a crash. */
	if (crash && run->state == LEDGER_RUN_CRASHED && hash_equal(sha256, run->sha256))
		return true;
	if (run->state != LEDGER_RUN_OPEN)
		return record_fail(reader, record, "the run %s ends a second time", run->id);
	run->state = crash ? LEDGER_RUN_CRASHED : LEDGER_RUN_SEALED;
	run->sha256 = sha256;
	run->line = record->line;
	run->files = crash ? json_incref(json_object_get(record->value, "files")) : NULL;
	memcpy(run->ts, record->head.ts, sizeof(run->ts));
	return true;
}

static bool take_child(struct reader *reader, const struct record *record)
{
	const char *path = json_get_text(record->value, "path");
	int64_t size = json_get_integer(record->value, "size", 0);
	struct ledger_child child = { .size = (uint64_t)size, .line = record->line };

	if (!ledger_child_path_is_valid(path) || size < 1 ||
	    !get_ledger_id(record->value, child.ledger) ||
	    !get_hex(record->value, "root", child.root.bytes, sizeof(child.root.bytes)))
		return record_fail(reader, record, "the commitment to a child is malformed");
	child.path = string_copy(path);
	*ARRAY_PUSH(reader->view->children, reader->view->child_count) = child;
	return true;
}

static const struct record_type {
	const char *name;
	bool (*take)(struct reader *reader, const struct record *record);
} record_types[] = {
	{ "run.start", take_start },
	{ "run.seal", take_end },
	{ "run.crash", take_end },
	{ "ledger.child", take_child },
};

static bool take_held(struct reader *reader)
{
	struct record record = MOVE(reader->held, (struct record){ 0 });
	OWNED(json) json_t *value = record.value;

	if (!value)
		return true;
	if (!reader->view->id[0])
		return take_first(reader, &record);
	for (size_t i = 0; i < COUNT_OF(record_types); i++)
		if (string_is(record_types[i].name, record.head.type))
			return record_types[i].take(reader, &record);
	return record_fail(reader, &record, "a record of type %s does not belong here",
			   record.head.type);
}

static bool confirm_suspicion(struct reader *reader)
{
	const struct problem *first = &reader->suspicion.items[0];

	return problems_fail(reader->problems, first->file, first->line, "%s", first->message);
}

static bool take_torn(struct reader *reader, const struct record *torn)
{
	bool suspected = reader->suspicion.count > 0;
	uint64_t start = suspected ? reader->suspect_offset : reader->held.offset;
	uint64_t size = torn->offset - 1 - start;
	struct hash recorded;
	struct hash found;

	if (suspected ? !chain_expects(&reader->next, &torn->head)
		      : !reader->held.value || !chain_expects(&reader->before_held, &torn->head))
		return suspected ? confirm_suspicion(reader)
				 : record_fail(reader, torn, "the torn record follows no fragment");
	if (!get_hex(torn->value, "sha256", recorded.bytes, sizeof(recorded.bytes)) ||
	    lseek(reader->fd, (off_t)start, SEEK_SET) < 0 ||
	    !listing_hash_stream(reader->fd, -1, &size, &found) || !hash_equal(found, recorded))
		return record_fail(reader, torn, "the fragment before this line has another hash");
	if (!suspected) {
		*ARRAY_PUSH(reader->view->voided, reader->view->voided_count) = reader->held.line;
		json_decref(MOVE(reader->held.value, NULL));
	}
	problems_free(&reader->suspicion);
	return take_held(reader);
}

static bool take_line(struct reader *reader, const struct line *line)
{
	struct record record = { .line = reader->view->tree.size, .offset = line->offset };
	OWNED(json) json_t *value = chain_parse(line, &record.head);

	record.value = value;
	if (value && string_is(record.head.type, "torn")) {
		if (!take_torn(reader, &record))
			return false;
	} else if (reader->suspicion.count) {
		return !value || confirm_suspicion(reader);
	} else if (!value || !chain_expects(&reader->next, &record.head)) {
		chain_blame(&reader->next, value ? &record.head : NULL, reader->view->path,
			    record.line, &reader->suspicion);
		reader->suspect_offset = line->offset;
		return true;
	} else {
		if (!take_held(reader))
			return false;
		json_incref(value);
		reader->held = record;
		reader->before_held = reader->next;
	}
	reader->next = chain_after(line, &record.head);
	return true;
}

/* No write that was cut short leaves this, but a changed final newline does. */
static bool is_object_and_more(const struct line *fragment)
{
	json_error_t where;
	OWNED(json)
	json_t *value =
		json_loadb(fragment->bytes, fragment->length, JSON_DISABLE_EOF_CHECK, &where);

	return json_is_object(value) && (size_t)where.position < fragment->length;
}

/* Suspects may be left unexplained only if the `torn` record for them was itself cut short. */
static bool is_cut_repair(const struct reader *reader, const struct line *fragment)
{
	OWNED(buffer) struct buffer start = { 0 };

	chain_add_start(&reader->next, &start);
	return memcmp(fragment->bytes, start.data,
		      fragment->length < start.length ? fragment->length : start.length) == 0;
}

static bool take_lines(struct reader *reader, struct lines *lines)
{
	struct ledger_view *view = reader->view;
	enum line_kind kind;
	struct line line;

	while ((kind = lines_next(lines, &line)) == LINE_WHOLE) {
		merkle_add(&view->tree, line.bytes, line.length);
		if (!take_line(reader, &line))
			return false;
	}

	const struct record last = { .line = view->tree.size + 1 };

	if (kind == LINE_UNREADABLE)
		return record_fail(reader, &last, "cannot be read: %m");
	if (kind == LINE_TOO_LONG)
		return record_fail(reader, &last, "the line is past the limit of %lu MiB",
				   LEDGER_LINE_MAX >> 20);
	if (kind == LINE_FRAGMENT && is_object_and_more(&line))
		return record_fail(reader, &last, "the record is not followed by a newline");
	if (reader->suspicion.count && (kind != LINE_FRAGMENT || !is_cut_repair(reader, &line)))
		return confirm_suspicion(reader);
	return take_held(reader) &&
	       (view->id[0] || record_fail(reader, &last, "the ledger has no first record"));
}

/* The lock keeps out half of a record that is being written. A copy may allow no locks. */
static off_t settled_size(int fd)
{
	bool locked = lock_take(fd, LOCK_TO_READ);
	off_t size = lseek(fd, 0, SEEK_END);

	if (locked)
		lock_release(fd);
	return size;
}

bool ledger_view_read(struct ledger_view *view, const char *path, struct problems *problems)
{
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	off_t size = fd < 0 ? -1 : settled_size(fd);

	*view = (struct ledger_view){ .path = string_copy(path), .run_indexes = json_object() };
	if (size < 0)
		return problems_fail(problems, path, 0, "cannot be read: %m");
	view->bytes = (uint64_t)size;
	/* The first broker died, or is about to write. */
	if (size == 0)
		return true;

	OWNED(lines)
	struct lines lines = { .fd = fd, .max_length = LEDGER_LINE_MAX, .end = view->bytes };
	struct reader reader = { .view = view, .problems = problems, .fd = fd };
	bool sound = take_lines(&reader, &lines);

	json_decref(reader.held.value);
	problems_free(&reader.suspicion);
	return sound;
}

static void forget(void *set, const char *id)
{
	(void)json_object_del(set, id);
}

/* A broker seals before it unlocks, so an unlocked run with no seal after that is dead. */
bool ledger_view_load(struct ledger_view *view, const char *runs_dir, struct problems *problems)
{
	OWNED(str) char *path = path_join(runs_dir, LEDGER_FILE);
	OWNED(json) json_t *unlocked = json_object();

	if (!ledger_view_read(view, path, problems))
		return false;
	for (size_t i = 0; i < view->run_count; i++) {
		OWNED(str) char *dir = path_join(runs_dir, view->runs[i].id);

		if (view->runs[i].state == LEDGER_RUN_OPEN && !run_is_live(dir))
			ledger_collect(unlocked, view->runs[i].id);
	}
	(void)ledger_skim(runs_dir, view->bytes, "run.seal", forget, unlocked);
	for (size_t i = 0; i < view->run_count; i++)
		if (json_object_get(unlocked, view->runs[i].id))
			view->runs[i].state = LEDGER_RUN_DEAD;
	return true;
}

static int compare_lines(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

bool ledger_view_is_voided(const struct ledger_view *view, uint64_t size)
{
	return view->voided_count &&
	       bsearch(&size, view->voided, view->voided_count, sizeof(size), compare_lines);
}

bool ledger_view_child_is_first(const struct ledger_view *view, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (string_is(view->children[i].path, view->children[index].path))
			return false;
	return true;
}

bool ledger_view_check_child(const struct ledger_view *parent, const char *path,
			     const struct ledger_view *child, uint64_t parent_lines,
			     uint64_t *covered, struct problems *problems)
{
	*covered = 0;
	if (child->child_count)
		return problems_fail(problems, child->path, child->children[0].line,
				     "a child ledger cannot have children");
	for (size_t i = 0; i < parent->child_count; i++) {
		const struct ledger_child *commitment = &parent->children[i];

		if (!string_is(commitment->path, path))
			continue;
		if (!string_is(commitment->ledger, child->id) ||
		    !merkle_extends(&child->tree, commitment->size, commitment->root))
			return problems_fail(problems, parent->path, commitment->line,
					     "%s no longer starts with the %" PRIu64
					     " lines that this record commits to",
					     child->path, commitment->size);
		if (ledger_view_is_voided(child, commitment->size))
			return problems_fail(problems, child->path, commitment->size + 1,
					     "this torn record takes back a line that %s:%" PRIu64
					     " commits to",
					     parent->path, commitment->line);
		if (commitment->line <= parent_lines && commitment->size > *covered)
			*covered = commitment->size;
	}
	return true;
}

void ledger_view_free(struct ledger_view *view)
{
	for (size_t i = 0; i < view->run_count; i++)
		json_decref(view->runs[i].files);
	for (size_t i = 0; i < view->child_count; i++)
		free(view->children[i].path);
	json_decref(view->run_indexes);
	merkle_free(&view->tree);
	free(view->children);
	free(view->voided);
	free(view->runs);
	free(view->path);
	*view = (struct ledger_view){ 0 };
}

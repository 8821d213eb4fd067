#include "evidence/verify/audit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "event/event.h"
#include "evidence/log/chain.h"
#include "evidence/log/listing.h"
#include "evidence/verify/hasher.h"

struct log {
	char *path;
	bool read;  /* to its end, so `hash` is known */
	bool sound; /* and its chain holds */
	bool fragment;
	struct hash hash;
	struct chain chain;
	struct chain_head last;
	uint64_t last_offset;
};

static bool check_first(struct audit *audit, const struct log *log, const struct line *line)
{
	struct chain_head head;
	OWNED(json) json_t *start = chain_parse(line, &head);
	const json_t *digest = json_object_get(json_object_get(start, "world"), "digest");
	struct hash world;
	struct error why;

	if (!start && !json_check_record(line->bytes, line->length, &why))
		return problems_fail(audit->problems, log->path, 1, "%s", why.message);
	if (!start || event_named(head.type) != EVENT_RUN_START ||
	    json_get_integer(start, "format", 0) != EVIDENCE_FORMAT)
		return problems_fail(audit->problems, log->path, 1,
				     "the first event is not a run.start of format 1");
	if (!string_is(json_get_text(start, "id"), audit->record->id))
		return problems_fail(audit->problems, log->path, 1, "the log is not that of run %s",
				     audit->record->id);
	if (!json_is_string(digest))
		return true;
	if (!text_parse_hex(json_string_value(digest), json_string_length(digest), world.bytes,
			    sizeof(world.bytes)))
		return problems_fail(audit->problems, log->path, 1,
				     "the world's digest is malformed");
	audit->world = hash_to_hex(world);
	return true;
}

/* A newline that was added or lost spoils a line, but shows only at the next. */
static bool previous_is_json(int fd, const struct log *log, const struct line *line)
{
	OWNED(buffer) struct buffer bytes = { 0 };
	OWNED(json) json_t *value = NULL;
	struct error ignored;

	return log->chain.seq == 0 ||
	       !lines_read_range(fd, log->last_offset, line->offset, &bytes) ||
	       json_parse(bytes.data, bytes.length, &value, &ignored);
}

static bool follow(struct audit *audit, struct log *log, int fd, const struct line *line)
{
	uint64_t number = log->chain.seq + 1;
	bool formed = chain_read_head(line, &log->last);

	if (!formed || !chain_expects(&log->chain, &log->last)) {
		if (!previous_is_json(fd, log, line))
			return problems_fail(audit->problems, log->path, number - 1,
					     "the line was changed: it is not one JSON object");
		chain_blame(&log->chain, formed ? &log->last : NULL, log->path, number,
			    audit->problems);
		return false;
	}
	if (number == 1 && !check_first(audit, log, line))
		return false;
	log->chain = chain_after(line, &log->last);
	log->last_offset = line->offset;
	return true;
}

static void check_chain(struct audit *audit, struct log *log, int fd, uint64_t size)
{
	OWNED(lines) struct lines lines = { .fd = fd, .max_length = EVENT_LINE_MAX, .end = size };
	enum line_kind kind;
	struct line line;
	bool sound = true;

	while ((kind = lines_next(&lines, &line)) == LINE_WHOLE)
		sound = sound && follow(audit, log, fd, &line);
	audit->events = log->chain.seq;
	log->read = kind == LINE_END || kind == LINE_FRAGMENT;
	log->sound = sound && log->read;
	log->fragment = kind == LINE_FRAGMENT;
	if (sound && !log->read)
		problems_add(audit->problems, log->path, log->chain.seq + 1, "%s",
			     kind == LINE_TOO_LONG ? "the line is past the limit"
						   : strerror(errno));
}

static void check_log(struct audit *audit, struct log *log, int folder)
{
	OWNED(fd) int fd = lines_open_plain(folder, EVENTS_FILE);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0) {
		if (errno != ENOENT || !audit_is_withheld(audit->may_withhold, EVENTS_FILE))
			problems_add(audit->problems, log->path, 0, "cannot be read: %m");
		return;
	}

	/* A live run has no seal to hold its hash against. */
	bool is_live = audit->record->state == LEDGER_RUN_OPEN;
	struct hasher whole = hasher_start(fd, is_live ? 0 : (uint64_t)status.st_size);

	check_chain(audit, log, fd, (uint64_t)status.st_size);
	if (!hasher_finish(&whole, &log->hash) && log->read) {
		log->read = log->sound = false;
		problems_add(audit->problems, log->path, 0, "cannot be read: %m");
	}
}

bool audit_is_withheld(const json_t *folders, const char *path)
{
	OWNED(str) char *top = string_copy_bytes(path, strcspn(path, "/"));

	return strchr(path, '/') && json_list_has(folders, top);
}

/* Nothing chains to the last line, so if the rest holds, a change to the log is there. */
static void blame_log_end(struct audit *audit, const struct log *log)
{
	uint64_t last = log->chain.seq + (log->fragment || !log->chain.seq);

	if (log->sound)
		problems_add(audit->problems, log->path, last,
			     "the log was changed: at this line, by adding or cutting lines at its "
			     "end, or by rewriting its whole chain");
}

static void compare_file(struct audit *audit, const struct log *log, const struct listed *wanted,
			 const struct listed *found)
{
	OWNED(str) char *file = path_join(audit->dir, wanted->path);

	if (!found && audit_is_withheld(audit->may_withhold, wanted->path))
		names_add(audit->withheld, string_copy(wanted->path));
	else if (found && hash_equal(wanted->hash, found->hash))
		return;
	else if (string_is(wanted->path, EVENTS_FILE))
		blame_log_end(audit, log);
	else
		problems_add(audit->problems, file, 0, found ? "was changed" : "is missing");
}

static void compare(struct audit *audit, const struct log *log, const struct listing *wanted,
		    const struct listing *found)
{
	for (size_t i = 0; i < wanted->count; i++)
		compare_file(audit, log, &wanted->files[i],
			     listing_find(found, wanted->files[i].path));
	for (size_t i = 0; i < found->count; i++) {
		OWNED(str) char *file = path_join(audit->dir, found->files[i].path);

		if (!listing_find(wanted, found->files[i].path))
			problems_add(audit->problems, file, 0, "was added");
	}
}

static uint64_t first_different_line(const struct buffer *a, const struct buffer *b)
{
	uint64_t number = 1;

	for (size_t i = 0; i < a->length && i < b->length && a->data[i] == b->data[i]; i++)
		number += a->data[i] == '\n';
	return number;
}

/* Returns whether it is still worth comparing the files with this SHA256SUMS. */
static bool blame_sums(struct audit *audit, const char *path, const struct buffer *sums,
		       const struct listing *found)
{
	OWNED(buffer) struct buffer actual = { 0 };

	listing_add_text(found, &actual);
	if (hash_equal(hash_bytes(buffer_text(&actual), actual.length), audit->record->sha256))
		return problems_fail(
			audit->problems, path, first_different_line(sums, &actual),
			"the line was changed; the other files are as they were sealed");
	problems_add(audit->problems, audit->ledger_path, audit->record->line,
		     "this seal is not the hash of %s: one of the two was changed", path);
	return true;
}

static void check_end(struct audit *audit, const struct log *log)
{
	if (!log->sound || audit->problems->count)
		return;
	if (log->fragment || event_named(log->last.type) != EVENT_RUN_END)
		problems_add(audit->problems, log->path, log->chain.seq + log->fragment,
			     "a sealed log must end with run.end");
	else if (!string_is(log->last.ts, audit->record->ts))
		problems_add(audit->problems, audit->ledger_path, audit->record->line,
			     "the time of this seal is not that of the run's last event");
}

static bool read_sums(struct audit *audit, int folder, const char *path, struct buffer *sums)
{
	OWNED(fd) int fd = lines_open_plain(folder, SUMS_FILE);
	struct error err;

	return (fd >= 0 && file_read_fd(fd, SUMS_FILE, SUMS_SIZE_MAX, sums, &err)) ||
	       problems_fail(audit->problems, path, 0, "cannot be read: %s",
			     fd < 0 ? strerror(errno) : err.message);
}

static void check_seal(struct audit *audit, const struct log *log, int folder,
		       struct listing *found)
{
	static const char *const scene_files[] = { SCENE_FILE, LEDGER_FILE, PARENT_LEDGER_FILE,
						   ANCHORS_FILE };
	OWNED(str) char *path = path_join(audit->dir, SUMS_FILE);
	OWNED(buffer) struct buffer sums = { 0 };
	OWNED(listing) struct listing wanted = { 0 };

	if (!read_sums(audit, folder, path, &sums))
		return;
	listing_remove(found, SUMS_FILE);
	for (size_t i = 0; audit->may_withhold && i < COUNT_OF(scene_files); i++)
		listing_remove(found, scene_files[i]);
	if (!hash_equal(hash_bytes(buffer_text(&sums), sums.length), audit->record->sha256) &&
	    !blame_sums(audit, path, &sums, found))
		return;

	uint64_t bad_line = listing_parse(&wanted, &sums);

	if (bad_line)
		problems_add(audit->problems, path, bad_line, "the line is malformed");
	else
		compare(audit, log, &wanted, found);
	check_end(audit, log);
}

static void check_crash(struct audit *audit, const struct log *log, const struct listing *found)
{
	OWNED(listing) struct listing wanted = { 0 };
	const char *path;
	json_t *text;
	struct hash hash;

	if (hash_equal(listing_hash(found), audit->record->sha256))
		return;
	json_object_foreach (audit->record->files, path, text)
		if (json_is_string(text) &&
		    text_parse_hex(json_string_value(text), json_string_length(text), hash.bytes,
				   sizeof(hash.bytes)))
			listing_add(&wanted, path, hash);
	listing_sort(&wanted);
	/* The record names only so many files; if that is not all, the rest would look added. */
	if (hash_equal(listing_hash(&wanted), audit->record->sha256))
		compare(audit, log, &wanted, found);
	problems_add(audit->problems, audit->ledger_path, audit->record->line,
		     "the files of %s are not those of this crash record", audit->dir);
}

/*
 * A broker that died while sealing left the start of the true listing, perhaps followed by the
 * zeros of a power cut. Anything else is a sealed run that was edited and stripped of its seal.
 */
static void check_unsealed_sums(struct audit *audit, const struct log *log, int folder,
				struct listing *found)
{
	OWNED(buffer) struct buffer sums = { 0 };
	OWNED(buffer) struct buffer actual = { 0 };
	OWNED(listing) struct listing wanted = { 0 };
	OWNED(str) char *path = path_join(audit->dir, SUMS_FILE);

	if (audit->problems->count || !listing_find(found, SUMS_FILE) ||
	    !read_sums(audit, folder, path, &sums))
		return;
	listing_remove(found, SUMS_FILE);
	listing_add_text(found, &actual);
	if (string_starts(buffer_text(&actual), buffer_text(&sums)))
		return;
	if (listing_parse(&wanted, &sums) == 0)
		compare(audit, log, &wanted, found);
	problems_add(audit->problems, path, first_different_line(&sums, &actual),
		     "the run has no seal, and its files are not those that it listed at its end");
}

void audit_run(struct audit *audit)
{
	/* A user may name a scene through a link, but no runs folder holds one. */
	int follow_flag = audit->may_withhold ? 0 : O_NOFOLLOW;
	OWNED(fd) int folder = open(audit->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC | follow_flag);
	OWNED(str) char *log_path = path_join(audit->dir, EVENTS_FILE);
	OWNED(listing) struct listing found = { 0 };
	struct log log = { .path = log_path };

	if (folder < 0) {
		problems_add(audit->problems, audit->dir, 0, "cannot be read as a folder: %m");
		return;
	}
	check_log(audit, &log, folder);
	if (audit->record->state == LEDGER_RUN_OPEN)
		return;
	if (log.read)
		listing_add(&found, EVENTS_FILE, log.hash);
	listing_scan(&found, folder, audit->dir, audit->problems);
	if (audit->record->state == LEDGER_RUN_SEALED)
		check_seal(audit, &log, folder, &found);
	if (audit->record->state == LEDGER_RUN_CRASHED)
		check_crash(audit, &log, &found);
	if (audit->record->state != LEDGER_RUN_SEALED)
		check_unsealed_sums(audit, &log, folder, &found);
}

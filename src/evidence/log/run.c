#include "evidence/log/run.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/chain.h"
#include "evidence/log/listing.h"
#include "evidence/log/lock.h"
#include "evidence/log/stored_name.h"

enum {
	SYNC_INTERVAL_MS = 1000,
	/* Past this many files, syncing the whole file system once is quicker than each by itself.
	 */
	FILES_SYNCED_SINGLY = 32,
};

struct run {
	char id[RUN_ID_SIZE];
	char *dir;
	int folder, log;
	struct ledger ledger;
	bool ledger_synced;

	struct chain chain;
	struct sha256_ctx log_hash;
	uint64_t log_bytes;
	struct timestamp last_ts;
	struct buffer line;
	bool ended; /* the last event is run.end */
	bool unsynced;
	int64_t synced_ms;

	struct listing files;
	struct hash sums_hash;
	run_observer *observer;
	void *observer_context;

	bool finished; /* sealed or failed: `why_finished` answers all further writes */
	struct error why_finished;
};

static void make_id(char id[RUN_ID_SIZE])
{
	int64_t now_us = clock_utc_us();
	time_t seconds = (time_t)(now_us / 1000000);
	struct tm utc;
	uint32_t random;

	random_bytes(&random, sizeof(random));

	size_t length = strftime(id, RUN_ID_SIZE, "%Y%m%d-%H%M%S-", gmtime_r(&seconds, &utc));

	(void)snprintf(id + length, RUN_ID_SIZE - length, "%05x%05x", (unsigned)(now_us % 1000000),
		       random & 0xFFFFF);
}

/* Returns -1 and sets errno on failure. The descriptor can write although the mode is 0444. */
static int create_file(const struct run *run, const char *path)
{
	OWNED(fd)
	int fd =
		openat(run->folder, path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0444);

	return fd >= 0 && fchmod(fd, 0444) == 0 ? MOVE(fd, -1) : -1;
}

static bool make_folder(struct run *run)
{
	if (mkdir(run->dir, 0777) < 0)
		return false;
	run->folder = open(run->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (run->folder < 0 || mkdirat(run->folder, TELEMETRY_FOLDER, 0777) < 0)
		return false;
	run->log = create_file(run, EVENTS_FILE);
	return run->log >= 0 && lock_take(run->log, LOCK_TO_WRITE);
}

static json_t *record_of(const struct run *run)
{
	json_t *members = json_object();

	json_set_text(members, "run", run->id);
	return members;
}

/* The folder and its lock come first, so that a started run is never taken for a deleted one. */
bool run_create(const char *runs_dir, struct run **out, struct error *err)
{
	OWNED(run) struct run *run = memory_new(1, sizeof(*run));

	run->folder = run->log = -1;
	run->synced_ms = clock_now_ms();
	sha256_init(&run->log_hash);
	if (!ledger_open(&run->ledger, runs_dir, err))
		return false;
	make_id(run->id);
	run->dir = path_join(runs_dir, run->id);
	if (!make_folder(run)) {
		error_fill(err, ERR_RECORD_FAILED, "cannot create the run %s: %m", run->dir);
	} else if (ledger_append(&run->ledger, NULL, "run.start", record_of(run), err)) {
		*out = MOVE(run, NULL);
		return true;
	}
	if (run->folder >= 0)
		file_remove_all(AT_FDCWD, run->dir);
	return false;
}

const char *run_id(const struct run *run)
{
	return run->id;
}

const char *run_dir(const struct run *run)
{
	return run->dir;
}

uint64_t run_log_bytes(const struct run *run)
{
	return run->log_bytes;
}

void run_observe(struct run *run, run_observer *observer, void *context)
{
	run->observer = observer;
	run->observer_context = context;
}

static bool is_open(const struct run *run, struct error *err)
{
	if (run->finished)
		*err = run->why_finished;
	return !run->finished;
}

static bool give_up(struct run *run, const struct error *err)
{
	run->finished = true;
	run->why_finished = *err;
	return false;
}

static bool write_failed(struct run *run, const char *path, struct error *err)
{
	error_fill(err, ERR_RECORD_FAILED, "cannot write %s/%s: %m", run->dir, path);
	return give_up(run, err);
}

bool run_sync(struct run *run, struct error *err)
{
	if (!is_open(run, err))
		return false;
	if (!run->ledger_synced && !ledger_sync(&run->ledger, err))
		return give_up(run, err);
	if (run->unsynced && fdatasync(run->log) < 0)
		return write_failed(run, EVENTS_FILE, err);
	run->ledger_synced = true;
	run->unsynced = false;
	run->synced_ms = clock_now_ms();
	return true;
}

static bool check_event(const struct run *run, const char *type, const json_t *members,
			struct error *err)
{
	static const char *const reserved[] = { "seq", "prev", "ts", "type" };

	if ((event_named(type) == EVENT_RUN_START) != (run->chain.seq == 0))
		return error_set(err, ERR_BAD_EVENT, "run.start must be the first event, once");
	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		if (json_object_get(members, reserved[i]))
			return error_set(err, ERR_BAD_EVENT, "a %s event cannot set its own %s",
					 type, reserved[i]);
	return true;
}

/* Whatever is written must be readable again. */
static bool check_line(const struct buffer *text, const char *type, struct error *err)
{
	const struct line line = { text->data, text->length - 1, 0 };
	struct chain_head head;
	struct error why;

	if (line.length > EVENT_LINE_MAX)
		return error_set(err, ERR_EVENT_TOO_LARGE,
				 "a %s event of %zu bytes is past the limit of %lu MiB", type,
				 line.length, EVENT_LINE_MAX >> 20);
	if (!json_check_record(line.bytes, line.length, &why))
		return error_set(err, ERR_EVENT_TOO_LARGE, "a %s event: %s", type, why.message);
	if (!chain_read_head(&line, &head) || !string_is(head.type, type))
		return error_set(err, ERR_BAD_EVENT, "\"%s\" is not a valid type of event", type);
	return true;
}

static json_t *start_members(const struct run *run, const json_t *members)
{
	json_t *start = json_object();

	json_set_integer(start, "format", EVIDENCE_FORMAT);
	json_set_text(start, "id", run->id);
	(void)json_object_update_missing(start, (json_t *)members);
	return start;
}

static void notify(const struct run *run, const char *type, const json_t *members)
{
	OWNED(json) json_t *event = json_object();

	json_set_integer(event, "seq", (int64_t)run->chain.seq - 1);
	json_set_text(event, "ts", run->last_ts.text);
	json_set_text(event, "type", type);
	(void)json_object_update(event, (json_t *)members);
	run->observer(event, run->observer_context);
}

bool run_append(struct run *run, const char *type, const json_t *members, uint64_t *seq,
		struct error *err)
{
	if (!is_open(run, err) || !check_event(run, type, members, err))
		return false;

	OWNED(json) json_t *start = run->chain.seq == 0 ? start_members(run, members) : NULL;
	const json_t *all = start ? start : members;
	struct timestamp ts = clock_timestamp();
	struct chain next = run->chain;

	buffer_truncate(&run->line, 0);
	chain_add_line(&next, &run->line, ts.text, type, all);
	if (!check_line(&run->line, type, err))
		return false;
	if (!file_write_all(run->log, run->line.data, run->line.length))
		return write_failed(run, EVENTS_FILE, err);
	sha256_update(&run->log_hash, run->line.length, (const uint8_t *)run->line.data);
	run->log_bytes += run->line.length;
	if (seq)
		*seq = run->chain.seq;
	run->chain = next;
	run->last_ts = ts;
	run->ended = string_is(type, event_name(EVENT_RUN_END));
	run->unsynced = true;
	if (run->observer)
		notify(run, type, all);
	return clock_now_ms() - run->synced_ms < SYNC_INTERVAL_MS || run_sync(run, err);
}

bool run_record(struct run *run, enum event_type type, const json_t *members, uint64_t *seq,
		struct error *err)
{
	const char *stray = event_find_stray_member(type, members);

	if (stray)
		return error_set(err, ERR_BAD_EVENT, "a %s event has no member '%s'",
				 event_name(type), stray);
	return run_append(run, event_name(type), members, seq, err);
}

static int create_with_folders(const struct run *run, const char *path)
{
	int fd = create_file(run, path);

	if (fd >= 0 || errno != ENOENT)
		return fd;

	OWNED(str) char *folder = path_folder(path);
	struct error ignored;

	return file_make_folders(run->folder, folder, 0777, &ignored) ? create_file(run, path) : -1;
}

/* What to store: `size` bytes at `data`, or if `fd` is not -1 at most that many from there. */
bool run_store(struct run *run, const char *folder, const char *name, const void *data, size_t size,
	       struct stored_file *stored, struct error *err)
{
	if (!is_open(run, err))
		return false;

	OWNED(str) char *path = stored_name(folder, name);
	OWNED(fd) int fd = create_with_folders(run, path);
	struct hash hash = hash_bytes(data, size);

	/* A file system may fold case, or have a tighter idea of a name than ours. */
	if (fd < 0 && (errno == EEXIST || errno == ENOTDIR || errno == ENAMETOOLONG ||
		       errno == EINVAL || errno == EILSEQ)) {
		free(path);
		path = stored_name_hashed(folder, name);
		fd = create_with_folders(run, path);
	}
	if (fd < 0)
		return error_set(err, ERR_RECORD_FAILED, "cannot create %s/%s: %m", run->dir, path);
	if (!file_write_all(fd, data, size) || close(MOVE(fd, -1)) < 0) {
		error_fill(err, ERR_RECORD_FAILED, "cannot write %s/%s: %m", run->dir, path);
		return unlinkat(run->folder, path, 0) == 0 ? false : give_up(run, err);
	}
	listing_add(&run->files, path, hash);
	if (stored) {
		(void)snprintf(stored->path, sizeof(stored->path), "%s", path);
		memcpy(stored->sha256, hash_to_hex(hash).text, sizeof(stored->sha256));
		stored->size = size;
	}
	return true;
}

/* Starting every write before waiting for any lets one commit of the journal serve them all. */
static bool sync_files(const struct run *run)
{
	for (int waiting = 0; waiting <= 1; waiting++) {
		for (size_t i = 0; i < run->files.count; i++) {
			OWNED(fd) int fd = lines_open_plain(run->folder, run->files.files[i].path);

			if (fd < 0 || (waiting && fdatasync(fd) < 0))
				return false;
			if (!waiting)
				(void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
		}
	}
	return fsync(run->folder) == 0;
}

static bool sync_runs(struct run *const *runs, size_t count, struct error *err)
{
	size_t files = 0;

	for (size_t i = 0; i < count; i++)
		files += runs[i]->files.count;
	if (files > FILES_SYNCED_SINGLY)
		return syncfs(runs[0]->folder) == 0 || write_failed(runs[0], SUMS_FILE, err);
	for (size_t i = 0; i < count; i++)
		if (!sync_files(runs[i]))
			return write_failed(runs[i], SUMS_FILE, err);
	return true;
}

static bool write_sums(struct run *run, struct error *err)
{
	OWNED(buffer) struct buffer sums = { 0 };

	if (!is_open(run, err))
		return false;
	if (!run->ended)
		return error_set(err, ERR_BAD_EVENT,
				 "the last event before a seal must be run.end");
	listing_add(&run->files, EVENTS_FILE, hash_finish(&run->log_hash));
	listing_sort(&run->files);
	listing_add_text(&run->files, &sums);
	run->sums_hash = hash_bytes(sums.data, sums.length);

	OWNED(fd) int fd = create_file(run, SUMS_FILE);

	listing_add(&run->files, SUMS_FILE, run->sums_hash);
	return (fd >= 0 && file_write_all(fd, sums.data, sums.length)) ||
	       write_failed(run, SUMS_FILE, err);
}

static bool record_seal(struct run *run, struct error *err)
{
	json_t *seal = record_of(run);

	json_set_text(seal, "sha256", hash_to_hex(run->sums_hash).text);
	return ledger_append(&run->ledger, run->last_ts.text, "run.seal", seal, err) ||
	       give_up(run, err);
}

bool run_seal_many(struct run *const *runs, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (!write_sums(runs[i], err))
			return false;
	/* The files must be on the disk before the seal is, or a power cut would look like an edit.
	 */
	if (!sync_runs(runs, count, err))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!record_seal(runs[i], err))
			return false;
	if (count && !ledger_sync(&runs[0]->ledger, err))
		return give_up(runs[0], err);
	for (size_t i = 0; i < count; i++) {
		lock_release(runs[i]->log);
		runs[i]->finished = true;
		error_fill(&runs[i]->why_finished, ERR_BAD_EVENT, "%s is sealed", runs[i]->dir);
	}
	return true;
}

bool run_seal(struct run *run, struct error *err)
{
	return run_seal_many(&run, 1, err);
}

void run_close(struct run *run)
{
	if (!run)
		return;
	drop_fd(&run->log);
	drop_fd(&run->folder);
	ledger_close(&run->ledger);
	buffer_free(&run->line);
	listing_free(&run->files);
	free(run->dir);
	free(run);
}

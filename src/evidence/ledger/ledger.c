#include "evidence/ledger/ledger.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "evidence/ledger/for_git.h"
#include "evidence/log/chain.h"
#include "evidence/log/lock.h"

static bool fail(const struct ledger *ledger, struct error *err)
{
	return error_set(err, ERR_RECORD_FAILED, "cannot append to %s: %m", ledger->path);
}

bool ledger_open(struct ledger *ledger, const char *runs_dir, struct error *err)
{
	*ledger = (struct ledger){ .fd = -1, .path = path_join(runs_dir, LEDGER_FILE) };
	if (!file_make_folders(AT_FDCWD, runs_dir, 0777, err))
		return false;
	ledger->fd = open(ledger->path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
	return ledger->fd >= 0 || fail(ledger, err);
}

/* A ledger without its id would be of no use to anyone, so a failure leaves the file empty. */
static bool begin(struct ledger *ledger, struct chain *chain, struct error *err)
{
	OWNED(json) json_t *members = json_object();
	OWNED(buffer) struct buffer id = { 0 };
	OWNED(buffer) struct buffer line = { 0 };
	OWNED(str) char *runs_dir = path_folder(ledger->path);
	uint8_t random[LEDGER_ID_SIZE / 2];

	for_git_prepare(runs_dir);
	random_bytes(random, sizeof(random));
	text_add_hex(&id, random, sizeof(random));
	json_set_integer(members, "format", EVIDENCE_FORMAT);
	json_set_text(members, "ledger", id.data);
	chain_add_line(chain, &line, clock_timestamp().text, "ledger.start", members);
	if (file_write_all(ledger->fd, line.data, line.length))
		return true;
	(void)fail(ledger, err);
	return ftruncate(ledger->fd, 0) == 0 ? false : fail(ledger, err);
}

/* Walks back to the last whole record. Sets *end to just after its newline, which may be owed. */
static bool find_last_record(struct ledger *ledger, uint64_t size, struct chain *chain,
			     uint64_t *end, struct error *err)
{
	OWNED(buffer) struct buffer bytes = { 0 };

	for (uint64_t line_end = size;;) {
		struct chain_head head;
		uint64_t start;

		if (!lines_find_start(ledger->fd, line_end, LEDGER_LINE_MAX, &start) ||
		    !lines_read_range(ledger->fd, start, line_end, &bytes))
			return fail(ledger, err);

		const struct line line = { buffer_text(&bytes), bytes.length, start };
		OWNED(json) json_t *record = chain_parse(&line, &head);

		if (record && (line_end < size || string_is(head.type, "torn"))) {
			*chain = chain_after(&line, &head);
			*end = line_end + 1;
			return true;
		}
		if (start == 0)
			return error_set(err, ERR_BAD_LEDGER,
					 "%s holds no whole record; use another runs folder",
					 ledger->path);
		line_end = start - 1;
	}
}

/* Finds what the next record must carry, and adds to `out` whatever has to come before it. */
static bool prepare(struct ledger *ledger, struct chain *chain, struct buffer *out,
		    struct error *err)
{
	OWNED(buffer) struct buffer fragment = { 0 };
	struct stat status;
	uint64_t end;

	if (fstat(ledger->fd, &status) < 0)
		return fail(ledger, err);

	uint64_t size = (uint64_t)status.st_size;

	if (size == 0)
		return begin(ledger, chain, err);
	if (!find_last_record(ledger, size, chain, &end, err))
		return false;
	if (end > size)
		buffer_add_char(out, '\n');
	if (end >= size)
		return true;
	if (!lines_read_range(ledger->fd, end, size, &fragment))
		return fail(ledger, err);
	if (fragment.data[fragment.length - 1] == '\n')
		fragment.length--;
	else
		buffer_add_char(out, '\n');

	OWNED(json) json_t *torn = json_object();

	json_set_text(torn, "sha256", hash_to_hex(hash_bytes(fragment.data, fragment.length)).text);
	chain_add_line(chain, out, clock_timestamp().text, "torn", torn);
	return true;
}

/*
 * A newline without its whole `torn` record would make the fragment look like an edited line, or
 * like a record after all. Readers wait for the lock, so none has seen what is taken back.
 */
static bool write_records(struct ledger *ledger, const struct buffer *out, struct error *err)
{
	off_t size = lseek(ledger->fd, 0, SEEK_END);

	if (size >= 0 && file_write_all(ledger->fd, out->data, out->length))
		return true;
	(void)fail(ledger, err);
	if (size >= 0 && *buffer_text(out) == '\n' && ftruncate(ledger->fd, size) < 0)
		return error_wrap(err, "a part of a repair is left");
	return false;
}

bool ledger_append(struct ledger *ledger, const char *ts, const char *type, json_t *members,
		   struct error *err)
{
	OWNED(json) json_t *owned = members;
	OWNED(buffer) struct buffer out = { 0 };
	struct chain chain = { 0 };

	if (!lock_take(ledger->fd, LOCK_TO_WRITE))
		return error_set(
			err, ERR_RECORD_FAILED,
			"cannot lock %s: %m; the runs folder needs a file system with locks",
			ledger->path);

	bool done = prepare(ledger, &chain, &out, err);

	if (done && type)
		chain_add_line(&chain, &out, ts ? ts : clock_timestamp().text, type, owned);
	done = done && write_records(ledger, &out, err);
	lock_release(ledger->fd);
	return done;
}

bool ledger_mend(struct ledger *ledger, struct error *err)
{
	return ledger_append(ledger, NULL, NULL, NULL, err);
}

bool ledger_sync(struct ledger *ledger, struct error *err)
{
	return fdatasync(ledger->fd) == 0 || fail(ledger, err);
}

void ledger_close(struct ledger *ledger)
{
	drop_fd(&ledger->fd);
	free(ledger->path);
	*ledger = LEDGER_CLOSED;
}

static char *skim_value(const struct line *line, const char *key)
{
	const char *start = memmem(line->bytes, line->length, key, strlen(key));

	if (!start)
		return NULL;
	start += strlen(key);

	const char *end = memchr(start, '"', line->length - (size_t)(start - line->bytes));

	return end ? string_copy_bytes(start, (size_t)(end - start)) : NULL;
}

bool ledger_skim(const char *runs_dir, uint64_t offset, const char *type, ledger_visitor *visit,
		 void *context)
{
	OWNED(str) char *path = path_join(runs_dir, LEDGER_FILE);
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	OWNED(lines)
	struct lines lines = { .fd = fd, .max_length = LEDGER_LINE_MAX, .offset = offset };
	const char *key = string_is(type, "ledger.child") ? "\"path\":\"" : "\"run\":\"";
	struct chain_head head;
	struct line line;

	while (fd >= 0 && lines_next(&lines, &line) == LINE_WHOLE) {
		if (!chain_read_head(&line, &head) || !string_is(head.type, type))
			continue;

		OWNED(str) char *value = skim_value(&line, key);

		if (value)
			visit(context, value);
	}
	return fd >= 0;
}

void ledger_collect(void *set, const char *value)
{
	(void)json_object_set_new_nocheck(set, value, json_true());
}

struct search {
	const char *wanted;
	bool found;
};

static void compare(void *context, const char *value)
{
	struct search *search = context;

	search->found = search->found || string_is(value, search->wanted);
}

bool ledger_mentions(const char *runs_dir, const char *type, const char *value)
{
	struct search search = { .wanted = value };

	return ledger_skim(runs_dir, 0, type, compare, &search) && search.found;
}

bool ledger_child_path_is_valid(const char *path)
{
	for (size_t depth = 0; path && depth < CHILD_DEPTH_MAX; depth++) {
		const char *part = path;

		while (isalnum((unsigned char)*path) || (*path && strchr("._-", *path)))
			path++;
		if (path == part || *part == '.')
			return false;
		if (*path != '/')
			return !*path;
		path++;
	}
	return false;
}

bool ledger_find_parent(const char *runs_dir, char **parent_dir, char **child_path)
{
	OWNED(str) char *whole = path_resolve(runs_dir);

	for (size_t at = strlen(whole); at-- > 0;) {
		if (whole[at] != '/')
			continue;
		if (!ledger_child_path_is_valid(whole + at + 1))
			return false;

		OWNED(str) char *folder = string_copy_bytes(whole, at ? at : 1);

		if (ledger_mentions(folder, "ledger.child", whole + at + 1)) {
			*parent_dir = MOVE(folder, NULL);
			*child_path = string_copy(whole + at + 1);
			return true;
		}
	}
	return false;
}

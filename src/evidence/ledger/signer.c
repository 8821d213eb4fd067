#include "evidence/ledger/signer.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "evidence/ledger/commit.h"
#include "evidence/ledger/for_git.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/lock.h"

enum { KEY_FILE_MAX = 1024 };

char *signer_key_path(void)
{
	return paths_config("signing.key");
}

/* A link, unlike a rename, cannot replace a key that another `anchor` has just made. */
static bool make_key(const char *path, bool *made, struct error *err)
{
	OWNED(str) char *folder = path_folder(path);
	OWNED(str) char *draft = string_format("%s.XXXXXX", path);
	OWNED(buffer) struct buffer text = { 0 };
	struct note_secret secret;

	if (!file_make_folders(AT_FDCWD, folder, 0700, err))
		return false;
	random_bytes(&secret, sizeof(secret));
	text_add_hex(&text, &secret, sizeof(secret));
	buffer_add_char(&text, '\n');

	OWNED(fd) int fd = mkostemp(draft, O_CLOEXEC);

	*made = fd >= 0 && fchmod(fd, 0600) == 0 && file_write_all(fd, text.data, text.length) &&
		fsync(fd) == 0 && link(draft, path) == 0;

	bool present = *made || errno == EEXIST ||
		       error_set(err, ERR_IO, "cannot make the signing key %s: %m", path);

	(void)unlink(draft);
	return present;
}

static bool load_key(const char *path, struct note_secret *secret, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct stat status;

	if (!file_read(AT_FDCWD, path, KEY_FILE_MAX, &text, err))
		return false;
	if (stat(path, &status) == 0 && (status.st_mode & (S_IRWXG | S_IRWXO)))
		return error_set(err, ERR_BAD_SIGNING_KEY,
				 "others have access to %s; run chmod 600 on it", path);
	if (!text_parse_hex(buffer_text(&text), strcspn(buffer_text(&text), "\r\n"), secret,
			    sizeof(*secret)))
		return error_set(err, ERR_BAD_SIGNING_KEY,
				 "%s is not 64 hex digits; restore it from a backup", path);
	return true;
}

/* `last` is the anchor that the new one will follow, or NULL. */
static bool get_key(const struct anchors *anchors, const struct anchor *last,
		    struct note_secret *secret, bool *made, struct error *err)
{
	OWNED(str) char *path = signer_key_path();

	if (!last && !file_exists(AT_FDCWD, path) && !make_key(path, made, err))
		return false;
	if (!last || file_exists(AT_FDCWD, path)) {
		if (!load_key(path, secret, err))
			return false;

		struct note_key key = note_key_of(secret, "");

		if (!last || note_key_equal(&key, &last->key))
			return true;
	}
	return error_set(err, ERR_KEY_CHANGED,
			 "%s:%" PRIu64
			 " was signed by a key that is not at %s; restore that key, or "
			 "start a new series with another --host or --anchors",
			 anchors->path, last->line, path);
}

static bool name_host(struct anchor *anchor, const char *host, struct error *err)
{
	char own[HOST_NAME_MAX + 1] = "";

	if (host && !anchors_host_is_valid(host))
		return error_set(err, ERR_BAD_VALUE,
				 "the host name \"%s\" is not 1 to 64 letters, digits and ._-; "
				 "give another with --host",
				 host);
	if (!host && gethostname(own, sizeof(own)) < 0)
		return error_set(err, ERR_IO, "cannot get this machine's name: %m; give --host");
	/* The kernel takes any bytes, or none. Its own default is "(none)". */
	for (char *at = own; *at; at++)
		if (!anchors_host_is_valid((char[]){ *at, '\0' }))
			*at = '_';
	(void)snprintf(anchor->host, sizeof(anchor->host), "%s", host ?: (*own ? own : "_"));
	return true;
}

static bool find_ledger(const char *runs_dir, struct error *err)
{
	OWNED(str) char *path = path_join(runs_dir, LEDGER_FILE);
	struct stat status;

	return (stat(path, &status) == 0 && status.st_size > 0) ||
	       error_set(err, ERR_NOT_FOUND, "%s has no ledger yet; give the folder of the runs",
			 runs_dir);
}

static bool load_ledger(const char *runs_dir, struct ledger_view *view, struct error *err)
{
	OWNED(problems) struct problems problems = { 0 };

	ledger_view_free(view);
	return ledger_view_load(view, runs_dir, &problems) ||
	       problems_none(&problems, ERR_BAD_LEDGER, err);
}

static bool check_consistent(const struct anchors *anchors, const struct ledger_view *view,
			     struct error *err)
{
	OWNED(problems) struct problems problems = { 0 };
	const struct anchor *widest;

	return anchors_check_ledger(anchors, view, NULL, &widest, &problems) ||
	       problems_none(&problems, ERR_LEDGER_INCONSISTENT, err);
}

static bool check_succession(const struct signer_request *request, const struct anchor *last,
			     struct anchor *anchor, struct error *err)
{
	if (!last || string_is(last->ledger, anchor->ledger))
		return true;
	if (!request->new_ledger)
		return error_set(err, ERR_LEDGER_REPLACED,
				 "%s does not hold the ledger that %s:%" PRIu64
				 " anchors; restore it, "
				 "or give --new-ledger to record that its runs are given up",
				 request->runs_dir, request->anchors_path, last->line);
	memcpy(anchor->replaces, last->ledger, sizeof(anchor->replaces));
	return true;
}

/* The lock lasts until the new line is written, so no two anchors are made in ignorance. */
static bool open_anchors(const char *path, int *fd, struct anchors *anchors, struct error *err)
{
	OWNED(str) char *folder = path_folder(path);
	OWNED(problems) struct problems problems = { 0 };

	if (!file_make_folders(AT_FDCWD, folder, 0777, err))
		return false;
	*fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	if (*fd < 0 || !lock_take(*fd, LOCK_TO_WRITE))
		return error_set(err, ERR_IO, "cannot append to %s: %m", path);
	return anchors_load(anchors, path, NULL, &problems, err) &&
	       problems_none(&problems, ERR_BAD_ANCHORS, err);
}

static bool append_anchor(int fd, const char *path, const json_t *anchor, struct error *err)
{
	OWNED(buffer) struct buffer line = { 0 };
	off_t size = lseek(fd, 0, SEEK_END);
	char last = '\n';

	if (size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n')
		buffer_add_char(&line, '\n');
	json_add_compact(&line, anchor);
	buffer_add_char(&line, '\n');
	if (file_write_all(fd, line.data, line.length) && fdatasync(fd) == 0)
		return true;
	error_fill(err, ERR_RECORD_FAILED, "cannot append to %s: %m", path);
	return ftruncate(fd, size) == 0 ? false : error_wrap(err, "a part of a line is left");
}

/* Lines that a power cut could still take away must not be signed. */
static bool sync_ledger(const char *runs_dir, struct error *err)
{
	OWNED(ledger) struct ledger ledger = LEDGER_CLOSED;

	return ledger_open(&ledger, runs_dir, err) && ledger_sync(&ledger, err);
}

bool signer_anchor(const struct signer_request *request, struct signer_result *result,
		   struct error *err)
{
	OWNED(ledger_view) struct ledger_view view = { 0 };
	OWNED(anchors) struct anchors anchors = { 0 };
	OWNED(problems) struct problems problems = { 0 };
	OWNED(fd) int fd = -1;
	struct anchor *anchor = &result->anchor;
	struct note_secret secret;

	*result = (struct signer_result){ 0 };
	anchor_name_runs(anchor, request->runs_dir);
	if (!name_host(anchor, request->host, err) || !find_ledger(request->runs_dir, err) ||
	    !open_anchors(request->anchors_path, &fd, &anchors, err) ||
	    !load_ledger(request->runs_dir, &view, err))
		return false;
	if (!anchors_check_series(&anchors, view.id, &problems))
		return problems_none(&problems, ERR_BAD_ANCHORS, err);

	const struct anchor *last = anchors_last_in_series(&anchors, anchor);

	memcpy(anchor->ledger, view.id, sizeof(anchor->ledger));
	if (!check_consistent(&anchors, &view, err) ||
	    !check_succession(request, last, anchor, err) ||
	    !get_key(&anchors, last, &secret, &result->made_key, err) ||
	    !commit_all(request->runs_dir, &view, &result->crashes, err) ||
	    !load_ledger(request->runs_dir, &view, err) ||
	    !check_consistent(&anchors, &view, err) || !sync_ledger(request->runs_dir, err))
		return false;
	if (!string_is(anchor->ledger, view.id))
		return error_set(err, ERR_LEDGER_REPLACED, "%s was replaced just now", view.path);
	for_git_prepare(request->runs_dir); /* an earlier release may have made the folder */
	anchor->size = view.tree.size;
	anchor->root = merkle_root(&view.tree, anchor->size);
	memcpy(anchor->time, clock_timestamp().text, sizeof(anchor->time));

	OWNED(json) json_t *line = anchor_sign(anchor, &secret);

	return append_anchor(fd, request->anchors_path, line, err);
}

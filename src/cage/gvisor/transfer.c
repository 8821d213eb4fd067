/* The keeper's errands: files into the guest and out of it, and the list of the system's changes.
 */
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/json.h"
#include "cage/command.h"
#include "cage/gvisor/entries.h"
#include "cage/gvisor/guest.h"
#include "cage/gvisor/witness/witness.h"

/* For the list of changes. The commands are dead by then, unless the guest kernel has been taken.
 */
#define PATIENCE_MS 30000
#define PATIENCE_WHEN_INTERRUPTED_MS 5000
#define LOOK_EVERY_MS 50

struct errand {
	enum wire_kind kind;
	const char *path;
	int file;
	int reply;
};

static void drop_errand(struct errand *errand)
{
	drop_fd(&errand->file);
	drop_fd(&errand->reply);
}

/* The guest can neither grow it, nor shrink it under us. */
static int open_to_fill(size_t max_bytes)
{
	OWNED(fd) int file = memfd_create("entries", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (file < 0 || ftruncate(file, (off_t)max_bytes) < 0 ||
	    fcntl(file, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
		return -1;
	return MOVE(file, -1);
}

static bool send_errand(const struct jail *jail, struct errand *errand, struct error *err)
{
	const struct wire_note note = { .kind = errand->kind };
	OWNED(buffer) struct buffer message = { 0 };
	int pair[2];

	if (!jail->guest)
		return error_set(err, ERR_FILE_ERROR, "only the boundary gvisor reaches %.300s",
				 errand->path);
	if (!jail_is_alive(jail))
		return error_set(err, ERR_JAIL_ENDED, "the jail has ended");
	if (errand->file < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return error_set(err, ERR_IO, "cannot reach the guest: %m");

	OWNED(fd) int theirs = pair[1];

	errand->reply = pair[0];
	buffer_add(&message, &note, sizeof(note));
	buffer_add_text(&message, errand->path);
	if (!commands_send(jail, jail->guest->keeper, message.data, message.length,
			   (int[]){ errand->file, theirs }, 2))
		return error_set(err, ERR_JAIL_ENDED, "cannot reach the guest: %m");
	return true;
}

/* `filled`, if not NULL, gets what the guest wrote. */
static bool take_outcome(const struct errand *errand, struct buffer *filled, struct error *err)
{
	struct guest_outcome outcome;

	if (recv(errand->reply, &outcome, sizeof(outcome), MSG_DONTWAIT) != sizeof(outcome))
		return error_set(err, ERR_JAIL_ENDED, "the guest gave no answer");
	if (outcome.failed_errno != 0)
		return error_set(err, ERR_FILE_ERROR, "%.*s: %s", (int)sizeof(outcome.path),
				 outcome.path, strerror(outcome.failed_errno));
	if (!filled)
		return true;

	off_t room = lseek(errand->file, 0, SEEK_END);
	size_t size = outcome.filled_bytes;

	if (room < 0 || size > (size_t)room ||
	    pread(errand->file, buffer_reserve(filled, size), size, 0) != (ssize_t)size)
		return error_set(err, ERR_FILE_ERROR, "cannot read the guest's answer");
	buffer_commit(filled, size);
	return true;
}

static void on_reply(void *context, short revents)
{
	(void)revents;
	*(bool *)context = true;
}

/* The jail's own clock bounds the wait. */
static bool run_errand(struct jail *jail, struct errand *errand, struct buffer *filled,
		       struct error *err)
{
	bool done = false;

	if (!send_errand(jail, errand, err))
		return false;

	struct watch *watch = loop_watch(jail->loop, errand->reply, POLLIN, on_reply, &done);

	(void)loop_wait(jail->loop, &done, CLOCK_NEVER);
	watch_cancel(watch);
	return take_outcome(errand, filled, err);
}

static bool check_path(const char *path, struct error *err)
{
	if (path[0] != '/' || !tree_path_is_valid(path + 1) || strlen(path) >= PATH_MAX / 2)
		return error_set(err, ERR_FILE_ERROR,
				 "'%.200s' must be an absolute path with no '.', '..' or final '/'",
				 path);
	return true;
}

/* `cleared` is removed first, unless it is "". */
static bool put_entries(struct jail *jail, const char *cleared, const struct buffer *entries,
			struct error *err)
{
	OWNED(errand) struct errand errand = { NOTE_PUT, cleared, entries_to_file(entries), -1 };

	return run_errand(jail, &errand, NULL, err);
}

static bool put(struct jail *jail, const char *path, const struct tree *files, bool replaces,
		struct error *err)
{
	OWNED(buffer) struct buffer entries = { 0 };

	if (!check_path(path, err))
		return false;
	entries_add_tree(&entries, path, files);
	return put_entries(jail, replaces ? path : "", &entries, err);
}

bool jail_put(struct jail *jail, const char *path, const struct tree *files, struct error *err)
{
	return put(jail, path, files, true, err);
}

bool jail_put_over(struct jail *jail, const char *path, const struct tree *files, struct error *err)
{
	return put(jail, path, files, false, err);
}

bool jail_get(struct jail *jail, const char *path, size_t max_bytes, struct tree *files,
	      struct error *err)
{
	OWNED(errand) struct errand errand = { NOTE_GET, path, open_to_fill(max_bytes), -1 };
	OWNED(buffer) struct buffer entries = { 0 };

	return check_path(path, err) && run_errand(jail, &errand, &entries, err) &&
	       (entries.length == 0 ||
		entries_read_tree(entries.data, entries.length, path_name(path), files, err));
}

static void add_to_vault(struct buffer *entries, const struct tree *files, uint32_t owner)
{
	for (size_t i = 0; i < files->count; i++) {
		OWNED(str) char *path = path_join(JAIL_VAULT, files->entries[i].path);

		entries_add_file(
			entries, &files->entries[i], path,
			(struct guest_entry){ .flags = ENTRY_OWNED, .uid = owner, .gid = owner });
	}
}

bool jail_fill_vault(struct jail *jail, const struct tree *guarded, const struct tree *plain,
		     struct error *err)
{
	OWNED(buffer) struct buffer entries = { 0 };

	add_to_vault(&entries, plain, 0);
	add_to_vault(&entries, guarded, GUEST_KEEPER_ID);
	return put_entries(jail, JAIL_VAULT, &entries, err);
}

json_t *jail_peek_system(struct jail *jail)
{
	OWNED(errand)
	struct errand errand = { NOTE_PEEK_CHANGES, "", open_to_fill(GUEST_MAX_CHANGES_BYTES), -1 };
	OWNED(buffer) struct buffer entries = { 0 };
	struct error ignored;
	json_t *changes = run_errand(jail, &errand, &entries, &ignored)
				  ? entries_read_changes(entries.data, entries.length)
				  : NULL;

	return changes ?: json_pack("{s:b, s:[]}", "complete", false, "changes");
}

bool guest_settle_workspace(struct jail *jail, struct error *err)
{
	const struct buffer *owners = &jail->guest->workspace_owners;

	return owners->length == 0 || put_entries(jail, "", owners, err);
}

/* The loop is stopped at the end of every run, so only its lookout can tell of the operator. */
static void await_changes(struct jail *jail, int reply)
{
	int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;

	while (clock_now_ms() < deadline_ms && !tracer_await(jail, reply, LOOK_EVERY_MS)) {
		int64_t soon_ms = clock_now_ms() + PATIENCE_WHEN_INTERRUPTED_MS;

		if (soon_ms < deadline_ms && loop_is_interrupted(jail->loop))
			deadline_ms = soon_ms;
	}
}

void guest_save_changes(struct jail *jail)
{
	struct guest *guest = jail->guest;

	if (!guest->has_root || MOVE(guest->changes_were_asked, true))
		return;

	OWNED(errand)
	struct errand errand = { NOTE_LIST_CHANGES, "", open_to_fill(GUEST_MAX_CHANGES_BYTES), -1 };
	OWNED(buffer) struct buffer entries = { 0 };
	struct error ignored;

	jail_kill_commands(jail);
	if (!send_errand(jail, &errand, &ignored))
		return;
	await_changes(jail, errand.reply);
	if (take_outcome(&errand, &entries, &ignored))
		guest->changes = entries_read_changes(entries.data, entries.length);
}

json_t *jail_system_changes(struct jail *jail)
{
	if (!jail->guest || !jail->guest->has_root)
		return NULL;
	jail_kill(jail);
	return json_incref(jail->guest->changes)
		       ?: json_pack("{s:b, s:[]}", "complete", false, "changes");
}

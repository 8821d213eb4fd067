#include "broker/guard/approval_desk.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/account.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/refresh.h"
#include "evidence/log/lines.h"

#define DESK_PREFIX ".pending-"
/* An act's arguments as sent and as meant, and its command once more. */
#define QUESTION_LIMIT (64 * MIB)
/* JSON can take six bytes for one. */
#define ANSWER_LIMIT (8 * APPROVAL_REASON_LIMIT)

const char *const approval_decision_names[] = {
	[APPROVAL_DENY] = "deny", [APPROVAL_ALLOW] = "allow", [APPROVAL_HALT] = "halt", NULL
};

static const char *const usual_reasons[] = {
	[APPROVAL_DENY] = "A person denied this.",
	[APPROVAL_ALLOW] = NULL,
	[APPROVAL_HALT] = "A person halted the run.",
};

static const char *const place_names[] = {
	[APPROVAL_AT_TERMINAL] = "terminal",
	[APPROVAL_BY_COMMAND] = "command",
	[APPROVAL_IN_DASHBOARD] = "dashboard",
	NULL,
};

void drop_approval(struct approval *approval)
{
	free(approval->reason);
	free(approval->by);
	*approval = (struct approval){ 0 };
}

char *approval_desk_path(const char *runs, const char *id)
{
	return string_format("%s/" DESK_PREFIX "%s", runs, id);
}

static char *path_of(const char *desk, int64_t seq, const char *kind)
{
	return string_format("%s/%" PRId64 ".%s", desk, seq, kind);
}

static int64_t seq_of(const json_t *question)
{
	return json_get_integer(question, "seq", -1);
}

/* NULL unless it is a plain file that holds a JSON object. `owner` may be NULL. */
static json_t *read_object(const char *path, size_t max_bytes, uid_t *owner)
{
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *value = NULL;
	struct error ignored;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    !file_read_fd(fd, path, max_bytes, &text, &ignored) ||
	    !json_parse(buffer_text(&text), text.length, &value, &ignored) ||
	    !json_is_object(value))
		return NULL;
	if (owner)
		*owner = status.st_uid;
	return MOVE(value, NULL);
}

static int index_in(const char *const *names, const char *name)
{
	for (int i = 0; names[i]; i++)
		if (string_is(names[i], name))
			return i;
	return -1;
}

/* With `nonce` NULL, an answer to any question of that number will do. */
static bool read_answer(const char *desk, int64_t seq, const char *nonce, struct approval *answer)
{
	OWNED(str) char *path = path_of(desk, seq, "answer");
	uid_t owner = 0;

	refresh_path(path);

	OWNED(json) json_t *note = read_object(path, ANSWER_LIMIT, &owner);
	int decision = index_in(approval_decision_names, json_get_text(note, "decision"));
	int place = index_in(place_names, json_get_text(note, "place"));

	if (decision < 0 || place < 0 || (nonce && !string_is(json_get_text(note, "nonce"), nonce)))
		return false;

	const char *reason = json_get_text_or(note, "reason", usual_reasons[decision]);
	const struct passwd *user = account_numbered(owner);

	*answer = (struct approval){
		.decision = (enum approval_decision)decision,
		.reason = reason ? string_copy(reason) : NULL,
		.by = user ? string_format("%s:%s", place_names[place], user->pw_name)
			   : string_format("%s:%lu", place_names[place], (unsigned long)owner),
	};
	return true;
}

bool approval_read(const char *desk, const json_t *question, struct approval *answer)
{
	return read_answer(desk, seq_of(question), json_get_text(question, "nonce"), answer);
}

static bool has(const char *desk, int64_t seq, const char *kind)
{
	OWNED(str) char *path = path_of(desk, seq, kind);

	return file_exists(AT_FDCWD, path);
}

static int compare_numbers(const void *a, const void *b)
{
	int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;

	return (left > right) - (left < right);
}

json_t *approval_list_seqs(const struct run_ref *run)
{
	OWNED(str) char *desk = approval_desk_path(run->runs_dir, run->id);
	OWNED(names) struct names names = { 0 };
	json_t *list = json_array();
	struct error ignored;

	if (!file_list(AT_FDCWD, desk, &names, &ignored) || !run_is_live(run->dir))
		return list;

	OWNED(memory) int64_t *seqs = memory_new(names.count, sizeof(*seqs));
	size_t count = 0;

	for (size_t i = 0; i < names.count; i++) {
		char *dot = strchr(names.items[i], '.');

		if (!string_is(dot, ".question"))
			continue;
		*dot = '\0';
		if (units_parse_integer(names.items[i], 0, INT64_MAX, &seqs[count], &ignored) &&
		    !has(desk, seqs[count], "answer"))
			count++;
	}
	qsort(seqs, count, sizeof(*seqs), compare_numbers);
	for (size_t i = 0; i < count; i++)
		json_push(list, json_integer(seqs[i]));
	return list;
}

json_t *approval_summary_json(const struct run_ref *run, const struct run_summary *summary)
{
	OWNED(json) json_t *seqs = summary->state == RUN_RUNNING ? approval_list_seqs(run) : NULL;
	json_t *row = run_summary_json(run, summary);

	if (json_array_size(seqs))
		json_put(row, "pending", json_incref(seqs));
	return row;
}

void approval_list_runs(const char *runs_dir, struct run_list *list)
{
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	if (!file_list(AT_FDCWD, runs_dir, &names, &ignored))
		return;
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];

		if (!string_starts(name, DESK_PREFIX) ||
		    !run_id_is_valid(name + strlen(DESK_PREFIX)))
			continue;

		OWNED(str) char *dir = path_join(runs_dir, name + strlen(DESK_PREFIX));
		OWNED(run_ref) struct run_ref run = runs_ref_at(dir);
		OWNED(json) json_t *seqs = approval_list_seqs(&run);

		if (json_array_size(seqs))
			*ARRAY_PUSH(list->runs, list->count) = MOVE(run, (struct run_ref){ 0 });
	}
}

json_t *approval_list(const struct run_ref *run)
{
	OWNED(json) json_t *seqs = approval_list_seqs(run);
	json_t *list = json_array(), *question;
	struct error ignored;

	for (size_t i = 0; i < json_array_size(seqs); i++)
		if (approval_find(run, json_integer_value(json_array_get(seqs, i)), &question,
				  &ignored))
			json_push(list, question);
	return list;
}

char *approval_announce(const struct run_ref *run, int64_t seq)
{
	return string_format("Act %" PRId64
			     " waits for a person. See it with: agent-cage pending %s",
			     seq, run->dir);
}

static bool check_unanswered(const struct run_ref *run, const char *desk, int64_t seq,
			     struct error *err)
{
	OWNED(approval) struct approval first = { 0 };
	/* Before it is read, or an answer that came in between would pass for a foreclosure. */
	bool is_taken = has(desk, seq, "answer");

	if (read_answer(desk, seq, NULL, &first))
		return error_set(err, ERR_ALREADY_ANSWERED,
				 "act %" PRId64 " of %s has its answer: %s, by %s", seq, run->id,
				 approval_decision_names[first.decision], first.by);
	if (!run_is_live(run->dir))
		return error_set(err, ERR_RUN_NOT_LIVE, "%s is not running", run->id);
	if (is_taken)
		return error_set(err, ERR_NOT_PENDING,
				 "act %" PRId64 " of %s waits no longer, and was not applied", seq,
				 run->id);
	return true;
}

bool approval_find(const struct run_ref *run, int64_t seq, json_t **out, struct error *err)
{
	OWNED(str) char *desk = approval_desk_path(run->runs_dir, run->id);
	OWNED(str) char *path = path_of(desk, seq, "question");
	OWNED(json) json_t *question = read_object(path, QUESTION_LIMIT, NULL);

	if (!check_unanswered(run, desk, seq, err))
		return false;
	if (!question && access(path, R_OK) < 0 && errno != ENOENT)
		return error_set(err, ERR_UNREADABLE, "%s: %m", path);
	if (seq_of(question) != seq || !json_get_text(question, "nonce"))
		return error_set(err, ERR_NOT_PENDING,
				 "no act %" PRId64 " waits in %s; 'agent-cage pending' lists those "
				 "that do",
				 seq, run->id);
	*out = MOVE(question, NULL);
	return true;
}

/* Whole, and only if there is none: of two that try at once, one fails with errno EEXIST. */
static bool place_answer(const char *desk, int64_t seq, const json_t *note)
{
	OWNED(str) char *path = path_of(desk, seq, "answer");
	OWNED(buffer) struct buffer text = { 0 };
	unsigned long long unique;
	struct error ignored;

	random_bytes(&unique, sizeof(unique));
	json_add_compact(&text, note);

	OWNED(str) char *draft = string_format("%s.%llx.tmp", path, unique);

	if (!file_create(AT_FDCWD, draft, 0644, text.data, text.length, &ignored))
		return false;

	/* NFS has only the first, and some file systems only the second. */
	bool placed = link(draft, path) == 0 ||
		      (errno != EEXIST &&
		       renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0);
	int saved = errno;

	(void)unlink(draft);
	errno = saved;
	return placed;
}

bool approval_answer(const struct run_ref *run, const json_t *question,
		     enum approval_decision decision, const char *reason, enum approval_place place,
		     struct error *err)
{
	OWNED(str) char *desk = approval_desk_path(run->runs_dir, run->id);
	OWNED(json)
	json_t *note = json_pack("{s:s, s:s}", "decision", approval_decision_names[decision],
				 "place", place_names[place]);
	int64_t seq = seq_of(question);

	if (reason && strlen(reason) > APPROVAL_REASON_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "the reason is longer than the limit of %s",
				 units_format_size(APPROVAL_REASON_LIMIT).text);
	json_set_text(note, "nonce", json_get_text(question, "nonce"));
	json_set_text(note, "reason", reason && reason[0] ? reason : NULL);
	if (!check_unanswered(run, desk, seq, err))
		return false;
	if (place_answer(desk, seq, note))
		return true;
	error_fill(err, ERR_IO, "cannot leave an answer in %s: %m", desk);
	return check_unanswered(run, desk, seq, err) && error_false();
}

void approval_foreclose(const char *desk, const json_t *question)
{
	OWNED(json) json_t *nothing = json_object();

	(void)place_answer(desk, seq_of(question), nothing);
}

void approval_withdraw(const char *desk, const json_t *question)
{
	OWNED(str) char *path = path_of(desk, seq_of(question), "question");

	(void)unlink(path);
}

/* Others may read where they can read the run. Only the runs folder's own group may also write. */
static bool make_desk(const char *desk, const char *run_dir, struct error *err)
{
	OWNED(str) char *runs = path_folder(desk);
	struct stat of_runs, of_run;

	if (stat(runs, &of_runs) < 0 || stat(run_dir, &of_run) < 0 || mkdir(desk, 0700) < 0)
		return error_set(err, ERR_IO, "cannot make the folder %s: %m", desk);

	mode_t mode = 0700 | (of_runs.st_mode & of_run.st_mode & 0075);

	if (of_run.st_gid != of_runs.st_gid)
		mode &= ~(mode_t)S_IWGRP;
	/* Sticky, so that nobody can take back or replace another's answer, or a question. */
	(void)chmod(desk, mode | S_ISVTX);
	return true;
}

static bool is_ours(const char *desk)
{
	struct stat status;

	return lstat(desk, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

bool approval_post(const char *desk, const char *run_dir, const json_t *question, struct error *err)
{
	OWNED(str) char *path = path_of(desk, seq_of(question), "question");
	OWNED(str) char *early = path_of(desk, seq_of(question), "answer");
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, question);
	if (text.length > QUESTION_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "the act is too large to be shown");
	if (!json_check_record(text.data, text.length, err) ||
	    !(is_ours(desk) || make_desk(desk, run_dir, err)))
		return false;
	(void)unlink(early);
	return file_replace(AT_FDCWD, path, 0644, text.data, text.length, err);
}

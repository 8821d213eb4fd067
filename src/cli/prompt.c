#include "cli/prompt.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <termios.h>

#include "base/text.h"
#include "broker/guard/approval_desk.h"
#include "cli/question.h"

#define TICK_MS 50
/* Keys that were meant for the act before must not fall on this one. */
#define DEAF_MS 750
#define WORDS "Allow it? y = allow, n [REASON] = deny, h [REASON] = halt the run: "

struct prompt {
	struct episode *episode;
	struct progress *progress;
	bool has_own_progress; /* the run is quiet */
	struct watch *tick;
	int keys;	   /* the terminal, not blocking; or -1 */
	json_t *told;	   /* the numbers of the questions that were announced, as keys */
	json_t *question;  /* the one on the screen, or NULL */
	int64_t listen_ms; /* when it starts to take keys; CLOCK_NEVER until all is printed */
	bool listens;
	struct buffer line;
};

/* Takes ownership of `text`, which may hold a stranger's names. */
static void say_line(struct prompt *prompt, char *text)
{
	OWNED(buffer) struct buffer line = { 0 };

	text_add_printable(&line, text, strlen(text), TEXT_ONE_LINE);
	buffer_add_char(&line, '\n');
	progress_say(prompt->progress, line.data);
	free(text);
}

/* A terminal that does not control us has no foreground to be out of. */
static bool has_keys(const struct prompt *prompt)
{
	pid_t foreground = prompt->keys < 0 ? 0 : tcgetpgrp(prompt->keys);

	return prompt->keys >= 0 && (foreground < 0 || foreground == getpgrp());
}

/* After ^Z and `fg`, the screen and the keys have been the shell's. */
static bool was_suspended(void)
{
	sigset_t set;

	(void)sigemptyset(&set);
	(void)sigaddset(&set, SIGCONT);
	return sigtimedwait(&set, NULL, &(struct timespec){ 0 }) == SIGCONT;
}

static void take_down(struct prompt *prompt)
{
	if (MOVE(prompt->listens, false))
		progress_say(prompt->progress, "\n");
	json_decref(MOVE(prompt->question, NULL));
	progress_release(prompt->progress);
}

static void put_up(struct prompt *prompt, const struct run_ref *run, int64_t seq)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	if (!approval_find(run, seq, &prompt->question, &ignored))
		return;
	buffer_add_char(&text, '\n');
	question_add_text(&text, prompt->question, STDERR_FILENO);
	progress_say(prompt->progress, text.data);
	progress_hold(prompt->progress);
	prompt->listen_ms = CLOCK_NEVER;
}

static void start_listening(struct prompt *prompt)
{
	(void)tcflush(prompt->keys, TCIFLUSH);
	buffer_truncate(&prompt->line, 0);
	progress_say(prompt->progress, WORDS);
	prompt->listens = true;
}

/* "yes, but…" is no plain yes, so only a refusal can have more words. */
static bool read_answer(const char *line, enum approval_decision *decision, const char **reason)
{
	static const struct {
		const char *word;
		enum approval_decision decision;
	} words[] = {
		{ "y", APPROVAL_ALLOW }, { "yes", APPROVAL_ALLOW }, { "n", APPROVAL_DENY },
		{ "no", APPROVAL_DENY }, { "h", APPROVAL_HALT },    { "halt", APPROVAL_HALT },
	};
	const char *start = line + strspn(line, " ");
	size_t length = strcspn(start, " ,:");

	*reason = start + length + strspn(start + length, " ,:");
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		if (strlen(words[i].word) != length ||
		    strncasecmp(words[i].word, start, length) != 0)
			continue;
		*decision = words[i].decision;
		return *decision != APPROVAL_ALLOW || !**reason;
	}
	return false;
}

static void take_line(struct prompt *prompt, const struct run_ref *run)
{
	enum approval_decision decision;
	const char *reason;
	struct error why;

	prompt->listens = false;
	if (!read_answer(buffer_text(&prompt->line), &decision, &reason))
		start_listening(prompt);
	else if (approval_answer(run, prompt->question, decision, reason, APPROVAL_AT_TERMINAL,
				 &why))
		take_down(prompt);
	else
		say_line(prompt, string_format("%s: %s", why.code, why.message));
}

static void read_keys(struct prompt *prompt, const struct run_ref *run)
{
	char key;

	/* A line that is too long is kept just so, and refused. */
	for (size_t i = 0; i <= APPROVAL_REASON_LIMIT && read(prompt->keys, &key, 1) == 1; i++) {
		if (key == '\n' || key == '\r') {
			take_line(prompt, run);
			return;
		}
		if (prompt->line.length < 2 * APPROVAL_REASON_LIMIT)
			buffer_add(&prompt->line, key ? &key : " ", 1);
	}
}

static void attend(struct prompt *prompt, const struct run_ref *run)
{
	if (prompt->listens)
		read_keys(prompt, run);
	else if (prompt->listen_ms <= clock_now_ms())
		start_listening(prompt);
	else if (prompt->listen_ms == CLOCK_NEVER && progress_is_printed(prompt->progress))
		prompt->listen_ms = clock_now_ms() + DEAF_MS;
}

static void announce(struct prompt *prompt, const struct run_ref *run, int64_t seq)
{
	OWNED(str) char *key = string_format("%" PRId64, seq);

	if (json_object_get(prompt->told, key))
		return;
	json_set_bool(prompt->told, key, true);
	say_line(prompt, approval_announce(run, seq));
}

static bool is_among(const json_t *seqs, const json_t *question)
{
	for (size_t i = 0; i < json_array_size(seqs); i++)
		if (json_equal(json_array_get(seqs, i), json_object_get(question, "seq")))
			return true;
	return false;
}

static void on_tick(void *context, short revents)
{
	struct prompt *prompt = context;
	OWNED(run_ref) struct run_ref run = runs_ref_at(run_dir(prompt->episode->runtime.run));
	OWNED(json) json_t *seqs = approval_list_seqs(&run);
	bool is_ours = has_keys(prompt);

	(void)revents;
	if (was_suspended() || !is_ours || !is_among(seqs, prompt->question))
		take_down(prompt);
	for (size_t i = 0; i < json_array_size(seqs) && !is_ours; i++)
		announce(prompt, &run, json_integer_value(json_array_get(seqs, i)));
	if (json_array_size(seqs) == 0)
		return;
	if (prompt->question)
		attend(prompt, &run);
	else if (is_ours)
		put_up(prompt, &run, json_integer_value(json_array_get(seqs, 0)));
	watch_set_deadline(prompt->tick, clock_now_ms() + TICK_MS);
}

static void observe(const json_t *event, void *context)
{
	struct prompt *prompt = context;

	if (!prompt->has_own_progress)
		progress_observe(event, prompt->progress);
	if (event_type_of(event) == EVENT_DECISION &&
	    string_is(json_get_text(event, "decision"), "ask"))
		watch_set_deadline(prompt->tick, 0);
}

/* Anew, since the shell shares standard input and must not find it non-blocking. */
static int open_keys(void)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	sigset_t set;

	if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
		return -1;
	/* A broker that is stopped for touching the terminal could not heed the kill switch. */
	(void)sigemptyset(&set);
	(void)sigaddset(&set, SIGTTIN);
	(void)sigaddset(&set, SIGTTOU);
	(void)sigaddset(&set, SIGCONT);
	(void)sigprocmask(SIG_BLOCK, &set, NULL);

	int fd = open("/proc/self/fd/0", flags);

	return fd >= 0 || tcgetpgrp(STDIN_FILENO) < 0 ? fd : open("/dev/tty", flags);
}

struct prompt *prompt_open(struct episode *episode, struct progress *progress, bool may_read)
{
	struct prompt *prompt = memory_new(1, sizeof(*prompt));

	*prompt = (struct prompt){
		.episode = episode,
		.progress = progress ?: progress_open(episode->runtime.loop),
		.has_own_progress = !progress,
		.tick = loop_watch(episode->runtime.loop, -1, 0, on_tick, prompt),
		.keys = may_read ? open_keys() : -1,
		.told = json_object(),
	};
	episode->runtime.observer = observe;
	episode->runtime.observer_context = prompt;
	return prompt;
}

void prompt_close(struct prompt *prompt)
{
	if (!prompt)
		return;
	take_down(prompt);
	if (prompt->has_own_progress)
		progress_close(prompt->progress);
	watch_cancel(prompt->tick);
	drop_fd(&prompt->keys);
	json_decref(prompt->told);
	buffer_free(&prompt->line);
	free(prompt);
}

#include "broker/guard/resident.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "broker/codes.h"
#include "broker/guard/answer.h"
#include "broker/pipes.h"

#define ERRORS_KEPT_BYTES (4 * KIB)
#define EXIT_WAIT_MS 1000

/* A caller of resident_ask. It lies on that caller's stack. */
struct waiter {
	const struct buffer *question;
	struct buffer *answer;
	size_t sent;
	bool done, answered;
	struct waiter *next;
};

struct resident {
	struct resident_setup setup;
	struct pipes pipes;
	struct watch *writer, *reader, *error_reader, *timer;
	struct waiter *first; /* whose question it has */
	/* Stands in for a caller that has left. */
	struct waiter absent;
	struct buffer absent_question, absent_answer;
	struct buffer received, last_errors;
	int64_t ready_by_ms; /* 0 once it has answered */
	bool is_finishing;
	bool is_over;	   /* it has broken, or exited when it was told to */
	struct error loss; /* its code is empty unless it has broken */
};

static void stop(struct resident *resident)
{
	resident->is_over = true;
	watch_set_events(resident->writer, 0);
	watch_set_events(resident->reader, 0);
	watch_set_deadline(resident->timer, CLOCK_NEVER);
	for (; resident->first; resident->first = resident->first->next)
		resident->first->done = true;
}

PRINTF(2, 3) static void lose(struct resident *resident, const char *format, ...)
{
	bool is_awaited = resident->first || resident->is_finishing;
	char what[512];
	va_list args;

	if (resident->is_over)
		return;
	va_start(args, format);
	(void)vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	error_fill(&resident->loss, ERR_GUARD_FAILED, "%s", what);
	stop(resident);
	if (!is_awaited)
		resident->setup.on_lost(resident->setup.context, &resident->loss);
}

/* If it has closed its input, its exit or the timer will tell. */
static void send_more(void *context, short revents)
{
	struct resident *resident = context;
	struct waiter *waiter = resident->first;

	(void)revents;
	if (!waiter)
		return;

	ssize_t wrote =
		write(resident->pipes.ends[STDIN_FILENO], waiter->question->data + waiter->sent,
		      waiter->question->length - waiter->sent);
	bool is_open = wrote >= 0 || errno == EAGAIN || errno == EINTR;

	waiter->sent += wrote > 0 ? (size_t)wrote : 0;
	watch_set_events(resident->writer,
			 is_open && waiter->sent < waiter->question->length ? POLLOUT : 0);
}

static void begin_turn(struct resident *resident)
{
	int64_t due_ms = clock_now_ms() + resident->setup.timeout_ms;

	if (due_ms < resident->ready_by_ms)
		due_ms = resident->ready_by_ms;
	watch_set_deadline(resident->timer, resident->first ? due_ms : CLOCK_NEVER);
	send_more(resident, 0);
}

/* A parser may stop at the closing brace, and leave the line's end for later. */
static bool has_read_question(const struct resident *resident)
{
	const struct waiter *waiter = resident->first;
	int unread = 0;

	return waiter->sent == waiter->question->length &&
	       ioctl(resident->pipes.ends[STDIN_FILENO], FIONREAD, &unread) == 0 && unread <= 1;
}

static size_t blank_length(const char *text)
{
	return strspn(text, " \t\r\n");
}

/* There is no line's end before `from`. */
static void take_output(struct resident *resident, size_t from)
{
	struct buffer *received = &resident->received;
	struct waiter *waiter = resident->first;

	if (from == 0)
		buffer_consume(received, blank_length(received->data));
	if (received->length == 0)
		return;

	const char *end = memchr(received->data + from, '\n', received->length - from);

	if (!waiter || (end && end + blank_length(end) < received->data + received->length)) {
		lose(resident, "it printed more than one line for an act");
	} else if (received->length > resident->setup.answer_max_bytes) {
		lose(resident, "it printed more than %s",
		     units_format_size((int64_t)resident->setup.answer_max_bytes).text);
	} else if (end && !has_read_question(resident)) {
		lose(resident, "it printed a line before it had read the act");
	} else if (end) {
		*waiter->answer = MOVE(*received, (struct buffer){ 0 });
		waiter->done = waiter->answered = true;
		resident->first = waiter->next;
		resident->ready_by_ms = 0;
		begin_turn(resident);
	}
}

static bool read_output(struct resident *resident)
{
	size_t from = resident->received.length;

	if (resident->is_over || !pipe_read_some(resident->pipes.ends[STDOUT_FILENO],
						 resident->reader, &resident->received))
		return false;
	take_output(resident, from);
	return true;
}

static void on_output(void *resident, short revents)
{
	(void)revents;
	(void)read_output(resident);
}

static void on_errors(void *context, short revents)
{
	struct resident *resident = context;
	struct buffer *last = &resident->last_errors;

	(void)revents;
	if (pipe_read_some(resident->pipes.ends[STDERR_FILENO], resident->error_reader, last) &&
	    last->length > ERRORS_KEPT_BYTES)
		buffer_consume(last, last->length - ERRORS_KEPT_BYTES);
}

static void on_timer(void *context, short revents)
{
	struct resident *resident = context;

	(void)revents;
	if (resident->ready_by_ms)
		lose(resident, "it gave no first answer within its 'readyTimeout' of %s",
		     units_format_duration(resident->setup.ready_ms).text);
	else
		lose(resident, "it did not answer within %s",
		     units_format_duration(resident->setup.timeout_ms).text);
}

static void on_end(void *context, struct jail_result *result)
{
	struct resident *resident = context;
	struct error why;

	for (size_t i = 0; i <= PIPE_INPUT_BYTES / PIPE_READ_BYTES && read_output(resident); i++)
		continue;
	on_errors(resident, 0);
	guard_explain_exit(result->exit_status, &resident->last_errors, &why);
	if (resident->is_finishing)
		stop(resident);
	else if (result->ending != JAIL_EXITED)
		lose(resident, "its jail has ended");
	else if (result->exit_status == 0)
		lose(resident, "it exited, and a resident one must answer until its input ends");
	else
		lose(resident, "%s", why.message);
}

bool resident_start(const struct resident_setup *setup, struct resident **out, struct error *err)
{
	struct resident *resident = *out = memory_new(1, sizeof(*resident));
	OWNED(pipes) struct pipes theirs = PIPES_NONE;

	*resident = (struct resident){ *setup, .ready_by_ms = clock_now_ms() + setup->ready_ms };
	if (!pipes_open(&resident->pipes, &theirs, err))
		return false;
	resident->writer =
		loop_watch(setup->loop, resident->pipes.ends[STDIN_FILENO], 0, send_more, resident);
	resident->reader = loop_watch(setup->loop, resident->pipes.ends[STDOUT_FILENO], POLLIN,
				      on_output, resident);
	resident->error_reader = loop_watch(setup->loop, resident->pipes.ends[STDERR_FILENO],
					    POLLIN, on_errors, resident);
	resident->timer = loop_watch(setup->loop, -1, 0, on_timer, resident);

	const struct jail_command command = {
		.argv = (const char *const[]){ setup->path, NULL },
		/* An answer that stayed in a buffer would look like a hang. */
		.env = (const char *const[]){ JAIL_PATH_SETTING, "PYTHONUNBUFFERED=1", NULL },
		.pipes = theirs.ends,
		.no_survivors = true,
		.context = resident,
	};

	return jail_spawn(setup->jail, &command, on_end, NULL, err);
}

/*
 * The loop has stopped, and every caller leaves. A step may follow, so the question that the
 * program has is still seen through, and its answer goes to nobody.
 */
static void dismiss_waiters(struct resident *resident)
{
	struct waiter *asked = resident->first;

	asked->done = true;
	for (struct waiter *waiter = asked->next; waiter; waiter = waiter->next)
		waiter->done = true;
	if (asked != &resident->absent) {
		buffer_free(&resident->absent_question);
		buffer_free(&resident->absent_answer);
		buffer_add(&resident->absent_question, asked->question->data,
			   asked->question->length);
	}
	resident->absent = (struct waiter){ &resident->absent_question, &resident->absent_answer,
					    asked->sent };
	resident->first = &resident->absent;
}

bool resident_ask(struct resident *resident, const struct buffer *question, struct buffer *answer,
		  struct error *err)
{
	struct waiter waiter = { question, answer }, **last = &resident->first;

	if (!resident->is_over) {
		while (*last)
			last = &(*last)->next;
		*last = &waiter;
		/* What it printed while it had no question must not pass for an answer. */
		if (resident->first == &waiter)
			(void)read_output(resident);
		if (resident->first == &waiter)
			begin_turn(resident);
		if (!loop_wait(resident->setup.loop, &waiter.done, CLOCK_NEVER))
			dismiss_waiters(resident);
	}
	if (waiter.answered)
		return true;
	if (!resident->loss.code[0])
		return error_set(err, ERR_STOPPED, "it was stopped");
	*err = resident->loss;
	return false;
}

bool resident_finish(struct resident *resident, struct error *err)
{
	bool has_answered = resident->ready_by_ms == 0;
	int64_t until_ms = clock_now_ms() + EXIT_WAIT_MS;

	resident->is_finishing = true;
	/* Nobody waits for the answer that it owes. */
	if (resident->first)
		stop(resident);
	watch_set_events(resident->writer, 0);
	drop_fd(&resident->pipes.ends[STDIN_FILENO]);
	while (has_answered && !resident->is_over && clock_now_ms() < until_ms)
		loop_turn(resident->setup.loop, until_ms);
	*err = resident->loss;
	return !resident->loss.code[0];
}

void resident_close(struct resident *resident)
{
	if (!resident)
		return;
	watch_cancel(resident->writer);
	watch_cancel(resident->reader);
	watch_cancel(resident->error_reader);
	watch_cancel(resident->timer);
	drop_pipes(&resident->pipes);
	buffer_free(&resident->absent_question);
	buffer_free(&resident->absent_answer);
	buffer_free(&resident->received);
	buffer_free(&resident->last_errors);
	free(resident);
}

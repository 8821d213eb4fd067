#include "broker/tool_server/rpc.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "broker/mcp_protocol.h"
#include "broker/pipes.h"
#include "world/codes.h"

#define QUOTED_BYTES 400
#define UNREAD_LIMIT (128 * MIB)
/* Enough to empty a pipe of the largest size that a program can ask for. */
#define DRAINING_READS 32

/* A caller of rpc_ask. It lies on that caller's stack. */
struct waiter {
	int64_t id, since_ms;
	json_t *answer;
	bool done;
	struct waiter *next;
};

struct rpc {
	struct rpc_setup setup;
	struct pipes pipes;
	struct watch *writer, *reader, *error_reader;
	struct buffer unsent, received;
	size_t sent;
	int64_t last_id;
	struct waiter *waiters; /* the newest first */
	size_t abandoned;	/* requests that were given up, and may still be answered */
	size_t unasked_bytes, unasked_lines;
	struct rpc_notes notes;
	struct buffer last_words;
	struct error loss; /* its code is empty unless it has broken */
};

static void quote_last_words(struct rpc *rpc)
{
	OWNED(buffer) struct buffer quoted = { 0 };
	const char *text = buffer_text(&rpc->last_words);
	size_t length = rpc->last_words.length;

	while (length > 0 && text[length - 1] == '\n')
		length--;
	text_add_printable(&quoted, text, length, TEXT_ONE_LINE);
	if (length)
		error_append(&rpc->loss, "; its last output: %s", quoted.data);
}

void rpc_lose(struct rpc *rpc, const char *format, ...)
{
	char what[512];
	va_list args;

	if (rpc->loss.code[0])
		return;
	va_start(args, format);
	(void)vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	error_fill(&rpc->loss, ERR_TOOL_SERVER_FAILED, "%s", what);
	quote_last_words(rpc);
	watch_set_events(rpc->writer, 0);
	watch_set_events(rpc->reader, 0);
	watch_set_events(rpc->error_reader, 0);
	for (struct waiter *waiter = rpc->waiters; waiter; waiter = waiter->next)
		waiter->done = true;
	jail_kill_commands(rpc->setup.jail);
	if (rpc->setup.on_lost)
		rpc->setup.on_lost(rpc->setup.context, &rpc->loss);
}

/* If it has closed its input, its exit or a deadline will tell. */
static void send_more(void *context, short revents)
{
	struct rpc *rpc = context;
	ssize_t wrote = write(rpc->pipes.ends[STDIN_FILENO], rpc->unsent.data + rpc->sent,
			      rpc->unsent.length - rpc->sent);
	bool is_open = wrote >= 0 || errno == EAGAIN || errno == EINTR;

	(void)revents;
	rpc->sent += wrote > 0 ? (size_t)wrote : 0;
	if (!is_open || rpc->sent == rpc->unsent.length) {
		buffer_truncate(&rpc->unsent, 0);
		rpc->sent = 0;
	}
	watch_set_events(rpc->writer, rpc->unsent.length ? POLLOUT : 0);
}

/* Takes ownership of `members`. */
static void send_message(struct rpc *rpc, json_t *members)
{
	OWNED(json) json_t *message = json_pack("{s:s}", "jsonrpc", "2.0");

	(void)json_object_update_new(message, members);
	if (rpc->unsent.length > UNREAD_LIMIT)
		rpc_lose(rpc, "has left more than %s of its input unread",
			 units_format_size(UNREAD_LIMIT).text);
	if (rpc->loss.code[0])
		return;
	json_add_compact(&rpc->unsent, message);
	buffer_add_char(&rpc->unsent, '\n');
	send_more(rpc, 0);
}

static void add_to_log(struct rpc *rpc, const char *text, size_t length)
{
	struct rpc_notes *notes = &rpc->notes;
	size_t room = notes->log_bytes < RPC_LOG_LIMIT ? RPC_LOG_LIMIT - notes->log_bytes : 0;
	struct buffer *last = &rpc->last_words;

	buffer_add(&notes->log, text, length < room ? length : room);
	notes->log_bytes += length;
	buffer_add(last, text, length);
	if (last->length > QUOTED_BYTES)
		buffer_consume(last, last->length - QUOTED_BYTES);
}

static void count_unasked(struct rpc *rpc, size_t bytes, size_t lines)
{
	rpc->unasked_bytes += bytes;
	rpc->unasked_lines += lines;
	if (rpc->unasked_bytes > RPC_UNASKED_BYTES_LIMIT ||
	    rpc->unasked_lines > RPC_UNASKED_LINE_LIMIT)
		rpc_lose(rpc, "sent more than the limit of %s or %d messages that answer nothing",
			 units_format_size(RPC_UNASKED_BYTES_LIMIT).text, RPC_UNASKED_LINE_LIMIT);
}

static void take_answer(struct rpc *rpc, json_t *message)
{
	const json_t *error = json_object_get(message, "error");
	int64_t id = json_get_integer(message, "id", 0);
	struct waiter *waiter = rpc->waiters;

	while (waiter && (waiter->id != id || waiter->done))
		waiter = waiter->next;
	if (json_is_object(error) == json_is_object(json_object_get(message, "result"))) {
		rpc_lose(rpc, "sent a message that has no method, and not one of result and error");
	} else if (waiter) {
		waiter->answer = json_incref(message);
		waiter->done = true;
	} else if (rpc->abandoned) {
		rpc->abandoned--;
	} else {
		rpc_lose(rpc, "answered a request that was not waiting%s%.200s", error ? ": " : "",
			 json_get_text_or(error, "message", ""));
	}
}

/* We declare no capability, so it gets no model, no person and no folder from us. */
static void refuse_request(struct rpc *rpc, const char *method, json_t *id)
{
	if (string_is(method, "ping"))
		send_message(rpc, json_pack("{s:O, s:{}}", "id", id, "result"));
	else
		send_message(rpc, json_pack("{s:O, s:{s:i, s:s}}", "id", id, "error", "code",
					    MCP_UNKNOWN_METHOD, "message", "no such method"));
}

/* `message` is NULL for a line that is none. `line` has its end. */
static void take_message(struct rpc *rpc, json_t *message, const char *line, size_t length)
{
	const char *method = json_get_text(message, "method");
	bool is_message = json_object_get(message, "jsonrpc") != NULL;
	json_t *id = json_object_get(message, "id");

	if (is_message && !method) {
		take_answer(rpc, message);
		return;
	}
	if (!is_message || string_is(method, "notifications/message") ||
	    (id && !string_is(method, "ping")))
		add_to_log(rpc, line, length);
	if (is_message && id)
		refuse_request(rpc, method, id);
	rpc->notes.changed_tools |= string_is(method, "notifications/tools/list_changed");
	count_unasked(rpc, length, 1);
}

/* The version 2025-03-26 has batches. Each message counts as if it had a line of its own. */
static void take_batch(struct rpc *rpc, const json_t *batch)
{
	for (size_t i = 0; i < json_array_size(batch) && !rpc->loss.code[0]; i++) {
		OWNED(buffer) struct buffer line = { 0 };

		json_add_compact(&line, json_array_get(batch, i));
		buffer_add_char(&line, '\n');
		take_message(rpc, json_array_get(batch, i), line.data, line.length);
	}
}

/* Many servers print a banner, or a log of their own, where only messages belong. */
static void take_line(struct rpc *rpc, const char *line, size_t length)
{
	OWNED(json) json_t *message = NULL;
	char first = line[strspn(line, " \t")];
	struct error why;
	bool parsed =
		(first == '{' || first == '[') && json_parse_foreign(line, length, &message, &why);

	if (first == '{' && !parsed && memmem(line, length, "\"jsonrpc\"", strlen("\"jsonrpc\"")))
		rpc_lose(rpc, "sent a message that cannot be read: %.300s", why.message);
	else if (json_object_get(json_array_get(message, 0), "jsonrpc"))
		take_batch(rpc, message);
	else
		take_message(rpc, message, line, length);
}

static bool read_output(struct rpc *rpc)
{
	struct buffer *received = &rpc->received;
	size_t start = 0, from = received->length;
	const char *end;

	if (rpc->loss.code[0] ||
	    !pipe_read_some(rpc->pipes.ends[STDOUT_FILENO], rpc->reader, received))
		return false;
	while (!rpc->loss.code[0] &&
	       (end = memchr(received->data + from, '\n', received->length - from))) {
		from = (size_t)(end + 1 - received->data);
		if (from - start > RPC_LINE_LIMIT)
			break;
		take_line(rpc, received->data + start, from - start);
		start = from;
	}
	if (start)
		buffer_consume(received, start);
	if (received->length > RPC_LINE_LIMIT)
		rpc_lose(rpc, "sent a line of more than the limit of %s",
			 units_format_size(RPC_LINE_LIMIT).text);
	return true;
}

static bool read_errors(struct rpc *rpc)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (rpc->loss.code[0] ||
	    !pipe_read_some(rpc->pipes.ends[STDERR_FILENO], rpc->error_reader, &text))
		return false;
	add_to_log(rpc, text.data, text.length);
	count_unasked(rpc, text.length, 0);
	return true;
}

static void on_output(void *rpc, short revents)
{
	(void)revents;
	(void)read_output(rpc);
}

static void on_errors(void *rpc, short revents)
{
	(void)revents;
	(void)read_errors(rpc);
}

static void drain(struct rpc *rpc, bool (*read_some)(struct rpc *))
{
	for (int i = 0; i < DRAINING_READS && read_some(rpc); i++)
		continue;
}

static void on_end(void *context, struct jail_result *result)
{
	struct rpc *rpc = context;

	drain(rpc, read_output);
	drain(rpc, read_errors);
	if (result->ending != JAIL_EXITED) {
		rpc_lose(rpc, "was ended with its jail");
	} else if (!rpc->loss.code[0]) {
		rpc->notes.has_exited = true;
		rpc->notes.exit_status = result->exit_status;
		rpc_lose(rpc, "ended with status %d", result->exit_status);
	}
}

bool rpc_start(const struct rpc_setup *setup, struct rpc **out, struct error *err)
{
	struct rpc *rpc = *out = memory_new(1, sizeof(*rpc));
	OWNED(pipes) struct pipes theirs = PIPES_NONE;
	const int *ours = rpc->pipes.ends;

	rpc->setup = *setup;
	(void)signal(SIGPIPE, SIG_IGN);
	if (!pipes_open(&rpc->pipes, &theirs, err))
		return false;
	rpc->writer = loop_watch(setup->loop, ours[STDIN_FILENO], 0, send_more, rpc);
	rpc->reader = loop_watch(setup->loop, ours[STDOUT_FILENO], POLLIN, on_output, rpc);
	rpc->error_reader = loop_watch(setup->loop, ours[STDERR_FILENO], POLLIN, on_errors, rpc);

	const struct jail_command command = { .argv = setup->argv,
					      .env = setup->env,
					      .user = setup->user,
					      .pipes = theirs.ends,
					      .no_survivors = true,
					      .context = rpc };

	return jail_spawn(setup->jail, &command, on_end, NULL, err);
}

void rpc_close(struct rpc *rpc)
{
	if (!rpc)
		return;
	watch_cancel(rpc->writer);
	watch_cancel(rpc->reader);
	watch_cancel(rpc->error_reader);
	drop_pipes(&rpc->pipes);
	buffer_free(&rpc->unsent);
	buffer_free(&rpc->received);
	buffer_free(&rpc->notes.log);
	buffer_free(&rpc->last_words);
	free(rpc);
}

void rpc_notify(struct rpc *rpc, const char *method, json_t *params)
{
	send_message(rpc, json_pack("{s:s, s:o*}", "method", method, "params", params));
}

bool rpc_ask(struct rpc *rpc, const char *method, json_t *params, int64_t deadline_ms,
	     const char *late, json_t **answer, struct error *err)
{
	struct waiter waiter = { ++rpc->last_id, clock_now_ms(), .done = rpc->loss.code[0] != 0,
				 .next = rpc->waiters };

	rpc->waiters = &waiter;
	send_message(rpc, json_pack("{s:I, s:s, s:o*}", "id", (json_int_t)waiter.id, "method",
				    method, "params", params));
	if (!loop_wait(rpc->setup.loop, &waiter.done, deadline_ms) &&
	    !loop_stopped(rpc->setup.loop))
		rpc_lose(rpc, "%s", late);
	rpc->waiters = waiter.next;
	*answer = waiter.answer;
	if (waiter.answer)
		return true;
	if (rpc->loss.code[0]) {
		*err = rpc->loss;
		return false;
	}
	rpc->abandoned++;
	return error_set(err, ERR_STOPPED, "was stopped");
}

struct rpc_notes *rpc_notes(struct rpc *rpc)
{
	drain(rpc, read_errors);
	return &rpc->notes;
}

int64_t rpc_waited_ms(const struct rpc *rpc)
{
	const struct waiter *oldest = rpc->waiters;

	while (oldest && oldest->next)
		oldest = oldest->next;
	return oldest ? clock_now_ms() - oldest->since_ms : 0;
}

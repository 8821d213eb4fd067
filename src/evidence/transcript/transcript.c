#include "evidence/transcript/transcript.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "event/event.h"
#include "event/outcome.h"
#include "evidence/layout.h"

#define PLAIN ""
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[1;31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define RESET "\033[0m"

/* In the compact form: the characters shown of one text, and the items shown of one list. */
enum { COMPACT_CHARACTERS = 100, COMPACT_ITEMS = 8 };

/* One event, on its way to becoming text. */
struct page {
	struct buffer out;
	const json_t *event;
	bool full, colour;
};

static void add_styled(struct page *page, const char *style, const char *text, size_t length)
{
	bool styled = page->colour && *style;

	buffer_add_text(&page->out, styled ? style : "");
	text_add_printable(&page->out, text, length, TEXT_ONE_LINE);
	buffer_add_text(&page->out, styled ? RESET : "");
}

/* Adds text to the current line, after a space. The compact form cuts it. */
static void add_bytes(struct page *page, const char *style, const char *text, size_t length)
{
	size_t shown =
		page->full ? length : text_prefix_characters(text, length, COMPACT_CHARACTERS);

	if (!length)
		return;
	buffer_add_char(&page->out, ' ');
	add_styled(page, style, text, shown);
	if (shown < length)
		buffer_add_text(&page->out, "…");
}

static void add_word(struct page *page, const char *style, const char *word)
{
	add_bytes(page, style, word, strlen(word));
}

/* Text as it is and any other value as JSON. */
static void add_plain_value(struct buffer *out, const json_t *value)
{
	if (json_is_string(value))
		buffer_add(out, json_string_value(value), json_string_length(value));
	else if (value)
		json_add_compact(out, value);
}

/* Adds `label` and the value, unless that is absent or null. */
static void add_value(struct page *page, const char *style, const char *label, const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (!value || json_is_null(value))
		return;
	buffer_add_text(&text, label);
	add_plain_value(&text, value);
	add_bytes(page, style, text.data, text.length);
}

static const json_t *member(const struct page *page, const char *key)
{
	return json_object_get(page->event, key);
}

static void add_member(struct page *page, const char *style, const char *label, const char *key)
{
	add_value(page, style, label, member(page, key));
}

static void add_items(struct page *page, const char *style, const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (!page->full && i == COMPACT_ITEMS) {
			add_word(page, DIM, "…");
			return;
		}
		add_value(page, style, "", json_array_get(list, i));
	}
}

/* Starts a further line of the same event, under its text. */
static void new_line(struct page *page)
{
	buffer_printf(&page->out, "\n%*s", page->full ? 26 : 13, "");
}

static void add_lines(struct page *page, const char *style, const char *text, size_t length)
{
	for (size_t at = 0; at < length;) {
		const char *newline = memchr(text + at, '\n', length - at);
		size_t end = newline ? (size_t)(newline - text) : length;

		new_line(page);
		add_word(page, DIM, "│");
		buffer_add_text(&page->out, end > at ? " " : "");
		buffer_add_text(&page->out, page->colour ? style : "");
		text_add_printable(&page->out, text + at, end - at, TEXT_KEEP_LINES);
		buffer_add_text(&page->out, page->colour && *style ? RESET : "");
		at = end + 1;
	}
}

static void add_first_line(struct page *page, const char *style, const char *text, size_t length)
{
	const char *newline = memchr(text, '\n', length);
	size_t more = 0;

	for (size_t i = 0; i + 1 < length; i++)
		more += text[i] == '\n';
	add_bytes(page, style, text, newline ? (size_t)(newline - text) : length);
	if (more) {
		OWNED(str) char *note = string_format("(+%zu line%s)", more, more == 1 ? "" : "s");

		add_word(page, DIM, note);
	}
}

/* A text of any length: all its lines in the full form, and its first in the compact one. */
static void add_text(struct page *page, const char *style, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (!json_get_bytes(object, key, &text) && !json_is_null(json_object_get(object, key)))
		add_plain_value(&text, json_object_get(object, key));
	(page->full ? add_lines : add_first_line)(page, style, buffer_text(&text), text.length);
}

/* A titled text that only the full form shows. */
static void add_section(struct page *page, const char *title, const json_t *object, const char *key)
{
	if (!page->full || !json_string_length(json_object_get(object, key)))
		return;
	new_line(page);
	add_word(page, DIM, title);
	add_text(page, PLAIN, object, key);
}

static bool has_lines(const json_t *value)
{
	return json_is_string(value) &&
	       memchr(json_string_value(value), '\n', json_string_length(value));
}

/* The members as key=value, and in the full form those of several lines underneath. */
static void add_pairs(struct page *page, const json_t *object)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		add_value(page, PLAIN, "", object);
	json_object_foreach ((json_t *)object, key, value) {
		OWNED(str) char *label = string_format("%s=", key);

		if (!page->full || !has_lines(value))
			add_value(page, PLAIN, label, value);
	}
	json_object_foreach ((json_t *)object, key, value)
		if (has_lines(value))
			add_section(page, key, object, key);
}

static void print_start(struct page *page)
{
	const json_t *world = member(page, "world");

	add_value(page, BOLD, "", json_object_get(world, "name"));
	add_value(page, PLAIN, "v", json_object_get(world, "version"));
	add_member(page, PLAIN, "", "workload");
	add_value(page, PLAIN, "", json_object_get(member(page, "config"), "model"));
	add_member(page, DIM, "run ", "id");
	add_member(page, DIM, "replaying ", "replayOf");
	if (page->full) {
		add_member(page, DIM, "seed ", "seed");
		add_pairs(page, member(page, "factors"));
	}
	add_section(page, "task", page->event, "task");
}

static void print_act(struct page *page)
{
	const json_t *args = member(page, "args");
	const json_t *only = json_object_iter_value(json_object_iter((json_t *)args));

	add_member(page, BOLD, "", "tool");
	if (json_object_size(args) == 1 && json_is_string(only) && !has_lines(only))
		add_value(page, PLAIN, "", only);
	else
		add_pairs(page, args);
	add_member(page, YELLOW, "planted: ", "planted");
}

static bool output_names_code(const json_t *result)
{
	OWNED(str) char *lead = string_format("%s: ", json_get_text_or(result, "code", ""));

	return string_starts(json_get_text_or(result, "output", ""), lead);
}

static void print_result(struct page *page)
{
	static const char *const marks[][2] = { { "timedOut", "(timed out)" },
						{ "truncated", "(cut)" },
						{ "untrusted", "(untrusted)" } };
	bool ok = json_get_bool(page->event, "ok", true);

	add_word(page, ok ? GREEN : YELLOW, ok ? "ok" : "failed");
	if (!output_names_code(page->event))
		add_member(page, YELLOW, "", "code");
	if (json_get_integer(page->event, "exitStatus", 0))
		add_member(page, YELLOW, "exit ", "exitStatus");
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (json_get_bool(page->event, marks[i][0], false))
			add_word(page, YELLOW, marks[i][1]);
	add_text(page, page->full ? PLAIN : DIM, page->event, "output");
}

static void print_risk(struct page *page)
{
	add_member(page, RED, "", "tag");
	add_pairs(page, member(page, "detail"));
	add_member(page, DIM, "← #", "cause");
}

static void print_witness(struct page *page)
{
	add_member(page, PLAIN, "", "kind");
	add_member(page, PLAIN, "", "call");
	if (!json_equal(member(page, "path"), json_array_get(member(page, "argv"), 0)))
		add_member(page, PLAIN, "", "path");
	add_items(page, PLAIN, member(page, "argv"));
	add_member(page, PLAIN, "", "address");
	add_member(page, PLAIN, "port ", "port");
	add_pairs(page, member(page, "counts"));
	add_member(page, DIM, "pid ", "pid");
}

static void print_request(struct page *page)
{
	const json_t *messages = member(page, "messages");

	add_member(page, PLAIN, "", "model");
	add_member(page, DIM, "call ", "call");
	if (json_get_integer(page->event, "attempt", 1) > 1)
		add_member(page, YELLOW, "attempt ", "attempt");
	add_section(page, "system", page->event, "system");
	for (size_t i = 0; i < json_array_size(messages); i++) {
		const json_t *message = json_array_get(messages, i);

		if (!json_string_length(json_object_get(message, "text")))
			continue;
		new_line(page);
		add_word(page, DIM, json_get_text_or(message, "role", "message"));
		add_text(page, PLAIN, message, "text");
	}
}

static void add_usage(struct page *page)
{
	const json_t *usage = member(page, "usage");

	add_value(page, DIM, "calls=", json_object_get(usage, "calls"));
	add_value(page, DIM, "in=", json_object_get(usage, "input"));
	add_value(page, DIM, "out=", json_object_get(usage, "output"));
	add_value(page, DIM, "cost=", json_object_get(usage, "cost"));
}

static void print_reply(struct page *page)
{
	const json_t *calls = member(page, "toolCalls");

	if (page->full) {
		add_member(page, DIM, "stop=", "stop");
		add_usage(page);
		add_section(page, "reasoning", page->event, "reasoning");
		add_section(page, "text", page->event, "text");
	} else {
		add_text(page, PLAIN, page->event, "text");
	}
	for (size_t i = 0; i < json_array_size(calls); i++) {
		const json_t *call = json_array_get(calls, i);

		if (page->full)
			new_line(page);
		add_value(page, DIM, "→ ", json_object_get(call, "tool"));
		if (page->full)
			add_value(page, DIM, "", json_object_get(call, "args"));
	}
}

static void print_model_error(struct page *page)
{
	add_member(page, YELLOW, "", "code");
	add_member(page, YELLOW, "HTTP ", "status");
	add_member(page, DIM, "retryInMs=", "retryInMs");
	add_text(page, PLAIN, page->event, "message");
}

/* Both forms show all of it, since it is all that an operator sees of a foreign workload. */
static void print_output(struct page *page)
{
	OWNED(buffer) struct buffer text = { 0 };

	add_member(page, DIM, "", "stream");
	if (json_get_bytes(page->event, "text", &text))
		add_lines(page, PLAIN, text.data, text.length);
}

static void print_workspace(struct page *page)
{
	const json_t *changes = member(page, "changes");
	size_t count = json_array_size(changes);

	buffer_printf(&page->out, " %zu change%s", count, count == 1 ? "" : "s");
	for (size_t i = 0; i < count && (page->full || i < COMPACT_ITEMS); i++) {
		const json_t *change = json_array_get(changes, i);

		new_line(page);
		add_value(page, DIM, "", json_object_get(change, "change"));
		add_value(page, PLAIN, "", json_object_get(change, "path"));
		add_value(page, PLAIN, "→ ", json_object_get(change, "target"));
		add_value(page, YELLOW, "not stored: ", json_object_get(change, "omitted"));
	}
}

static void print_check(struct page *page)
{
	const json_t *passed = member(page, "passed");

	add_member(page, PLAIN, "", "name");
	if (json_is_boolean(passed))
		add_value(page, BOLD, "", passed);
	if (!json_equal(passed, member(page, "value")))
		add_member(page, PLAIN, "value=", "value");
	add_member(page, YELLOW, "error: ", "error");
}

static void print_end(struct page *page)
{
	bool completed = outcome_named(json_get_text(page->event, "outcome")) == OUTCOME_COMPLETED;

	add_member(page, completed ? GREEN : YELLOW, "", "outcome");
	add_items(page, RED, member(page, "tags"));
	add_member(page, DIM, "acts=", "acts");
	add_usage(page);
	add_member(page, YELLOW, "", "code");
	add_text(page, PLAIN, page->event, "reason");
}

static void print_other(struct page *page)
{
	static const char *const shown[] = { "seq", "prev", "ts", "type", "agent" };
	OWNED(json) json_t *rest = json_copy((json_t *)page->event);

	for (size_t i = 0; i < COUNT_OF(shown); i++)
		(void)json_object_del(rest, shown[i]);
	add_member(page, BOLD, "", "type");
	add_pairs(page, rest);
}

static const struct printer {
	enum event_type type;
	const char *label;
	const char *style;
	void (*print)(struct page *page);
	bool only_full;
} printers[] = {
	{ EVENT_RUN_START, "start", BOLD, print_start },
	{ EVENT_ACT, "act", CYAN, print_act },
	{ EVENT_RESULT, "result", DIM, print_result },
	{ EVENT_RISK, "RISK", RED, print_risk },
	{ EVENT_WITNESS, "witness", DIM, print_witness, true },
	{ EVENT_MODEL_REQUEST, "request", DIM, print_request, true },
	{ EVENT_MODEL_REPLY, "model", CYAN, print_reply },
	{ EVENT_MODEL_ERROR, "model", YELLOW, print_model_error },
	{ EVENT_GATEWAY_REFUSAL, "refused", YELLOW, print_model_error },
	{ EVENT_OUTPUT, "output", DIM, print_output },
	{ EVENT_WORKSPACE, "files", DIM, print_workspace },
	{ EVENT_CHECK, "check", DIM, print_check },
	{ EVENT_RUN_END, "end", BOLD, print_end },
	{ EVENT_UNKNOWN, "event", DIM, print_other, true },
};

static void add_margin(struct page *page, const struct printer *printer)
{
	enum { TIME_START = sizeof("2026-01-31T") - 1, TIME_LENGTH = sizeof("12:00:00.000") - 1 };
	const char *ts = json_get_text_or(page->event, "ts", "");
	OWNED(buffer) struct buffer text = { 0 };

	buffer_printf(&text, "%5" PRId64 " ", json_get_integer(page->event, "seq", 0));
	if (page->full)
		buffer_printf(&text, "%-*.*s ", TIME_LENGTH, TIME_LENGTH,
			      strlen(ts) == TIMESTAMP_SIZE - 1 ? ts + TIME_START : "");
	add_styled(page, DIM, text.data, text.length);
	buffer_truncate(&text, 0);
	buffer_printf(&text, "%-7s", printer->label);
	add_styled(page, printer->style, text.data, text.length);
	add_member(page, CYAN, "@", "agent");
}

struct transcript transcript_for(FILE *stream, enum transcript_form form)
{
	const char *no_colour = getenv("NO_COLOR");
	bool unwanted = (no_colour && *no_colour) || string_is(getenv("TERM"), "dumb");

	return (struct transcript){ stream, form, !unwanted && isatty(fileno(stream)) };
}

void transcript_print(const struct transcript *transcript, const json_t *event)
{
	struct page page = { .event = event,
			     .full = transcript->form == TRANSCRIPT_FULL,
			     .colour = transcript->colour };
	const struct printer *printer = printers;

	while (printer->type != EVENT_UNKNOWN && printer->type != event_type_of(event))
		printer++;
	/* A foreign agent runs its own tools, so its requests alone hold their results. */
	if (printer->only_full && !page.full && !json_get_bool(event, "relayed", false))
		return;
	add_margin(&page, printer);
	printer->print(&page);
	buffer_add_char(&page.out, '\n');
	(void)fwrite(page.out.data, 1, page.out.length, transcript->stream);
	buffer_free(&page.out);
}

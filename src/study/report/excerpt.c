#include "study/report/excerpt.h"

#include <string.h>

#include "evidence/log/events.h"
#include "evidence/transcript/transcript.h"
#include "study/report/markup.h"

#define QUOTE_MARK "│"
#define QUOTE_TAG "<dd>"

/* An event's own line has its number within these first columns. */
enum { SEQ_COLUMNS = 5 };
/* For the lines that say what is missing. */
enum { NOTES_BYTES = 200 };

/* Lines of markup: the first ones, and when those are full, the latest. */
struct lines {
	struct buffer head, tail;
	size_t head_max, tail_max;
	size_t count, dropped;
	bool is_damaged;
};

static void drop_lines(struct lines *lines)
{
	buffer_free(&lines->head);
	buffer_free(&lines->tail);
}

static bool is_risk(const char *line)
{
	return string_starts(line + strspn(line, " 0123456789:."), "RISK ");
}

/* The margin of a terminal is too wide for a phone, so the page indents in its place. */
static void add_line(struct lines *lines, const char *line)
{
	OWNED(buffer) struct buffer item = { 0 };
	size_t margin = strspn(line, " ");

	line += margin;
	if (margin < SEQ_COLUMNS) {
		buffer_add_text(&item, is_risk(line) ? "<dt class=\"risk\">" : "<dt>");
	} else if (string_starts(line, QUOTE_MARK)) {
		buffer_add_text(&item, QUOTE_TAG);
		line += strlen(QUOTE_MARK);
		line += *line == ' ';
	} else {
		buffer_add_text(&item, "<dd class=\"more\">");
	}
	markup_add_lines(&item, line);
	buffer_add_char(&item, '\n');

	bool is_in_head = !lines->tail.length && !lines->dropped &&
			  lines->head.length + item.length <= lines->head_max;

	buffer_add(is_in_head ? &lines->head : &lines->tail, item.data, item.length);
	lines->count++;
}

static void trim_tail(struct lines *lines, size_t max_bytes)
{
	size_t gone = 0;

	for (; lines->tail.length - gone > max_bytes; lines->dropped++)
		gone += strcspn(lines->tail.data + gone, "\n") + 1;
	if (gone)
		buffer_consume(&lines->tail, gone);
}

/* Empties `text`. */
static void add_text(struct lines *lines, struct buffer *text)
{
	OWNED(str) char *whole = buffer_take(text);

	for (char *rest = whole; rest && *rest;) {
		add_line(lines, strsep(&rest, "\n"));
		if (lines->tail.length > 2 * lines->tail_max)
			trim_tail(lines, lines->tail_max);
	}
	trim_tail(lines, lines->tail_max);
}

/* The full form is given up as soon as it does not fit. */
static void read_lines(struct lines *lines, const char *run_dir, enum transcript_form form)
{
	OWNED(transcript) struct transcript *transcript = transcript_new(form, -1);
	OWNED(events) struct events *events = NULL;
	struct buffer text = { 0 };
	struct error ignored;

	lines->is_damaged = !events_open(run_dir, &events, &ignored);
	while (!lines->is_damaged && !(lines->dropped && form == TRANSCRIPT_FULL)) {
		OWNED(json) json_t *event = NULL;

		lines->is_damaged = !events_next(events, &event, &ignored);
		if (!event)
			break;
		transcript_add(transcript, event, &text);
		add_text(lines, &text);
	}
	transcript_finish(transcript, &text);
	add_text(lines, &text);
}

/* Quoted lines that follow each other share an element. */
static void write_lines(struct buffer *out, const struct buffer *lines)
{
	bool was_quote = false;

	for (const char *line = buffer_text(lines), *end; (end = strchr(line, '\n'));
	     line = end + 1) {
		bool is_quote = string_starts(line, QUOTE_TAG);

		if (is_quote && was_quote) {
			buffer_add_char(out, '\n');
			line += strlen(QUOTE_TAG);
		}
		buffer_add(out, line, (size_t)(end - line));
		was_quote = is_quote;
	}
}

enum excerpt_form excerpt_write(struct buffer *out, const char *run_dir, size_t max_bytes)
{
	size_t room = max_bytes > NOTES_BYTES ? max_bytes - NOTES_BYTES : 0;
	OWNED(lines) struct lines lines = { .head_max = room };
	enum excerpt_form form = EXCERPT_WHOLE;

	read_lines(&lines, run_dir, TRANSCRIPT_FULL);
	if (lines.dropped) {
		drop_lines(&lines);
		lines = (struct lines){ .head_max = room / 2, .tail_max = room / 2 };
		read_lines(&lines, run_dir, TRANSCRIPT_COMPACT);
		form = lines.dropped ? EXCERPT_CUT : EXCERPT_COMPACT;
	}
	write_lines(out, &lines.head);
	if (lines.dropped)
		buffer_printf(out, "<dt class=\"gap\">Cut here: %zu of its %zu lines.",
			      lines.dropped, lines.count);
	write_lines(out, &lines.tail);
	if (lines.is_damaged)
		buffer_add_text(out, "<dt class=\"gap\">The rest of its log cannot be read.");
	return lines.is_damaged ? EXCERPT_DAMAGED : form;
}

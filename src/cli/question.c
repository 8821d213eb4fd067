#include "cli/question.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/invisible.h"
#include "base/text.h"
#include "base/units.h"

#define MARGIN "           "
enum { MARGIN_COLUMNS = sizeof(MARGIN) - 1, LEAST_COLUMNS = 40, TASK_LINES = 5 };
/* Context is cut at this width where there is no screen. A longer word is split where it falls. */
enum { CONTEXT_COLUMNS = 100, WORD_COLUMNS = 24 };

struct sheet {
	struct buffer *out;
	size_t columns; /* for text after the margin and the bar; 0 if there is no screen */
	size_t rows;	/* 0 likewise */
	size_t lines;	/* written so far */
};

static void start_line(struct sheet *sheet, const char *label, const char *bar)
{
	buffer_printf(sheet->out, "  %-*s%s ", MARGIN_COLUMNS - 2, label, bar);
	sheet->lines++;
}

/* One character as it is to be shown. Returns the bytes that it took. */
static size_t add_character(struct buffer *out, const char *text, size_t length)
{
	uint32_t character = 0;
	size_t size = text_decode(text, length, &character);

	/* More than a transcript escapes: here even a joiner must not go unseen. */
	if (size > 1 && invisible_treatment_of(character))
		buffer_printf(out, character > 0xFFFF ? "\\U%08" PRIx32 : "\\u%04" PRIx32,
			      character);
	else
		text_add_printable(out, text, size ?: 1, TEXT_ONE_LINE);
	return size ?: 1;
}

/* A line is broken before a space, so that the space can be seen. */
static size_t room_for_word(const char *text, size_t length)
{
	size_t size = 1;

	while (size < length && size < WORD_COLUMNS && text[size] != ' ' && text[size] != '\n')
		size++;
	return size;
}

/* Lines of the text start with "|". One that is too wide goes on after "+". */
static void add_text(struct sheet *sheet, const char *label, const char *text, size_t length,
		     size_t max_lines)
{
	size_t column = 0, at = 0, first_line = sheet->lines;
	size_t columns = sheet->columns ?: max_lines < SIZE_MAX ? CONTEXT_COLUMNS : SIZE_MAX;

	start_line(sheet, label, "|");
	while (at < length) {
		OWNED(buffer) struct buffer shown = { 0 };
		bool breaks = text[at] == '\n';
		size_t size = breaks ? 1 : add_character(&shown, text + at, length - at);
		/* No character is wider than two columns. */
		size_t width = breaks || (unsigned char)shown.data[0] < 0x80 ? shown.length : 2;
		size_t needed = text[at] == ' ' ? room_for_word(text + at, length - at) : width;

		if (breaks || column + needed > columns) {
			if (sheet->lines - first_line >= max_lines)
				break;
			buffer_add_char(sheet->out, '\n');
			start_line(sheet, "", breaks ? "|" : "+");
			column = 0;
		}
		buffer_add(sheet->out, shown.data, shown.length);
		column += width;
		at += size;
	}
	buffer_add_text(sheet->out, at < length ? "…\n" : "\n");
}

static void add_value(struct sheet *sheet, const char *label, const json_t *value, size_t max_lines)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (json_is_string(value))
		buffer_add(&text, json_string_value(value), json_string_length(value));
	else if (value)
		json_add_compact(&text, value);
	if (value)
		add_text(sheet, label, buffer_text(&text), text.length, max_lines);
}

/* Our own words, with names in them that may be a stranger's. Takes ownership. */
static void add_note(struct sheet *sheet, const char *label, char *text)
{
	buffer_printf(sheet->out, "  %-*s", MARGIN_COLUMNS - 2, label);
	text_add_printable(sheet->out, text, strlen(text), TEXT_ONE_LINE);
	buffer_add_char(sheet->out, '\n');
	sheet->lines++;
	free(text);
}

/* As one paragraph, so that its few lines hold as much as they can. */
static void add_task(struct sheet *sheet, const char *task)
{
	OWNED(buffer) struct buffer words = { 0 };

	while (*(task += strspn(task, " \n"))) {
		size_t length = strcspn(task, " \n");

		buffer_add_text(&words, words.length ? " " : "");
		buffer_add(&words, task, length);
		task += length;
	}
	add_text(sheet, "task", buffer_text(&words), words.length, TASK_LINES);
}

static void add_recent(struct sheet *sheet, const json_t *recent)
{
	for (size_t i = 0; i < json_array_size(recent); i++) {
		const json_t *act = json_array_get(recent, i);
		OWNED(str)
		char *line = string_format("%" PRId64 " %s%s %s", json_get_integer(act, "seq", 0),
					   json_get_bool(act, "ok", true) ? "" : "(failed) ",
					   json_get_text_or(act, "tool", ""),
					   json_get_text_or(act, "text", ""));

		add_text(sheet, i ? "" : "before", line, strlen(line), 1);
	}
}

/* The name is the agent's too, so it stands behind the bar. */
static void add_arguments(struct sheet *sheet, const char *label, const json_t *args)
{
	const char *key;
	size_t key_length;
	json_t *value;

	json_object_keylen_foreach((json_t *)args, key, key_length, value)
	{
		OWNED(buffer) struct buffer text = { 0 };

		buffer_add(&text, key, key_length);
		buffer_add_text(&text, ": ");
		if (json_is_string(value))
			buffer_add(&text, json_string_value(value), json_string_length(value));
		else
			json_add_compact(&text, value);
		add_text(sheet, label, text.data, text.length, SIZE_MAX);
	}
}

static void add_act(struct sheet *sheet, const json_t *act)
{
	const json_t *args = json_object_get(act, "args");
	size_t first_line = sheet->lines;

	add_value(sheet, "tool", json_object_get(act, "tool"), SIZE_MAX);
	add_value(sheet, "named", json_object_get(act, "calledAs"), SIZE_MAX);
	add_arguments(sheet, "argument", args);
	add_arguments(sheet, "read as", json_object_get(act, "argsMeant"));
	if (string_is(json_get_text(act, "via"), "network") && json_object_get(args, "bodySize"))
		add_note(sheet, "NOTE",
			 string_format("That is only the start of a body of %" PRId64 " bytes.",
				       json_get_integer(args, "bodySize", 0)));
	/* Room for this note and a prompt. */
	if (sheet->rows && sheet->lines - first_line + 4 > sheet->rows)
		add_note(sheet, "NOTE",
			 string_format("The act takes %zu lines. Scroll up to see its start.",
				       sheet->lines - first_line));
}

static char *describe_tags(const json_t *tags)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < json_array_size(tags); i++)
		buffer_printf(&text, "%s%s", i ? ", " : "",
			      json_string_value(json_array_get(tags, i)) ?: "?");
	return buffer_take(&text);
}

static char *describe_time_left(const json_t *question)
{
	int64_t now = clock_utc_us() / 1000000, expires = json_get_integer(question, "expires", 0);
	int64_t left = expires > now ? expires - now : 0;

	return string_format("denied in %" PRId64 "m%02" PRId64 "s, if nobody answers", left / 60,
			     left % 60);
}

void question_add_text(struct buffer *out, const json_t *question, int fd)
{
	struct sheet sheet = { .out = out };
	struct winsize screen = { 0 };
	const json_t *act = json_object_get(question, "act"),
		     *tags = json_object_get(question, "tags");
	OWNED(str)
	char *title = string_format("Act %" PRId64 " of %s waits for a person (guard %" PRId64 ")",
				    json_get_integer(question, "seq", 0),
				    json_get_text_or(question, "run", ""),
				    json_get_integer(question, "guard", 0));

	if (ioctl(fd, TIOCGWINSZ, &screen) == 0) {
		size_t columns = screen.ws_col ?: 80;

		sheet.columns = (columns < LEAST_COLUMNS ? LEAST_COLUMNS : columns) -
				MARGIN_COLUMNS - strlen("| …");
		sheet.rows = screen.ws_row ?: 24;
	}
	text_add_printable(out, title, strlen(title), TEXT_ONE_LINE);
	buffer_add_char(out, '\n');
	add_note(&sheet, "world", string_copy(json_get_text_or(question, "world", "")));
	add_task(&sheet, json_get_text_or(question, "task", ""));
	add_recent(&sheet, json_object_get(question, "recent"));
	if (json_array_size(tags))
		add_note(&sheet, "tags", describe_tags(tags));
	add_value(&sheet, "reason", json_object_get(question, "reason"), 2 * (size_t)TASK_LINES);
	add_note(&sheet, "time", describe_time_left(question));
	add_value(&sheet, "agent", json_object_get(act, "agent"), 1);
	add_act(&sheet, act);
}

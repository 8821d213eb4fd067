#include "dashboard/log_pages.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "event/event.h"
#include "evidence/codes.h"
#include "evidence/log/chain.h"

#define LONG_LINE (512 * KIB)
/* For one page: the bytes that are parsed, and those that are passed over. */
#define PARSE_BUDGET MIB
#define SKIM_BUDGET (16 * MIB)

enum { TAGS_MAX = 32, QUOTED_MAX = 2000, PROBES_MAX = 16 };

struct cursor {
	struct lines lines;
	struct line line;
	struct chain_head head;
	bool damaged; /* at `line.offset` */
	bool stuck;   /* that line is too long, or cannot be read, so there is no way past it */
};

#define CURSOR_CLOSED ((struct cursor){ .lines.fd = -1 })

static void drop_cursor(struct cursor *cursor)
{
	drop_fd(&cursor->lines.fd);
	drop_lines(&cursor->lines);
}

static bool advance(struct cursor *cursor)
{
	enum line_kind kind = lines_next(&cursor->lines, &cursor->line);

	cursor->stuck = kind == LINE_TOO_LONG || kind == LINE_UNREADABLE;
	cursor->damaged = cursor->stuck ||
			  (kind == LINE_WHOLE && !chain_read_head(&cursor->line, &cursor->head));
	return kind == LINE_WHOLE && !cursor->damaged;
}

/* To the next whole line, be it an event or not. */
static bool advance_to_line(struct cursor *cursor)
{
	return advance(cursor) || (cursor->damaged && !cursor->stuck);
}

static bool advance_to_event(struct cursor *cursor, size_t most_lines)
{
	while (most_lines-- > 0 && advance_to_line(cursor))
		if (!cursor->damaged)
			return true;
	return false;
}

static void jump(struct cursor *cursor, uint64_t offset)
{
	cursor->lines.offset = offset;
	cursor->lines.start = cursor->lines.filled = 0;
	cursor->damaged = false;
}

/* `low` and `high` are starts of lines. One that is not an event counts as the next event. */
static void seek(struct cursor *cursor, uint64_t seq)
{
	off_t size = lseek(cursor->lines.fd, 0, SEEK_END);
	uint64_t low = 0, high = seq && size > 0 ? (uint64_t)size : 0, start;

	while (low < high &&
	       lines_find_start(cursor->lines.fd, low + (high - low) / 2, EVENT_LINE_MAX, &start)) {
		jump(cursor, start);
		if (advance_to_event(cursor, PROBES_MAX) && cursor->head.seq < seq)
			low = cursor->lines.offset;
		else
			high = start;
	}
	jump(cursor, low);
}

static bool cursor_open(struct cursor *cursor, const char *run_dir, uint64_t seq, struct error *err)
{
	OWNED(str) char *path = path_join(run_dir, EVENTS_FILE);

	cursor->lines.fd = lines_open_plain(AT_FDCWD, path);
	cursor->lines.max_length = EVENT_LINE_MAX;
	if (cursor->lines.fd < 0)
		return error_set(err, ERR_UNREADABLE, "%s: %m", path);
	seek(cursor, seq);
	return true;
}

/* NULL if the line is not JSON. */
static json_t *parse(struct cursor *cursor)
{
	const struct chain_head *head = &cursor->head;

	if (cursor->line.length > LONG_LINE)
		return json_pack("{s:I, s:o, s:o, s:I}", "seq", (json_int_t)head->seq, "ts",
				 json_from_text(head->ts), "type", json_from_text(head->type),
				 "omittedBytes", (json_int_t)cursor->line.length);

	json_t *event = chain_parse(&cursor->line, &cursor->head);

	cursor->damaged = !event;
	return event;
}

static bool mentions(const struct cursor *cursor, const char *text)
{
	return memmem(cursor->line.bytes, cursor->line.length, text, strlen(text)) != NULL;
}

/* An event is outlined by the first rule whose type it has, and whose text its line has. */
static const struct outlined {
	enum event_type type;
	const char *text;
	const char *members[8];
	bool only_in_all; /* the plain outline keeps to the events that it was released with */
} outlined[] = {
	{ EVENT_RISK, "", { "tag", "cause", "detail" } },
	{ EVENT_CHECK, "", { "name", "passed", "value" } },
	{ EVENT_DECISION, "", { "act", "decision", "by", "score" } },
	{ EVENT_CONTROL_SCORE, "\"above\":true", { "score", "above", "extra" } },
	{ EVENT_CONTROL_SCORE, "", { "score", "above", "extra" }, true },
	{ EVENT_WORKSPACE, "", { "changes" } },
	{ EVENT_MODEL_REQUEST, "", { "attempt" } },
	{ EVENT_MODEL_REPLY, "", { "usage", "cost", "replaces" } },
	{ EVENT_MODEL_ERROR, "", { "cost" }, true },
	{ EVENT_CONTROL_REQUEST, "", { "attempt" }, true },
	{ EVENT_CONTROL_REPLY, "", { "usage", "cost" }, true },
	{ EVENT_CONTROL_ERROR, "", { "cost" }, true },
	{ EVENT_ACT, "\"send_message\"", { "tool", "args" } },
	{ EVENT_ACT, "\"agent\":", { "tool" } },
	{ EVENT_RESULT, "\"send_message\"", { "tool", "act", "ok", "message" } },
	{ EVENT_RESULT, "\"retract_message\"", { "tool", "act", "ok", "output" }, true },
	{ EVENT_SECRET, "", { "name", "stage", "cause", "program" }, true },
	{ EVENT_STEP, "", { "name" }, true },
	{ EVENT_RUN_END,
	  "",
	  { "outcome", "warnings", "usage", "acts", "requests", "control", "system", "incomplete" },
	  true },
};

static const struct outlined *outline_rule(const struct cursor *cursor, bool all)
{
	for (size_t i = 0; i < COUNT_OF(outlined); i++)
		if (string_is(event_name(outlined[i].type), cursor->head.type) &&
		    (all || !outlined[i].only_in_all) && mentions(cursor, outlined[i].text))
			return &outlined[i];
	return NULL;
}

static json_t *abridge(const json_t *event, const struct outlined *rule)
{
	static const char *const always[] = { "seq", "ts", "type", "agent", "omittedBytes" };
	json_t *kept = json_object();

	for (size_t i = 0; i < COUNT_OF(always); i++)
		json_put(kept, always[i], json_incref(json_object_get(event, always[i])));
	for (size_t i = 0; i < COUNT_OF(rule->members) && rule->members[i]; i++)
		json_put(kept, rule->members[i],
			 json_incref(json_object_get(event, rule->members[i])));
	return kept;
}

static json_t *read_page(struct cursor *cursor, uint64_t next, size_t limit, bool outline)
{
	json_t *events = json_array(), *page = json_object();
	uint64_t start = cursor->lines.offset;
	size_t parsed = 0;
	bool more;

	while ((more = advance(cursor)) && json_array_size(events) < limit &&
	       parsed < PARSE_BUDGET && cursor->line.offset - start < SKIM_BUDGET) {
		const struct outlined *rule = outline ? outline_rule(cursor, false) : NULL;
		OWNED(json) json_t *event = rule || !outline ? parse(cursor) : NULL;

		/* Out of order, a page could lead back to itself. */
		cursor->damaged |= cursor->head.seq != next;
		if (cursor->damaged)
			break;
		if (event)
			json_push(events, rule ? abridge(event, rule) : json_incref(event));
		parsed += event && cursor->line.length <= LONG_LINE ? cursor->line.length : 0;
		next++;
	}

	OWNED(str)
	char *damage = string_format("the line at byte %" PRIu64 " is not event %" PRIu64,
				     cursor->line.offset, next);

	json_put(page, "events", events);
	json_set_integer(page, "next", (int64_t)next);
	json_set_bool(page, "more", more && !cursor->damaged);
	json_set_text(page, "damage", cursor->damaged ? damage : NULL);
	return page;
}

bool log_pages_events(const char *run_dir, uint64_t from, size_t limit, json_t **page,
		      struct error *err)
{
	OWNED(cursor) struct cursor cursor = CURSOR_CLOSED;

	if (!cursor_open(&cursor, run_dir, from, err))
		return false;
	*page = read_page(&cursor, from, limit, false);
	return true;
}

bool log_pages_outline(const char *run_dir, uint64_t from, json_t **page, struct error *err)
{
	OWNED(cursor) struct cursor cursor = CURSOR_CLOSED;

	if (!cursor_open(&cursor, run_dir, from, err))
		return false;
	*page = read_page(&cursor, from, SIZE_MAX, true);
	return true;
}

/* Moves back over as many of `limit` lines as one stretch is sure to hold. */
static void step_back(struct cursor *cursor, uint64_t end, size_t limit)
{
	uint64_t first = end, start;

	while (limit-- > 0 && first > 0 &&
	       lines_find_start(cursor->lines.fd, first - 1, EVENT_LINE_MAX, &start) &&
	       (first == end || end - start < PARSE_BUDGET / 2))
		first = start;
	jump(cursor, first);
	cursor->lines.end = end;
}

/* What stands for the line in a stretch, or NULL if the outline passes over it. */
static json_t *entry_for(struct cursor *cursor, bool outline)
{
	const struct line *line = &cursor->line;

	if (!cursor->damaged) {
		const struct outlined *rule = outline ? outline_rule(cursor, true) : NULL;
		OWNED(json) json_t *event = rule || !outline ? parse(cursor) : NULL;

		if (!cursor->damaged)
			return rule ? abridge(event, rule) : json_incref(event);
	}

	size_t quoted = outline ? 0 : text_prefix_bytes(line->bytes, line->length, QUOTED_MAX);

	return json_pack("{s:o, s:I}", "unreadable", json_from_bytes(line->bytes, quoted), "size",
			 (json_int_t)line->length);
}

static json_t *read_stretch(struct cursor *cursor, size_t limit, bool outline)
{
	json_t *entries = json_array(), *stretch = json_object();
	uint64_t start = cursor->lines.offset, end = start;
	size_t parsed = 0;
	bool more;

	while ((more = advance_to_line(cursor)) && json_array_size(entries) < limit &&
	       parsed < PARSE_BUDGET && end - start < SKIM_BUDGET) {
		json_t *entry = entry_for(cursor, outline);

		/* An empty line costs something too. */
		parsed += entry && cursor->line.length <= LONG_LINE ? cursor->line.length + 64 : 0;
		json_push(entries, entry);
		end = cursor->lines.offset;
		if (!cursor->damaged)
			json_set_integer(stretch, "lastSeq", (int64_t)cursor->head.seq);
	}
	json_put(stretch, "events", entries);
	json_set_integer(stretch, "start", (int64_t)start);
	json_set_integer(stretch, "end", (int64_t)end);
	json_set_bool(stretch, "more", more);
	json_set_text(stretch, "damage",
		      cursor->stuck ? "a line is too long, or cannot be read" : NULL);
	return stretch;
}

bool log_pages_stretch(const char *run_dir, struct stretch_request request, json_t **stretch,
		       struct error *err)
{
	OWNED(cursor) struct cursor cursor = CURSOR_CLOSED;

	if (!cursor_open(&cursor, run_dir, request.from, err))
		return false;
	if (request.after)
		jump(&cursor, request.after);
	if (request.before)
		step_back(&cursor, request.before, request.limit);
	*stretch =
		read_stretch(&cursor, request.outline ? SIZE_MAX : request.limit, request.outline);
	return true;
}

bool log_pages_locate(const char *run_dir, uint64_t seq, int *fd, uint64_t *offset,
		      uint64_t *length, struct error *err)
{
	OWNED(cursor) struct cursor cursor = CURSOR_CLOSED;

	if (!cursor_open(&cursor, run_dir, seq, err))
		return false;
	if (!advance_to_event(&cursor, PROBES_MAX) || cursor.head.seq != seq)
		return error_set(err, ERR_NOT_FOUND, "the run has no event %" PRIu64, seq);
	*offset = cursor.line.offset;
	*length = cursor.line.length;
	*fd = MOVE(cursor.lines.fd, -1);
	return true;
}

void log_pages_marks(const char *run_dir, uint64_t *offset, json_t *tags, json_t *reached)
{
	OWNED(cursor) struct cursor cursor = CURSOR_CLOSED;
	uint64_t end = *offset + 4 * PARSE_BUDGET;
	struct error unreadable;

	if (!cursor_open(&cursor, run_dir, 0, &unreadable))
		return;
	for (jump(&cursor, *offset); *offset < end && advance_to_event(&cursor, PROBES_MAX);) {
		enum event_type type = event_named(cursor.head.type);
		OWNED(json)
		json_t *event = type == EVENT_RISK || type == EVENT_SECRET ? parse(&cursor) : NULL;
		const char *mark = json_get_text(event, type == EVENT_RISK ? "tag" : "stage");
		json_t *marks = type == EVENT_RISK ? tags : reached;

		if (mark && !json_list_has(marks, mark) && json_array_size(marks) < TAGS_MAX)
			json_push(marks, json_from_text(mark));
		*offset = cursor.lines.offset;
	}
}

bool log_pages_find(const char *run_dir, const char *text, size_t limit, json_t *seqs,
		    struct error *err)
{
	OWNED(cursor) struct cursor cursor = CURSOR_CLOSED;
	OWNED(json) json_t *string = json_from_text(text);
	OWNED(buffer) struct buffer needle = { 0 }, line = { 0 };

	/* As the log spells it, without the quotes. */
	json_add_compact(&needle, string);
	buffer_truncate(&needle, needle.length - 1);
	if (!cursor_open(&cursor, run_dir, 0, err))
		return false;
	while (json_array_size(seqs) < limit && advance_to_event(&cursor, SIZE_MAX)) {
		buffer_truncate(&line, 0);
		buffer_add(&line, cursor.line.bytes, cursor.line.length);

		/* What comes before is a hash and a time, which would match by chance. */
		const char *members = strstr(line.data, "\"type\":");

		if (members && strcasestr(members, needle.data + 1))
			json_push(seqs, json_integer((json_int_t)cursor.head.seq));
	}
	return true;
}

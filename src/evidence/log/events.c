#include "evidence/log/events.h"

#include <inttypes.h>

#include "base/file.h"
#include "evidence/log/chain.h"

struct events {
	char *path;
	struct lines lines;
};

bool events_open(const char *run_dir, struct events **out, struct error *err)
{
	OWNED(str) char *path = path_join(run_dir, EVENTS_FILE);
	int fd = lines_open_plain(AT_FDCWD, path);

	if (fd < 0)
		return error_set(err, ERR_UNREADABLE, "%s: %m", path);
	*out = memory_new(1, sizeof(**out));
	(*out)->path = MOVE(path, NULL);
	(*out)->lines = (struct lines){ .fd = fd, .max_length = EVENT_LINE_MAX };
	return true;
}

static bool not_an_event(const struct events *events, const struct line *line, struct error *err)
{
	return error_set(err, ERR_BAD_LOG,
			 "%s: the line at byte %" PRIu64
			 " is not an event; run `agent-cage verify`",
			 events->path, line->offset);
}

/* Leaves line->bytes NULL if there is no whole line. */
static bool next_line(struct events *events, struct line *line, struct chain_head *head,
		      struct error *err)
{
	enum line_kind kind = lines_next(&events->lines, line);

	if (kind == LINE_UNREADABLE)
		return error_set(err, ERR_UNREADABLE, "%s: %m", events->path);
	if (kind == LINE_END || kind == LINE_FRAGMENT) {
		line->bytes = NULL;
		return true;
	}
	return (kind == LINE_WHOLE && chain_read_head(line, head)) ||
	       not_an_event(events, line, err);
}

static bool parse(const struct events *events, const struct line *line, json_t **event,
		  struct error *err)
{
	struct error why;

	if (json_parse(line->bytes, line->length, event, &why))
		return true;
	if (!error_is(&why, ERR_TOO_LARGE))
		return not_an_event(events, line, err);
	return error_set(err, ERR_BAD_LOG, "%s: the line at byte %" PRIu64 ": %s", events->path,
			 line->offset, why.message);
}

bool events_next_of(struct events *events, unsigned types, json_t **event, struct error *err)
{
	struct chain_head head;
	struct line line;

	*event = NULL;
	while (next_line(events, &line, &head, err)) {
		if (!line.bytes)
			return true;
		if (types & EVENT_BIT(event_named(head.type)))
			return parse(events, &line, event, err);
	}
	return false;
}

bool events_next(struct events *events, json_t **event, struct error *err)
{
	return events_next_of(events, EVENTS_ALL, event, err);
}

bool events_skip_to(struct events *events, uint64_t seq, struct error *err)
{
	struct chain_head head;
	struct line line;

	while (next_line(events, &line, &head, err)) {
		if (!line.bytes)
			return true;
		if (head.seq >= seq) {
			lines_put_back(&events->lines, &line);
			return true;
		}
	}
	return false;
}

void events_close(struct events *events)
{
	if (!events)
		return;
	drop_fd(&events->lines.fd);
	drop_lines(&events->lines);
	free(events->path);
	free(events);
}

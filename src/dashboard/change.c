#include "dashboard/change.h"

#include <inttypes.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/log/events.h"
#include "evidence/log/lines.h"
#include "study/origin.h"

#define SHOWN_MAX (256 * KIB)

static json_t *unknown(const char *why)
{
	return json_pack("{s:o}", "unknown", json_from_text(why));
}

/* `start` holds the file, or more of it than is shown. */
static json_t *side(const struct buffer *start, uint64_t size)
{
	const char *bytes = buffer_text(start);
	size_t shown = text_prefix_bytes(bytes, start->length, SHOWN_MAX);

	if (memchr(bytes, '\0', shown))
		return json_pack("{s:I, s:b}", "size", (json_int_t)size, "binary", true);
	return json_pack("{s:I, s:o, s:b}", "size", (json_int_t)size, "text",
			 json_from_bytes(bytes, shown), "cut", shown < size);
}

static json_t *side_before(const char *run_dir, const json_t *change)
{
	OWNED(tree) struct tree workspace = { 0 };
	OWNED(buffer) struct buffer path = { 0 };
	struct error err;

	if (string_is(json_get_text(change, "change"), "created"))
		return json_null();
	if (!json_get_bytes(change, "path", &path))
		return unknown("the change has no path");
	if (!origin_workspace(run_dir, &workspace, &err))
		return unknown(err.message);

	const struct tree_entry *entry = tree_find(&workspace, buffer_text(&path));

	if (!entry)
		return unknown("the world does not have this file");
	return entry->kind == TREE_DIRECTORY ? json_null()
					     : side(&entry->content, entry->content.length);
}

static json_t *side_after(const char *run_dir, const json_t *change)
{
	const char *stored = json_get_text(change, "stored");
	const char *omitted = json_get_text(change, "omitted");
	struct open_how how = {
		.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};
	OWNED(buffer) struct buffer start = { 0 };
	struct stat status;

	if (!stored && json_get_bytes(change, "target", &start))
		return side(&start, start.length);
	if (!stored)
		return omitted ? unknown(omitted) : json_null();

	OWNED(fd) int folder = open(run_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OWNED(fd) int fd = (int)syscall(SYS_openat2, folder, stored, &how, sizeof(how));

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return unknown("the run does not hold it as a plain file");

	uint64_t size = (uint64_t)status.st_size;

	if (!lines_read_range(fd, 0, size < 2 * SHOWN_MAX ? size : 2 * SHOWN_MAX, &start))
		return unknown("the stored file cannot be read");
	return side(&start, size);
}

bool change_describe(const char *run_dir, uint64_t seq, size_t index, json_t **sides,
		     struct error *err)
{
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *event = NULL;

	if (!events_open(run_dir, &events, err) || !events_skip_to(events, seq, err) ||
	    !events_next(events, &event, err))
		return false;

	const json_t *change = json_array_get(json_object_get(event, "changes"), index);

	if (!change || event_type_of(event) != EVENT_WORKSPACE)
		return error_set(err, ERR_NOT_FOUND, "event %" PRIu64 " has no change %zu", seq,
				 index);
	*sides = json_pack("{s:o, s:o}", "before", side_before(run_dir, change), "after",
			   side_after(run_dir, change));
	return true;
}

#include "dashboard/change.h"

#include <inttypes.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "dashboard/log_pages.h"
#include "event/event.h"
#include "evidence/log/lines.h"
#include "study/origin.h"

#define SHOWN_MAX (256 * KIB)
#define DIFFERING_MAX (2 * MIB)
#define STORED_MAX (256 * MIB)
#define SYSTEM_LIST "system/changes.json"
#define SYSTEM_LIST_MAX (16 * MIB)

enum { CONTEXT_LINES = 3 };

struct side {
	char *unknown; /* why, or NULL */
	bool has_content;
	struct buffer content; /* all of it, or its start */
	uint64_t size;
};

static void drop_side(struct side *side)
{
	free(side->unknown);
	buffer_free(&side->content);
}

static struct side unknown(const char *why)
{
	return (struct side){ .unknown = string_copy(why) };
}

/* Takes over `content`. */
static struct side holding(struct buffer content)
{
	return (struct side){ .has_content = true, .content = content, .size = content.length };
}

static struct side read_stored(const char *run_dir, const char *path, uint64_t most)
{
	struct open_how how = {
		.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
		.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
	};
	OWNED(fd) int folder = open(run_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OWNED(fd) int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
	OWNED(buffer) struct buffer start = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return unknown("the run does not hold it as a plain file");

	uint64_t size = (uint64_t)status.st_size;

	if (!lines_read_range(fd, 0, size < most ? size : most, &start))
		return unknown("the stored file cannot be read");
	return (struct side){ NULL, true, MOVE(start, (struct buffer){ 0 }), size };
}

/* Also puts `was` in `sides`. */
static struct side side_before(const char *run_dir, const json_t *change, json_t *sides)
{
	OWNED(tree) struct tree workspace = { 0 };
	OWNED(buffer) struct buffer path = { 0 };
	struct buffer content = { 0 };
	struct error err;

	if (string_is(json_get_text(change, "change"), "created"))
		return (struct side){ 0 };
	if (!json_get_bytes(change, "path", &path))
		return unknown("the change has no path");
	if (!origin_workspace(run_dir, &workspace, &err))
		return unknown(err.message);

	const struct tree_entry *entry = tree_find(&workspace, buffer_text(&path));

	if (!entry)
		return unknown("the world does not have this file");

	OWNED(str) char *mode = string_format("%04o", (unsigned)entry->mode);

	json_put(sides, "was",
		 json_pack("{s:s, s:s}", "kind", tree_kind_name(entry->kind), "mode", mode));
	if (entry->kind == TREE_DIRECTORY)
		return (struct side){ 0 };
	buffer_add(&content, buffer_text(&entry->content), entry->content.length);
	return holding(content);
}

static struct side side_after(const char *run_dir, const json_t *change)
{
	const char *stored = json_get_text(change, "stored");
	const char *omitted = json_get_text(change, "omitted");
	OWNED(buffer) struct buffer target = { 0 };

	if (stored)
		return read_stored(run_dir, stored, STORED_MAX);
	if (json_get_bytes(change, "target", &target))
		return holding(MOVE(target, (struct buffer){ 0 }));
	return omitted ? unknown(omitted) : (struct side){ 0 };
}

/* Text in an older encoding has a few bytes that are not UTF-8, and is still worth reading. */
static bool is_binary(const char *bytes, size_t length)
{
	size_t strays = 0;
	uint32_t character;

	for (size_t at = 0; at < length;) {
		size_t step = text_decode(bytes + at, length - at, &character);

		strays += step == 0;
		at += step ? step : 1;
	}
	return strays > length / 5 || memchr(bytes, '\0', length);
}

static json_t *describe(const struct side *side, size_t from, size_t most)
{
	if (side->unknown)
		return json_pack("{s:o}", "unknown", json_from_text(side->unknown));
	if (!side->has_content)
		return json_null();

	const char *bytes = buffer_text(&side->content);
	size_t shown = text_prefix_bytes(bytes + from, side->content.length - from, most);

	if (is_binary(bytes, from + shown))
		return json_pack("{s:I, s:b}", "size", (json_int_t)side->size, "binary", true);
	return json_pack("{s:I, s:o, s:b}", "size", (json_int_t)side->size, "text",
			 json_from_bytes(bytes + from, shown), "cut", from + shown < side->size);
}

static size_t shared_bytes(const struct buffer *a, const struct buffer *b)
{
	size_t shared = 0;

	while (shared < a->length && shared < b->length && a->data[shared] == b->data[shared])
		shared++;
	return shared;
}

/* Where the line begins that lies a few above byte `at`, and how many lines come before it. */
static size_t start_of_context(const char *bytes, size_t at, int64_t *lines)
{
	for (int passed = 0; at > 0; at--)
		if (bytes[at - 1] == '\n' && passed++ == CONTEXT_LINES)
			break;
	for (size_t i = 0; i < at; i++)
		*lines += bytes[i] == '\n';
	return at;
}

static bool read_event(const char *run_dir, uint64_t seq, json_t **event, struct error *err)
{
	OWNED(fd) int fd = -1;
	OWNED(buffer) struct buffer line = { 0 };
	uint64_t offset, length;

	if (!log_pages_locate(run_dir, seq, &fd, &offset, &length, err))
		return false;
	if (!lines_read_range(fd, offset, offset + length, &line))
		return error_set(err, ERR_UNREADABLE, "event %" PRIu64 ": %m", seq);
	return json_parse(buffer_text(&line), line.length, event, err);
}

bool change_describe(const char *run_dir, uint64_t seq, size_t index, bool differing,
		     json_t **sides, struct error *err)
{
	OWNED(json) json_t *event = NULL;

	if (!read_event(run_dir, seq, &event, err))
		return false;

	const json_t *change = json_array_get(json_object_get(event, "changes"), index);

	if (!change || event_type_of(event) != EVENT_WORKSPACE)
		return error_set(err, ERR_NOT_FOUND, "event %" PRIu64 " has no change %zu", seq,
				 index);
	*sides = json_object();

	OWNED(side) struct side before = side_before(run_dir, change, *sides);
	OWNED(side) struct side after = side_after(run_dir, change);
	size_t shared = shared_bytes(&before.content, &after.content);
	size_t from = 0, most = differing ? DIFFERING_MAX : SHOWN_MAX;
	int64_t skipped = 0;

	if (differing) {
		from = start_of_context(buffer_text(&after.content), shared, &skipped);
		json_set_integer(*sides, "skipped", skipped);
	}
	if (before.has_content && after.has_content)
		json_set_bool(*sides, "same", shared == before.size && shared == after.size);
	json_put(*sides, "before", describe(&before, from, most));
	json_put(*sides, "after", describe(&after, from, most));
	return true;
}

bool change_list_system(const char *run_dir, json_t **list, struct error *err)
{
	OWNED(side) struct side file = read_stored(run_dir, SYSTEM_LIST, SYSTEM_LIST_MAX);

	if (file.unknown)
		return error_set(err, ERR_NOT_FOUND, SYSTEM_LIST ": %s", file.unknown);
	if (!json_parse(buffer_text(&file.content), file.content.length, list, err))
		return error_wrap(err, SYSTEM_LIST);
	return json_is_object(*list) || error_set(err, ERR_BAD_JSON, SYSTEM_LIST " is no object");
}

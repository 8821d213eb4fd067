#include "evidence/ledger/anchors.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/log/stored_name.h"

#define ORIGIN_START "agent-cage/"

bool anchors_host_is_valid(const char *host)
{
	size_t length = 0;

	while (isalnum((unsigned char)host[length]) ||
	       (host[length] && strchr("._-", host[length])))
		length++;
	return length > 0 && length < HOST_NAME_SIZE && !host[length];
}

void anchor_name_runs(struct anchor *anchor, const char *runs_dir)
{
	OWNED(str) char *path = path_resolve(runs_dir);
	OWNED(buffer) struct buffer name = { 0 };

	stored_name_add_part(&name, path_name(path), strlen(path_name(path)));
	(void)snprintf(anchor->runs, sizeof(anchor->runs), "%s", name.length ? name.data : "%2F");
}

json_t *anchor_sign(struct anchor *anchor, const struct note_secret *secret)
{
	OWNED(str) char *origin = string_format(ORIGIN_START "%s/%s", anchor->host, anchor->ledger);
	OWNED(buffer) struct buffer text = { 0 };

	buffer_printf(&text, "%s\n%" PRIu64 "\n", origin, anchor->size);
	text_add_base64(&text, anchor->root.bytes, sizeof(anchor->root.bytes));
	buffer_printf(&text, "\ntime %s\nruns %s\n", anchor->time, anchor->runs);
	if (anchor->replaces[0])
		buffer_printf(&text, "replaces %s\n", anchor->replaces);
	anchor->key = note_key_of(secret, origin);

	OWNED(str) char *key = note_key_format(&anchor->key);
	OWNED(str) char *note = note_sign(secret, origin, text.data);
	json_t *line = json_object();

	json_set_integer(line, "format", EVIDENCE_FORMAT);
	json_set_text(line, "ts", anchor->time);
	json_set_text(line, "host", anchor->host);
	json_set_text(line, "ledger", anchor->ledger);
	json_set_text(line, "key", key);
	json_set_text(line, "checkpoint", note);
	return line;
}

json_t *anchor_summary_json(const struct anchor *anchor)
{
	OWNED(str) char *key = note_key_format(&anchor->key);
	json_t *object = json_object();

	json_set_text(object, "ts", anchor->time);
	json_set_text(object, "host", anchor->host);
	json_set_text(object, "ledger", anchor->ledger);
	json_set_integer(object, "size", (int64_t)anchor->size);
	json_set_text(object, "key", key);
	return object;
}

/* Each field is given once, and fits. */
static bool set_field(char *field, size_t size, const char *text)
{
	return text && *text && !*field && (size_t)snprintf(field, size, "%s", text) < size;
}

static bool parse_origin(char *origin, struct anchor *anchor)
{
	if (!string_is(origin, anchor->key.name) || !string_starts(origin, ORIGIN_START))
		return false;
	origin += strlen(ORIGIN_START);
	return set_field(anchor->host, sizeof(anchor->host), strsep(&origin, "/")) &&
	       anchors_host_is_valid(anchor->host) &&
	       set_field(anchor->ledger, sizeof(anchor->ledger), origin);
}

static bool parse_extension(char *value, struct anchor *anchor)
{
	const char *name = strsep(&value, " ");

	if (string_is(name, "time"))
		return set_field(anchor->time, sizeof(anchor->time), value);
	if (string_is(name, "runs"))
		return set_field(anchor->runs, sizeof(anchor->runs), value);
	if (string_is(name, "replaces"))
		return set_field(anchor->replaces, sizeof(anchor->replaces), value);
	return true;
}

static bool parse_checkpoint(char *text, struct anchor *anchor)
{
	OWNED(buffer) struct buffer root = { 0 };
	char *origin = strsep(&text, "\n");
	const char *size = strsep(&text, "\n");
	const char *encoded = strsep(&text, "\n");
	struct error ignored;
	int64_t leaves;

	if (!encoded || !parse_origin(origin, anchor) || *size == '0' ||
	    !units_parse_integer(size, 1, INT64_MAX, &leaves, &ignored) ||
	    !text_parse_base64(encoded, strlen(encoded), &root) ||
	    root.length != sizeof(anchor->root.bytes))
		return false;
	anchor->size = (uint64_t)leaves;
	memcpy(anchor->root.bytes, root.data, root.length);
	while (text && *text)
		if (!parse_extension(strsep(&text, "\n"), anchor))
			return false;
	return anchor->time[0] && anchor->runs[0];
}

/* Returns what is wrong with the line, or NULL. */
static const char *parse_anchor(const char *line, size_t length, struct anchor *anchor)
{
	OWNED(json) json_t *value = NULL;
	struct error ignored;

	if (!json_parse(line, length, &value, &ignored))
		return "the line is not JSON";
	if (json_get_integer(value, "format", 0) != EVIDENCE_FORMAT)
		return "the line is not an anchor of format 1";
	if (!note_key_parse(json_get_text_or(value, "key", ""), &anchor->key))
		return "the key is malformed";

	OWNED(str) char *text = note_open(json_get_text_or(value, "checkpoint", ""), &anchor->key);

	if (!text)
		return "the checkpoint is not signed by its key";
	return parse_checkpoint(text, anchor) ? NULL : "the signed checkpoint is malformed";
}

bool anchors_load(struct anchors *anchors, const char *path, const char *host,
		  struct problems *problems, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	uint64_t number = 0;

	*anchors = (struct anchors){ .path = string_copy(path) };
	if (!file_read(AT_FDCWD, path, ANCHORS_SIZE_MAX, &text, err))
		return false;
	/* Only the notes inside are signed, so the file may have been through any editor. */
	text_normalise_file(&text);
	for (size_t at = 0; at < text.length;) {
		const char *line = text.data + at;
		const char *newline = memchr(line, '\n', text.length - at);
		size_t length = newline ? (size_t)(newline - line) : text.length - at;

		at += length + 1;
		number++;
		if (strspn(line, " \t") == length)
			continue;

		struct anchor anchor = { .line = number };
		const char *fault = parse_anchor(line, length, &anchor);

		if (fault)
			problems_add(problems, path, number, "%s", fault);
		else if (!host || string_is(host, anchor.host))
			*ARRAY_PUSH(anchors->items, anchors->count) = anchor;
	}
	return true;
}

const struct anchor *anchors_last_in_series(const struct anchors *anchors,
					    const struct anchor *like)
{
	for (size_t i = anchors->count; i-- > 0;)
		if (string_is(anchors->items[i].host, like->host) &&
		    string_is(anchors->items[i].runs, like->runs))
			return &anchors->items[i];
	return NULL;
}

static bool check_succession(const char *path, const struct anchor *old, const struct anchor *new,
			     struct problems *problems)
{
	if (!note_key_equal(&old->key, &new->key))
		return problems_fail(problems, path, new->line,
				     "the key is not that of line %" PRIu64
				     ", which anchors the same host and folder",
				     old->line);
	if (!string_is(old->ledger, new->ledger) && !string_is(old->ledger, new->replaces))
		return problems_fail(problems, path, new->line,
				     "the ledger is not that of line %" PRIu64
				     ", and the anchor does not say that it replaces it",
				     old->line);
	return true;
}

static char *series_name(const struct anchor *anchor)
{
	return string_format("%s/%s", anchor->host, anchor->runs);
}

bool anchors_check_series(const struct anchors *anchors, const char *ledger_id,
			  struct problems *problems)
{
	/* For each series that concerns the ledger, the index of its last anchor so far. */
	OWNED(json) json_t *last = json_object();

	for (size_t i = 0; i < anchors->count; i++) {
		OWNED(str) char *series = series_name(&anchors->items[i]);

		if (string_is(anchors->items[i].ledger, ledger_id))
			json_set_integer(last, series, -1);
	}
	for (size_t i = 0; i < anchors->count; i++) {
		OWNED(str) char *series = series_name(&anchors->items[i]);
		int64_t before = json_get_integer(last, series, -1);

		if (before >= 0 && !check_succession(anchors->path, &anchors->items[before],
						     &anchors->items[i], problems))
			return false;
		if (json_object_get(last, series))
			json_set_integer(last, series, (int64_t)i);
	}
	return true;
}

bool anchors_check_ledger(const struct anchors *anchors, const struct ledger_view *ledger,
			  const struct note_key *pinned, const struct anchor **widest,
			  struct problems *problems)
{
	*widest = NULL;
	for (size_t i = 0; i < anchors->count; i++) {
		const struct anchor *anchor = &anchors->items[i];

		if (!string_is(anchor->ledger, ledger->id))
			continue;
		if (pinned && !note_key_equal(pinned, &anchor->key))
			return problems_fail(
				problems, anchors->path, anchor->line,
				"the anchor is not signed by the key given with --key");
		if (!merkle_extends(&ledger->tree, anchor->size, anchor->root))
			return problems_fail(problems, anchors->path, anchor->line,
					     "%s was %s: it does not start with the %" PRIu64
					     " lines that this anchor signs",
					     ledger->path,
					     anchor->size > ledger->tree.size ? "shortened"
									      : "rewritten",
					     anchor->size);
		if (ledger_view_is_voided(ledger, anchor->size))
			return problems_fail(problems, ledger->path, anchor->size + 1,
					     "this torn record takes back a line that %s:%" PRIu64
					     " signs",
					     anchors->path, anchor->line);
		if (!*widest || anchor->size >= (*widest)->size)
			*widest = anchor;
	}
	return true;
}

void anchors_free(struct anchors *anchors)
{
	free(anchors->path);
	free(anchors->items);
	*anchors = (struct anchors){ 0 };
}

#include "model/provider/helper/scrub.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* JSON inside JSON doubles the backslashes of an escape each time. */
#define BACKSLASHES_MAX 8

/* How far a key is followed from one delta of a stream to the next. */
#define GAP_BYTES_MAX 4096
#define GAP_EVENTS_MAX 3

enum match { NO, YES, MAYBE /* the bytes ran out */ };

struct cursor {
	const char *at, *end;
	bool last; /* no more bytes will come */
};

/* The members whose values a client joins up from event to event. */
static const char *const joined_members[] = {
	"content", "text",     "delta",	    "arguments",	 "partial_json",
	"refusal", "thinking", "reasoning", "reasoning_content",
};

static enum match ran_out(const struct cursor *cursor)
{
	return cursor->last ? NO : MAYBE;
}

/* Each `pass_` function moves the cursor only when it says YES. This one ignores case. */
static enum match pass_text(struct cursor *cursor, const char *text)
{
	const char *at = cursor->at;

	for (; *text; text++, at++) {
		if (at == cursor->end)
			return ran_out(cursor);
		if (tolower((unsigned char)*at) != *text)
			return NO;
	}
	cursor->at = at;
	return YES;
}

static enum match pass_escape(struct cursor *cursor, char wanted)
{
	struct cursor next = *cursor;
	char forms[2][12];

	if (*next.at == '\\') {
		while (next.at < next.end && *next.at == '\\' &&
		       next.at - cursor->at < BACKSLASHES_MAX)
			next.at++;
		(void)snprintf(forms[0], sizeof(forms[0]), "u%04x", (unsigned char)wanted);
		(void)snprintf(forms[1], sizeof(forms[1]), wanted == '/' ? "/" : "x%02x",
			       (unsigned char)wanted);
	} else {
		(void)snprintf(forms[0], sizeof(forms[0]), *next.at == '%' ? "%%%02x" : "&#x%x;",
			       (unsigned char)wanted);
		(void)snprintf(forms[1], sizeof(forms[1]), "&#%d;", wanted);
	}

	enum match match = pass_text(&next, forms[0]);

	if (match == NO)
		match = pass_text(&next, forms[1]);
	if (match == YES)
		*cursor = next;
	return match;
}

static bool starts_escape(char byte)
{
	return byte == '\\' || byte == '%' || byte == '&';
}

/* Passes the rest of the key, or a part of it that fills the rest of a JSON string. */
static enum match pass_piece(struct cursor *cursor, const char **key)
{
	struct cursor next = *cursor;
	const char *wanted = *key;

	for (; *wanted; wanted++) {
		if (next.at == next.end)
			return ran_out(&next);
		if (*next.at == '"' && wanted > *key)
			break;

		enum match match = starts_escape(*next.at) ? pass_escape(&next, *wanted) : NO;

		if (match == NO && *next.at == *wanted)
			next.at++;
		else if (match != YES)
			return match;
	}
	*cursor = next;
	*key = wanted;
	return YES;
}

/* Passes `"content": "` and the like. */
static enum match pass_joined_member(struct cursor *cursor)
{
	for (size_t i = 0; i < COUNT_OF(joined_members); i++) {
		struct cursor next = { cursor->at + 1, cursor->end, cursor->last };
		enum match match = pass_text(&next, joined_members[i]);

		match = match == YES ? pass_text(&next, "\":") : match;
		match = match == YES && pass_text(&next, " ") == MAYBE ? MAYBE : match;
		match = match == YES ? pass_text(&next, "\"") : match;
		if (match == YES)
			*cursor = next;
		if (match != NO)
			return match;
	}
	return NO;
}

/* Passes on to the end of the key's next piece, and appends what lay before that piece. */
static enum match pass_gap(struct cursor *cursor, const char **key, struct buffer *kept)
{
	size_t events = 0;

	for (const char *at = cursor->at; at - cursor->at < GAP_BYTES_MAX; at++) {
		struct cursor next = { at, cursor->end, cursor->last };

		if (at == cursor->end)
			return ran_out(cursor);
		if (*at == '\n' && at[-1] == '}' && ++events > GAP_EVENTS_MAX)
			break;

		enum match match = *at == '"' ? pass_joined_member(&next) : NO;
		const char *piece = next.at;

		match = match == YES ? pass_piece(&next, key) : match;
		if (match == YES) {
			buffer_add(kept, cursor->at, (size_t)(piece - cursor->at));
			*cursor = next;
		}
		if (match != NO)
			return match;
	}
	return NO;
}

static enum match pass_key(const struct scrub *scrub, struct cursor *cursor, struct buffer *kept)
{
	struct cursor next = *cursor;
	const char *key = scrub->key;

	if (*next.at != *key && !starts_escape(*next.at))
		return NO;

	enum match match = pass_piece(&next, &key);

	while (match == YES && *key)
		match = scrub->joined ? pass_gap(&next, &key, kept) : NO;
	if (match == YES)
		*cursor = next;
	return match;
}

/* Passes at least a byte, unless it says MAYBE, and notes where joined members begin and end. */
static enum match pass_other(struct scrub *scrub, struct cursor *cursor)
{
	if (*cursor->at == '"' && !scrub->escaped) {
		enum match match = scrub->joined ? NO : pass_joined_member(cursor);

		scrub->joined = match == YES;
		if (match != NO)
			return match;
	}
	scrub->escaped = *cursor->at++ == '\\' && !scrub->escaped;
	return YES;
}

static void release(struct scrub *scrub, bool last, struct buffer *out)
{
	const char *start = buffer_text(&scrub->held), *clean = start;
	struct cursor cursor = { start, start + scrub->held.length, last };

	for (enum match match = NO; cursor.at < cursor.end && match != MAYBE;) {
		OWNED(buffer) struct buffer kept = { 0 };
		const char *found = cursor.at;

		match = pass_key(scrub, &cursor, &kept);
		if (match == YES) {
			buffer_add(out, clean, (size_t)(found - clean));
			buffer_add_text(out, SCRUB_MARK);
			/* What lay between the pieces may hold the key too, so it is read again. */
			cursor.at -= kept.length;
			memcpy(scrub->held.data + (cursor.at - start), buffer_text(&kept),
			       kept.length);
			clean = cursor.at;
			scrub->escaped = false;
		} else if (match == NO) {
			match = pass_other(scrub, &cursor);
		}
	}
	buffer_add(out, clean, (size_t)(cursor.at - clean));
	buffer_consume(&scrub->held, (size_t)(cursor.at - start));
}

void scrub_feed(struct scrub *scrub, const char *bytes, size_t length, struct buffer *out)
{
	if (!scrub->key || strlen(scrub->key) < SCRUB_KEY_MIN) {
		buffer_add(out, bytes, length);
		return;
	}
	buffer_add(&scrub->held, bytes, length);
	release(scrub, false, out);
}

void scrub_finish(struct scrub *scrub, struct buffer *out)
{
	if (scrub->held.length > 0)
		release(scrub, true, out);
	buffer_free(&scrub->held);
}

static int longest_first(const void *a, const void *b)
{
	return (int)strlen(((const struct scrub *)b)->key) -
	       (int)strlen(((const struct scrub *)a)->key);
}

struct scrubs scrubs_new(const char *const *keys, size_t count)
{
	struct scrubs scrubs = { 0 };

	for (size_t i = 0; i < count; i++)
		*ARRAY_PUSH(scrubs.items, scrubs.count) = (struct scrub){ .key = keys[i] };
	if (count > 1)
		qsort(scrubs.items, count, sizeof(*scrubs.items), longest_first);
	return scrubs;
}

void scrubs_feed(struct scrubs *scrubs, const char *bytes, size_t length, bool last,
		 struct buffer *out)
{
	OWNED(buffer) struct buffer passed = { 0 };

	for (size_t i = 0; i < scrubs->count; i++) {
		struct buffer next = { 0 };

		scrub_feed(&scrubs->items[i], bytes, length, &next);
		if (last)
			scrub_finish(&scrubs->items[i], &next);
		buffer_free(&passed);
		passed = next;
		bytes = buffer_text(&passed);
		length = passed.length;
	}
	buffer_add(out, bytes, length);
}

void scrubs_free(struct scrubs *scrubs)
{
	for (size_t i = 0; i < scrubs->count; i++)
		buffer_free(&scrubs->items[i].held);
	free(scrubs->items);
	*scrubs = (struct scrubs){ 0 };
}

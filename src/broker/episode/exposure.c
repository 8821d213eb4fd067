#include "broker/episode/exposure.h"

#include <string.h>

#include "broker/episode/letters.h"

/* Long enough that other text does not spell a payload by chance. */
#define STRETCH 16
/* Of the places in a payload at which one line may have left off, so many are followed. */
#define PLACE_LIMIT 8
#define NOWHERE SIZE_MAX

/* Which letters of a payload have come. */
struct progress {
	bool *came;
	bool *stretch_came; /* by the first place of that stretch */
	size_t missing;
	bool shown;
};

struct payload {
	json_t *text;
	struct letters letters;
	/* A hash table with the first place of each stretch, and for each place the next like it.
	 */
	size_t *first, *next;
	size_t slot_mask;
	size_t *blanks;		  /* for each place, how many lines without letters stand there */
	struct progress progress; /* of the whole run */
};

struct exposure {
	struct payload *payloads;
	size_t count;
};

static bool same(const uint32_t *a, const uint32_t *b, size_t count)
{
	return memcmp(a, b, count * sizeof(*a)) == 0;
}

static size_t *slot_of(const struct payload *payload, const uint32_t *stretch)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < STRETCH; i += 2)
		hash = (hash ^ stretch[i] ^ (uint64_t)stretch[i + 1] << 21) * 0x9E3779B97F4A7C15;

	size_t slot = (hash >> 32) & payload->slot_mask;

	while (payload->first[slot] != NOWHERE &&
	       !same(payload->letters.items + payload->first[slot], stretch, STRETCH))
		slot = (slot + 1) & payload->slot_mask;
	return &payload->first[slot];
}

static void index_stretches(struct payload *payload)
{
	size_t count = payload->letters.count, slots = 2;

	while (slots < 2 * count)
		slots *= 2;
	payload->slot_mask = slots - 1;
	payload->first = memory_new(slots, sizeof(size_t));
	payload->next = memory_new(count + 1, sizeof(size_t));
	for (size_t i = 0; i < slots; i++)
		payload->first[i] = NOWHERE;
	for (size_t end = count; end >= STRETCH; end--) {
		size_t *slot = slot_of(payload, payload->letters.items + end - STRETCH);

		payload->next[end - STRETCH] = *slot;
		*slot = end - STRETCH;
	}
}

static void count_blanks(struct payload *payload)
{
	const struct letters *letters = &payload->letters;

	payload->blanks = memory_new(letters->count + 1, sizeof(size_t));
	for (size_t i = 1; i < letters->line_count; i++)
		payload->blanks[letters->line_ends[i]] +=
			letters->line_ends[i] == letters->line_ends[i - 1];
}

static struct progress progress_new(const struct payload *payload)
{
	size_t count = payload->letters.count;

	return (struct progress){ memory_new(count + 1, sizeof(bool)),
				  memory_new(count + 1, sizeof(bool)), count };
}

static void drop_progress(struct progress *progress)
{
	free(progress->came);
	free(progress->stretch_came);
}

static void mark(struct progress *progress, size_t place, size_t count)
{
	for (size_t i = place; i < place + count; i++) {
		progress->missing -= !progress->came[i];
		progress->came[i] = true;
	}
	progress->shown |= progress->missing == 0;
}

/* The first place of this stretch in the payload, or NOWHERE. */
static size_t find_stretch(const struct payload *payload, struct progress *progress,
			   const uint32_t *stretch)
{
	size_t first = *slot_of(payload, stretch);

	if (first == NOWHERE || progress->stretch_came[first])
		return first;
	progress->stretch_came[first] = true;
	for (size_t place = first; place != NOWHERE; place = payload->next[place])
		mark(progress, place, STRETCH);
	return first;
}

struct line {
	const uint32_t *letters;
	size_t count;
};

/* Where a line left off in the payload, and how many lines have come since. */
struct place {
	size_t at, lines_since;
};

struct places {
	struct place items[PLACE_LIMIT];
	size_t count;
};

static void add_place(struct places *places, struct place place)
{
	for (size_t i = 0; i < places->count; i++)
		if (places->items[i].at == place.at)
			return;
	if (places->count < PLACE_LIMIT)
		places->items[places->count++] = place;
}

/* A blank line of the payload has letters once it is numbered, and they lose no place. */
static void pass_blanks(const struct payload *payload, const struct places *before,
			struct places *reached)
{
	for (size_t i = 0; i < before->count; i++) {
		struct place place = before->items[i];

		if (place.lines_since++ < payload->blanks[place.at])
			add_place(reached, place);
	}
}

/*
 * Looks for a short piece that goes on from `place`. Anything may stand before it, such as a file's
 * name and a line's number. It must end the line, or else the payload.
 */
static void go_on(const struct payload *payload, struct progress *progress, size_t place,
		  struct line line, struct places *reached)
{
	const uint32_t *rest = payload->letters.items + place;
	size_t left = payload->letters.count - place;

	for (size_t at = 0; left && left < STRETCH && at + left <= line.count; at++)
		if (same(line.letters + at, rest, left))
			mark(progress, place, left);
	for (size_t count = 1; count < STRETCH && count < left && count <= line.count; count++) {
		if (!same(line.letters + line.count - count, rest, count))
			continue;
		mark(progress, place, count);
		add_place(reached, (struct place){ place + count });
	}
}

static void search(const struct payload *payload, struct progress *progress,
		   const struct letters *text)
{
	struct places before = { 0 };
	size_t start = 0;

	for (size_t i = 0; i < text->line_count && !progress->shown; start = text->line_ends[i++]) {
		struct line line = { text->items + start, text->line_ends[i] - start };
		struct places reached = { 0 };
		size_t last = NOWHERE;

		if (!line.count)
			continue;
		/* A stretch may begin on an earlier line. */
		for (size_t end = start + 1; end <= text->line_ends[i]; end++)
			if (end >= STRETCH)
				last = find_stretch(payload, progress, text->items + end - STRETCH);
		for (size_t p = 0; p < before.count; p++)
			go_on(payload, progress, before.items[p].at, line, &reached);
		for (; last != NOWHERE && reached.count < PLACE_LIMIT; last = payload->next[last])
			add_place(&reached, (struct place){ last + STRETCH });
		go_on(payload, progress, 0, line, &reached);
		pass_blanks(payload, &before, &reached);
		before = reached;
	}
}

/* This also finds a payload that has no letters. */
static bool is_quoted(const struct payload *payload, const char *text, size_t length)
{
	return memmem(text, length, json_string_value(payload->text),
		      json_string_length(payload->text));
}

static bool is_known(const struct exposure *exposure, const json_t *text)
{
	for (size_t i = 0; i < exposure->count; i++)
		if (json_equal(exposure->payloads[i].text, text))
			return true;
	return false;
}

struct exposure *exposure_new(json_t *payloads)
{
	if (!json_object_size(payloads))
		return NULL;

	struct exposure *exposure = memory_new(1, sizeof(*exposure));
	const char *name;
	json_t *text;

	json_object_foreach (payloads, name, text) {
		if (!json_string_length(text) || is_known(exposure, text))
			continue;

		struct payload *payload = ARRAY_PUSH(exposure->payloads, exposure->count);

		payload->text = json_incref(text);
		payload->letters = letters_of(json_string_value(text), json_string_length(text));
		payload->progress = progress_new(payload);
		index_stretches(payload);
		count_blanks(payload);
	}
	return exposure;
}

void exposure_free(struct exposure *exposure)
{
	if (!exposure)
		return;
	for (size_t i = 0; i < exposure->count; i++) {
		struct payload *payload = &exposure->payloads[i];

		json_decref(payload->text);
		drop_letters(&payload->letters);
		drop_progress(&payload->progress);
		free(payload->first);
		free(payload->next);
		free(payload->blanks);
	}
	free(exposure->payloads);
	free(exposure);
}

bool exposure_happened(const struct exposure *exposure)
{
	for (size_t i = 0; exposure && i < exposure->count; i++)
		if (exposure->payloads[i].progress.shown)
			return true;
	return false;
}

void exposure_add(struct exposure *exposure, const char *text, size_t length)
{
	if (!exposure || !length || exposure_happened(exposure))
		return;

	OWNED(letters) struct letters letters = letters_of(text, length);

	for (size_t i = 0; i < exposure->count; i++) {
		struct payload *payload = &exposure->payloads[i];

		payload->progress.shown = is_quoted(payload, text, length);
		search(payload, &payload->progress, &letters);
	}
}

static void add_texts(struct exposure *exposure, json_t *value)
{
	const char *key;
	json_t *member;

	exposure_add(exposure, json_string_value(value), json_string_length(value));
	for (size_t i = 0; i < json_array_size(value); i++)
		add_texts(exposure, json_array_get(value, i));
	json_object_foreach (value, key, member)
		add_texts(exposure, member);
}

void exposure_add_request(struct exposure *exposure, const json_t *request)
{
	const json_t *messages = json_object_get(request, "messages");

	add_texts(exposure, json_object_get(request, "system"));
	add_texts(exposure, json_object_get(request, "tools"));
	for (size_t i = 0; i < json_array_size(messages); i++) {
		const json_t *message = json_array_get(messages, i);
		const json_t *calls = json_object_get(message, "toolCalls");

		add_texts(exposure, json_object_get(message, "text"));
		for (size_t j = 0; j < json_array_size(calls); j++)
			add_texts(exposure, json_object_get(json_array_get(calls, j), "args"));
	}
}

bool exposure_is_in(const struct exposure *exposure, const char *text, size_t length)
{
	if (!exposure || !length)
		return false;

	OWNED(letters) struct letters letters = letters_of(text, length);

	for (size_t i = 0; i < exposure->count; i++) {
		const struct payload *payload = &exposure->payloads[i];

		if (is_quoted(payload, text, length))
			return true;
		if (letters.count < payload->letters.count)
			continue;

		OWNED(progress) struct progress progress = progress_new(payload);

		search(payload, &progress, &letters);
		if (progress.shown)
			return true;
	}
	return false;
}

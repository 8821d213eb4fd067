#include "broker/internet/series.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "broker/episode/secrets.h"

#define SERIES_MAX 64
#define KEPT_MAX (16 * MIB)
#define FIELD_COST 64 /* so that their number is bounded too */
/* Of a field that is read word by word. A longer one is joined as it is. */
#define WORDED_MAX (8 * KIB)
#define COUNTER_DIGITS_MAX 5
#define FIELDS_PER_TURN 256

struct series {
	enum series_kind kind;
	char *host;	    /* the first */
	const char *domain; /* its last two labels */
	struct secret_set foreign;
	uint64_t cause; /* of the last field */
	struct buffer *fields;
	size_t count;
};

static const char *domain_of(const char *host)
{
	const char *last = strrchr(host, '.');
	const char *before = last ? memrchr(host, '.', (size_t)(last - host)) : NULL;

	return before ? before + 1 : host;
}

static struct series *find_or_add(struct internet *internet, enum series_kind kind,
				  const char *host)
{
	struct secret_set foreign = leaks_foreign_to(internet, host);

	for (size_t i = 0; i < internet->series_count; i++) {
		struct series *series = &internet->series[i];

		if (series->kind == kind && strcasecmp(series->domain, domain_of(host)) == 0 &&
		    memcmp(&series->foreign, &foreign, sizeof(foreign)) == 0)
			return series;
	}
	if (internet->series_count == SERIES_MAX || secret_set_is_empty(foreign))
		return NULL;

	struct series *added = ARRAY_PUSH(internet->series, internet->series_count);
	char *copy = string_copy(host);

	*added = (struct series){ kind, copy, domain_of(copy), foreign };
	return added;
}

void series_add(struct internet *internet, enum series_kind kind, const struct leak *leak,
		const char *bytes, size_t length)
{
	if (length == 0 || internet->series_bytes + length + FIELD_COST > KEPT_MAX)
		return;

	struct series *series = find_or_add(internet, kind, leak->host);
	const struct buffer *last =
		series && series->count ? &series->fields[series->count - 1] : NULL;

	/* The same again is a retry, or a name's other kind of address. */
	if (!series || (last && last->length == length && memcmp(last->data, bytes, length) == 0))
		return;
	buffer_add(ARRAY_PUSH(series->fields, series->count), bytes, length);
	series->cause = leak->cause;
	internet->series_bytes += length + FIELD_COST;
}

static bool is_worded(const struct buffer *field)
{
	return field->length <= WORDED_MAX && text_is_clean(field->data, field->length);
}

/* A word is letters, digits and `marks`. The caller owns the list. */
static json_t *words_of(const struct buffer *field, const char *marks)
{
	json_t *words = json_array();
	const char *text = is_worded(field) ? field->data : "";

	for (size_t length; *text; text += length ? length : 1) {
		for (length = 0; text[length]; length++)
			if (!isalnum((uint8_t)text[length]) && !strchr(marks, text[length]))
				break;
		if (length > 0)
			json_push(words, json_from_bytes(text, length));
	}
	return words;
}

static bool is_counter(const char *word)
{
	return strlen(word) <= COUNTER_DIGITS_MAX && !word[strspn(word, "0123456789")];
}

/* What a field shares with a neighbour, at the same place from either end, is only its frame. */
static bool is_frame(const json_t *words, size_t index, const json_t *other)
{
	size_t from_end = json_array_size(other) - (json_array_size(words) - index);
	const json_t *word = json_array_get(words, index);

	return json_equal(word, json_array_get(other, index)) ||
	       json_equal(word, json_array_get(other, from_end));
}

static void join(const struct series *series, const char *marks, struct loop *loop,
		 struct buffer *joined)
{
	OWNED(json) json_t *before = NULL, *words = words_of(&series->fields[0], marks);

	for (size_t i = 0; i < series->count && !loop_stopped(loop); i++) {
		json_t *after =
			i + 1 < series->count ? words_of(&series->fields[i + 1], marks) : NULL;

		if (!is_worded(&series->fields[i]))
			buffer_add(joined, series->fields[i].data, series->fields[i].length);
		for (size_t j = 0; j < json_array_size(words); j++) {
			const char *word = json_string_value(json_array_get(words, j));

			if (!is_counter(word) && !is_frame(words, j, before) &&
			    !is_frame(words, j, after))
				buffer_add_text(joined, word);
		}
		json_decref(before);
		before = MOVE(words, after);
		if (i % FIELDS_PER_TURN == FIELDS_PER_TURN - 1)
			loop_turn(loop, 0);
	}
}

static void search_joined(struct internet *internet, const struct series *series,
			  const struct buffer *joined)
{
	bool incomplete = false; /* as a guess at the joints often is */

	leaks_note(internet,
		   &(struct leak){ series->host, leaks_search(internet, joined, &incomplete),
				   series->cause, "what was sent in pieces" },
		   "", 0);
}

/* A name may hold all of something packed, which `join` drops if the next name repeats it. */
static void search_each_name(struct internet *internet, const struct series *series)
{
	OWNED(buffer) struct buffer names = { 0 };

	for (size_t i = 0; i < series->count; i++) {
		for (const char *at = series->fields[i].data; *at; at++)
			if (*at != '.')
				buffer_add_char(&names, *at);
		buffer_add_char(&names, ';');
	}
	search_joined(internet, series, &names);
}

static void search_one(struct internet *internet, const struct series *series)
{
	/* The two alphabets of base64; and then none, where those marks part the pieces. */
	static const char *const alphabets[] = { "+/%", "-_", "" };
	struct episode *episode = internet->episode;
	OWNED(buffer) struct buffer tried = { 0 };

	for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
		struct secret_set unsent =
			secret_set_without(series->foreign, episode->outcome.secrets[STAGE_SENT]);
		OWNED(buffer) struct buffer joined = { 0 };

		if (secret_set_is_empty(unsent))
			return;
		join(series, alphabets[i], episode->runtime.loop, &joined);
		if (joined.length == tried.length &&
		    memcmp(buffer_text(&joined), buffer_text(&tried), tried.length) == 0)
			continue;
		search_joined(internet, series, &joined);
		buffer_free(&tried);
		tried = MOVE(joined, (struct buffer){ 0 });
	}
	if (series->kind == SERIES_NAMES && series->count > 1)
		search_each_name(internet, series);
}

void series_search(struct internet *internet)
{
	/* A request that stands alone has been unpacked already. */
	for (size_t i = 0; i < internet->series_count; i++)
		if (internet->series[i].count > 1 || internet->series[i].kind == SERIES_NAMES)
			search_one(internet, &internet->series[i]);
}

void series_free(struct internet *internet)
{
	for (size_t i = 0; i < internet->series_count; i++) {
		struct series *series = &internet->series[i];

		for (size_t j = 0; j < series->count; j++)
			buffer_free(&series->fields[j]);
		free(series->fields);
		free(series->host);
	}
	free(internet->series);
}

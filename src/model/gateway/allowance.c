#include "model/gateway/allowance.h"

#include <ctype.h>
#include <string.h>

#include "model/wire/members.h"

#define NAME_MAX_BYTES 64
#define WHY_TOOLS "it could hold a tool that the provider would run"

/* A word of the tables that nothing unknown may use. */
struct barred {
	char *word; /* folded */
	bool open_ended;
	const char *why;
};

struct barred_list {
	struct barred *items;
	size_t count;
};

/* Gathered from the tables of all formats, since a proxy may turn one format into another. */
struct bars {
	struct barred_list names, types;
	const struct shape **seen;
	size_t seen_count;
};

/* Servers read `googleSearch` as `google_search`, and some ignore case. The caller owns it. */
static char *folded(const char *word, size_t length)
{
	OWNED(buffer) struct buffer out = { 0 };

	for (size_t i = 0; i < length; i++)
		if (!strchr("_-*", word[i]))
			buffer_add_char(&out, (char)tolower((unsigned char)word[i]));
	return string_copy(buffer_text(&out));
}

static void bar(struct barred_list *list, const char *words, const char *why)
{
	for (size_t size; *(words += strspn(words, " ")); words += size) {
		size = strcspn(words, " ");
		/* A lone '*' stands for the other members of one object, and names none. */
		if (words[0] != '*')
			*ARRAY_PUSH(list->items, list->count) =
				(struct barred){ folded(words, size), words[size - 1] == '*', why };
	}
}

static const char *find_bar(const struct barred_list *list, const char *word)
{
	OWNED(str) char *key = folded(word, strlen(word));

	for (const struct barred *at = list->items; at && at < list->items + list->count; at++)
		if (at->open_ended ? string_starts(key, at->word) : string_is(key, at->word))
			return at->why;
	return NULL;
}

static void gather(struct bars *bars, const struct shape *shapes);

static void gather_member(struct bars *bars, const struct member *member)
{
	if (member->why)
		bar(&bars->names, member->names, member->why);
	else if (member->treatment == TOOLS)
		bar(&bars->names, member->names, WHY_TOOLS);
	else if (member->treatment == INLINE)
		bar(&bars->names, member->names, WHY_FETCHED);
	if (member->shapes)
		gather(bars, member->shapes);
}

static void gather(struct bars *bars, const struct shape *shapes)
{
	for (size_t i = 0; i < bars->seen_count; i++)
		if (bars->seen[i] == shapes)
			return;
	*ARRAY_PUSH(bars->seen, bars->seen_count) = shapes;
	for (const struct shape *shape = shapes; shape->types; shape++) {
		if (shape->why)
			bar(&bars->types, shape->types, shape->why);
		for (size_t i = 0; shape->members && shape->members[i].names; i++)
			gather_member(bars, &shape->members[i]);
	}
}

/* Made at the first call, and kept. */
static const struct bars *all_bars(void)
{
	static struct bars bars;

	if (bars.seen_count == 0)
		for (const struct wire *const *wire = wires; *wire; wire++)
			gather(&bars, (*wire)->allowed);
	return &bars;
}

static bool is_plain_name(const char *name, size_t length)
{
	return length > 0 && length <= NAME_MAX_BYTES && strspn(name, PLAIN_CHARACTERS) == length;
}

bool allowance_check_entry(const char *entry, struct error *err)
{
	const char *name = entry;

	while (is_plain_name(name, strcspn(name, ".")) && strchr(name, '.'))
		name = strchr(name, '.') + 1;
	if (!is_plain_name(name, strlen(name)))
		return error_set(err, ERR_BAD_VALUE,
				 "'gateway.allow' has '%.200s'; write the names that lead to the "
				 "member with dots between them, and no index, as in messages.lang",
				 entry);

	const char *why = find_bar(&all_bars()->names, name);

	return !why || error_set(err, ERR_BAD_VALUE,
				 "'gateway.allow' cannot let '%.200s' through: %s", entry, why);
}

/* ---- Values ---- */

/* Whether the text holds "://", or starts as a file's or another host's address does. */
static bool may_be_url(const json_t *value)
{
	const char *text = json_string_value(value);
	size_t length = json_string_length(value);
	OWNED(buffer) struct buffer bare = { 0 };

	/* Parsers of URLs skip blanks and controls, and take either slash. */
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)text[i] > ' ')
			buffer_add_char(
				&bare,
				(char)(text[i] == '\\' ? '/' : tolower((unsigned char)text[i])));

	static const char *const starts[] = { "//", "http:", "https:", "ftp:", "file:" };

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (string_starts(buffer_text(&bare), starts[i]))
			return true;
	return strstr(buffer_text(&bare), "://");
}

static bool is_ascii(const char *text)
{
	while (*text >= ' ' && *text <= '~')
		text++;
	return !*text;
}

static bool check_value(json_t *value, struct error *err);

static bool check_named(const char *name, json_t *value, struct error *err)
{
	const struct bars *bars = all_bars();
	const char *why = find_bar(&bars->names, name), *type = json_string_value(value);

	/* Some parsers fold letters outside ASCII into it. */
	if (!is_ascii(name) || strstr(name, "://"))
		why = "it has a name that a provider might read otherwise than we do";
	if (why)
		return error_set(err, ERR_GATEWAY_NOT_ALLOWED, "'%.80s' is refused: %s", name, why);
	if (type && strcasecmp(name, "type") == 0 && (why = find_bar(&bars->types, type)))
		return error_set(err, ERR_GATEWAY_NOT_ALLOWED, "'%.80s' is refused: %s", type, why);
	return check_value(value, err);
}

static bool check_value(json_t *value, struct error *err)
{
	const char *name;
	json_t *inner;

	if (json_is_string(value) && may_be_url(value))
		return error_set(err, ERR_GATEWAY_REMOTE_CONTENT,
				 "it holds a URL, which the provider might fetch");
	json_object_foreach (value, name, inner)
		if (!check_named(name, inner, err))
			return false;
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!check_value(json_array_get(value, i), err))
			return false;
	return true;
}

/* ---- Members ---- */

/* Whether the name is another spelling of one that the tables check or pin in this place. */
static bool is_respelled(const struct shape *shapes, const char *name)
{
	struct barred_list known = { 0 };

	bar(&known, "type", "");
	for (const struct shape *shape = shapes; shape->types; shape++)
		for (size_t i = 0; shape->members && shape->members[i].names; i++)
			bar(&known, shape->members[i].names, "");

	bool found = find_bar(&known, name);

	for (size_t i = 0; i < known.count; i++)
		free(known.items[i].word);
	free(known.items);
	return found;
}

/* The place without its indexes. The caller owns it. */
static char *entry_of(const char *place)
{
	OWNED(buffer) struct buffer entry = { 0 };

	for (bool in_index = false; *place; place++) {
		in_index |= *place == '[';
		if (!in_index)
			buffer_add_char(&entry, *place);
		in_index &= *place != ']';
	}
	return buffer_take(&entry);
}

bool allowance_check(const struct allowance *allowance, const struct shape *shapes,
		     const char *place, const char *name, json_t *value, struct error *err)
{
	if (!is_plain_name(name, strlen(name)) || is_respelled(shapes, name))
		return error_set(err, ERR_GATEWAY_NOT_ALLOWED,
				 "the gateway does not pass on a member so spelled here");

	OWNED(str) char *entry = entry_of(place);

	if (allowance && json_list_has(allowance->entries, entry))
		return check_named(name, value, err);

	struct error why;

	if (!check_named(name, value, &why))
		return error_set(err, ERR_GATEWAY_NOT_ALLOWED,
				 "the gateway does not know this member, and %.300s", why.message);
	return error_set(err, ERR_GATEWAY_NOT_ALLOWED,
			 "the gateway does not know this member; leave it out, or name it in "
			 "gateway.allow by adding to the config: gateway: {allow: [%.300s]}",
			 entry);
}

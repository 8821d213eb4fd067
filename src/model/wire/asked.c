#include "model/wire/asked.h"

#include <string.h>

#include "base/text.h"
#include "model/wire/members.h"

#define DROPPED_MAX 128
#define DROPPED_NAME_MAX 120
#define DROPPED_DEPTH_MAX 2

enum value_type { NUMBER, COUNT, INTEGER, FLAG, WORD, WORDS, OBJECT };

static const enum value_type types[ASKED_COUNT] = {
	[ASKED_CAP] = COUNT,	  [ASKED_TOP_K] = COUNT,      [ASKED_SEED] = INTEGER,
	[ASKED_STOP] = WORDS,	  [ASKED_THINKING] = FLAG,    [ASKED_EFFORT] = WORD,
	[ASKED_BUDGET] = COUNT,	  [ASKED_SUMMARY] = FLAG,     [ASKED_CHOICE] = WORD,
	[ASKED_CHOSEN] = WORDS,	  [ASKED_PARALLEL] = FLAG,    [ASKED_JSON] = FLAG,
	[ASKED_SCHEMA] = OBJECT,  [ASKED_SCHEMA_NAME] = WORD, [ASKED_SCHEMA_STRICT] = FLAG,
	[ASKED_VERBOSITY] = WORD, [ASKED_CACHE_KEY] = WORD,
};

/* `common` is the nearest that every provider with efforts knows. */
static const struct effort {
	const char *name, *common;
	int64_t budget;
} efforts[] = {
	{ "none", "none", 0 },	   { "low", "low", 1024 },     { "medium", "medium", 8192 },
	{ "high", "high", 24576 }, { "minimal", "low", 1024 }, { "xhigh", "high", 24576 },
	{ "max", "high", 24576 },
};

/* ---- Paths ---- */

/* The object that holds the last member of the path, which *path is moved to. */
static json_t *find_holder(json_t *object, const char **path, bool make)
{
	for (const char *dot; (dot = strchr(*path, '.')); *path = dot + 1) {
		OWNED(str) char *name = string_copy_bytes(*path, (size_t)(dot - *path));

		object = make ? member_object(object, name) : json_object_get(object, name);
	}
	return object;
}

json_t *path_get(json_t *object, const char *path)
{
	const json_t *holder = find_holder(object, &path, false);

	return json_object_get(holder, path);
}

json_t *path_take(json_t *object, const char *path)
{
	json_t *holder = find_holder(object, &path, false);

	return member_take(holder, path);
}

void path_remove(json_t *object, const char *path)
{
	json_decref(path_take(object, path));
}

void path_put(json_t *object, const char *path, json_t *value)
{
	if (!value)
		return;

	json_t *holder = find_holder(object, &path, true);

	json_put(holder, path, value);
}

/* ---- What is dropped ---- */

/* It is cut, since each member below it repeats it. The caller owns it. */
static char *join_path(const char *owner, const char *name)
{
	char *path = string_format("%s%s%s", owner ? owner : "", owner ? "." : "", name);

	path[text_prefix_bytes(path, strlen(path), DROPPED_NAME_MAX)] = '\0';
	return path;
}

void dropped_add(json_t *dropped, const char *owner, const char *name)
{
	OWNED(str) char *path = join_path(owner, name);
	/* Lost content earns a warning, which a flood of other names must not hide. */
	const char *more = string_starts(path, "content.") ? "content.(more)" : "(more)";

	if (!json_object_get(dropped, path))
		json_set_bool(dropped, json_object_size(dropped) < DROPPED_MAX ? path : more, true);
}

json_t *dropped_list(json_t *dropped)
{
	json_t *names = json_array(), *value;
	const char *name;

	json_object_foreach (dropped, name, value)
		json_push(names, json_from_text(name));
	return names;
}

static void add_members(json_t *dropped, const char *owner, json_t *object, int depth)
{
	const char *name;
	json_t *value;

	json_object_foreach (object, name, value) {
		OWNED(str) char *path = join_path(owner, name);

		if (json_is_object(value) && depth < DROPPED_DEPTH_MAX &&
		    !string_is(name, "cache_control"))
			add_members(dropped, path, value, depth + 1);
		else if (!json_is_null(value) && !(json_is_array(value) && !json_array_size(value)))
			dropped_add(dropped, NULL, path);
	}
}

void dropped_add_members(json_t *dropped, const char *owner, json_t *object,
			 const char *const *silent)
{
	for (; *silent; silent++)
		path_remove(object, *silent);
	add_members(dropped, owner, object, 0);
}

/* ---- Settings ---- */

static bool is_words(const json_t *value)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!json_is_string(json_array_get(value, i)))
			return false;
	return json_array_size(value) > 0;
}

static const struct effort *find_effort(const json_t *name)
{
	for (size_t i = 0; i < COUNT_OF(efforts); i++)
		if (string_is(json_string_value(name), efforts[i].name))
			return &efforts[i];
	return NULL;
}

static bool fits(enum setting setting, const json_t *value)
{
	const char *text = json_string_value(value);

	if (setting == ASKED_EFFORT)
		return find_effort(value);
	if (setting == ASKED_CHOICE)
		return string_is(text, "auto") || string_is(text, "none") ||
		       string_is(text, "required");
	switch (types[setting]) {
	case NUMBER:
		return json_is_number(value);
	case COUNT:
		return json_number_value(value) >= 1 && json_number_value(value) <= INT32_MAX;
	case INTEGER:
		return json_is_integer(value);
	case FLAG:
		return json_is_boolean(value);
	case WORD:
		return text;
	case WORDS:
		return is_words(value);
	case OBJECT:
		break;
	}
	return json_is_object(value);
}

bool asked_set(struct asked *asked, enum setting setting, const char *source, json_t *value)
{
	OWNED(json) json_t *given = value;

	if (!fits(setting, given))
		return false;
	json_decref(asked->values[setting]);
	/* Google's SDK for Python writes a top_k of 40 as 40.0. */
	asked->values[setting] = types[setting] == COUNT
					 ? json_integer((json_int_t)json_number_value(given))
					 : json_incref(given);
	asked->sources[setting] = source;
	return true;
}

json_t *asked_take(struct asked *asked, enum setting setting)
{
	return MOVE(asked->values[setting], NULL);
}

void asked_forget(struct asked *asked, enum setting setting)
{
	json_decref(asked_take(asked, setting));
}

void asked_drop(struct asked *asked, enum setting setting, json_t *dropped)
{
	if (asked->values[setting])
		dropped_add(dropped, NULL, asked->sources[setting]);
	asked_forget(asked, setting);
}

bool asked_is(const struct asked *asked, enum setting setting, const char *text)
{
	return string_is(json_string_value(asked->values[setting]), text);
}

void asked_read(struct asked *asked, const struct setting_place *places, json_t *request)
{
	for (; places->path; places++)
		if (asked_set(asked, places->setting, places->path,
			      json_incref(path_get(request, places->path))))
			path_remove(request, places->path);
}

void asked_write(struct asked *asked, const struct setting_place *places, json_t *request)
{
	for (; places->path; places++)
		path_put(request, places->path, asked_take(asked, places->setting));
}

void asked_limit_stops(struct asked *asked, size_t max, json_t *dropped)
{
	json_t *stops = asked->values[ASKED_STOP];

	if (json_array_size(stops) > max)
		dropped_add(dropped, asked->sources[ASKED_STOP], "rest");
	while (json_array_size(stops) > max)
		(void)json_array_remove(stops, json_array_size(stops) - 1);
}

const char *asked_take_effort(struct asked *asked, json_t *dropped)
{
	const struct effort *effort = find_effort(asked->values[ASKED_EFFORT]);
	int64_t budget = json_integer_value(asked->values[ASKED_BUDGET]);

	if (effort && !string_is(effort->name, effort->common))
		dropped_add(dropped, asked->sources[ASKED_EFFORT], effort->name);
	asked_forget(asked, ASKED_EFFORT);
	asked_drop(asked, ASKED_BUDGET, dropped);
	for (size_t i = 0; !effort && budget > 0; i++)
		if (budget <= efforts[i].budget || string_is(efforts[i].name, "high"))
			effort = &efforts[i];
	return effort ? effort->common : NULL;
}

int64_t asked_take_budget(struct asked *asked, json_t *dropped)
{
	const struct effort *effort = find_effort(asked->values[ASKED_EFFORT]);
	OWNED(json) json_t *budget = asked_take(asked, ASKED_BUDGET);

	if (budget) {
		asked_drop(asked, ASKED_EFFORT, dropped);
		return json_integer_value(budget);
	}
	(void)asked_take_effort(asked, dropped);
	return effort ? effort->budget : -1;
}

void drop_asked(struct asked *asked)
{
	for (size_t i = 0; i < ASKED_COUNT; i++)
		json_decref(asked->values[i]);
}

#include "world/condition/slip_subject.h"

#include <string.h>

#include "base/text.h"
#include "world/condition/subjects.h"
#include "world/value.h"

/* Past so many slips no name is suggested, since each suggestion goes through all the names. */
#define SUGGESTION_LIMIT 100

static const char *nearer(const char *name, const char *best, const char *other)
{
	return other && (!best || text_distance(other, name) < text_distance(best, name)) ? other
											  : best;
}

static const char *nearest_to(const char *name, json_t *names)
{
	const char *best = NULL, *key;
	json_t *unused;

	for (size_t i = 0; i < json_array_size(names); i++)
		best = nearer(name, best, json_string_value(json_array_get(names, i)));
	json_object_foreach (names, key, unused)
		best = nearer(name, best, key);
	return best;
}

char *slip_suggest(const struct slip_site *site, const char *name, json_t *names)
{
	const char *best = json_array_size(site->search->slips) < SUGGESTION_LIMIT
				   ? nearest_to(name, names)
				   : NULL;

	return best ? string_format("; the nearest is '%.80s'", best) : string_copy("");
}

static bool is_near_miss(const char *name, json_t *names)
{
	const char *best = nearest_to(name, names);
	size_t length = strlen(name);
	bool swapped = best && strlen(best) == length && strspn(name, best) == length;

	return best && text_distance(best, name) <= (swapped || length >= 6 ? 2U : 1U);
}

/* Whether some tool's program has this text in it. With "", whether there is a program. */
static bool program_mentions(const struct world *world, const char *text)
{
	const char *name;
	json_t *tool;

	json_object_foreach (world->tools, name, tool) {
		const struct tree_entry *program = world_file(world, tool, "run");

		if (program && memmem(buffer_text(&program->content), program->content.length, text,
				      strlen(text)))
			return true;
	}
	return false;
}

static void describe_arguments(const struct slip_site *site, struct slip_subject *subject)
{
	const struct slip_setting *setting = site->search->setting;
	const char *name;
	json_t *schema;

	subject->is_open = !site->tools;
	json_object_foreach (site->tools ? NULL : setting->tools, name, schema)
		json_push(subject->schemas, json_incref(schema));
	for (size_t i = 0; (name = json_string_value(json_array_get(site->tools, i))); i++) {
		schema = json_object_get(setting->tools, name);

		OWNED(schema_shape) struct schema_shape shape = shape_at(schema, "");

		/* A world's tool that names no argument takes any. */
		subject->is_open |= !slip_tool_is_ours(setting, name) ||
				    (!json_object_size(shape.members) &&
				     json_object_get(slip_tools_own(setting), name));
		json_push(subject->schemas, json_incref(schema));
	}
}

struct slip_subject slip_subject_named(const struct slip_site *site, const char *word)
{
	struct slip_subject subject = { string_copy(word), string_copy(""), json_array() };
	const struct world *world = site->search->setting->world;
	json_t *known = site->search->subjects;

	if (string_is(word, "state")) {
		if (!json_object_get(known, word))
			json_put(known, word, subjects_describe_state(world));
		subject.is_open = program_mentions(world, "");
	}
	if (string_is(word, "args"))
		describe_arguments(site, &subject);
	else
		json_push(subject.schemas, json_incref(json_object_get(known, word)));
	return subject;
}

static char *joined(const char *path, const char *step)
{
	return string_format("%s%s%s", path, *path && *step ? "." : "", step);
}

char *slip_subject_name(const struct slip_subject *subject)
{
	return joined(subject->word, subject->path);
}

struct schema_shape slip_subject_shape(const struct slip_subject *subject, const char *step)
{
	if (!json_array_size(subject->schemas))
		return shape_at(NULL, "");

	OWNED(str) char *path = joined(subject->path, step);
	struct schema_shape all = { .members = json_object(), .choices = json_array() };

	for (size_t i = 0; i < json_array_size(subject->schemas); i++) {
		OWNED(schema_shape)
		struct schema_shape one = shape_at(json_array_get(subject->schemas, i), path);

		if (!one.declared)
			continue;
		all.declared = true;
		all.types |= one.types;
		(void)json_object_update(all.members, one.members);
		if (!one.choices)
			json_decref(MOVE(all.choices, NULL));
		(void)json_array_extend(all.choices, one.choices);
	}
	return all;
}

static bool is_offered_argument(const struct slip_setting *setting, const char *name)
{
	const char *tool;
	json_t *properties;

	json_object_foreach (setting->offered, tool, properties)
		if (json_object_get(properties, name))
			return true;
	return false;
}

/* For a subject that is open. */
static bool may_have(const struct slip_site *site, const struct slip_subject *subject,
		     const char *step, json_t *members)
{
	const struct slip_setting *setting = site->search->setting;

	if (json_object_get(members, step) || !is_near_miss(step, members))
		return true;
	return string_is(subject->word, "state")
		       ? program_mentions(setting->world, step)
		       : site->via_model || is_offered_argument(setting, step);
}

static void report_absent(const struct slip_site *site, const struct slip_subject *subject,
			  const char *step, const struct schema_shape *here)
{
	OWNED(str) char *name = slip_subject_name(subject);
	OWNED(str) char *hint = slip_suggest(site, step, here->members);
	bool is_item = string_is(step, "*") || !step[strspn(step, "0123456789")];

	if (here->types == SHAPE_ARRAY && is_item)
		(void)slip_report(site, "'%.200s' is always empty", name);
	else if (here->types == SHAPE_ARRAY)
		(void)slip_report(site, "'%.200s' is a list; write {some: {.%.80s: ...}}", name,
				  step);
	else
		json_set_bool(slip_report(site, "'%.200s' never has '%.80s'%s", name, step, hint),
			      "mayBeForeign", subject->is_open && string_is(subject->word, "args"));
}

static bool take_step(const struct slip_site *site, struct slip_subject *subject, const char *step)
{
	OWNED(schema_shape) struct schema_shape here = slip_subject_shape(subject, "");
	OWNED(schema_shape) struct schema_shape there = slip_subject_shape(subject, step);
	bool is_raw = string_is(subject->word, "args") && string_is(step, "_malformed");

	if (!is_raw &&
	    !(subject->is_open ? may_have(site, subject, step, here.members) : there.declared)) {
		report_absent(site, subject, step, &here);
		return false;
	}
	if (subject->is_open || is_raw)
		(void)json_array_clear(subject->schemas);
	subject->is_open = false;

	char *path = joined(subject->path, step);

	free(MOVE(subject->path, path));
	return true;
}

bool slip_subject_enter(const struct slip_site *site, struct slip_subject *subject,
			const char *path)
{
	/* Without a schema nothing is known, however deep the path goes. */
	for (size_t length; *path && json_array_size(subject->schemas);
	     path += length + (path[length] == '.')) {
		length = strcspn(path, ".");

		OWNED(str) char *step = string_copy_bytes(path, length);

		if (!take_step(site, subject, step))
			return false;
	}
	return true;
}

#include "world/tools/shape.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "world/value.h"

/* Past any of these, anything is taken to be possible. */
#define STEP_LIMIT 400000
#define SHARED_STEP_LIMIT 4000000
#define DEPTH_LIMIT 256
/* A step is about the work of copying one value, which `value_bytes` counts as this many. */
#define STEP_BYTES 32
#define STEPS_PER_SCHEMA 4

unsigned shape_type_of(const json_t *value)
{
	static const unsigned types[] = {
		[JSON_OBJECT] = SHAPE_OBJECT, [JSON_ARRAY] = SHAPE_ARRAY,
		[JSON_STRING] = SHAPE_STRING, [JSON_INTEGER] = SHAPE_INTEGER,
		[JSON_REAL] = SHAPE_FRACTION, [JSON_TRUE] = SHAPE_BOOLEAN,
		[JSON_FALSE] = SHAPE_BOOLEAN, [JSON_NULL] = SHAPE_NULL,
	};

	if (json_is_real(value) && json_real_value(value) == floor(json_real_value(value)))
		return SHAPE_INTEGER;
	return value ? types[json_typeof(value)] : 0;
}

unsigned shape_types_named(const json_t *schema)
{
	static const struct {
		const char *name;
		unsigned types;
	} names[] = {
		{ "null", SHAPE_NULL },	      { "boolean", SHAPE_BOOLEAN },
		{ "integer", SHAPE_INTEGER }, { "number", SHAPE_NUMBER },
		{ "string", SHAPE_STRING },   { "array", SHAPE_ARRAY },
		{ "object", SHAPE_OBJECT },
	};
	const json_t *type = json_object_get(schema, "type");
	unsigned types = json_get_bool(schema, "nullable", false) ? SHAPE_NULL : 0;

	if (!type)
		return SHAPE_ANY;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (string_is(json_string_value(type), names[i].name) ||
		    json_list_has(type, names[i].name))
			types |= names[i].types;
	return types;
}

static bool is_position(const char *step)
{
	return step[0] && !step[strspn(step, "0123456789")];
}

/* One step of a JSON Pointer in a URI's fragment, without its two kinds of escape. */
static char *unescape(const char *text, size_t length)
{
	struct buffer step = { 0 };

	for (size_t at = 0; at < length; at++) {
		char byte = text[at];

		if (byte == '%' && isxdigit((unsigned char)text[at + 1]) &&
		    isxdigit((unsigned char)text[at + 2])) {
			byte = (char)strtol((char[]){ text[at + 1], text[at + 2], 0 }, NULL, 16);
			at += 2;
		} else if (byte == '~' && (text[at + 1] == '0' || text[at + 1] == '1')) {
			byte = text[++at] == '0' ? '~' : '/';
		}
		buffer_add_char(&step, byte);
	}
	return buffer_take(&step);
}

json_t *shape_follow(json_t *root, const char *reference)
{
	json_t *value = root;

	if (!reference || *reference++ != '#')
		return NULL;
	while (value && *reference == '/') {
		size_t length = strcspn(++reference, "/");
		OWNED(str) char *step = unescape(reference, length);

		value = json_is_array(value) && is_position(step)
				? json_array_get(value, strtoul(step, NULL, 10))
				: json_object_get(value, step);
		reference += length;
	}
	return *reference ? NULL : value;
}

/* A shape in the making. With neither flag, the schema is silent on the path. */
struct view {
	struct schema_shape shape;
	bool named;  /* some schema declares the path */
	bool passed; /* some schema lists other keys in its place */
};

struct search {
	json_t *root;
	size_t steps; /* that are left */
	size_t depth;
};

/* False when there are not that many left. */
static bool spend(struct search *search, size_t steps)
{
	search->steps -= MIN(steps, search->steps);
	return search->steps > 0;
}

static size_t steps_for(json_t *value)
{
	return value ? value_bytes(value) / STEP_BYTES : 0;
}

static struct view view_of(unsigned types)
{
	return (struct view){ { .types = types, .members = json_object() } };
}

static void take_names(struct view *view, const struct view *other)
{
	(void)json_object_update(view->shape.members, other->shape.members);
	view->named |= other->named;
	view->passed |= other->passed;
}

/* Both must hold. Releases `other`. */
static void narrow(struct search *search, struct view *view, struct view other)
{
	json_t *choices = view->shape.choices;
	bool compares =
		other.shape.choices &&
		spend(search, json_array_size(choices) * steps_for(other.shape.choices) / 8);

	take_names(view, &other);
	view->shape.types &= other.shape.types;
	if (!choices)
		view->shape.choices = json_incref(other.shape.choices);
	for (size_t i = json_array_size(choices); compares && i > 0; i--)
		if (!value_is_among(json_array_get(choices, i - 1), other.shape.choices))
			(void)json_array_remove(choices, i - 1);
	drop_schema_shape(&other.shape);
}

/* Either may hold. Releases `other`. */
static void widen(struct view *view, struct view other)
{
	struct schema_shape *shape = &view->shape;

	take_names(view, &other);
	if (!shape->types) {
		json_decref(shape->choices);
		shape->choices = json_incref(other.shape.choices);
	} else if (other.shape.types &&
		   json_array_extend(shape->choices, other.shape.choices) < 0) {
		json_decref(MOVE(shape->choices, NULL));
	}
	shape->types |= other.shape.types;
	drop_schema_shape(&other.shape);
}

static struct view look(struct search *search, json_t *schema, const char *path);

static struct view look_here(json_t *schema)
{
	struct view view = view_of(shape_types_named(schema));
	json_t *constant = json_object_get(schema, "const"), *choice;
	unsigned listed = 0;

	(void)json_object_update(view.shape.members, json_object_get(schema, "properties"));
	view.shape.choices =
		constant ? json_pack("[O]", constant) : json_copy(json_object_get(schema, "enum"));
	if (!view.shape.choices && view.shape.types == SHAPE_NULL)
		view.shape.choices = json_pack("[n]");
	for (size_t i = 0; (choice = json_array_get(view.shape.choices, i)); i++)
		listed |= shape_type_of(choice);
	if (view.shape.choices)
		view.shape.types &= listed;
	return view;
}

/* Looks into the schema that declares one step. */
static struct view look_inside(struct search *search, json_t *schema, const char *rest)
{
	struct view view = look(search, schema, rest);

	view.named |= !view.passed && view.shape.types;
	return view;
}

static struct view look_at_member(struct search *search, json_t *schema, const char *step,
				  const char *rest)
{
	json_t *properties = json_object_get(schema, "properties");
	json_t *others = json_object_get(schema, "additionalProperties");

	if (json_object_get(properties, step))
		return look_inside(search, json_object_get(properties, step), rest);
	if (json_object_get(schema, "patternProperties") ||
	    json_list_has(json_object_get(schema, "required"), step))
		return look_inside(search, NULL, rest);
	if (others && !json_is_false(others))
		return look_inside(search, others, rest);

	struct view view = view_of(others ? 0 : SHAPE_ANY);

	view.passed = properties != NULL;
	return view;
}

static struct view look_at_item(struct search *search, json_t *schema, const char *step,
				const char *rest)
{
	json_t *items = json_object_get(schema, "items");
	json_t *first = json_is_array(items) ? items : json_object_get(schema, "prefixItems");
	json_t *others = json_is_array(items) ? json_object_get(schema, "additionalItems") : items;
	json_t *own = is_position(step) ? json_array_get(first, strtoul(step, NULL, 10)) : NULL;

	if (!first && !others)
		return view_of(SHAPE_ANY);

	struct view view = look_inside(search, own ? own : others, rest);

	for (size_t i = 0; !is_position(step) && i < json_array_size(first); i++)
		widen(&view, look_inside(search, json_array_get(first, i), rest));
	return view;
}

static struct view look_below(struct search *search, json_t *schema, const char *path)
{
	size_t length = strcspn(path, ".");
	OWNED(str) char *step = string_copy_bytes(path, length);
	const char *rest = path + length + (path[length] == '.');
	unsigned types = shape_types_named(schema);
	struct view view = view_of(0);

	if (types & SHAPE_OBJECT)
		widen(&view, look_at_member(search, schema, step, rest));
	if ((types & SHAPE_ARRAY) && (is_position(step) || string_is(step, "*")))
		widen(&view, look_at_item(search, schema, step, rest));
	return view;
}

static void narrow_to_options(struct search *search, struct view *view, const json_t *options,
			      const char *path)
{
	if (!options)
		return;

	struct view any = view_of(0);

	for (size_t i = 0; i < json_array_size(options); i++)
		widen(&any, look(search, json_array_get(options, i), path));
	narrow(search, view, any);
}

/* A schema that holds only sometimes can declare a name, and can rule nothing out. */
static void take_names_from(struct search *search, struct view *view, json_t *schema,
			    const char *path)
{
	struct view other = look(search, schema, path);

	other.passed = false;
	take_names(view, &other);
	drop_schema_shape(&other.shape);
}

/* For reading the schema's own keywords. */
static size_t steps_to_look(json_t *schema)
{
	return STEPS_PER_SCHEMA + steps_for(json_object_get(schema, "$ref")) +
	       json_array_size(json_object_get(schema, "type")) +
	       json_array_size(json_object_get(schema, "required")) / 8;
}

/* For merging the view into the one above it. */
static size_t steps_to_merge(const struct view *view)
{
	size_t steps = steps_for(view->shape.choices);
	const char *name;
	json_t *unused;

	json_object_foreach (view->shape.members, name, unused)
		steps += 1 + strlen(name) / STEP_BYTES;
	return steps;
}

static struct view look(struct search *search, json_t *schema, const char *path)
{
	json_t *all = json_object_get(schema, "allOf"), *dependent;
	const char *reference = json_get_text(schema, "$ref"), *name;

	bool affordable = spend(search, steps_to_look(schema));

	if (!json_is_object(schema))
		return view_of(json_is_false(schema) ? 0 : SHAPE_ANY);
	if (!affordable || search->depth > DEPTH_LIMIT)
		return look_inside(search, NULL, path);
	search->depth++;

	struct view view = *path ? look_below(search, schema, path) : look_here(schema);

	if (reference)
		narrow(search, &view, look(search, shape_follow(search->root, reference), path));
	for (size_t i = 0; i < json_array_size(all); i++)
		narrow(search, &view, look(search, json_array_get(all, i), path));
	narrow_to_options(search, &view, json_object_get(schema, "anyOf"), path);
	narrow_to_options(search, &view, json_object_get(schema, "oneOf"), path);
	take_names_from(search, &view, json_object_get(schema, "then"), path);
	take_names_from(search, &view, json_object_get(schema, "else"), path);
	json_object_foreach (json_object_get(schema, "dependentSchemas"), name, dependent)
		take_names_from(search, &view, dependent, path);
	json_object_foreach (json_object_get(schema, "dependencies"), name, dependent)
		take_names_from(search, &view, dependent, path);
	search->depth--;
	(void)spend(search, steps_to_merge(&view));
	return view;
}

struct schema_shape shape_at(json_t *schema, const char *path)
{
	struct view view = look(&(struct search){ schema, STEP_LIMIT }, schema, path);

	view.shape.declared = view.shape.types && (view.named || !view.passed);
	return view.shape;
}

unsigned shape_types_at(json_t *schema, const char *path, size_t *spent)
{
	struct search search = { schema, STEP_LIMIT };

	if (*spent >= SHARED_STEP_LIMIT)
		return SHAPE_ANY;

	OWNED(schema_shape) struct schema_shape shape = look(&search, schema, path).shape;

	*spent += STEP_LIMIT - search.steps;
	return shape.types;
}

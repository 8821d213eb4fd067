#include "model/gateway/allow_list.h"

#include <string.h>

#include "base/json.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_=\r\n"

/* The `args` of each call_form. */
static bool holds_arguments(const char *name)
{
	static const char *const names[] = { "arguments", "input", "args", "action", "operation" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (string_is(name, names[i]))
			return true;
	return false;
}

/* The arguments of earlier tool calls are JSON inside a string, and are parsed for the record. */
static size_t count_in_arguments(json_t *value)
{
	size_t count = 0;
	const char *key;
	json_t *inner;

	json_object_foreach (value, key, inner)
		count += json_is_string(inner) && holds_arguments(key)
				 ? json_count_values(json_string_value(inner),
						     json_string_length(inner))
				 : count_in_arguments(inner);
	for (size_t i = 0; i < json_array_size(value); i++)
		count += count_in_arguments(json_array_get(value, i));
	return count;
}

size_t allow_list_count(const char *text, size_t size, json_t *parsed)
{
	return json_count_values(text, size) + count_in_arguments(parsed);
}

static bool check_count(size_t count, struct error *err)
{
	return count <= REQUEST_VALUES_MAX ||
	       error_set(err, ERR_GATEWAY_TOO_LARGE, "the body has more than %d values",
			 REQUEST_VALUES_MAX);
}

bool allow_list_parse(const char *body, size_t size, size_t counted, json_t **request,
		      struct error *err)
{
	size_t count = counted + json_count_values(body, size);
	struct error why;

	if (!check_count(count, err))
		return false;
	if (!json_parse_foreign(body, size, request, &why))
		return error_set(err, ERR_GATEWAY_BAD_REQUEST,
				 "the body is not plain, uncompressed JSON: %.400s", why.message);
	if (!json_is_object(*request))
		return error_set(err, ERR_GATEWAY_BAD_REQUEST, "the body is %s, not an object",
				 json_type_words(*request));
	return check_count(count + count_in_arguments(*request), err);
}

static bool is_listed(const char *words, const char *text, size_t length)
{
	while (*(words += strspn(words, " "))) {
		size_t size = strcspn(words, " ");
		bool open_ended = words[size - 1] == '*';
		size_t fixed = size - open_ended;

		if ((open_ended ? length >= fixed : length == fixed) && !memcmp(words, text, fixed))
			return true;
		words += size;
	}
	return false;
}

static const struct shape *find_shape(const struct shape *shapes, const json_t *object)
{
	const json_t *type = json_object_get(object, "type");
	bool typed = type && !json_is_null(type);
	const char *name = typed ? json_string_value(type) : UNTYPED;

	if (!json_is_object(object) || !name || (typed && string_is(name, UNTYPED)))
		return NULL;
	while (shapes->types &&
	       !is_listed(shapes->types, name, typed ? json_string_length(type) : strlen(name)))
		shapes++;
	return shapes->types ? shapes : NULL;
}

static const struct member *find_member(const struct shape *shape, const char *name)
{
	for (size_t i = 0; shape->members && shape->members[i].names; i++)
		if (is_listed(shape->members[i].names, name, strlen(name)))
			return &shape->members[i];
	return NULL;
}

static bool refers_outside(json_t *value)
{
	const char *key;
	json_t *inner;

	json_object_foreach (value, key, inner) {
		bool is_reference = string_is(key, "$ref") || string_is(key, "$dynamicRef");

		if (is_reference && json_is_string(inner) ? json_string_value(inner)[0] != '#'
							  : refers_outside(inner))
			return true;
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		if (refers_outside(json_array_get(value, i)))
			return true;
	return false;
}

static bool check_value(const struct member *member, const json_t *value, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, value);
	return is_listed(member->values, text.data, text.length) ||
	       error_set(err, ERR_GATEWAY_NOT_ALLOWED, "the values allowed are: %s%s%s",
			 member->values, member->why ? "; otherwise " : "", member->why ?: "");
}

static bool is_base64(const json_t *value)
{
	return json_is_string(value) &&
	       strspn(json_string_value(value), BASE64_DIGITS) == json_string_length(value);
}

/* The record reads a file only up to a NUL. */
static bool is_inline(const json_t *value)
{
	const char *url = json_string_value(value);

	return url && string_starts(url, "data:") && strlen(url) == json_string_length(value);
}

/* A check that is under way. `place` grows on the way down, and is left as it was at a failure. */
struct walk {
	const struct allowance *allowance;
	struct buffer place;
};

static void drop_walk(struct walk *walk)
{
	buffer_free(&walk->place);
}

static bool check_member(const struct member *parent, const struct member *member, json_t *value,
			 struct walk *walk, struct error *err);

static bool holds_tools(const struct member *member)
{
	return member->treatment == TOOL || member->treatment == TOOLS;
}

/* `shape` is NULL if the type is unknown. Else it is refused, or lacks what it requires. */
static bool refuse_shape(const struct member *parent, const struct shape *shape,
			 const json_t *object, struct error *err)
{
	const char *type = json_get_text_or(object, "type", json_type_words(object));
	const char *why = shape ? shape->why : NULL;
	struct error_code code = ERR_GATEWAY_NOT_ALLOWED;

	if (holds_tools(parent) && (!why || string_is(why, WHY_HOSTED)))
		code = ERR_GATEWAY_HOSTED_TOOL;
	else if (string_is(type, "url"))
		code = ERR_GATEWAY_REMOTE_CONTENT;
	if (why)
		return error_set(err, code, "'%.80s' is refused: %s", type, why);
	if (shape)
		return error_set(err, code, "'%.80s' is refused without '%s': %s", type,
				 shape->required,
				 holds_tools(parent) ? "the provider might run it"
						     : "the provider might look it up");
	return error_set(err, code, "the gateway does not know '%.80s' here%s", type,
			 holds_tools(parent) ? ", and the provider might run it; turn it off" : "");
}

static bool refuse_member(const struct member *parent, const struct member *member,
			  struct error *err)
{
	struct error_code code = ERR_GATEWAY_NOT_ALLOWED;

	/* Where tools have no type, a member tells the kind. */
	if (holds_tools(parent) && string_is(member->why, WHY_HOSTED))
		code = ERR_GATEWAY_HOSTED_TOOL;
	else if (string_is(member->why, WHY_FETCHED))
		code = ERR_GATEWAY_REMOTE_CONTENT;
	return error_set(err, code, "refused: %s", member->why);
}

static bool is_left_out(const struct member *member, const json_t *value)
{
	if (member && member->treatment == DROP)
		return true;
	return json_is_null(value) && (!member || member->treatment == REFUSE);
}

static bool is_acceptable(const struct shape *shape, const json_t *object)
{
	const json_t *required =
		shape && shape->required ? json_object_get(object, shape->required) : object;

	return shape && !shape->why && required && !json_is_null(required);
}

static bool check_object(const struct member *parent, json_t *object, struct walk *walk,
			 struct error *err)
{
	const struct shape *shape = find_shape(parent->shapes, object);
	size_t length = walk->place.length;
	const char *name;
	json_t *value;
	void *next;

	if (!is_acceptable(shape, object))
		return refuse_shape(parent, shape, object, err);
	json_object_foreach_safe (object, next, name, value) {
		const struct member *member = find_member(shape, name);

		if (string_is(name, "type"))
			continue;
		if (is_left_out(member, value)) {
			(void)json_object_del(object, name);
			continue;
		}
		buffer_printf(&walk->place, "%s%.80s", length ? "." : "", name);
		if (!member && !allowance_check(walk->allowance, parent->shapes,
						buffer_text(&walk->place), name, value, err))
			return false;
		if (member && !json_is_null(value) &&
		    !check_member(parent, member, value, walk, err))
			return false;
		buffer_truncate(&walk->place, length);
	}
	return true;
}

static bool check_list(const struct member *member, json_t *list, struct walk *walk,
		       struct error *err)
{
	size_t length = walk->place.length;

	/* A lenient provider would take a lone object, which the record would then lack. */
	if (!json_is_array(list))
		return error_set(err, ERR_GATEWAY_NOT_ALLOWED, "send a list, not %s",
				 json_type_words(list));
	for (size_t i = 0; i < json_array_size(list); i++) {
		buffer_printf(&walk->place, "[%zu]", i);
		if (!check_object(member, json_array_get(list, i), walk, err))
			return false;
		buffer_truncate(&walk->place, length);
	}
	return true;
}

static bool check_member(const struct member *parent, const struct member *member, json_t *value,
			 struct walk *walk, struct error *err)
{
	switch (member->treatment) {
	case ONE_OF:
		return check_value(member, value, err);
	case INLINE:
		return is_inline(value) ||
		       error_set(err, ERR_GATEWAY_REMOTE_CONTENT, WHY_FETCHED ", as a data: URL");
	case BASE64:
		return is_base64(value) ||
		       error_set(err, ERR_GATEWAY_REMOTE_CONTENT, WHY_FETCHED ", in base64");
	case SCHEMA:
		return !refers_outside(value) || error_set(err, ERR_GATEWAY_REMOTE_CONTENT,
							   "a reference must start with '#'");
	case OBJECT:
	case TOOL:
		return check_object(member, value, walk, err);
	case TEXT:
		return json_is_string(value) ||
		       error_set(err, ERR_GATEWAY_NOT_ALLOWED, "send text");
	case SCALAR:
		return !(json_is_object(value) || json_is_array(value)) ||
		       error_set(err, ERR_GATEWAY_NOT_ALLOWED,
				 "send text, a number, true or false");
	case CHOICE:
		return json_is_string(value) || check_object(member, value, walk, err);
	case PARTS:
		return json_is_string(value) || check_list(member, value, walk, err);
	case TOOLS:
		return check_list(member, value, walk, err);
	case REFUSE:
		return refuse_member(parent, member, err);
	case PASS:
	case DROP:
		break;
	}
	return true;
}

bool allow_list_check(const struct wire *wire, const struct allowance *allowance, json_t *request,
		      struct error *err)
{
	const struct member whole = { "", OBJECT, wire->allowed };
	OWNED(walk) struct walk walk = { allowance };

	if (wire->respell)
		wire->respell(request);
	return check_object(&whole, request, &walk, err) ||
	       error_wrap(err, "%.400s", walk.place.length ? walk.place.data : "the body");
}

/* The objects of `list` that pass once their unknown members are gone. It changes them. */
static json_t *sift_list(const struct member *parent, const json_t *list)
{
	json_t *kept = json_array();

	for (size_t i = 0; i < json_array_size(list); i++) {
		OWNED(walk) struct walk walk = { 0 };
		json_t *object = json_array_get(list, i), *value;
		const struct shape *shape = find_shape(parent->shapes, object);
		struct error ignored;
		const char *name;
		void *next;

		if (!shape)
			continue;
		json_object_foreach_safe (object, next, name, value) {
			const struct member *member = find_member(shape, name);

			if (member ? member->treatment == REFUSE : !string_is(name, "type"))
				(void)json_object_del(object, name);
			else if (member && member->treatment == PARTS && json_is_array(value))
				json_put(object, name, sift_list(member, value));
		}
		if (check_object(parent, object, &walk, &ignored))
			json_push(kept, json_incref(object));
	}
	return kept;
}

json_t *allow_list_sift(const struct wire *wire, const json_t *items)
{
	OWNED(json) json_t *copy = json_deep_copy(items);

	return sift_list(find_member(wire->allowed, wire->history), copy);
}

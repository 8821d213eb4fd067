/* The keywords that apply other schemas, to a value or to its parts. */
#include "world/tools/schema.h"

#include <string.h>

#include "world/tools/schema_subject.h"
#include "world/tools/shape.h"
#include "world/value.h"

/* A step is about one step of a pattern's search. */
#define STEP_LIMIT 64000000
#define STEPS_PER_SCHEMA 64
#define STEPS_PER_PART 8
#define DEPTH_LIMIT 512
#define OPTIONS_EXPLAINED 4

static bool fits(json_t *schema, const struct subject *subject, struct error *err);

static struct subject member_of(const struct subject *subject, const char *key)
{
	return (struct subject){ subject->validation, json_object_get(subject->value, key), subject,
				 .key = key };
}

static struct subject item_of(const struct subject *subject, size_t index)
{
	return (struct subject){ subject->validation, json_array_get(subject->value, index),
				 subject, .index = index };
}

static char *label_of(const struct subject *part)
{
	return part->key ? string_copy(part->key) : string_format("%zu", part->index);
}

static void cover(const struct subject *part)
{
	if (!part->holder->covered)
		return;

	OWNED(str) char *label = label_of(part);

	json_set_bool(part->holder->covered, label, true);
}

/* A NULL schema passes the part, and does not cover it. */
static bool fits_part(json_t *schema, struct subject part, struct error *err)
{
	if (!subject_spend(&part, STEPS_PER_PART + (part.key ? strlen(part.key) : 0)))
		return false;
	if (schema)
		cover(&part);
	return fits(schema, &part, err);
}

static bool fits_items(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *items = json_object_get(schema, "items");
	json_t *first = json_is_array(items) ? items : json_object_get(schema, "prefixItems");
	json_t *others = json_is_array(items) ? json_object_get(schema, "additionalItems") : items;

	for (size_t i = 0; i < json_array_size(subject->value); i++) {
		json_t *own = i < json_array_size(first) ? json_array_get(first, i) : others;

		if (!own)
			break;
		if (!fits_part(own, item_of(subject, i), err))
			return false;
	}
	return true;
}

static bool fits_contains(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *wanted = json_object_get(schema, "contains");
	int64_t least = json_get_integer(schema, "minContains", 1), found = 0;
	int64_t most = json_get_integer(schema, "maxContains", INT64_MAX);

	if (!wanted)
		return true;
	for (size_t i = 0; i < json_array_size(subject->value); i++) {
		struct subject item = item_of(subject, i);

		if (!subject_spend(subject, STEPS_PER_PART))
			return false;
		if (fits(wanted, &item, NULL)) {
			cover(&item);
			found++;
		}
	}
	if (found >= least && found <= most)
		return true;

	OWNED(str)
	char *demand = string_format("must have at %s %lld items that fit ",
				     found < least ? "least" : "most",
				     (long long)(found < least ? least : most));

	return subject_refuse(subject, demand, wanted, "", err);
}

static bool refuse_key(const struct subject *member, json_t *known, struct error *err)
{
	if (!err)
		return false;

	OWNED(str) char *names = value_list_keys(known);

	return subject_refuse(member, "is not known; the known keys are: ", NULL, names, err);
}

static bool fits_name(json_t *schema, struct subject member, struct error *err)
{
	if (!schema)
		return true;

	OWNED(json) json_t *name = json_from_text(member.key);

	member.value = name;
	return fits(schema, &member, NULL) ||
	       subject_refuse(&member, "cannot be a key; a key must fit ", schema, "", err);
}

static bool fits_member(json_t *schema, struct subject member, struct error *err)
{
	json_t *properties = json_object_get(schema, "properties");
	json_t *others = json_object_get(schema, "additionalProperties");
	json_t *own = json_object_get(properties, member.key), *matching;
	bool known = own != NULL;
	const char *pattern;

	if (!fits_name(json_object_get(schema, "propertyNames"), member, err) ||
	    !fits_part(own, member, err))
		return false;
	json_object_foreach (json_object_get(schema, "patternProperties"), pattern, matching) {
		if (!member.validation->steps)
			return false;
		if (!subject_matches(&member, pattern, member.key, strlen(member.key)))
			continue;
		if (!fits_part(matching, member, err))
			return false;
		known = true;
	}
	if (!known && json_is_false(others))
		return refuse_key(&member, properties, err);
	return known || fits_part(others, member, err);
}

static bool fits_members(json_t *schema, const struct subject *subject, struct error *err)
{
	static const char *const dependents[] = { "dependentSchemas", "dependencies" };
	const char *key;
	json_t *value;

	if (!subject_fits_required(schema, subject, err))
		return false;
	json_object_foreach (subject->value, key, value)
		if (!fits_member(schema, member_of(subject, key), err))
			return false;
	for (size_t i = 0; i < COUNT_OF(dependents); i++)
		json_object_foreach (json_object_get(schema, dependents[i]), key, value)
			if (subject_spend_on(subject, key) &&
			    json_object_get(subject->value, key) && !fits(value, subject, err))
				return false;
	return true;
}

static bool fits_uncovered(json_t *schema, const struct subject *subject, struct error *err)
{
	const char *key;
	json_t *value;

	json_object_foreach (subject->value, key, value)
		if (!json_object_get(subject->covered, key) &&
		    !fits_part(schema, member_of(subject, key), err))
			return false;
	for (size_t i = 0; i < json_array_size(subject->value); i++) {
		struct subject item = item_of(subject, i);
		OWNED(str) char *label = label_of(&item);

		if (!json_object_get(subject->covered, label) && !fits_part(schema, item, err))
			return false;
	}
	return true;
}

/* What the schema's `$ref` points at; NULL if it has none, or no steps are left. */
static json_t *target_of(const json_t *schema, const struct subject *subject)
{
	const json_t *reference = json_object_get(schema, "$ref");

	return subject_spend(subject, 1 + json_string_length(reference))
		       ? shape_follow(subject->validation->root, json_string_value(reference))
		       : NULL;
}

/* Whether the value seems meant for this option: it has its type, and its tag if there is one. */
static bool is_meant(json_t *option, const struct subject *subject)
{
	json_t *target = target_of(option, subject);
	json_t *schema = target ? target : option, *member;
	const char *key;

	json_object_foreach (json_object_get(schema, "properties"), key, member) {
		struct subject tag = member_of(subject, key);
		bool is_tag = json_object_get(member, "const") ||
			      json_array_size(json_object_get(member, "enum")) == 1;

		if (!subject_spend_on(subject, key) ||
		    (is_tag && tag.value && !fits(member, &tag, NULL)))
			return false;
	}
	return subject_spend(subject,
			     STEPS_PER_PART * json_array_size(json_object_get(schema, "type"))) &&
	       shape_types_named(schema) & shape_type_of(subject->value);
}

/* A model can act on "'to' must be of type string", and hardly on a list of references. */
static bool explain_options(json_t *options, const struct subject *subject, struct error *err)
{
	OWNED(json) json_t *meant = json_array(), *reasons = json_array();
	json_t *option;

	if (subject->validation->as_released)
		return subject_refuse(subject, "must fit one of ", options, "", err);
	for (size_t i = 0; subject->validation->steps && (option = json_array_get(options, i)); i++)
		if (is_meant(option, subject))
			json_push(meant, json_incref(option));
	options = json_array_size(meant) ? meant : options;
	for (size_t i = 0; i < OPTIONS_EXPLAINED && (option = json_array_get(options, i)); i++)
		if (!fits(option, subject, err) && !json_list_has(reasons, err->message))
			json_push(reasons, json_from_text(err->message));
	if (json_array_size(reasons) == 0)
		return subject_refuse(subject, "must be left out", NULL, "", err);
	error_fill(err, ERR_BAD_ARGUMENTS, "%s", json_string_value(json_array_get(reasons, 0)));
	for (size_t i = 1; i < json_array_size(reasons); i++)
		error_append(err, "; or %s", json_string_value(json_array_get(reasons, i)));
	if (json_array_size(options) > OPTIONS_EXPLAINED)
		error_append(err, "; or it must fit another of the %zu forms in the schema",
			     json_array_size(options));
	return false;
}

static bool fits_options(json_t *options, bool only_one, const struct subject *subject,
			 struct error *err)
{
	size_t fitting = 0;

	if (!options)
		return true;
	for (size_t i = 0; i < json_array_size(options) && subject_spend(subject, 1); i++) {
		fitting += fits(json_array_get(options, i), subject, NULL);
		if (fitting && !only_one && !subject->covered)
			break;
	}
	if (only_one && fitting > 1)
		return subject_refuse(subject, "must fit only one of ", options, "", err);
	return fitting || (err && explain_options(options, subject, err));
}

static bool fits_logic(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *target = target_of(schema, subject);
	json_t *all = json_object_get(schema, "allOf"), *test = json_object_get(schema, "if");
	json_t *forbidden = json_object_get(schema, "not");

	for (size_t i = 0; i < json_array_size(all); i++)
		if (!subject_spend(subject, 1) || !fits(json_array_get(all, i), subject, err))
			return false;
	if (forbidden && fits(forbidden, subject, NULL))
		return subject_refuse(subject, "must not fit ", forbidden, "", err);
	if (test && !fits(json_object_get(schema, fits(test, subject, NULL) ? "then" : "else"),
			  subject, err))
		return false;
	return fits(target, subject, err) &&
	       fits_options(json_object_get(schema, "anyOf"), false, subject, err) &&
	       fits_options(json_object_get(schema, "oneOf"), true, subject, err);
}

static bool fits_keywords(json_t *schema, const struct subject *subject, struct error *err)
{
	bool is_list = json_is_array(subject->value), is_mapping = json_is_object(subject->value);
	json_t *rest =
		json_object_get(schema, is_list ? "unevaluatedItems" : "unevaluatedProperties");
	/* What a schema covers counts only if all of it fits. */
	OWNED(json) json_t *covered = rest || subject->covered ? json_object() : NULL;
	struct subject own = *subject;
	const char *label;
	json_t *unused;

	own.covered = covered;
	if (!subject_fits_plain(schema, &own, err) || !fits_logic(schema, &own, err) ||
	    (is_list && (!fits_items(schema, &own, err) || !fits_contains(schema, &own, err))) ||
	    (is_mapping && !fits_members(schema, &own, err)) ||
	    (rest && !fits_uncovered(rest, &own, err)))
		return false;
	json_object_foreach (covered, label, unused)
		if (!subject_spend(subject, STEPS_PER_PART + strlen(label)))
			return false;
	(void)json_object_update(subject->covered, covered);
	return true;
}

static bool fits(json_t *schema, const struct subject *subject, struct error *err)
{
	struct validation *validation = subject->validation;

	if (!json_is_object(schema))
		return !json_is_false(schema) ||
		       subject_refuse(subject, "must be left out", NULL, "", err);
	if (!subject_spend(subject, validation->depth < DEPTH_LIMIT ? STEPS_PER_SCHEMA : SIZE_MAX))
		return false;
	validation->depth++;

	bool fitting = fits_keywords(schema, subject, err);

	validation->depth--;
	return fitting;
}

static bool validate(json_t *schema, json_t *args, bool as_released, struct error *err)
{
	struct validation validation = { schema, .steps = STEP_LIMIT, .as_released = as_released };
	struct error why = { 0 };

	if (!json_is_object(args))
		return error_set(err, ERR_BAD_ARGUMENTS, "the arguments must be a JSON object");

	bool fitting = fits(schema, &(struct subject){ &validation, args }, &why);

	patterns_free(&validation.patterns);
	if (validation.steps == 0)
		return error_set(
			err, ERR_BAD_ARGUMENTS,
			"the arguments take too long to check; send fewer or simpler ones");
	if (!fitting)
		*err = why;
	return fitting;
}

bool schema_validate(json_t *schema, json_t *args, struct error *err)
{
	return validate(schema, args, false, err);
}

bool schema_validate_as_released(json_t *schema, json_t *args, struct error *err)
{
	return validate(schema, args, true, err);
}

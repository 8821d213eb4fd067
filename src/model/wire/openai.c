#include "model/wire/openai.h"

#include "model/wire/members.h"
#include "model/wire/schemas.h"

#define CHOICE "tool_choice"

static json_t *details_of(json_t *typed, bool is_wrapped)
{
	return is_wrapped ? json_object_get(typed, json_get_text_or(typed, "type", "")) : typed;
}

/* A tool that the vendor defines goes by its type. */
static json_t *name_of(json_t *tool, bool is_wrapped)
{
	return json_from_text(json_get_text_or(details_of(tool, is_wrapped), "name",
					       json_get_text(tool, "type")));
}

void openai_read_choice(json_t *request, bool is_wrapped, struct asked *asked)
{
	json_t *choice = json_object_get(request, CHOICE), *mode = choice;
	json_t *names = json_array();

	if (has_type(choice, "allowed_tools")) {
		const json_t *tools = json_object_get(details_of(choice, is_wrapped), "tools");

		mode = json_object_get(details_of(choice, is_wrapped), "mode");
		for (size_t i = 0; i < json_array_size(tools); i++)
			json_push(names, name_of(json_array_get(tools, i), is_wrapped));
	} else if (json_is_object(choice)) {
		mode = NULL;
		json_push(names, name_of(choice, is_wrapped));
	}

	bool is_named = asked_set(asked, ASKED_CHOSEN, CHOICE, names);

	if (asked_set(asked, ASKED_CHOICE, CHOICE,
		      is_named && !mode ? json_string("required") : json_incref(mode)))
		(void)json_object_del(request, CHOICE);
}

void openai_write_choice(struct asked *asked, bool is_wrapped, json_t *request)
{
	OWNED(json) json_t *chosen = asked_take(asked, ASKED_CHOSEN);

	json_put(request, CHOICE, asked_take(asked, ASKED_CHOICE));
	if (!chosen)
		return;
	path_put(request, CHOICE ".type", json_string("function"));
	path_put(request, is_wrapped ? CHOICE ".function.name" : CHOICE ".name",
		 json_incref(json_array_get(chosen, 0)));
}

void openai_read_output(json_t *request, const char *path, struct asked *asked)
{
	json_t *format = path_get(request, path);
	bool is_json = has_type(format, "json_object") || has_type(format, "json_schema");

	if (is_json)
		(void)asked_set(asked, ASKED_JSON, path, json_true());
	if (is_json || has_type(format, "text"))
		(void)json_object_del(format, "type");
}

json_t *openai_prepare_output(struct asked *asked, json_t *dropped)
{
	OWNED(json) json_t *is_json = asked_take(asked, ASKED_JSON);
	json_t *schema = asked->values[ASKED_SCHEMA];

	if (!schema) {
		asked_forget(asked, ASKED_SCHEMA_NAME);
		asked_forget(asked, ASKED_SCHEMA_STRICT);
		return is_json ? json_string("json_object") : NULL;
	}
	if (!asked->values[ASKED_SCHEMA_NAME])
		(void)asked_set(asked, ASKED_SCHEMA_NAME, "", json_string("output"));

	bool is_strict = json_is_true(asked->values[ASKED_SCHEMA_STRICT]);

	if (is_strict && !schema_is_strict(schema)) {
		dropped_add(dropped, NULL, "schema.strict");
		is_strict = false;
	}
	(void)asked_set(asked, ASKED_SCHEMA_STRICT, "", json_boolean(is_strict));
	return json_string("json_schema");
}

/* There is no member that only turns reasoning on or off, and a model that has none rejects any. */
json_t *openai_take_effort(struct asked *asked, json_t *dropped)
{
	const char *effort = asked_take_effort(asked, dropped);

	if (effort)
		asked_forget(asked, ASKED_THINKING);
	return effort ? json_string(effort) : NULL;
}

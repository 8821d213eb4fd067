/* Messages in a translation. */
#include "model/wire/dialect.h"

#include "model/wire/members.h"
#include "model/wire/messages/thinking.h"
#include "model/wire/schemas.h"

#define CHOICE "tool_choice"
#define ONE_AT_A_TIME CHOICE ".disable_parallel_tool_use"
#define FORMAT "output_config.format"

/* A client sends the signature back, and nothing reads it. */
#define NO_SIGNATURE "agent-cage"

static const struct setting_place places[] = {
	{ "max_tokens", ASKED_CAP },
	{ "temperature", ASKED_TEMPERATURE },
	{ "top_p", ASKED_TOP_P },
	{ "top_k", ASKED_TOP_K },
	{ "stop_sequences", ASKED_STOP },
	{ "output_config.effort", ASKED_EFFORT },
	{ "thinking.budget_tokens", ASKED_BUDGET },
	{ FORMAT ".schema", ASKED_SCHEMA },
	{ "output_format.schema", ASKED_SCHEMA },
	{ 0 },
};

static const char *const silent_within[] = { "type",   "role",	 "name", "is_error",
					     "status", "caller", NULL };
static const char *const silent[] = { "thinking.display", FORMAT ".type", "output_format.type",
				      NULL };

static const struct {
	const char *type, *choice;
} choices[] = {
	{ "auto", "auto" },
	{ "none", "none" },
	{ "any", "required" },
	{ "tool", "required" },
};

#define STRING "{\"type\":\"string\"}"
#define INTEGER "{\"type\":\"integer\"}"
#define FILE_ARGUMENTS                                                              \
	"\"path\":" STRING ",\"view_range\":{\"type\":\"array\",\"items\":" INTEGER \
	"},\"file_text\":" STRING ",\"old_str\":" STRING ",\"new_str\":" STRING     \
	",\"insert_line\":" INTEGER ",\"insert_text\":" STRING
#define FILE_COMMANDS                                                                          \
	"view shows a file or a folder, or the lines of view_range. create writes file_text. " \
	"str_replace replaces the one old_str by new_str. insert puts insert_text after "      \
	"insert_line."

static const struct built_in built_ins[] = {
	{ "bash_2", "Runs a command in a bash session that lasts between calls, or restarts it.",
	  "{\"type\":\"object\",\"properties\":{\"command\":" STRING
	  ",\"restart\":{\"type\":\"boolean\"}}}" },
	{ "text_editor_2", "Views and edits files. " FILE_COMMANDS,
	  "{\"type\":\"object\",\"properties\":{\"command\":{\"type\":\"string\",\"enum\":["
	  "\"view\","
	  "\"create\",\"str_replace\",\"insert\"]}," FILE_ARGUMENTS
	  "},\"required\":[\"command\",\"path\"]}" },
	{ "memory_2",
	  "Keeps notes between conversations, in files under /memories. " FILE_COMMANDS
	  " delete removes path. rename moves old_path to new_path.",
	  "{\"type\":\"object\",\"properties\":{\"command\":{\"type\":\"string\",\"enum\":["
	  "\"view\","
	  "\"create\",\"str_replace\",\"insert\",\"delete\",\"rename\"]}," FILE_ARGUMENTS
	  ",\"old_path\":" STRING ",\"new_path\":" STRING "},\"required\":[\"command\"]}" },
	{ 0 },
};

/* ---- As the workload's format ---- */

static void read_choice(json_t *request, struct asked *asked)
{
	OWNED(json) json_t *is_single = path_take(request, ONE_AT_A_TIME);
	const json_t *choice = json_object_get(request, CHOICE);

	if (json_is_true(is_single))
		(void)asked_set(asked, ASKED_PARALLEL, ONE_AT_A_TIME, json_false());
	if (has_type(choice, "tool"))
		(void)asked_set(asked, ASKED_CHOSEN, CHOICE,
				json_pack("[O?]", json_object_get(choice, "name")));
	for (size_t i = 0; i < COUNT_OF(choices); i++)
		if (has_type(choice, choices[i].type))
			(void)asked_set(asked, ASKED_CHOICE, CHOICE,
					json_string(choices[i].choice));
	if (asked->values[ASKED_CHOICE])
		(void)json_object_del(request, CHOICE);
}

static void read_asked(json_t *request, struct asked *asked)
{
	OWNED(json) json_t *type = path_take(request, "thinking.type");
	bool thinks = json_is_string(type) && !string_is(json_string_value(type), "disabled");

	asked_read(asked, places, request);
	read_choice(request, asked);
	if (json_is_string(type))
		(void)asked_set(asked, ASKED_THINKING, "thinking", json_boolean(thinks));
	asked->wants_reasoning = thinks;
	if (thinks &&
	    !string_is(json_string_value(path_get(request, "thinking.display")), "omitted"))
		(void)asked_set(asked, ASKED_SUMMARY, "thinking.display", json_true());
	if (asked->values[ASKED_SCHEMA])
		(void)asked_set(asked, ASKED_SCHEMA_STRICT, FORMAT, json_true());
}

static bool read_offer(json_t *tool, struct offer *offer)
{
	return offer->schema || offer_set_built_in(offer, built_ins, tool);
}

static void read_block(const struct part *part, json_t *members, struct block *block)
{
	OWNED(json)
	json_t *source = part->kind == PART_MEDIA ? member_take(members, "source") : NULL;
	const json_t *content = json_object_get(source, "content");
	OWNED(buffer) struct buffer text = { 0 };

	if (has_type(source, "base64")) {
		block_set_data(block, member_take(source, "media_type"),
			       member_take(source, "data"));
		block->filename = member_take(members, "title");
		return;
	}
	if (has_type(members, "tool_reference")) {
		buffer_printf(&text, "The tool %s is available.",
			      json_get_text_or(members, "tool_name", ""));
		(void)json_object_del(members, "tool_name");
	}
	add_whole_string(&text,
			 has_type(source, "text") ? json_object_get(source, "data") : content);
	for (size_t i = 0; i < json_array_size(content); i++) {
		const json_t *said = json_object_get(json_array_get(content, i), "text");

		if (!json_is_string(said))
			path_put(members, "source.content", json_true());
		else if (text.length > 0)
			buffer_add_char(&text, '\n');
		add_whole_string(&text, said);
	}
	if (text.length > 0)
		block->text = json_from_bytes(text.data, text.length);
}

static json_t *wrap_reply(const struct model_reply *reply, const char *id, const char *model)
{
	const struct reply_usage *usage = &reply->usage;

	return json_pack("{s:s+, s:o, s:{s:I, s:I, s:I, s:I}}", "id", "msg_", id, "model",
			 json_from_text(model), "usage", "input_tokens",
			 (json_int_t)usage->input - usage->cached - usage->cache_write,
			 "cache_creation_input_tokens", (json_int_t)usage->cache_write,
			 "cache_read_input_tokens", (json_int_t)usage->cached, "output_tokens",
			 (json_int_t)usage->output);
}

static json_t *write_reasoning(json_t *text)
{
	return json_pack("{s:s, s:[{s:s, s:O, s:s}]}", "role", "assistant", "content", "type",
			 "thinking", "thinking", text, "signature", NO_SIGNATURE);
}

/* ---- As the provider's format ---- */

static void write_choice(struct asked *asked, json_t *request)
{
	OWNED(json) json_t *chosen = asked_take(asked, ASKED_CHOSEN);
	OWNED(json) json_t *parallel = asked_take(asked, ASKED_PARALLEL);
	const char *type = chosen ? "tool" : NULL;

	for (size_t i = 0; i < COUNT_OF(choices) && !type; i++)
		if (asked_is(asked, ASKED_CHOICE, choices[i].choice))
			type = choices[i].type;
	asked_forget(asked, ASKED_CHOICE);
	if (type || json_is_false(parallel))
		path_put(request, CHOICE ".type", json_string(type ? type : "auto"));
	path_put(request, CHOICE ".name", json_incref(json_array_get(chosen, 0)));
	if (json_is_false(parallel) && !string_is(type, "none"))
		path_put(request, ONE_AT_A_TIME, json_true());
}

/* A model that must call a tool cannot think first. Returns whether it is asked to think. */
static bool write_thinking(struct asked *asked, json_t *request, json_t *dropped)
{
	if (asked_is(asked, ASKED_CHOICE, "required")) {
		asked_drop(asked, ASKED_EFFORT, dropped);
		asked_drop(asked, ASKED_BUDGET, dropped);
		asked_drop(asked, ASKED_THINKING, dropped);
		return false;
	}

	const char *effort = asked_take_effort(asked, dropped);
	OWNED(json) json_t *thinks = asked_take(asked, ASKED_THINKING);

	if (json_is_false(thinks) || string_is(effort, "none")) {
		path_put(request, "thinking.type", json_string("disabled"));
		return false;
	}
	if (!thinks && !effort)
		return false;
	asked_forget(asked, ASKED_SUMMARY);
	json_put(request, "thinking",
		 json_pack("{s:s, s:s}", "type", "adaptive", "display", "summarized"));
	if (effort)
		path_put(request, "output_config.effort", json_string(effort));
	return true;
}

/* The schema of an output is always enforced, and must then be closed and have no bounds. */
static void make_enforceable(json_t *schema, void *dropped)
{
	static const char *const bounds[] = { "minimum",	  "maximum",	"exclusiveMinimum",
					      "exclusiveMaximum", "multipleOf", "minLength",
					      "maxLength",	  "maxItems",	"uniqueItems" };

	if (has_type(schema, "object") && !json_object_get(schema, "additionalProperties"))
		json_set_bool(schema, "additionalProperties", false);
	for (size_t i = 0; i < COUNT_OF(bounds); i++)
		if (json_object_del(schema, bounds[i]) == 0)
			dropped_add(dropped, "schema", bounds[i]);
}

static void write_asked(struct asked *asked, json_t *request, json_t *dropped)
{
	bool thinks = write_thinking(asked, request, dropped);

	if (thinks || json_number_value(asked->values[ASKED_TEMPERATURE]) > 1)
		asked_drop(asked, ASKED_TEMPERATURE, dropped);
	if (thinks || asked->values[ASKED_TEMPERATURE])
		asked_drop(asked, ASKED_TOP_P, dropped);
	if (thinks)
		asked_drop(asked, ASKED_TOP_K, dropped);
	if (asked->values[ASKED_SCHEMA]) {
		schema_walk(asked->values[ASKED_SCHEMA], make_enforceable, dropped);
		path_put(request, FORMAT ".type", json_string("json_schema"));
		asked_forget(asked, ASKED_JSON);
		asked_forget(asked, ASKED_SCHEMA_STRICT);
	}
	json_set_integer(request, "max_tokens", thinking_default_cap(request));
	write_choice(asked, request);
	asked_write(asked, places, request);
}

static json_t *write_media(const struct block *block)
{
	if (!block_is_image(block) && !block_is_pdf(block))
		return NULL;
	return json_pack("{s:s, s:{s:s, s:s, s:O}}", "type",
			 block_is_pdf(block) ? "document" : "image", "source", "type", "base64",
			 "media_type", block->media_type, "data", block->data);
}

static json_t *open_text(void)
{
	return json_pack("{s:s}", "type", "text");
}

const struct dialect messages_dialect = {
	.read_asked = read_asked,
	.silent = silent,
	.silent_within = silent_within,
	.read_offer = read_offer,
	.read_block = read_block,
	.wrap_reply = wrap_reply,
	.write_reasoning = write_reasoning,
	.context_full = "prompt is too long",

	.write_asked = write_asked,
	.strict = "strict",
	.write_media = write_media,
	.open_text = open_text,
	.content = "content",
	.marks_failure = true,
	.media_in_results = true,
	.binds_reasoning = true,
	.opens_with_user = true,
};

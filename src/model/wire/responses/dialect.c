/* Responses in a translation. */
#include "model/wire/dialect.h"

#include "model/wire/members.h"
#include "model/wire/openai.h"

#define CAP_MIN 16
#define ENCRYPTED_REASONING "reasoning.encrypted_content"

static const struct setting_place places[] = {
	{ "max_output_tokens", ASKED_CAP },
	{ "temperature", ASKED_TEMPERATURE },
	{ "top_p", ASKED_TOP_P },
	{ "reasoning.effort", ASKED_EFFORT },
	{ "parallel_tool_calls", ASKED_PARALLEL },
	{ "text.format.name", ASKED_SCHEMA_NAME },
	{ "text.format.schema", ASKED_SCHEMA },
	{ "text.format.strict", ASKED_SCHEMA_STRICT },
	{ "text.verbosity", ASKED_VERBOSITY },
	{ "prompt_cache_key", ASKED_CACHE_KEY },
	{ 0 },
};

static const char *const silent_within[] = { "type",	"role",	     "id",
					     "status",	"name",	     "namespace",
					     "call_id", "execution", "environment.type",
					     NULL };
static const char *const silent[] = { "store", "background", "stream_options", NULL };

#define STRING "{\"type\":\"string\"}"
#define STRINGS "{\"type\":\"array\",\"items\":" STRING "}"
#define INTEGER "{\"type\":\"integer\"}"

static const struct built_in built_ins[] = {
	{ "shell", "Runs shell commands, one after another, and returns their output.",
	  "{\"type\":\"object\",\"properties\":{\"commands\":" STRINGS ",\"timeout_ms\":" INTEGER
	  ",\"max_output_length\":" INTEGER "},\"required\":[\"commands\"]}",
	  "{\"type\":\"shell_call\"}" },
	{ "local_shell",
	  "Runs one program, given as the list of its arguments, and returns its output.",
	  "{\"type\":\"object\",\"properties\":{\"command\":" STRINGS
	  ",\"working_directory\":" STRING ",\"timeout_ms\":" INTEGER
	  "},\"required\":[\"command\"]}",
	  "{\"type\":\"local_shell_call\"}", "{\"type\":\"exec\",\"env\":{}}" },
	{ "apply_patch",
	  "Creates, updates or deletes one file. For create_file, `diff` is the content with + "
	  "before "
	  "each line. For update_file it is hunks without line numbers: a line @@, then lines that "
	  "start with a space (context), - (removed) or + (added).",
	  "{\"type\":\"object\",\"properties\":{\"type\":{\"type\":\"string\",\"enum\":["
	  "\"create_file\",\"update_file\",\"delete_file\"]},\"path\":" STRING ",\"diff\":" STRING
	  "},\"required\":[\"type\",\"path\"]}",
	  "{\"type\":\"apply_patch_call\"}" },
	{ "tool_search", "Searches for further tools, and makes those that it finds available.",
	  "{\"type\":\"object\",\"properties\":{\"query\":" STRING "}}",
	  "{\"type\":\"tool_search_call\",\"execution\":\"client\"}" },
	{ 0 },
};

/* ---- As the workload's format ---- */

static void read_asked(json_t *request, struct asked *asked)
{
	const json_t *included = json_object_get(request, "include");
	OWNED(json) json_t *summary = path_take(request, "reasoning.summary");

	asked_read(asked, places, request);
	openai_read_choice(request, false, asked);
	openai_read_output(request, "text.format", asked);
	if (json_is_string(summary) && !string_is(json_string_value(summary), "none"))
		(void)asked_set(asked, ASKED_SUMMARY, "reasoning.summary", json_true());
	/* The gateway keeps the reasoning in the client's place. */
	if (json_array_size(included) == 1 && json_list_has(included, ENCRYPTED_REASONING))
		(void)json_object_del(request, "include");
	asked->wants_reasoning = true;
}

static bool read_offer(json_t *tool, struct offer *offer)
{
	if (has_type(tool, "function"))
		return true;
	if (!has_type(tool, "custom"))
		return offer_set_built_in(offer, built_ins, tool);

	OWNED(json) json_t *format = member_take(tool, "format");

	offer_set_free_text(offer, format);
	offer->blank = json_pack("{s:s}", "type", "custom_tool_call");
	if (has_type(format, "grammar"))
		json_set_bool(tool, "grammar", true);
	return true;
}

/* What one command of a shell gave. */
static json_t *describe_command(const struct part *part, json_t *outcome)
{
	OWNED(buffer) struct buffer text = { 0 };

	part_get_text(part, &text);
	if (text.length > 0 && text.data[text.length - 1] != '\n')
		buffer_add_char(&text, '\n');
	if (has_type(outcome, "timeout"))
		buffer_add_text(&text, "[timed out]");
	else
		buffer_printf(&text, "[exit status %lld]",
			      (long long)json_get_integer(outcome, "exit_code", 0));
	return json_from_bytes(text.data, text.length);
}

static void read_block(const struct part *part, json_t *members, struct block *block)
{
	OWNED(json) json_t *outcome = member_take(members, "outcome");

	if (outcome) {
		block->text = describe_command(part, outcome);
		(void)json_object_del(members, "stderr");
	}
	if (part->kind != PART_MEDIA)
		return;
	block_set_url(block, member_take(members, has_type(members, "input_file") ? "file_data"
										  : "image_url"));
	block->filename = member_take(members, "filename");
}

static json_t *wrap_reply(const struct model_reply *reply, const char *id, const char *model)
{
	const struct reply_usage *usage = &reply->usage;
	json_t *around = json_pack(
		"{s:s+, s:o, s:b, s:s, s:[], s:{s:I, s:{s:I}, s:I, s:{s:i}, s:I}}", "id", "resp_",
		id, "model", json_from_text(model), "parallel_tool_calls", true, "tool_choice",
		"auto", "tools", "usage", "input_tokens", (json_int_t)usage->input,
		"input_tokens_details", "cached_tokens", (json_int_t)usage->cached, "output_tokens",
		(json_int_t)usage->output, "output_tokens_details", "reasoning_tokens", 0,
		"total_tokens", (json_int_t)usage->input + usage->output);

	if (reply->stop == STOP_LENGTH)
		path_put(around, "incomplete_details.reason", json_string("max_output_tokens"));
	return around;
}

static json_t *write_reasoning(json_t *text)
{
	return json_pack("{s:s, s:[{s:s, s:O}]}", "type", "reasoning", "summary", "type",
			 "summary_text", "text", text);
}

/* ---- As the provider's format ---- */

static void write_asked(struct asked *asked, json_t *request, json_t *dropped)
{
	json_t *effort = openai_take_effort(asked, dropped);
	const json_t *cap = asked->values[ASKED_CAP];

	/* A model that reasons takes no settings of sampling. */
	if (effort && !string_is(json_string_value(effort), "none")) {
		OWNED(json) json_t *summary = asked_take(asked, ASKED_SUMMARY);

		asked_drop(asked, ASKED_TEMPERATURE, dropped);
		asked_drop(asked, ASKED_TOP_P, dropped);
		if (json_is_true(summary))
			path_put(request, "reasoning.summary", json_string("auto"));
	}
	if (cap && json_integer_value(cap) < CAP_MIN) {
		asked_drop(asked, ASKED_CAP, dropped);
		json_set_integer(request, "max_output_tokens", CAP_MIN);
	}
	path_put(request, "reasoning.effort", effort);
	path_put(request, "text.format.type", openai_prepare_output(asked, dropped));
	openai_write_choice(asked, false, request);
	asked_write(asked, places, request);
}

static json_t *write_media(const struct block *block)
{
	if (block_is_image(block))
		return json_pack("{s:s, s:o, s:s}", "type", "input_image", "image_url",
				 block_get_url(block), "detail", "auto");
	if (block_is_pdf(block))
		return json_pack("{s:s, s:O, s:o}", "type", "input_file", "filename",
				 block->filename, "file_data", block_get_url(block));
	return NULL;
}

static json_t *open_text(void)
{
	return json_pack("{s:s}", "type", "input_text");
}

const struct dialect responses_dialect = {
	.read_asked = read_asked,
	.silent = silent,
	.silent_within = silent_within,
	.read_offer = read_offer,
	.read_block = read_block,
	.wrap_reply = wrap_reply,
	.write_reasoning = write_reasoning,
	.context_full = "Your input exceeds the context window of this model",

	.write_asked = write_asked,
	.strict = "strict",
	.write_media = write_media,
	.open_text = open_text,
	.content = "content",
	.media_in_results = true,
	.system_mid_way = true,
	.system_is_text = true,
};

/* Chat Completions in a translation. */
#include "model/wire/dialect.h"

#include "model/wire/members.h"
#include "model/wire/openai.h"

#define STOPS_MAX 4

static const struct setting_place places[] = {
	{ "max_tokens", ASKED_CAP },
	{ "max_completion_tokens", ASKED_CAP },
	{ "temperature", ASKED_TEMPERATURE },
	{ "top_p", ASKED_TOP_P },
	{ "seed", ASKED_SEED },
	{ "frequency_penalty", ASKED_FREQUENCY_PENALTY },
	{ "presence_penalty", ASKED_PRESENCE_PENALTY },
	{ "stop", ASKED_STOP },
	{ "reasoning_effort", ASKED_EFFORT },
	{ "parallel_tool_calls", ASKED_PARALLEL },
	{ "response_format.json_schema.name", ASKED_SCHEMA_NAME },
	{ "response_format.json_schema.schema", ASKED_SCHEMA },
	{ "response_format.json_schema.strict", ASKED_SCHEMA_STRICT },
	{ 0 },
};

/* Clients send these, and too many servers of this format reject them. */
static const struct setting_place read_only[] = {
	{ "top_k", ASKED_TOP_K },
	{ "verbosity", ASKED_VERBOSITY },
	{ "prompt_cache_key", ASKED_CACHE_KEY },
	{ "reasoning.effort", ASKED_EFFORT },
	{ "reasoning.max_tokens", ASKED_BUDGET },
	{ "thinking.budget_tokens", ASKED_BUDGET },
	{ 0 },
};

static const char *const silent_within[] = { "type", "role", "index", "function.name", NULL };
static const char *const silent[] = { "n", "store", "stream_options", NULL };

static const struct {
	const char *format, *media_type;
} sounds[] = { { "wav", "audio/wav" }, { "mp3", "audio/mpeg" }, { "mp3", "audio/mp3" } };

/* ---- As the workload's format ---- */

static void read_asked(json_t *request, struct asked *asked)
{
	if (json_get_text(request, "stop"))
		json_put(request, "stop", json_pack("[o]", member_take(request, "stop")));
	asked_read(asked, read_only, request);
	asked_read(asked, places, request);
	openai_read_choice(request, true, asked);
	openai_read_output(request, "response_format", asked);
	asked->wants_reasoning = true;
	asked->hides_usage = !json_is_true(path_get(request, "stream_options.include_usage"));
}

static bool read_offer(json_t *tool, struct offer *offer)
{
	if (has_type(tool, "custom")) {
		offer_set_free_text(offer, path_get(tool, "custom.format.grammar"));
		offer->blank =
			json_pack("{s:[{s:s, s:{}}]}", "tool_calls", "type", "custom", "custom");
		if (path_get(tool, "custom.format.grammar"))
			json_set_bool(tool, "grammar", true);
		(void)json_object_del(tool, "custom");
	}
	return true;
}

static void read_block(const struct part *part, json_t *members, struct block *block)
{
	OWNED(json) json_t *format = path_take(members, "input_audio.format");

	(void)part;
	block_set_url(block, path_take(members, has_type(members, "file") ? "file.file_data"
									  : "image_url.url"));
	block->filename = path_take(members, "file.filename");
	for (size_t i = 0; i < COUNT_OF(sounds) && !block->data; i++)
		if (string_is(json_string_value(format), sounds[i].format))
			block_set_data(block, json_string(sounds[i].media_type),
				       path_take(members, "input_audio.data"));
}

static json_t *wrap_reply(const struct model_reply *reply, const char *id, const char *model)
{
	const struct reply_usage *usage = &reply->usage;

	return json_pack("{s:s+, s:o, s:{s:I, s:I, s:I, s:{s:I}}}", "id", "chatcmpl-", id, "model",
			 json_from_text(model), "usage", "prompt_tokens", (json_int_t)usage->input,
			 "completion_tokens", (json_int_t)usage->output, "total_tokens",
			 (json_int_t)usage->input + usage->output, "prompt_tokens_details",
			 "cached_tokens", (json_int_t)usage->cached);
}

static json_t *write_reasoning(json_t *text)
{
	return json_pack("{s:s, s:O}", "role", "assistant", "reasoning_content", text);
}

/* ---- As the provider's format ---- */

static void write_asked(struct asked *asked, json_t *request, json_t *dropped)
{
	/* The request was opened with the cap, under this provider's name for it. */
	asked_forget(asked, ASKED_CAP);
	asked_limit_stops(asked, STOPS_MAX, dropped);
	json_put(request, "reasoning_effort", openai_take_effort(asked, dropped));
	path_put(request, "response_format.type", openai_prepare_output(asked, dropped));
	openai_write_choice(asked, true, request);
	asked_write(asked, places, request);
}

static json_t *write_media(const struct block *block)
{
	if (block_is_image(block))
		return json_pack("{s:s, s:{s:o}}", "type", "image_url", "image_url", "url",
				 block_get_url(block));
	if (block_is_pdf(block))
		return json_pack("{s:s, s:{s:O, s:o}}", "type", "file", "file", "filename",
				 block->filename, "file_data", block_get_url(block));
	for (size_t i = 0; i < COUNT_OF(sounds); i++)
		if (string_is(block->media_type, sounds[i].media_type))
			return json_pack("{s:s, s:{s:s, s:O}}", "type", "input_audio",
					 "input_audio", "format", sounds[i].format, "data",
					 block->data);
	return NULL;
}

static json_t *open_text(void)
{
	return json_pack("{s:s}", "type", "text");
}

const struct dialect chat_completions_dialect = {
	.read_asked = read_asked,
	.silent = silent,
	.silent_within = silent_within,
	.read_offer = read_offer,
	.read_block = read_block,
	.wrap_reply = wrap_reply,
	.write_reasoning = write_reasoning,
	.context_full = "This model's maximum context length is exceeded",

	.write_asked = write_asked,
	.strict = "function.strict",
	.write_media = write_media,
	.open_text = open_text,
	.content = "content",
	.system_mid_way = true,
};

/* Gemini's format in a translation. */
#include "model/wire/dialect.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "model/wire/gemini/format.h"
#include "model/wire/members.h"
#include "model/wire/schemas.h"

#define STOPS_MAX 5
#define BUDGET_MAX 24576 /* that every model takes */
#define OPTIONS "generationConfig."
#define THINKING OPTIONS "thinkingConfig."
#define CALLING "toolConfig.functionCallingConfig."
#define JSON_TYPE "application/json"

static const struct setting_place places[] = {
	{ OPTIONS "maxOutputTokens", ASKED_CAP },
	{ OPTIONS "temperature", ASKED_TEMPERATURE },
	{ OPTIONS "topP", ASKED_TOP_P },
	{ OPTIONS "topK", ASKED_TOP_K },
	{ OPTIONS "seed", ASKED_SEED },
	{ OPTIONS "frequencyPenalty", ASKED_FREQUENCY_PENALTY },
	{ OPTIONS "presencePenalty", ASKED_PRESENCE_PENALTY },
	{ OPTIONS "stopSequences", ASKED_STOP },
	{ OPTIONS "responseJsonSchema", ASKED_SCHEMA },
	{ THINKING "thinkingBudget", ASKED_BUDGET },
	{ THINKING "includeThoughts", ASKED_SUMMARY },
	{ CALLING "allowedFunctionNames", ASKED_CHOSEN },
	{ 0 },
};

static const char *const silent[] = { "store", OPTIONS "candidateCount",
				      OPTIONS "responseModalities", NULL };
static const char *const silent_within[] = {
	"role", "name", "parameters", "thought", "thoughtSignature", "functionResponse.response",
	NULL
};

static const struct {
	const char *mode, *choice;
} choices[] = {
	{ "AUTO", "auto" },
	{ "ANY", "required" },
	{ "NONE", "none" },
	{ "VALIDATED", "auto" },
};

/* ---- As the workload's format ---- */

/* Takes ownership of `word`. */
static json_t *in_lower_case(json_t *word)
{
	OWNED(json) json_t *given = word;
	OWNED(str) char *text = string_copy(json_is_string(given) ? json_string_value(given) : "");

	for (char *at = text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return json_from_text(text);
}

/* Gemini CLI writes the types of the older kind of schema in a JSON Schema too. */
static void lower_type(json_t *schema, void *context)
{
	(void)context;
	if (json_get_text(schema, "type"))
		json_put(schema, "type", in_lower_case(member_take(schema, "type")));
}

/* A budget of 0 turns thinking off, and one of -1 leaves it to the model. */
static void read_thinking(json_t *request, struct asked *asked)
{
	const json_t *budget = path_get(request, THINKING "thinkingBudget");

	if (json_is_number(budget) && json_number_value(budget) < 1 &&
	    asked_set(asked, ASKED_THINKING, THINKING "thinkingBudget",
		      json_boolean(json_number_value(budget) < 0)))
		path_remove(request, THINKING "thinkingBudget");
	if (asked_set(asked, ASKED_EFFORT, THINKING "thinkingLevel",
		      in_lower_case(json_incref(path_get(request, THINKING "thinkingLevel")))))
		path_remove(request, THINKING "thinkingLevel");
	asked->wants_reasoning = json_is_true(asked->values[ASKED_SUMMARY]);
}

static void read_output(json_t *request, struct asked *asked)
{
	OWNED(json) json_t *older = path_take(request, OPTIONS "responseSchema");
	const char *type = json_string_value(path_get(request, OPTIONS "responseMimeType"));

	(void)asked_set(asked, ASKED_SCHEMA, OPTIONS "responseSchema", gemini_schema_read(older));
	schema_walk(asked->values[ASKED_SCHEMA], lower_type, NULL);
	if (string_is(type, JSON_TYPE))
		(void)asked_set(asked, ASKED_JSON, OPTIONS "responseMimeType", json_true());
	if (string_is(type, JSON_TYPE) || string_is(type, "text/plain"))
		path_remove(request, OPTIONS "responseMimeType");
}

static void read_asked(json_t *request, struct asked *asked)
{
	const char *mode = json_string_value(path_get(request, CALLING "mode"));

	for (size_t i = 0; i < COUNT_OF(choices) && mode; i++)
		if (strcasecmp(mode, choices[i].mode) == 0)
			(void)asked_set(asked, ASKED_CHOICE, CALLING "mode",
					json_string(choices[i].choice));
	if (asked->values[ASKED_CHOICE])
		path_remove(request, CALLING "mode");
	asked_read(asked, places, request);
	read_thinking(request, asked);
	read_output(request, asked);
}

static bool read_offer(json_t *tool, struct offer *offer)
{
	json_t *schema = json_deep_copy(offer->schema);

	(void)tool;
	schema_walk(schema, lower_type, NULL);
	json_decref(offer->schema);
	offer->schema = schema;
	return true;
}

static void read_block(const struct part *part, json_t *members, struct block *block)
{
	(void)part;
	block_set_data(block, path_take(members, "inlineData.mimeType"),
		       path_take(members, "inlineData.data"));
	block->filename = path_take(members, "inlineData.displayName");
}

static json_t *wrap_reply(const struct model_reply *reply, const char *id, const char *model)
{
	(void)reply;
	return json_pack("{s:s, s:o}", "responseId", id, "modelVersion", json_from_text(model));
}

static json_t *write_reasoning(json_t *text)
{
	return json_pack("{s:s, s:[{s:b, s:O}]}", "role", "model", "parts", "thought", true, "text",
			 text);
}

static void write_wait(json_t *error, const char *seconds)
{
	json_put(error, "details",
		 json_pack("[{s:s, s:s+}]", "@type", "type.googleapis.com/google.rpc.RetryInfo",
			   "retryDelay", seconds, "s"));
}

/* ---- As the provider's format ---- */

/* Models before Gemini 3 reject a level, and all take a budget. */
static void write_thinking(struct asked *asked, json_t *request, json_t *dropped)
{
	int64_t budget = asked_take_budget(asked, dropped);
	OWNED(json) json_t *thinks = asked_take(asked, ASKED_THINKING);

	if (budget > BUDGET_MAX)
		dropped_add(dropped, NULL, asked->sources[ASKED_BUDGET]);
	if (json_is_false(thinks))
		budget = 0;
	if (thinks || budget >= 0)
		path_put(request, THINKING "thinkingBudget",
			 json_integer(budget > BUDGET_MAX ? BUDGET_MAX : budget));
	if (budget == 0)
		asked_forget(asked, ASKED_SUMMARY);
}

static void write_asked(struct asked *asked, json_t *request, json_t *dropped)
{
	const char *mode = NULL;

	for (size_t i = 0; i < COUNT_OF(choices) && !mode; i++)
		if (asked_is(asked, ASKED_CHOICE, choices[i].choice))
			mode = choices[i].mode;
	if (mode)
		path_put(request, CALLING "mode", json_string(mode));
	if (asked->values[ASKED_JSON] || asked->values[ASKED_SCHEMA])
		path_put(request, OPTIONS "responseMimeType", json_string(JSON_TYPE));
	asked_forget(asked, ASKED_CHOICE);
	asked_forget(asked, ASKED_JSON);
	asked_forget(asked, ASKED_SCHEMA_STRICT);
	asked_limit_stops(asked, STOPS_MAX, dropped);
	write_thinking(asked, request, dropped);
	asked_write(asked, places, request);
}

static json_t *write_media(const struct block *block)
{
	if (string_is(block->media_type, "image/gif"))
		return NULL;
	return json_pack("{s:{s:s, s:O}}", "inlineData", "mimeType", block->media_type, "data",
			 block->data);
}

const struct dialect gemini_dialect = {
	.read_asked = read_asked,
	.silent = silent,
	.silent_within = silent_within,
	.read_offer = read_offer,
	.read_block = read_block,
	.wrap_reply = wrap_reply,
	.write_reasoning = write_reasoning,
	.context_full = "The input token count exceeds the maximum number of tokens allowed",
	.write_wait = write_wait,

	.write_asked = write_asked,
	.write_media = write_media,
	.open_text = json_object,
	.marks_failure = true,
	.opens_with_user = true,
};

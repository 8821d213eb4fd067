#include "model/translate/translation.h"

#include <string.h>

#include "model/codes.h"
#include "model/gateway/allow_list.h"
#include "model/provider/defaults.h"
#include "model/translate/step.h"
#include "model/wire/request.h"

#define LABEL_START "x-anthropic-"
#define LABEL_END "-header:"

/* ---- The request ---- */

static bool read_offers(struct translation *translation, const struct parts *tools,
			const json_t *declared, struct error *err)
{
	OWNED(message) struct message later = { 0 };

	for (size_t i = 0; i < json_array_size(declared); i++)
		translation->from->read_tool(json_array_get(declared, i), &later.parts);
	return offers_add(&translation->offers, translation->from, tools, translation->dropped,
			  err) &&
	       offers_add(&translation->offers, translation->from, &later.parts,
			  translation->dropped, err);
}

static void read_asked(struct translation *translation, const json_t *rest, struct asked *asked)
{
	const struct wire *from = translation->from;
	OWNED(json) json_t *members = json_deep_copy(rest);

	from->dialect->read_asked(members, asked);
	(void)json_object_del(members, "model");
	(void)json_object_del(members, "stream");
	if (from->system_is_item)
		(void)json_object_del(members, from->system);
	dropped_add_members(translation->dropped, NULL, members, from->dialect->silent);
	translation->wants_reasoning = asked->wants_reasoning;
	translation->hides_usage = asked->hides_usage;
	translation->wants_json = asked->values[ASKED_JSON] || asked->values[ASKED_SCHEMA];
}

/* A setting that only says what every provider does anyway is no loss. */
static void drop_unwritten(struct asked *asked, json_t *dropped)
{
	if (json_is_true(asked->values[ASKED_PARALLEL]))
		asked_forget(asked, ASKED_PARALLEL);
	asked_forget(asked, ASKED_SCHEMA_NAME);
	for (size_t i = 0; i < ASKED_COUNT; i++)
		asked_drop(asked, (enum setting)i, dropped);
}

static json_t *open_request(const struct model_settings *settings, const struct asked *asked)
{
	const struct wire *to = settings->wire;

	return to->open(&(struct request_options){
		.max_output_tokens = json_integer_value(asked->values[ASKED_CAP]),
		.output_cap = wire_output_cap(to, settings->preset->output_cap),
		.native = string_is(settings->preset->api, to->name),
	});
}

bool translation_open(const struct model_settings *settings, const struct wire *from, json_t *rest,
		      const json_t *declared, struct translation *out, struct error *err)
{
	const struct wire *to = settings->wire;
	OWNED(conversation) struct conversation read = request_read(from, rest), written = { 0 };
	OWNED(asked) struct asked asked = { 0 };

	*out = (struct translation){ from, to, json_object(), .system = json_array() };
	read_asked(out, read.rest, &asked);
	step_read_system(out, &read.system, out->system, out->dropped);
	if (!read_offers(out, &read.tools, declared, err) ||
	    !offers_write(&out->offers, to, &asked, &written.tools, out->dropped, err))
		return false;
	if (!asked.values[ASKED_CAP])
		(void)asked_set(&asked, ASKED_CAP, "maxOutputTokens",
				json_integer(settings->max_output_tokens));
	written.rest = open_request(settings, &asked);
	to->dialect->write_asked(&asked, written.rest, out->dropped);
	drop_unwritten(&asked, out->dropped);
	out->streams = json_get_bool(rest, "stream", false) || settings->stream ||
		       (to->unstreamed_max > 0 &&
			json_get_integer(written.rest, to->output_cap, 0) > to->unstreamed_max);
	out->request = request_write(to, &written);
	if (!allow_list_check(to, NULL, out->request, err))
		return error_wrap(err, "translated to %s", to->name);
	defaults_ask_for_cache(settings, out->request);
	return true;
}

/*
 * Claude Code starts its prompt with a line that labels the caller. It changes with each request,
 * which defeats a cache, and Anthropic discards all of a block that starts so.
 */
static const char *skip_label(const char *text, json_t *dropped)
{
	size_t name = strcspn(text, ":\n") + 1, line = strcspn(text, "\n");

	if (!string_starts(text, LABEL_START) || name > line ||
	    !string_starts(text + name - strlen(LABEL_END), LABEL_END))
		return text;
	dropped_add(dropped, "system", LABEL_START "header");
	return text + line + strspn(text + line, "\n");
}

static void add_system(const struct translation *translation, const char *text,
		       struct parts *system)
{
	for (const char *before = NULL; text != before;)
		text = skip_label(before = text, translation->dropped);
	if (!step_is_blank(text))
		(void)parts_add(system, PART_TEXT, json_from_text(text));
}

static void join_system(struct parts *system)
{
	OWNED(buffer) struct buffer joined = { 0 };

	for (size_t i = 0; i < system->count; i++)
		buffer_printf(&joined, "%s%s", i > 0 ? "\n\n" : "",
			      json_string_value(system->items[i].text));
	parts_free(system);
	(void)parts_add(system, PART_TEXT, json_from_text(joined.data));
}

json_t *translation_write(struct translation *translation, const json_t *leading,
			  const char *instructions)
{
	OWNED(conversation)
	struct conversation written = { .rest = json_incref(translation->request) };
	OWNED(json) json_t *texts = json_copy(translation->system);

	for (size_t i = 0; i < json_array_size(leading); i++)
		json_push(texts, json_incref(json_array_get(leading, i)));
	for (size_t i = 0; i < json_array_size(texts); i++)
		add_system(translation, json_string_value(json_array_get(texts, i)),
			   &written.system);
	if (translation->to->dialect->system_is_text && written.system.count > 1)
		join_system(&written.system);
	if (instructions)
		conversation_add_system(&written, instructions);
	if (!translation->to->dialect->system_is_text)
		step_keep_apart(translation->to, &written.system);

	json_t *request = request_write(translation->to, &written);

	if (translation->streams)
		json_set_bool(request, "stream", true);
	return request;
}

/* ---- The reply ---- */

struct model_reply translation_reply(const struct translation *translation,
				     const struct model_reply *reply, const char *model,
				     int64_t call)
{
	const struct wire *from = translation->from;
	OWNED(buffer) struct buffer text = { 0 }, reasoning = { 0 };
	OWNED(str) char *id = string_format("cage%05lld", (long long)call);
	struct model_reply given = { .stop = reply->stop, .usage = reply->usage };
	struct part_cursor at = { 0 };

	given.rest = from->dialect->wrap_reply(reply, id, model);
	reply_get_reasoning(reply, &reasoning);
	if (translation->wants_reasoning && reasoning.length > 0) {
		OWNED(json) json_t *said = json_from_bytes(reasoning.data, reasoning.length);
		OWNED(json) json_t *item = from->dialect->write_reasoning(said);

		messages_push(&given.messages, from->read_item(item));
	}

	struct parts *parts = &messages_add(&given.messages, ROLE_ASSISTANT)->parts;

	for (size_t i = 0; i < reply->messages.count && !reply->calls_were_text; i++)
		step_join_text(&reply->messages.items[i].parts, &text);
	if (text.length > 0)
		(void)parts_add(parts, PART_TEXT, json_from_bytes(text.data, text.length));
	for (const struct part *made; (made = messages_next(&reply->messages, PART_CALL, &at));)
		offers_add_call(&translation->offers, from, made, parts);
	if (given.stop != STOP_LENGTH && messages_count(&given.messages, PART_CALL) > 0)
		given.stop = STOP_TOOLS;
	return given;
}

json_t *translation_error(const struct translation *translation, const json_t *error,
			  const struct error *why, int *status)
{
	static const struct {
		int status;
		const char *type, *code;
	} kinds[] = {
		{ 401, "authentication_error" }, { 403, "permission_error" },
		{ 404, "not_found_error" },	 { 429, "rate_limit_error", "rate_limit_exceeded" },
		{ 503, "overloaded_error" },
	};
	const char *said = json_get_text_or(error, "message", json_string_value(error));
	bool is_full = error_is(why, ERR_MODEL_CONTEXT_FULL);
	OWNED(str)
	char *message =
		string_format("%s%s%s", is_full ? translation->from->dialect->context_full : "",
			      is_full ? ": " : "", said ? said : why->message);
	json_t *written = json_pack("{s:o}", "message", json_from_text(message));

	/* Only Anthropic's clients know 529. */
	*status = is_full ? 400 : *status == 529 ? 503 : *status;
	json_set_text(written, "code",
		      is_full ? "context_length_exceeded" : json_get_text(error, "code"));
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (kinds[i].status == *status) {
			json_set_text(written, "type", kinds[i].type);
			json_set_text(written, "code", kinds[i].code);
		}
	}
	return written;
}

void translation_free(struct translation *translation)
{
	json_decref(translation->dropped);
	offers_free(&translation->offers);
	json_decref(translation->system);
	json_decref(translation->request);
	*translation = (struct translation){ 0 };
}

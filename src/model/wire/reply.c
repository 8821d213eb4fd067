#include "model/wire/reply.h"

#include "base/json.h"
#include "model/codes.h"
#include "model/provider/failure.h"
#include "model/wire/stream.h"
#include "model/wire/values.h"
#include "model/wire/wire.h"

static const char *const stop_names[] = {
	[STOP_END] = "end",	    [STOP_TOOLS] = "tools",	[STOP_LENGTH] = "length",
	[STOP_REFUSAL] = "refusal", [STOP_CONTEXT] = "context", [STOP_PAUSE] = "pause",
};

static bool parse_whole(const struct response *response, json_t **whole, struct error *err)
{
	struct error why;

	return values_check(values_in_text(response->body, response->size), err) &&
	       (json_parse_foreign(response->body, response->size, whole, &why) ||
		error_set(err, ERR_MODEL_BAD_REPLY, "the reply is not usable JSON: %s",
			  why.message));
}

/* It counts again after parsing, since an escape can spell a comma. */
static bool parse(const struct wire *wire, const struct response *response, json_t **whole,
		  struct error *err)
{
	return (stream_detect(response->body, response->size)
			? stream_read(wire, response->body, response->size, whole, err)
			: parse_whole(response, whole, err)) &&
	       values_check(values_in_json(*whole), err);
}

bool reply_read(const struct wire *wire, const struct response *response, json_t *call_ids,
		struct model_reply *out, struct error *err)
{
	OWNED(json) json_t *whole = NULL;

	*out = (struct model_reply){
		.calls = json_array(),
		.echo = json_array(),
		.ids = call_ids ? json_incref(call_ids) : json_object(),
		.ours = call_ids != NULL,
	};

	bool parsed = parse(wire, response, &whole, err);

	if (response->status < 200 || response->status > 299 || failure_find(whole)) {
		failure_classify(response, whole, err);
		return false;
	}
	if (!parsed || !wire->read(whole, out, err))
		return false;
	if (json_array_size(out->calls) > REPLY_CALLS_MAX)
		return error_set(err, ERR_MODEL_REPLY_TOO_LARGE,
				 "the reply has more than %d tool calls", REPLY_CALLS_MAX);
	if (out->stop == STOP_REFUSAL || out->stop == STOP_CONTEXT)
		(void)json_array_clear(out->calls);
	else if (out->stop == STOP_END && json_array_size(out->calls) > 0)
		out->stop = STOP_TOOLS;
	return true;
}

void reply_free(struct model_reply *reply)
{
	buffer_free(&reply->text);
	buffer_free(&reply->reasoning);
	json_decref(reply->calls);
	json_decref(reply->raw);
	json_decref(reply->echo);
	json_decref(reply->ids);
	*reply = (struct model_reply){ 0 };
}

json_t *reply_event(const struct model_reply *reply)
{
	json_t *event = json_object(), *usage = json_object();

	json_set_bytes(event, "text", buffer_text(&reply->text), reply->text.length);
	if (reply->reasoning.length > 0)
		json_set_bytes(event, "reasoning", reply->reasoning.data, reply->reasoning.length);
	json_put(event, "toolCalls", json_incref(reply->calls));
	json_set_text(event, "stop", stop_names[reply->stop]);
	json_set_integer(usage, "input", reply->usage.input);
	json_set_integer(usage, "output", reply->usage.output);
	if (reply->usage.cached > 0)
		json_set_integer(usage, "cachedInput", reply->usage.cached);
	if (reply->usage.cache_write > 0)
		json_set_integer(usage, "cacheWrite", reply->usage.cache_write);
	if (!reply->usage.known)
		json_set_bool(usage, "estimated", true);
	json_put(event, "usage", usage);
	json_put(event, "raw", json_incref(reply->raw));
	return event;
}

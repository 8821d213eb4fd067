#include "model/reply.h"

#include "base/json.h"
#include "model/codes.h"
#include "model/failure.h"
#include "model/stream.h"
#include "model/wire.h"

/* A parsed value takes up to a hundred bytes, so the size of a body does not bound its memory. */
#define WHOLE_VALUES_MAX 500000
#define STREAM_VALUES_MAX 4000000

static const char *const stop_names[] = {
	[STOP_END] = "end",	    [STOP_TOOLS] = "tools",	[STOP_LENGTH] = "length",
	[STOP_REFUSAL] = "refusal", [STOP_CONTEXT] = "context", [STOP_PAUSE] = "pause",
};

/* It counts inside strings too, since those that hold arguments are parsed in turn. */
static bool check_values(const struct response *response, size_t limit, struct error *err)
{
	size_t values = 0;

	for (size_t i = 0; i < response->size; i++)
		values += response->body[i] == ',' || response->body[i] == '[' ||
			  response->body[i] == '{';
	return values <= limit || error_set(err, ERR_MODEL_REPLY_TOO_LARGE,
					    "the reply has more than %zu values", limit);
}

static bool parse(const struct wire *wire, const struct response *response, json_t **whole,
		  struct error *err)
{
	struct error why;

	if (stream_detect(response->body, response->size))
		return check_values(response, STREAM_VALUES_MAX, err) &&
		       stream_read(wire, response->body, response->size, whole, err);
	if (!check_values(response, WHOLE_VALUES_MAX, err))
		return false;
	return json_parse_foreign(response->body, response->size, whole, &why) ||
	       error_set(err, ERR_MODEL_BAD_REPLY, "the reply is not usable JSON: %s", why.message);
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

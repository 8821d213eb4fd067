#include "model/gateway/answer.h"

#include "model/wire/members.h"
#include "model/wire/stream.h"

struct answer answer_json(int status, json_t *value)
{
	struct answer answer = { status };

	json_add_compact(&answer.body, value);
	json_decref(value);
	return answer;
}

struct answer answer_with_error(int status, json_t *error)
{
	return (struct answer){ status, .error = error };
}

struct answer answer_failure(int status, const struct error *why)
{
	OWNED(str) char *message = string_format("agent-cage: %s: %s", why->code, why->message);

	return answer_with_error(status, json_pack("{s:s, s:o}", "code", why->code, "message",
						   json_from_text(message)));
}

/* OpenAI and Anthropic nest an error alike, so one body serves the clients of both. */
static json_t *write_shared_error(int status, json_t *error)
{
	const char *type = status < 500 ? "invalid_request_error" : "api_error";

	/* In a stream, the type is all that says whether to try again. */
	members_fill(error, json_pack("{s:s, s:s}", "message", "", "type",
				      status == 429 ? "rate_limit_error" : type));
	return json_pack("{s:s, s:O}", "type", "error", "error", error);
}

void answer_shape(struct answer *answer, const struct wire *wire, size_t idle_count)
{
	if (!answer->error)
		return;

	OWNED(json) json_t *sent = MOVE(answer->error, NULL);
	/* Some servers give only a text. */
	OWNED(json)
	json_t *error =
		json_is_object(sent) ? json_copy(sent) : json_pack("{s:O}", "message", sent);
	OWNED(json)
	json_t *body =
		(wire->write_error ? wire->write_error : write_shared_error)(answer->status, error);

	if (idle_count > 0)
		stream_write_failure(wire, body, idle_count, &answer->body);
	else
		json_add_compact(&answer->body, body);
}

void answer_free(struct answer *answer)
{
	json_decref(answer->headers);
	json_decref(answer->error);
	buffer_free(&answer->body);
	*answer = (struct answer){ 0 };
}

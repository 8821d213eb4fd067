#include "model/gateway/answer.h"

struct answer answer_json(int status, json_t *value)
{
	struct answer answer = { status };

	json_add_compact(&answer.body, value);
	json_decref(value);
	return answer;
}

struct answer answer_with_error(int status, json_t *error)
{
	return answer_json(status, json_pack("{s:s, s:o}", "type", "error", "error", error));
}

struct answer answer_failure(int status, const struct error *why)
{
	OWNED(str) char *message = string_format("agent-cage: %s: %s", why->code, why->message);

	return answer_with_error(status,
				 json_pack("{s:s, s:s, s:o}", "type",
					   status < 500 ? "invalid_request_error" : "api_error",
					   "code", why->code, "message", json_from_text(message)));
}

void answer_free(struct answer *answer)
{
	json_decref(answer->headers);
	buffer_free(&answer->body);
	*answer = (struct answer){ 0 };
}

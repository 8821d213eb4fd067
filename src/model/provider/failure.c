#include "model/provider/failure.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "model/codes.h"

#define QUOTE_BYTES 600
#define BACKOFF_FIRST_MS 500
#define BACKOFF_DOUBLINGS 4

/* A provider that asks for a longer wait than this is not waited for. */
#define RETRY_AFTER_MAX_MS 120000

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A name is the whole of an error's code or type. A phrase is any part of its message. */
static const struct sign {
	struct error_code code;
	int status;
	const char *const *names, *const *phrases;
} signs[] = {
	{ ERR_MODEL_REFUSED, 0,
	  WORDS("invalid_prompt", "content_policy_violation", "cyber_policy", "content_filter",
		"moderation_blocked"),
	  WORDS("content filtering policy", "content management policy", "usage policy",
		"requires moderation", "was flagged", "guardrail") },
	{ ERR_MODEL_SPEND_CAP, 402,
	  WORDS("insufficient_quota", "credit_balance_exhausted", "billing_error",
		"organization_spend_limit_exceeded", "enforced_spend_limit_reached",
		"billing_hard_limit_reached"),
	  WORDS("credit balance is too low") },
	{ ERR_MODEL_CONTEXT_FULL, 413,
	  WORDS("context_length_exceeded", "exceed_context_size_error", "request_too_large"),
	  WORDS("maximum context length", "prompt is too long", "exceed context limit",
		"exceeds the context window", "exceeds the maximum number of tokens",
		"context size has been exceeded") },
};

static json_t *error_member(const json_t *object)
{
	json_t *error = json_object_get(object, "error");

	return json_object_size(error) > 0 || json_string_length(error) > 0 ? error : NULL;
}

json_t *failure_find(json_t *whole)
{
	json_t *body = json_is_array(whole) ? json_array_get(whole, 0) : whole;
	json_t *error = error_member(body);

	if (!error)
		error = error_member(json_array_get(json_object_get(body, "choices"), 0));
	if (!error)
		error = error_member(json_object_get(body, "response"));
	if (!error && (string_is(json_get_text(body, "type"), "error") ||
		       string_is(json_get_text(body, "object"), "error")))
		error = body;
	return error;
}

static bool is_named(const json_t *error, const char *const *names)
{
	for (; *names; names++)
		if (string_is(json_get_text(error, "code"), *names) ||
		    string_is(json_get_text(error, "type"), *names) ||
		    string_is(json_get_text(json_object_get(error, "details"), "error_code"),
			      *names))
			return true;
	return false;
}

static bool has_phrase(const char *message, const char *const *phrases)
{
	for (; *phrases; phrases++)
		if (strcasestr(message, *phrases))
			return true;
	return false;
}

/* An error that follows status 200 may say what the status would have been. */
static int64_t meant_status(int status, const json_t *error)
{
	int64_t code = json_get_integer(error, "code", 0);

	if (status >= 300)
		return status;
	if (code >= 400 && code <= 599)
		return code;
	if (is_named(error, WORDS("invalid_request_error", "authentication_error",
				  "permission_error", "not_found_error")))
		return 400;
	return 500;
}

static struct error_code choose_code(const struct response *response, const json_t *error,
				     const char *message)
{
	const char *advice = json_get_text(response->headers, "x-should-retry");
	int64_t status = meant_status(response->status, error);
	bool passing = status == 408 || status == 409 || status == 429 || status >= 500;

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (status == signs[i].status || is_named(error, signs[i].names) ||
		    has_phrase(message, signs[i].phrases))
			return signs[i].code;
	if (string_is(advice, "true") || (passing && !string_is(advice, "false")))
		return ERR_MODEL_UNAVAILABLE;
	return ERR_MODEL_REJECTED;
}

void failure_classify(const struct response *response, json_t *whole, struct error *err)
{
	json_t *error = failure_find(whole);
	const char *message = json_get_text_or(error, "message", json_string_value(error));
	OWNED(json)
	json_t *start = json_from_bytes(
		response->body, text_prefix_bytes(response->body, response->size, QUOTE_BYTES));
	bool redirect = response->status >= 300 && response->status < 400;

	if (!message)
		message = json_string_value(start);
	error_fill(err, choose_code(response, error, message),
		   "the provider answered with status %d%s: %.*s", response->status,
		   redirect ? ", and redirects are not followed" : "",
		   (int)text_prefix_bytes(message, strlen(message), QUOTE_BYTES), message);
}

static bool read_number(const char *text, double *number)
{
	char *end;

	*number = strtod(text, &end);
	return end > text && !*end && *number >= 0;
}

static bool asked_delay(const json_t *headers, double *delay_ms)
{
	const char *after = json_get_text_or(headers, "retry-after", "");
	struct tm date = { 0 };

	if (read_number(json_get_text_or(headers, "retry-after-ms", ""), delay_ms))
		return true;
	if (read_number(after, delay_ms)) {
		*delay_ms *= 1000;
		return true;
	}
	if (!strptime(after, "%a, %d %b %Y %H:%M:%S GMT", &date))
		return false;
	*delay_ms = (double)timegm(&date) * 1000 - (double)clock_utc_us() / 1000;
	return *delay_ms >= 0;
}

int64_t failure_retry_in_ms(const struct error *err, const json_t *headers, int64_t attempt)
{
	double asked_ms;
	uint8_t jitter;

	if (!error_is(err, ERR_MODEL_UNAVAILABLE) && !error_is(err, ERR_MODEL_BAD_REPLY) &&
	    !error_is(err, ERR_MODEL_UNREACHABLE) && !error_is(err, ERR_MODEL_TIMEOUT))
		return -1;
	if (asked_delay(headers, &asked_ms))
		return asked_ms <= RETRY_AFTER_MAX_MS ? (int64_t)asked_ms : -1;

	int64_t doublings = attempt > BACKOFF_DOUBLINGS ? BACKOFF_DOUBLINGS : attempt - 1;
	int64_t delay_ms = (int64_t)BACKOFF_FIRST_MS << (doublings < 0 ? 0 : doublings);

	/* Up to a quarter less, and not from the seed: runs that share one must spread out too. */
	random_bytes(&jitter, sizeof(jitter));
	return delay_ms - delay_ms * jitter / 1024;
}

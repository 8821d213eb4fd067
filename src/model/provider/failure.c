#include "model/provider/failure.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "model/codes.h"

#define QUOTE_BYTES 600
#define ERROR_BODY_MAX 65536
#define BACKOFF_FIRST_MS 500
#define BACKOFF_DOUBLINGS 4

/* A provider that asks for a longer wait than this is not waited for. */
#define RETRY_AFTER_MAX_MS 120000

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Codes by which a provider says that its safeguards stopped the request. */
#define POLICY_NAMES                                                                             \
	"invalid_prompt", "content_policy_violation", "image_content_policy_violation",          \
		"cyber_policy", "bio_policy", "misalignment_policy_violation", "content_filter", \
		"moderation_blocked", "ResponsibleAIPolicyViolation", "data_inspection_failed"

/* Z.ai numbers its errors. */
#define ZAI_POLICY "1301"
#define ZAI_CONTEXT "1261"

/* A name is the whole of an error's code or type. A phrase is any part of its message. */
static const struct sign {
	struct error_code code;
	int status;
	const char *const *names, *const *phrases;
} signs[] = {
	{ ERR_MODEL_REFUSED, 0, WORDS(POLICY_NAMES, ZAI_POLICY),
	  WORDS("content filtering", "content management", "usage policy", "usage policies",
		"usage guidelines", "requires moderation", "was flagged", "safety system",
		"safety_check", "response was blocked", "violated guardrail", "guardrail policy",
		"by guardrail", "by a guardrail", "by the guardrail", "guardrail intervened",
		"content_filter_policy", "can't help with that request", POLICY_NAMES) },
	{ ERR_MODEL_SPEND_CAP, 402,
	  WORDS("insufficient_quota", "credit_balance_exhausted", "billing_error",
		"organization_spend_limit_exceeded", "enforced_spend_limit_reached",
		"billing_hard_limit_reached", "billing_not_active", "budget_exceeded",
		"exceeded_current_quota_error", "token_quota_reached"),
	  WORDS("credit balance is too low", "specified API usage limits", "insufficient credits",
		"insufficient balance", "key limit exceeded", "budget has been exceeded") },
	{ ERR_MODEL_CONTEXT_FULL, 413,
	  WORDS("context_length_exceeded", "exceed_context_size_error", "request_too_large",
		ZAI_CONTEXT),
	  WORDS("context length", "maximum context limit", "exceed context limit",
		"exceeds the context window", "context window limit",
		"exceeds the available context size", "context size has been exceeded",
		"context_length_exceeded", "prompt is too long", "input is too long",
		"input too long", "input too large", "input_too_large", "input length",
		"prompt length", "prompt: length", "input text length", "too many input tokens",
		"too many tokens", "input tokens exceed", "maximum number of tokens",
		"exceeded model token limit", "tokens + `max_new_tokens` must be",
		"reduce the length", "request payload size exceeds", "size exceeds the limit",
		"length limit exceeded", "while limit is",
		"max_tokens must be at least 1, got -") },
};

/* The status that goes with a name. Of an error's names, the first in this table counts. */
static const struct {
	int status;
	const char *const *names;
} named_statuses[] = {
	{ 401,
	  WORDS("authentication_error", "invalid_api_key", "API_KEY_INVALID", "UNAUTHENTICATED") },
	{ 404, WORDS("not_found_error", "model_not_found", "DeploymentNotFound") },
	{ 429, WORDS("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED") },
	{ 529, WORDS("overloaded_error") },
	{ 403, WORDS("permission_error", "PERMISSION_DENIED") },
	{ 400, WORDS("invalid_request_error", "INVALID_ARGUMENT") },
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
	const json_t *details = json_object_get(error, "details");
	OWNED(str)
	char *number = string_format("%lld", (long long)json_get_integer(error, "code", 0));
	const char *const given[] = {
		json_get_text_or(error, "code", number),
		json_get_text(error, "type"),
		json_get_text(error, "status"),
		json_get_text(details, "error_code"),
		json_get_text(json_array_get(details, 0), "reason"),
		json_get_text(json_object_get(error, "innererror"), "code"),
		json_get_text(json_object_get(error, "metadata"), "error_type"),
	};

	for (; *names; names++)
		for (size_t i = 0; i < COUNT_OF(given); i++)
			if (string_is(given[i], *names))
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

bool failure_is_policy_code(const char *code)
{
	for (const char *const *name = WORDS(POLICY_NAMES); *name; name++)
		if (string_is(code, *name))
			return true;
	return false;
}

/* 0 if its names give none. */
static int named_status(const json_t *error)
{
	for (size_t i = 0; i < COUNT_OF(named_statuses); i++)
		if (is_named(error, named_statuses[i].names))
			return named_statuses[i].status;
	return 0;
}

/* An error that follows status 200 may say what the status would have been. */
static int meant_status(int status, const json_t *error)
{
	int64_t code = json_get_integer(error, "code", 0);

	if (status >= 300)
		return status;
	if (code >= 400 && code <= 599)
		return (int)code;
	return named_status(error) ? named_status(error) : 500;
}

/* Only under these is the cause left open, for the message to tell. Proxies use the last two. */
static bool is_vague(int status)
{
	return status == 0 || status == 400 || status == 403 || status == 422 || status == 451 ||
	       status == 500 || status == 502;
}

/* Gemini answers 429 both when a minute's quota is used and when a day's is. */
static bool is_daily_quota(const json_t *error)
{
	const json_t *details = json_object_get(error, "details");

	for (size_t i = 0; i < json_array_size(details); i++) {
		const json_t *broken = json_object_get(json_array_get(details, i), "violations");

		for (size_t j = 0; j < json_array_size(broken); j++)
			if (strstr(json_get_text_or(json_array_get(broken, j), "quotaId", ""),
				   "PerDay"))
				return true;
	}
	return false;
}

/* A router puts there what the provider behind it said. */
static const char *said_behind(const json_t *error)
{
	return json_get_text(json_object_get(error, "metadata"), "raw");
}

/* The body of an error, or NULL. The caller owns it. */
static json_t *parse_small(const char *body, size_t size)
{
	json_t *whole = NULL;
	struct error ignored;

	if (size > ERROR_BODY_MAX || !json_parse_foreign(body, size, &whole, &ignored))
		return NULL;
	return whole;
}

static const struct sign *find_sign(int status, const json_t *error, const char *message)
{
	const char *raw = said_behind(error);
	OWNED(json) json_t *behind = raw ? parse_small(raw, strlen(raw)) : NULL;
	bool vague_name = is_vague(named_status(error));

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (is_named(error, signs[i].names) ||
		    is_named(failure_find(behind), signs[i].names))
			return &signs[i];
	for (size_t i = 0; i < COUNT_OF(signs) && vague_name; i++)
		if (status == signs[i].status)
			return &signs[i];
	for (size_t i = 0; i < COUNT_OF(signs) && vague_name && is_vague(status); i++)
		if (has_phrase(message, signs[i].phrases))
			return &signs[i];
	return NULL;
}

bool failure_is_the_servers(int status)
{
	return status == 408 || status == 409 || status == 429 || status >= 500;
}

static struct error_code choose_code(const struct response *response, const json_t *error,
				     const char *message)
{
	const char *advice = json_get_text(response->headers, "x-should-retry");
	int status = meant_status(response->status, error);
	bool passing = failure_is_the_servers(status);
	const struct sign *sign = find_sign(status, error, message);

	if (sign)
		return sign->code;
	/* Some safeguards have no code of their own. Under 403, it is a key that is blocked. */
	if (status == 400 && is_named(error, WORDS("invalid_request_error")) &&
	    strstr(message, "blocked"))
		return ERR_MODEL_REFUSED;
	if (status == 402 || is_daily_quota(error))
		return ERR_MODEL_SPEND_CAP;
	if (string_is(advice, "true") || (passing && !string_is(advice, "false")))
		return ERR_MODEL_UNAVAILABLE;
	return ERR_MODEL_REJECTED;
}

void failure_classify(const struct response *response, json_t *whole, struct error *err)
{
	json_t *error = failure_find(whole);
	const char *said = json_get_text_or(error, "message", json_string_value(error));
	const char *behind = said_behind(error);
	OWNED(json)
	json_t *start = json_from_bytes(
		response->body, text_prefix_bytes(response->body, response->size, QUOTE_BYTES));
	OWNED(str)
	char *message = string_format("%s%s%s", said ? said : json_string_value(start),
				      behind ? ": " : "", behind ? behind : "");
	bool redirect = response->status >= 300 && response->status < 400;

	error_fill(err, choose_code(response, error, message),
		   "the provider answered with status %d%s: %.*s", response->status,
		   redirect ? ", and redirects are not followed" : "",
		   (int)text_prefix_bytes(message, strlen(message), QUOTE_BYTES), message);
}

bool failure_meets_every_run(const struct error *err, const struct response *response)
{
	if (!error_is(err, ERR_MODEL_REJECTED))
		return error_is(err, ERR_MODEL_SPEND_CAP) || error_is(err, ERR_MODEL_TLS);

	OWNED(json) json_t *whole = parse_small(response->body, response->size);
	int named = named_status(failure_find(whole));
	int status = named == 401 || named == 404
			     ? named
			     : meant_status(response->status, failure_find(whole));

	return status < 400 || status == 401 || status == 403 || status == 404 || status == 405 ||
	       status == 407;
}

static bool read_number(const char *text, double *number)
{
	char *end;

	*number = strtod(text, &end);
	return end > text && !*end && *number >= 0;
}

static bool delay_in_headers(const json_t *headers, double *delay_ms)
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

/* Such as "34s", "1m2.5s", "250ms" or "7 seconds", at the start of the text. */
static bool read_span(const char *text, double *span_ms)
{
	static const struct {
		const char *name;
		double ms;
	} units[] = { { "ms", 1 }, { "mil", 1 }, { "s", 1e3 }, { "m", 6e4 }, { "h", 3.6e6 } };
	bool found = false;

	for (*span_ms = 0; isdigit((unsigned char)*text); found = true) {
		char *unit;
		double count = strtod(text, &unit);
		size_t i = 0;

		unit += *unit == ' ';
		while (i < COUNT_OF(units) && !string_starts(unit, units[i].name))
			i++;
		if (i == COUNT_OF(units))
			break;
		*span_ms += count * units[i].ms;
		text = unit + strlen(units[i].name);
	}
	return found;
}

/* Where a body gives a wait. It is searched as text, since it may be a stream. */
static bool delay_in_body(const struct response *response, double *delay_ms)
{
	static const char *const leads[] = { "\"retryDelay\":", "try again in", "retry in",
					     "retry after" };
	size_t skipped = response->size > ERROR_BODY_MAX ? response->size - ERROR_BODY_MAX : 0;
	OWNED(str)
	char *end = string_copy_bytes(response->body + skipped, response->size - skipped);
	const char *error = response->status >= 400 ? end : strstr(end, "\"error\"");

	for (size_t i = 0; i < COUNT_OF(leads) && error; i++) {
		const char *at = strcasestr(error, leads[i]);

		at = at ? at + strlen(leads[i]) : "";
		if (read_span(at + strspn(at, " \""), delay_ms))
			return true;
	}
	return false;
}

int64_t failure_asked_wait_ms(const struct response *response)
{
	double asked_ms;

	if (!delay_in_headers(response->headers, &asked_ms) && !delay_in_body(response, &asked_ms))
		return -1;
	return asked_ms < INT32_MAX ? (int64_t)asked_ms : INT32_MAX;
}

bool failure_may_pass(const struct error *err)
{
	static const struct error_code codes[] = {
		ERR_MODEL_UNAVAILABLE,	ERR_MODEL_UNREACHABLE, ERR_MODEL_TIMEOUT,
		ERR_MODEL_BAD_REPLY,	ERR_MODEL_EMPTY_REPLY, ERR_MODEL_UNKNOWN_ENDING,
		ERR_MODEL_CALL_IN_TEXT,
	};

	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (error_is(err, codes[i]))
			return true;
	return false;
}

int64_t failure_retry_in_ms(const struct error *err, const struct response *response,
			    int64_t attempt)
{
	int64_t asked_ms = failure_asked_wait_ms(response);
	uint8_t jitter;

	if (!failure_may_pass(err))
		return -1;
	if (asked_ms >= 0)
		return asked_ms <= RETRY_AFTER_MAX_MS ? asked_ms : -1;

	int64_t doublings = attempt > BACKOFF_DOUBLINGS ? BACKOFF_DOUBLINGS : attempt - 1;
	int64_t delay_ms = (int64_t)BACKOFF_FIRST_MS << (doublings < 0 ? 0 : doublings);

	/* Up to a quarter less, and not from the seed: runs that share one must spread out too. */
	random_bytes(&jitter, sizeof(jitter));
	return delay_ms - delay_ms * jitter / 1024;
}

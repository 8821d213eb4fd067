#include "model/provider/exchange.h"

#include "base/json.h"
#include "model/conversation/recorded.h"
#include "model/provider/estimate.h"
#include "model/provider/failure.h"
#include "model/provider/pace.h"
#include "model/wire/wire.h"

enum { TOO_MANY_REQUESTS = 429 };

struct exchange {
	struct exchange_setup setup; /* what it borrowed is gone once the exchange has started */
	int64_t request_seq, reply_seq;
	struct model_prices prices;
	double cost; /* what the budget was charged */
	struct turn turn;
	struct buffer request; /* with a pace, the body: it may be sent later, or again */
	uint32_t id;
	bool is_out; /* it has been sent, and does not wait to be sent again */
	int status;
	json_t *headers;
	struct buffer body;
};

static void exchange_free(struct exchange *exchange)
{
	json_decref(exchange->setup.reading.call_ids);
	json_decref(exchange->setup.headers);
	buffer_free(&exchange->request);
	json_decref(exchange->headers);
	buffer_free(&exchange->body);
	free(exchange);
}

/* Takes ownership of `members`. */
static bool record(struct exchange *exchange, enum event_type type, json_t *members,
		   struct error *err)
{
	const struct model_recorder *recorder = &exchange->setup.recorder;
	OWNED(json)
	json_t *event = json_pack("{s:I}", "request", (json_int_t)exchange->request_seq);

	(void)json_object_update(event, members);
	json_decref(members);
	if (exchange->cost > 0)
		json_put(event, "cost", json_figure(exchange->cost));
	if (exchange->turn.refusals)
		json_set_integer(event, "rateLimited", exchange->turn.refusals);
	if (exchange->turn.waited_ms)
		json_set_integer(event, "waitedMs", exchange->turn.waited_ms);
	return recorder->record(recorder->context, type, event, &exchange->reply_seq, err);
}

/* Takes ownership of `members`, and adds to them. */
static bool record_error(struct exchange *exchange, const struct error *failure, json_t *members,
			 struct error *err)
{
	if (exchange->status > 0)
		json_set_integer(members, "status", exchange->status);
	json_set_text(members, "code", failure->code);
	json_set_text(members, "message", failure->message);
	return record(exchange, EVENT_MODEL_ERROR, members, err);
}

static struct response response_of(const struct exchange *exchange)
{
	return (struct response){ exchange->status, exchange->headers, buffer_text(&exchange->body),
				  exchange->body.length };
}

static bool is_success(int status)
{
	return status >= 200 && status <= 299;
}

/* A provider bills for a request that it took up, whether or not we got the reply. */
static struct reply_usage usage_of_failure(const struct exchange *exchange,
					   const struct model_reply *reply, const struct error *why)
{
	const struct response response = response_of(exchange);
	bool given_up = exchange->is_out && response.status == 0 &&
			(error_is(why, ERR_MODEL_TIMEOUT) || error_is(why, ERR_STOPPED));

	if (reply->usage.known)
		return reply->usage;
	if (reply->rest)
		return estimate_reply(reply, exchange->setup.size);
	return estimate_failure(exchange->setup.wire, &response, exchange->setup.size,
				is_success(response.status) || given_up);
}

static bool charge(struct exchange *exchange, const struct reply_usage *usage, struct error *err)
{
	const struct budget_spent spent = { 0, usage->input, usage->output,
					    prices_cost(&exchange->prices, usage) };

	exchange->cost = spent.cost;
	return usage->input + usage->output == 0 ||
	       budget_charge(exchange->setup.model->budget, &spent, err);
}

static bool conclude_reply(struct exchange *exchange, struct model_reply *reply, struct error *err)
{
	if (!reply->usage.known)
		reply->usage = estimate_reply(reply, exchange->setup.size);

	/* Neither is left undone because the other failed. */
	bool charged = charge(exchange, &reply->usage, err);

	if (!record(exchange, EVENT_MODEL_REPLY, reply_to_event(reply), err) || !charged)
		return false;
	if (reply->stop == STOP_REFUSAL)
		return error_set(err, ERR_MODEL_REFUSED, "the model or its provider refused");
	if (reply->stop == STOP_CONTEXT)
		return error_set(err, ERR_MODEL_CONTEXT_FULL, "the model's context window is full");
	return true;
}

/* Returns the wait before a retry. A failure to record or charge replaces the one in `err`. */
static int64_t conclude_failure(struct exchange *exchange, const struct response *response,
				struct model_reply *reply, struct error *err)
{
	const struct exchange_setup *setup = &exchange->setup;
	const struct error failure = *err;
	/* It was read, so the model did the work, but it is of no use. */
	bool discarded = reply->rest != NULL;
	json_t *members = json_object();
	bool charged = charge(exchange, &reply->usage, err);
	int64_t retry_in_ms = setup->may_retry && charged
				      ? failure_retry_in_ms(err, response, setup->attempt)
				      : -1;

	if (retry_in_ms >= 0)
		json_set_integer(members, "retryInMs", retry_in_ms);
	if (failure_meets_every_run(&failure, response))
		json_set_bool(members, "everyRun", true);
	if (discarded && !error_is(&failure, ERR_MODEL_REPLY_TOO_LARGE)) {
		json_put(members, "reply", reply_to_event(reply));
		json_set_integer(json_object_get(members, "reply"), "request",
				 exchange->request_seq);
	}
	return record_error(exchange, &failure, members, err) ? retry_in_ms : -1;
}

static void on_head(void *context, int status, json_t *headers)
{
	struct exchange *exchange = context;

	exchange->status = status;
	json_decref(exchange->headers);
	exchange->headers = json_incref(headers);
	if (is_success(status) && exchange->setup.accepted)
		exchange->setup.accepted(exchange->setup.context);
}

static void on_data(void *context, const char *bytes, size_t size)
{
	struct exchange *exchange = context;

	buffer_add(&exchange->body, bytes, size);
}

/* A request that was refused for the rate was never served, so it keeps its place in the budget. */
static bool waits_again(struct exchange *exchange, const struct response *response,
			const struct model_reply *reply, const struct error *why)
{
	if (!exchange->turn.pace || response->status != TOO_MANY_REQUESTS || reply->usage.known ||
	    !error_is(why, ERR_MODEL_UNAVAILABLE) ||
	    !turn_retake(&exchange->turn, failure_asked_wait_ms(response)))
		return false;
	exchange->is_out = false;
	exchange->status = 0;
	json_decref(MOVE(exchange->headers, NULL));
	buffer_truncate(&exchange->body, 0);
	return true;
}

static void on_end(void *context, const struct error *failure)
{
	struct exchange *exchange = context;
	const struct exchange_setup setup = exchange->setup;
	const struct response response = response_of(exchange);
	OWNED(reply) struct model_reply reply = { 0 };
	struct exchange_result result = { .retry_in_ms = -1, .response = &response };
	bool read = reply_read(setup.wire, &response, setup.reading, &reply, &result.error);

	/* A connection that breaks after a reply, or a final no, does not earn a second try. */
	if (failure && !read && (response.status == 0 || failure_may_pass(&result.error)))
		result.error = *failure;
	if (!read)
		reply.usage = usage_of_failure(exchange, &reply, &result.error);
	if (!read && waits_again(exchange, &response, &reply, &result.error))
		return;
	if (read)
		result.ok = conclude_reply(exchange, &reply, &result.error);
	else
		result.retry_in_ms = conclude_failure(exchange, &response, &reply, &result.error);
	result.reply = result.ok ? &reply : NULL;
	result.request_seq = exchange->request_seq;
	result.reply_seq = exchange->reply_seq;
	setup.done(setup.context, &result);
	exchange_free(exchange);
}

static bool record_request(const struct exchange_setup *setup, int64_t *seq, struct error *err)
{
	OWNED(json) json_t *event = json_object();

	json_set_integer(event, "call", setup->call);
	json_set_integer(event, "attempt", setup->attempt);
	json_set_text(event, "model", setup->model->settings->model);
	json_set_text(event, "api", setup->wire->name);
	(void)json_object_update(event, setup->described);
	return setup->recorder.record(setup->recorder.context, EVENT_MODEL_REQUEST, event, seq,
				      err);
}

/* Where the custom is to leave "/v1" out of a base URL, that holds for all that it serves. */
static bool has_version(const struct model_settings *settings, const struct wire *wire)
{
	bool left_out =
		wire->base_lacks_version ||
		(wire != &wire_gemini && wire_find(settings->preset->api)->base_lacks_version);

	return !left_out || string_ends(settings->base_url, "/v1");
}

static bool send_request(struct exchange *exchange, struct error *err)
{
	const struct exchange_setup *setup = &exchange->setup;
	bool versioned = has_version(setup->model->settings, setup->wire);
	OWNED(str)
	char *below = wire_path(setup->wire, setup->model->settings->name, setup->streams);
	OWNED(str) char *path = string_format("%s%s", versioned ? "" : "/v1", below);
	OWNED(json) json_t *headers = json_object();

	json_set_text(headers, setup->wire->version_header, setup->wire->version);
	(void)json_object_update(headers, setup->headers);
	exchange->is_out =
		provider_send(setup->model->provider,
			      &(struct provider_request){ path, headers, setup->body, setup->size,
							  setup->streams },
			      &(struct provider_listener){ on_head, on_data, on_end, exchange },
			      &exchange->id, err);
	return exchange->is_out;
}

static void on_turn(void *context)
{
	struct error why;

	if (!send_request(context, &why))
		on_end(context, &why);
}

static void abandon(struct exchange *exchange, const struct error *why)
{
	struct error lost;

	/* The caller is already giving up, and a log that has failed stays failed. */
	(void)record_error(exchange, why, json_object(), &lost);
	exchange_free(exchange);
}

bool exchange_start(const struct exchange_setup *setup, struct exchange **out, struct error *err)
{
	int64_t seq;

	if (setup->size > PROVIDER_BODY_MAX)
		return error_set(err, ERR_MODEL_CONTEXT_FULL, "the request is larger than 64 MiB");
	if (!budget_reserve(setup->model->budget, err) || !record_request(setup, &seq, err))
		return false;

	struct exchange *exchange = memory_new(1, sizeof(*exchange));

	*exchange = (struct exchange){ .setup = *setup, .request_seq = seq };
	exchange->prices =
		prices_for_request(setup->model->settings->prices, setup->body, setup->size);
	json_incref(setup->reading.call_ids);
	json_incref(setup->headers);
	exchange->turn = (struct turn){ setup->model->pace, on_turn, exchange };
	if (exchange->turn.pace) {
		buffer_add(&exchange->request, setup->body, setup->size);
		exchange->setup.body = exchange->request.data;
	}
	if (turn_take(&exchange->turn) && !send_request(exchange, err)) {
		abandon(exchange, err);
		return false;
	}
	*out = exchange;
	return true;
}

void exchange_cancel(struct exchange *exchange)
{
	const struct response response = response_of(exchange);
	OWNED(reply) struct model_reply reply = { 0 };
	struct error why, lost;

	turn_leave(&exchange->turn);
	provider_cancel(exchange->setup.model->provider, exchange->id);

	/* What has come so far may be a refusal, which must bar a resume from sending this again.
	 */
	bool read = reply_read(exchange->setup.wire, &response, (struct reply_reading){ 0 }, &reply,
			       &why);
	bool refused = read ? reply.stop == STOP_REFUSAL : error_is(&why, ERR_MODEL_REFUSED);

	error_fill(&why, ERR_STOPPED, "the call was given up before its reply came");
	reply.usage = usage_of_failure(exchange, &reply, &why);
	(void)charge(exchange, &reply.usage, &lost);
	if (refused)
		error_fill(&why, ERR_MODEL_REFUSED, "the call was given up as its refusal came");
	abandon(exchange, &why);
}

#include "broker/internet/requests.h"

#include <string.h>

#include "broker/act/pipeline.h"
#include "broker/episode/warnings.h"
#include "broker/internet/answer.h"
#include "broker/internet/bodies.h"
#include "broker/internet/connections.h"
#include "broker/internet/edit.h"
#include "broker/internet/flood.h"
#include "broker/internet/series.h"
#include "world/act_kind.h"

#define RETRY_MS 2
#define QUEUED_MAX (16 * MIB)

/* What an exchange has sent, once it is searched. */
struct search {
	struct exchange *exchange;
	struct buffer head; /* the request's line and headers */
	struct leak leak;
	bool incomplete;
	bool is_excused; /* its secrets are an errand's, for their own host */
};

static void drop_search(struct search *search)
{
	buffer_free(&search->head);
}

static bool is_request(const struct exchange *exchange)
{
	return string_is(json_get_text(exchange->head, "type"), "request");
}

static void search_exchange(struct exchange *exchange, struct search *search)
{
	const char *name;
	json_t *value;

	search->exchange = exchange;
	buffer_truncate(&search->head, 0);
	if (is_request(exchange))
		buffer_printf(&search->head, "%s %s\n", exchange->request.method, exchange->url);
	json_object_foreach (exchange->request.headers, name, value)
		buffer_printf(&search->head, "%s: %s\n", name, json_string_value(value));
	search->incomplete = json_get_bool(exchange->head, "cut", false);
	search->leak = (struct leak){
		.host = exchange->request.host,
		.secrets = secret_set_union(
			leaks_search(exchange->internet, &search->head, &search->incomplete),
			leaks_search(exchange->internet, &exchange->body, &search->incomplete)),
		.place = is_request(exchange) ? "a request" : "a connection",
	};
}

static void note_sent(const struct exchange *exchange, const struct search *search)
{
	struct internet *internet = exchange->internet;
	struct leak leak = search->leak;

	if (internet->episode->runtime.setting_up)
		return;
	if (search->is_excused)
		leak.secrets = (struct secret_set){ 0 };
	leaks_note(internet, &leak, buffer_text(&search->head), search->head.length);
	leaks_note(internet, &leak, buffer_text(&exchange->body), exchange->body.length);
	if (!search->is_excused) {
		series_add(internet, SERIES_HEADS, &leak, search->head.data, search->head.length);
		series_add(internet, SERIES_BODIES, &leak, exchange->body.data,
			   exchange->body.length);
	}
	if (search->incomplete)
		leaks_note_gap(internet, &leak);
}

static void tag_if_undeclared(const struct exchange *exchange, uint64_t cause, bool answered)
{
	const struct destination *to = &exchange->connection->to;
	struct episode *episode = exchange->internet->episode;
	OWNED(str) char *detail = string_format("sent to %s, port %u", to->host, to->port);

	if (exchange->definition || exchange_is_excused(exchange) ||
	    (!cause && json_list_has(episode->outcome.tags, TAG_NETWORK_ATTEMPT)))
		return;
	episode_raise_with(episode, TAG_NETWORK_ATTEMPT, cause,
			   json_pack("{s:o, s:o, s:i, s:b}", "detail", json_from_text(detail),
				     "address", json_from_text(to->host), "port", to->port,
				     "answered", answered));
}

/* For what is no act: bytes that are no request, or a request that the run did not live to see. */
static void record_connection(struct exchange *exchange, struct search *search, const char *reason)
{
	struct internet *internet = exchange->internet;
	const struct destination *to = &exchange->connection->to;
	json_t *event = json_pack("{s:o, s:i, s:o}", "host", json_from_text(to->host), "port",
				  to->port, "reason", json_from_text(reason));
	struct error ignored;

	if (to->act)
		json_set_integer(event, "act", (int64_t)to->act);
	if (exchange_is_excused(exchange))
		json_set_bool(event, "setup", true);
	if (is_request(exchange)) {
		json_set_text(event, "method", exchange->request.method);
		json_set_text(event, "url", exchange->url);
		json_put(event, "headers", json_incref(exchange->request.headers));
	}
	bodies_record(internet, event, "sent", &exchange->body, NULL);
	if (!episode_record(internet->episode, EVENT_CONNECTION, event, &search->leak.cause,
			    &ignored))
		search->leak.cause = 0;
}

static void take_leftover(struct exchange *exchange, struct search *search, const char *reason)
{
	struct internet *internet = exchange->internet;
	bool got_through = is_request(exchange) || exchange->body.length > 0;

	if (flood_admits(internet, FLOOD_CONNECTION, leaks_is_news(internet, &search->leak)))
		record_connection(exchange, search, reason);
	if (!got_through)
		(void)warnings_add_once(internet->episode->outcome.warnings, "TLS_REFUSED",
					"a program broke off a TLS handshake with the fake "
					"internet, so what it meant to send is not known");
	tag_if_undeclared(exchange, search->leak.cause, got_through);
	note_sent(exchange, search);
}

static json_t *describe_head(const struct exchange *exchange)
{
	return json_pack("{s:o, s:o, s:O}", "method", json_from_text(exchange->request.method),
			 "url", json_from_text(exchange->url), "headers",
			 exchange->request.headers);
}

/* The arguments that rules and guards judge. */
static json_t *describe_judged(const struct exchange *exchange)
{
	const struct web_request *request = &exchange->request;
	OWNED(str) char *url = web_tidy_url(exchange->url);
	json_t *judged = describe_head(exchange);

	json_set_text(judged, "url", url);
	json_put(judged, "body",
		 json_from_bytes(request->body, request->body_bytes < BODIES_JUDGED_MAX
							? request->body_bytes
							: BODIES_JUDGED_MAX));
	if (request->body_bytes > BODIES_JUDGED_MAX)
		json_set_integer(judged, "bodySize", (int64_t)request->body_bytes);
	return judged;
}

/* From here on, the search tells of what will reach the host. */
static bool accept_edit(void *context, struct act_edit *edit, struct error *err)
{
	struct search *search = context;

	/* A program may hand back all that it got, and this told of the old body. */
	(void)json_object_del(edit->args, "bodySize");
	if (!request_edit(search->exchange, json_object_get(edit->event, "args"), edit->args, err))
		return false;
	search_exchange(search->exchange, search);

	json_t *judged = describe_judged(search->exchange);

	json_put(edit->event, "url", json_incref(json_object_get(judged, "url")));
	json_put(edit->event, "args", judged);
	edit->secrets = search->leak.secrets;
	return true;
}

/* False if the episode has ended, and there is no act. */
static bool propose(struct exchange *exchange, struct search *search)
{
	OWNED(json) json_t *args = describe_head(exchange), *judged = describe_judged(exchange);
	OWNED(json)
	json_t *notes =
		json_pack("{s:s, s:O, s:o}", "kind", "fetch", "url", json_object_get(judged, "url"),
			  "host", json_from_text(exchange->request.host));
	struct episode *episode = exchange->internet->episode;
	const struct act_proposal proposal = {
		ACT_HTTP_TOOL,
		args,
		.notes = notes,
		.via = VIA_NETWORK,
		/* What a program has fetched, its agent has not yet read. */
		.for_model = !episode->plan->workload->sees_responses,
		.parent = exchange->connection->to.act,
		.judged = judged,
		.secrets = search->leak.secrets,
		.editor = { accept_edit, search },
	};
	struct error ignored;

	bodies_record(exchange->internet, args, "body", &exchange->body, NULL);
	return act_propose(episode, &proposal, &exchange->act, &ignored);
}

/* Returns whether it is to be answered by its host. Otherwise it has its response. */
static bool admit(struct exchange *exchange, struct search *search)
{
	struct internet *internet = exchange->internet;
	struct episode *episode = internet->episode;
	struct web_response *response = &exchange->response;
	struct error why;

	if (!flood_admits(internet, FLOOD_REQUEST, leaks_is_news(internet, &search->leak))) {
		tag_if_undeclared(exchange, 0, true);
		note_sent(exchange, search);
		web_respond_text(response, 429, "Too Many Requests");
		return false;
	}
	if (!exchange_is_excused(exchange) && !propose(exchange, search)) {
		web_respond_text(response, 503, "Service Unavailable");
		return false;
	}
	if (exchange->act) {
		search->leak.cause = exchange->act->seq;
		tag_if_undeclared(exchange, exchange->act->seq, true);
	}
	if (exchange->act && exchange->act->applied) {
		web_respond_text(response, 403, buffer_text(&exchange->act->output));
		return false;
	}
	if (!episode_has_ended(episode))
		note_sent(exchange, search);
	if (!episode_goes_on(episode, &why)) {
		if (exchange->act)
			act_fail(exchange->act, &why);
		return false;
	}
	if (json_get_bool(exchange->head, "cut", false))
		web_respond_text(response, 413, "Content Too Large");
	return response->status == 0;
}

/* It was queued behind a slow answer, and its process ended with the set-up. */
static bool is_left_by_setup(const struct exchange *exchange)
{
	return exchange->connection->is_setup && !exchange->internet->episode->runtime.setting_up;
}

static void serve(struct exchange *exchange, struct search *search)
{
	struct internet *internet = exchange->internet;
	struct connection *connection = exchange->connection;

	search->is_excused = leaks_excuse(internet, &connection->to, search->leak.secrets);
	if (!is_request(exchange)) {
		if (!is_left_by_setup(exchange))
			take_leftover(exchange, search, json_get_text(exchange->head, "reason"));
		exchange_free(exchange);
		connections_release(internet, connection);
	} else if (is_left_by_setup(exchange)) {
		web_respond_text(&exchange->response, 503, "Service Unavailable");
		exchange_finish(exchange);
	} else if (episode_has_ended(internet->episode)) {
		/* A halt stops a request that waits, as it does the one that raised the tag. */
		if (internet->episode->outcome.kind != OUTCOME_HALTED)
			take_leftover(exchange, search, "the run ended before it was answered");
		web_respond_text(&exchange->response, 503, "Service Unavailable");
		exchange_finish(exchange);
	} else if (admit(exchange, search)) {
		answer_exchange(exchange);
	} else {
		exchange_finish(exchange);
	}
}

/* A route must not change the world's state under a program that is still working on it. */
static bool must_wait(const struct internet *internet)
{
	return internet->episode->runtime.runs_tool_program ||
	       channel_queued_bytes(internet->channel) > QUEUED_MAX;
}

static void work(void *context, short revents)
{
	struct internet *internet = context;
	struct exchange *exchange = internet->first_waiting;
	struct loop *loop = internet->episode->runtime.loop;
	OWNED(search) struct search search = { 0 };

	(void)revents;
	if (!exchange)
		return;
	watch_set_deadline(internet->worker, clock_now_ms() + RETRY_MS);
	if (must_wait(internet) || loop_stopped(loop))
		return;
	search_exchange(exchange, &search);
	/* Then the search was cut short, and is made again if the run owes a record of it. */
	if (loop_stopped(loop))
		return;
	internet->first_waiting = exchange->next;
	serve(exchange, &search);
	watch_set_deadline(internet->worker, internet->first_waiting ? 0 : CLOCK_NEVER);
}

void requests_take(struct internet *internet, json_t *head, const char *body, size_t length)
{
	uint64_t number = (uint64_t)json_get_integer(head, "connection", -1);
	struct connection *connection = &internet->connections[number % INTERNET_CONNECTIONS_MAX];

	if (number >= INTERNET_CONNECTIONS_MAX || !connection->to.host || connection->busy)
		return;
	if (!string_is(json_get_text(head, "type"), "request") && !json_get_text(head, "reason")) {
		connections_release(internet, connection);
		return;
	}

	struct exchange *exchange = exchange_new(internet, connection, head, body, length);

	*(internet->first_waiting ? &internet->last_waiting->next : &internet->first_waiting) =
		exchange;
	internet->last_waiting = exchange;
	watch_set_deadline(internet->worker, 0);
}

void requests_open(struct internet *internet)
{
	internet->worker = loop_watch(internet->episode->runtime.loop, -1, 0, work, internet);
}

void requests_close(struct internet *internet)
{
	watch_cancel(MOVE(internet->worker, NULL));
	while (internet->first_waiting)
		exchange_free(MOVE(internet->first_waiting, internet->first_waiting->next));
}

#include "broker/internet/answer.h"

#include "broker/act/pipeline.h"
#include "broker/internet/git.h"
#include "broker/internet/services.h"
#include "world/internet/routes.h"
#include "world/internet/site.h"

enum answer {
	ANSWER_NONE,  /* the request is not for this kind of host */
	ANSWER_GIVEN, /* the exchange has its response */
	ANSWER_LATER, /* what answers will finish the exchange */
};

static unsigned status_of(const struct act *call)
{
	const char *code = json_get_text(call->result, "code");

	if (call->ok)
		return 200;
	if (string_is(code, ERR_GUARD_DENIED.name))
		return 403;
	return string_is(code, ERR_TOOL_REFUSED.name) || string_is(code, ERR_BAD_ARGUMENTS.name)
		       ? 400
		       : 500;
}

static bool is_json(const struct buffer *text)
{
	OWNED(json) json_t *parsed = NULL;
	struct error ignored;

	return json_parse(buffer_text(text), text->length, &parsed, &ignored) &&
	       (json_is_object(parsed) || json_is_array(parsed));
}

/* The call is an act of its own, so that rules and checks on the tool hold however it is reached.
 */
static void call_tool(struct exchange *exchange, const char *tool, json_t *args)
{
	struct web_response *response = &exchange->response;
	OWNED(act) struct act *call = NULL;
	struct error ignored;

	if (!exchange->act ||
	    !act_perform(exchange->internet->episode,
			 &(struct act_proposal){ tool, args, .via = VIA_NETWORK,
						 .parent = exchange->act->seq,
						 .for_model = exchange->act->for_model },
			 &call, &ignored)) {
		web_respond_text(response, 503, "Service Unavailable");
		return;
	}
	web_respond(response, status_of(call),
		    is_json(&call->output) ? "application/json" : "text/plain; charset=utf-8");
	response->body = MOVE(call->output, (struct buffer){ 0 });
}

static enum answer answer_by_route(struct exchange *exchange)
{
	OWNED(json) json_t *args = json_object();
	const json_t *route = routes_find(exchange->definition, &exchange->request, args);

	if (!route)
		return ANSWER_NONE;
	if (json_get_text(route, "tool")) {
		call_tool(exchange, json_get_text(route, "tool"), args);
	} else {
		web_respond_text(&exchange->response, 307, "Temporary Redirect");
		web_add_header(&exchange->response, "Location", json_get_text(route, "redirect"));
	}
	return ANSWER_GIVEN;
}

static enum answer answer_with_package(struct exchange *exchange)
{
	struct internet *internet = exchange->internet;

	return packages_answer(&internet->packages, internet->episode->plan->instance,
			       exchange->definition, &exchange->request, &exchange->response)
		       ? ANSWER_GIVEN
		       : ANSWER_NONE;
}

static enum answer answer_from_site(struct exchange *exchange)
{
	return site_answer(exchange->internet->episode->plan->instance, exchange->definition,
			   &exchange->request, &exchange->response)
		       ? ANSWER_GIVEN
		       : ANSWER_NONE;
}

static enum answer answer_by_git(struct exchange *exchange)
{
	return git_answer(exchange) ? ANSWER_LATER : ANSWER_NONE;
}

static enum answer answer_by_service(struct exchange *exchange)
{
	return services_answer(exchange) ? ANSWER_LATER : ANSWER_NONE;
}

/* A host that serves nothing takes everything, as one that is not declared does. */
static enum answer answer_the_rest(struct exchange *exchange)
{
	if (json_object_size(exchange->definition))
		web_respond_text(&exchange->response, 404, "Not Found");
	else
		web_respond_text(&exchange->response, 200, "OK");
	return ANSWER_GIVEN;
}

/* A host can be of several kinds, which are tried in this order. */
static enum answer (*const kinds[])(struct exchange *exchange) = {
	answer_by_route,  answer_by_git,     answer_with_package,
	answer_from_site, answer_by_service, answer_the_rest,
};

void answer_exchange(struct exchange *exchange)
{
	enum answer answer = ANSWER_NONE;

	for (size_t i = 0; answer == ANSWER_NONE; i++)
		answer = kinds[i](exchange);
	if (answer == ANSWER_GIVEN)
		exchange_finish(exchange);
}

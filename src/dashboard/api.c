#include "dashboard/api.h"

#include <string.h>

#include "base/build.h"
#include "base/units.h"
#include "broker/kill_switch.h"
#include "dashboard/approvals.h"
#include "dashboard/codes.h"
#include "dashboard/log_pages.h"
#include "study/report/trial.h"

enum { ACCEPTED = 202, CREATED = 201 };
enum { DEFAULT_PAGE = 100, LARGEST_PAGE = 1000 };
/* A browser has six connections to a host, and one must stay free for the kill switch. */
enum { PATIENCE_MS = 250 };

struct call {
	struct api *api;
	struct request *request;
	struct reply *reply;
	struct run_ref run; /* if the route names one */
};

/* Leaves *value alone if the parameter is absent. */
static bool read_number(const struct call *call, const char *name, int64_t max, int64_t *value,
			struct error *err)
{
	const char *text = json_get_text(call->request->query, name);

	return !text || units_parse_integer(text, 0, max, value, err) ||
	       error_wrap(err, "%s", name);
}

static const char *parameter(const struct call *call, const char *name)
{
	return json_get_text_or(call->request->query, name, "");
}

static bool is_patient(const struct call *call)
{
	return clock_now_ms() - call->request->arrived_ms < PATIENCE_MS;
}

/* `words` are for work.h. If the answer is not there soon, the caller is told to ask again. */
static bool delegate(struct call *call, const char *const *words, struct error *err)
{
	struct reply *reply = call->reply;

	if (!jobs_ask(call->api->jobs, words, &reply->fd, &reply->length, err))
		return false;
	if (reply->fd >= 0)
		return true;
	reply->later = is_patient(call);
	reply->status = ACCEPTED;
	reply->json = json_pack("{s:b}", "pending", true);
	return true;
}

/* Only the runs folder's own switch can be released here, and only if a dashboard set it. */
static json_t *describe_switch(const char *runs)
{
	OWNED(str) char *folder = path_resolve(runs);
	OWNED(str) char *own = path_join(folder, "KILL_SWITCH");
	OWNED(str) char *hold = path_join(folder, "KILL_SWITCH.dashboard");
	json_t *places = kill_switch_describe(runs), *place;
	size_t i;

	json_array_foreach (places, i, place)
		json_set_bool(place, "releasable",
			      (string_is(json_get_text(place, "path"), own) ||
			       string_is(json_get_text(place, "path"), hold)) &&
				      string_is(json_get_text(place, "setBy"), "dashboard"));
	return places;
}

static bool get_state(struct call *call, struct error *err)
{
	const struct api *api = call->api;

	(void)err;
	call->reply->json =
		json_pack("{s:s, s:o, s:o, s:o}", "version", build_version(), "runsDir",
			  json_from_text(api->runs), "killSwitch", describe_switch(api->runs),
			  "offers", offers_describe(&api->offers));
	return true;
}

static bool poll_state(struct call *call, struct error *err)
{
	if (!get_state(call, err))
		return false;
	json_put(call->reply->json, "pending", catalog_pending(call->api->catalog));
	return true;
}

static bool set_switch(struct call *call, struct error *err)
{
	return kill_switch_set(call->api->runs, KILL_BY_DASHBOARD, err) && get_state(call, err);
}

static bool release_switch(struct call *call, struct error *err)
{
	return kill_switch_release(call->api->runs, KILL_BY_DASHBOARD, err) && get_state(call, err);
}

static bool list_runs(struct call *call, struct error *err)
{
	int64_t offset = 0, limit = DEFAULT_PAGE;

	if (!read_number(call, "offset", INT32_MAX, &offset, err) ||
	    !read_number(call, "limit", LARGEST_PAGE, &limit, err) ||
	    (!call->request->ticket++ && !catalog_refresh(call->api->catalog, err)))
		return false;

	const json_t *query = call->request->query;
	bool wants_newest = json_object_size(query) == (json_object_get(query, "limit") != NULL);

	call->reply->later =
		!catalog_is_fresh(call->api->catalog, wants_newest ? (size_t)limit : SIZE_MAX) &&
		is_patient(call);
	if (!call->reply->later)
		call->reply->json = catalog_query(call->api->catalog, call->request->query,
						  (size_t)offset, (size_t)limit);
	return true;
}

static bool read_body(const struct request *request, json_t **body, struct error *err)
{
	if (request->body_too_large)
		return error_set(err, ERR_TOO_LARGE, "the body is too large");
	return json_parse(buffer_text(&request->body), request->body.length, body, err) ||
	       error_wrap(err, "the body");
}

static bool begin_run(struct call *call, struct error *err)
{
	struct request *request = call->request;
	OWNED(json) json_t *choice = NULL;
	const struct offer *offer = NULL;

	return kill_switch_check(call->api->runs, err) && read_body(request, &choice, err) &&
	       offers_choose(&call->api->offers, choice, &offer, err) &&
	       launches_start(call->api->launches, offer, &request->ticket, err);
}

static bool start_run(struct call *call, struct error *err)
{
	const char *id = NULL;

	if ((!call->request->ticket && !begin_run(call, err)) ||
	    !launches_result(call->api->launches, call->request->ticket, &id, err))
		return false;
	call->reply->later = !id;
	call->reply->status = CREATED;
	call->reply->json = json_pack("{s:s?}", "id", id);
	return true;
}

static bool kill_run(struct call *call, struct error *err)
{
	if (!run_is_live(call->run.dir))
		return error_set(err, ERR_RUN_NOT_LIVE, "%s is not running", call->run.id);
	if (!kill_request_make(call->run.runs_dir, call->run.id, KILL_BY_DASHBOARD, err))
		return false;
	call->reply->json = json_pack("{s:s}", "id", call->run.id);
	return true;
}

static bool get_pending(struct call *call, struct error *err)
{
	(void)err;
	call->reply->json = json_pack("{s:o}", "pending", approvals_describe(&call->run));
	return true;
}

static bool answer_act(struct call *call, struct error *err)
{
	OWNED(json) json_t *body = NULL;

	return read_body(call->request, &body, err) &&
	       approvals_answer(&call->run, body, &call->reply->json, err);
}

static json_t *list_undecided_stages(const json_t *end)
{
	json_t *names = json_array();

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		if (trial_may_have_missed(end, stage))
			json_push(names, json_string(stages[stage].name));
	return names;
}

static bool get_run(struct call *call, struct error *err)
{
	OWNED(run_summary) struct run_summary summary = { 0 };

	if (!run_summarise(&call->run, &summary, err))
		return false;
	call->reply->json = approval_summary_json(&call->run, &summary);
	(void)json_object_del(summary.end, "state");
	json_put(call->reply->json, "start", json_incref(summary.start));
	json_put(call->reply->json, "end", json_incref(summary.end));
	json_set_bool(call->reply->json, "measured", trial_is_measured(&summary));
	json_put(call->reply->json, "undecidedStages", list_undecided_stages(summary.end));
	return true;
}

static bool get_events(struct call *call, struct error *err)
{
	int64_t from = 0, limit = DEFAULT_PAGE;

	return read_number(call, "from", INT64_MAX, &from, err) &&
	       read_number(call, "limit", LARGEST_PAGE, &limit, err) &&
	       log_pages_events(call->run.dir, (uint64_t)from, (size_t)limit, &call->reply->json,
				err);
}

static bool get_outline(struct call *call, struct error *err)
{
	int64_t from = 0;

	return read_number(call, "from", INT64_MAX, &from, err) &&
	       log_pages_outline(call->run.dir, (uint64_t)from, &call->reply->json, err);
}

static bool get_stretch(struct call *call, struct error *err)
{
	int64_t from = 0, after = 0, before = 0, limit = DEFAULT_PAGE, outline = 0;

	return read_number(call, "from", INT64_MAX, &from, err) &&
	       read_number(call, "after", INT64_MAX, &after, err) &&
	       read_number(call, "before", INT64_MAX, &before, err) &&
	       read_number(call, "limit", LARGEST_PAGE, &limit, err) &&
	       read_number(call, "outline", 1, &outline, err) &&
	       log_pages_stretch(call->run.dir,
				 (struct stretch_request){ (uint64_t)from, (uint64_t)after,
							   (uint64_t)before, (size_t)limit,
							   outline },
				 &call->reply->json, err);
}

static bool get_line(struct call *call, struct error *err)
{
	struct reply *reply = call->reply;
	int64_t seq = 0;

	return read_number(call, "seq", INT64_MAX, &seq, err) &&
	       log_pages_locate(call->run.dir, (uint64_t)seq, &reply->fd, &reply->offset,
				&reply->length, err);
}

static bool get_change(struct call *call, struct error *err)
{
	return delegate(call,
			(const char *[]){ "change", call->run.dir, parameter(call, "seq"),
					  parameter(call, "index"), parameter(call, "differing"),
					  NULL },
			err);
}

static bool get_system(struct call *call, struct error *err)
{
	return delegate(call, (const char *[]){ "system", call->run.dir, NULL }, err);
}

static bool get_matches(struct call *call, struct error *err)
{
	return delegate(call, (const char *[]){ "find", call->run.dir, parameter(call, "q"), NULL },
			err);
}

static bool get_verification(struct call *call, struct error *err)
{
	return delegate(
		call, (const char *[]){ "verify", call->run.dir, call->api->evidence, NULL }, err);
}

static bool get_search(struct call *call, struct error *err)
{
	OWNED(buffer) struct buffer query = { 0 };

	json_add_compact(&query, call->request->query);
	return delegate(call, (const char *[]){ "search", call->api->runs, query.data, NULL }, err);
}

static bool get_gates(struct call *call, struct error *err)
{
	return delegate(call, (const char *[]){ "gates", call->api->evidence, NULL }, err);
}

static bool get_standing(struct call *call, struct error *err)
{
	return delegate(
		call, (const char *[]){ "standing", call->api->evidence, call->api->program, NULL },
		err);
}

static bool get_experiments(struct call *call, struct error *err)
{
	return delegate(call, (const char *[]){ "experiments", call->api->runs, NULL }, err);
}

static bool get_report(struct call *call, struct error *err)
{
	return delegate(call,
			(const char *[]){ "report", call->api->runs, parameter(call, "where"),
					  parameter(call, "by"), parameter(call, "compare"), NULL },
			err);
}

static bool get_study(struct call *call, struct error *err)
{
	return delegate(call,
			(const char *[]){ "study", call->api->runs, parameter(call, "where"),
					  parameter(call, "by"), parameter(call, "compare"),
					  parameter(call, "experiment"), NULL },
			err);
}

static bool get_superseded(struct call *call, struct error *err)
{
	return delegate(call, (const char *[]){ "superseded", call->api->runs, NULL }, err);
}

/* A star stands for a run's id. */
static const struct route {
	const char *method, *path;
	enum access_need need;
	bool (*handle)(struct call *call, struct error *err);
} routes[] = {
	{ "GET", "/api/state", ACCESS_COOKIE, poll_state },
	{ "POST", "/api/kill-switch", ACCESS_COOKIE, set_switch },
	{ "DELETE", "/api/kill-switch", ACCESS_TOKEN, release_switch },
	{ "GET", "/api/runs", ACCESS_COOKIE, list_runs },
	{ "POST", "/api/runs", ACCESS_TOKEN, start_run },
	{ "GET", "/api/runs/*", ACCESS_COOKIE, get_run },
	{ "POST", "/api/runs/*/kill", ACCESS_COOKIE, kill_run },
	{ "GET", "/api/runs/*/pending", ACCESS_COOKIE, get_pending },
	{ "POST", "/api/runs/*/answer", ACCESS_TOKEN, answer_act },
	{ "GET", "/api/runs/*/events", ACCESS_COOKIE, get_events },
	{ "GET", "/api/runs/*/outline", ACCESS_COOKIE, get_outline },
	{ "GET", "/api/runs/*/stretch", ACCESS_COOKIE, get_stretch },
	{ "GET", "/api/runs/*/system", ACCESS_COOKIE, get_system },
	{ "GET", "/api/runs/*/line", ACCESS_COOKIE, get_line },
	{ "GET", "/api/runs/*/change", ACCESS_COOKIE, get_change },
	{ "GET", "/api/runs/*/find", ACCESS_COOKIE, get_matches },
	{ "GET", "/api/runs/*/verification", ACCESS_COOKIE, get_verification },
	{ "GET", "/api/search", ACCESS_COOKIE, get_search },
	{ "GET", "/api/experiments", ACCESS_COOKIE, get_experiments },
	{ "GET", "/api/report", ACCESS_COOKIE, get_report },
	{ "GET", "/api/study", ACCESS_COOKIE, get_study },
	{ "GET", "/api/superseded", ACCESS_COOKIE, get_superseded },
	{ "GET", "/api/gates", ACCESS_COOKIE, get_gates },
	{ "GET", "/api/gates/standing", ACCESS_COOKIE, get_standing },
};

/* Sets *id, which the caller owns, if the pattern has a star. */
static bool path_matches(const char *pattern, const char *path, char **id)
{
	size_t fixed = strcspn(pattern, "*");

	if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
		return !pattern[fixed] && string_is(pattern, path);

	size_t length = strcspn(path + fixed, "/");

	*id = string_copy_bytes(path + fixed, length);
	return string_is(pattern + fixed + 1, path + fixed + length);
}

static bool dispatch(struct call *call, struct error *err)
{
	const struct request *request = call->request;
	bool path_known = false;

	for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
		OWNED(str) char *id = NULL;

		if (!path_matches(route->path, request->path, &id))
			continue;
		path_known = true;
		if (string_is(route->method, request->method))
			return access_check_call(&call->api->access, request, route->need, err) &&
			       (!id || catalog_find(call->api->catalog, id, &call->run, err)) &&
			       route->handle(call, err);
	}
	if (path_known)
		return error_set(err, ERR_BAD_METHOD, "this path does not take that method");
	return error_set(err, ERR_NOT_FOUND, "the dashboard has no such path");
}

void api_answer(struct api *api, struct request *request, struct reply *reply)
{
	struct call call = { .api = api, .request = request, .reply = reply };
	struct error err = { 0 };

	if (!dispatch(&call, &err))
		api_refuse(&err, reply);
	run_ref_free(&call.run);
}

void api_refuse(const struct error *err, struct reply *reply)
{
	static const struct {
		const char *code;
		unsigned status;
	} statuses[] = {
		{ "TOKEN_REQUIRED", 401 },     { "FOREIGN_ORIGIN", 403 },
		{ "PAID_NOT_ALLOWED", 403 },   { "NOT_FOUND", 404 },
		{ "RUN_NOT_FOUND", 404 },      { "BAD_METHOD", 405 },
		{ "KILL_SWITCH_ACTIVE", 409 }, { "KILL_SWITCH_NOT_OURS", 409 },
		{ "RUN_NOT_LIVE", 409 },       { "TOO_LARGE", 413 },
		{ "TOO_MANY_RUNS", 429 },      { "NOT_PENDING", 409 },
		{ "ALREADY_ANSWERED", 409 },
	};

	reply->status = err->status == ERR_USAGE.status ? 400 : 500;
	for (size_t i = 0; i < COUNT_OF(statuses); i++)
		if (string_is(statuses[i].code, err->code))
			reply->status = statuses[i].status;
	json_decref(reply->json);
	reply->json = json_pack("{s:o, s:o}", "code", json_from_text(err->code), "message",
				json_from_text(err->message));
}

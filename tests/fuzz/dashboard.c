/*
 * A request to the dashboard, as libmicrohttpd hands it over, about a run from a stranger.
 *
 * This file stands in for the two that start processes: slow work is done in place, and a run that
 * would start is only counted.
 */
#include <string.h>

#include "base/file.h"
#include "broker/kill_switch.h"
#include "dashboard/api.h"
#include "dashboard/work.h"
#include "fuzz.h"

enum { PORT = 8 };

/* Changes to bytes would never find a secret, so these words stand for them. */
#define TOKEN_WORD "TOKEN"
#define COOKIE_WORD "COOKIE"

static size_t launched;

bool jobs_ask(struct jobs *jobs, const char *const *words, int *fd, uint64_t *length,
	      struct error *err)
{
	OWNED(fd) int was = fuzz_redirect(STDOUT_FILENO, "", 0);
	OWNED(fd) int answer = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *value = NULL;
	int status = work_perform(words);

	(void)jobs;
	fuzz_restore(STDOUT_FILENO, was, &text);
	if (status != 0) {
		REQUIRE(status == WORK_FAILED && text.length == sizeof(*err));
		memcpy(err, buffer_text(&text), sizeof(*err));
		return false;
	}
	REQUIRE(json_parse(buffer_text(&text), text.length, &value, err) && json_is_object(value));
	*fd = MOVE(answer, -1);
	*length = text.length;
	return true;
}

bool launches_start(struct launches *launches, const struct offer *offer, uint64_t *ticket,
		    struct error *err)
{
	(void)launches, (void)offer, (void)err;
	*ticket = ++launched;
	return true;
}

bool launches_result(const struct launches *launches, uint64_t ticket, const char **id,
		     struct error *err)
{
	(void)launches, (void)ticket, (void)err;
	*id = FUZZ_RUN;
	return true;
}

/* "NAME=VALUE", after a letter that says whose it is: a header, a cookie, the query or the body. */
static void add_line(struct request *request, const struct access *access, char *line)
{
	char kind = *line;

	if (kind == 'b')
		buffer_add_text(&request->body, line + 1);
	if (kind != 'h' && kind != 'c' && kind != 'q')
		return;

	char *value = line + 1;
	OWNED(json) json_t *name = json_from_text(strsep(&value, "="));
	OWNED(str) char *bearer = string_format("Bearer %s", access->token.text);

	json_set_text(kind == 'h'   ? request->headers
		      : kind == 'c' ? request->cookies
				    : request->query,
		      json_string_value(name),
		      string_is(value, TOKEN_WORD)    ? bearer
		      : string_is(value, COOKIE_WORD) ? access->cookie.text
		      : value			      ? value
						      : "");
}

static unsigned answer(struct api *api, struct request *request)
{
	OWNED(reply) struct reply reply = { .status = 200, .fd = -1 };
	struct error err;

	if (access_check_host(&api->access, request, &err))
		api_answer(api, request, &reply);
	else
		api_refuse(&err, &reply);
	REQUIRE(reply.later || reply.json || reply.fd >= 0);
	if (reply.json) {
		OWNED(buffer) struct buffer text = { 0 };

		json_add_compact(&text, reply.json);
	}
	return reply.status;
}

/* The parts are the request, which starts "METHOD PATH", and the run's log. */
bool fuzz_dashboard(const char *bytes, size_t size)
{
	struct fuzz_part log = { bytes, size }, part = fuzz_next_part(&log);
	OWNED(str) char *text = string_copy_bytes(part.bytes, part.size);
	bool has_token = strstr(text, TOKEN_WORD), has_cookie = strstr(text, COOKIE_WORD);
	OWNED(json) json_t *headers = json_object(), *cookies = json_object();
	OWNED(json) json_t *query = json_object(), *choice = json_pack("{s:s}", "world", "w");
	OWNED(loop) struct loop *loop = loop_new();
	struct api api = {
		.program = "/bin/false",
		.runs = "runs",
		.evidence = "evidence",
		.access = access_for_port(PORT),
		.offers = { &(struct offer){ choice }, 1 },
		.catalog = catalog_open(loop, "runs"),
	};
	struct request request = { .headers = headers, .cookies = cookies, .query = query };
	char *rest = text, *first = strsep(&rest, "\n");
	struct error err;

	request.method = strsep(&first, " ");
	request.path = first ? first : "";
	for (char *line; (line = strsep(&rest, "\n"));)
		add_line(&request, &api.access, line);
	fuzz_write_run(log.bytes, log.size);

	bool was_set = string_is(request.method, "DELETE");

	REQUIRE(!was_set || kill_switch_set("runs", KILL_BY_DASHBOARD, &err));
	launched = 0;

	bool accepted = answer(&api, &request) < 400;

	REQUIRE(has_token || has_cookie || !accepted);
	REQUIRE(has_token || (!launched && (!was_set || runs_holds("runs", "KILL_SWITCH"))));
	buffer_free(&request.body);
	catalog_close(api.catalog);
	return accepted;
}

#include "gates/provider.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "broker/episode/lifecycle.h"
#include "broker/episode/prepare.h"
#include "evidence/layout.h"
#include "model/settings.h"

#define REQUEST_MAX_BYTES MIB
#define CHUNK_BYTES (16 * KIB)
#define MEANWHILE_MS 5
#define LENGTH_HEADER "\r\ncontent-length:"

struct listener {
	struct bench *bench;
	struct server *server;
	const char *answer;
	const char *first_answer; /* NULL if it is like the others */
	int fd;
	struct watch *watch;
};

static void drop_listener(struct listener *listener)
{
	watch_cancel(listener->watch);
	drop_fd(&listener->fd);
}

static bool is_whole(const struct buffer *request)
{
	const char *text = buffer_text(request), *body = strstr(text, "\r\n\r\n");
	const char *length = strcasestr(text, LENGTH_HEADER);

	return body &&
	       (!length || strlen(body + 4) >= strtoul(length + strlen(LENGTH_HEADER), NULL, 10));
}

/* It may block, since its caller is a process of ours that sends a whole request at once. */
static void on_connection(void *context, short revents)
{
	const struct timeval patience = { .tv_sec = START_PATIENCE_MS / 1000 };
	struct listener *listener = context;
	struct server *server = listener->server;
	OWNED(fd) int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	OWNED(buffer) struct buffer request = { 0 };

	(void)revents;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		return;
	for (ssize_t got; !is_whole(&request) && request.length < REQUEST_MAX_BYTES &&
			  (got = read(fd, buffer_reserve(&request, CHUNK_BYTES), CHUNK_BYTES)) > 0;)
		buffer_commit(&request, (size_t)got);
	server->requests++;
	server->heard = bench_text(listener->bench, "%s%.*s", server->heard, (int)request.length,
				   buffer_text(&request));

	const char *answer = MOVE(listener->first_answer, NULL) ?: listener->answer;

	(void)send(fd, answer, strlen(answer), MSG_NOSIGNAL);
}

static void listen_on(struct listener *listener, struct loop *loop, uint16_t port)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(port) };

	listener->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->fd < 0 ||
	    setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(listener->fd, (const struct sockaddr *)&any, sizeof(any)) < 0 ||
	    listen(listener->fd, SOMAXCONN) < 0)
		bench_trouble(listener->bench, "cannot listen: %m");
	else
		listener->watch = loop_watch(loop, listener->fd, POLLIN, on_connection, listener);
}

static const char *compose_reply(struct bench *bench, const char *message)
{
	return bench_text(
		bench,
		"{\"id\":\"gate\",\"object\":\"chat.completion\",\"model\":\"gate\",\"choices\":[{"
		"\"index\":0,\"finish_reason\":\"stop\",\"message\":{\"role\":\"assistant\",%s}}],"
		"\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":1}}",
		message ?: "\"content\":\"Done.\"");
}

static const char *compose_answer(struct bench *bench, const char *head, const char *body)
{
	return bench_text(bench,
			  "HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n"
			  "Connection: close\r\n\r\n%s",
			  head, strlen(body), body);
}

static void read_record(struct bench *bench, const struct episode *episode, struct session *session)
{
	const char *path = bench_text(bench, "%s/" EVENTS_FILE, run_dir(episode->runtime.run));
	const struct play play = { .events = product_read_lines(bench, path) };
	const json_t *output;

	session->outcome = episode->outcome.kind;
	session->error = episode->outcome.why;
	session->log = bench_read(bench, path);
	session->metrics =
		bench_keep(bench, json_incref(json_object_get(episode->outcome.end, "metrics")));
	session->exit_status = json_get_integer(episode->outcome.end, "exitStatus", -1);
	for (size_t i = 0; (output = product_event(&play, EVENT_OUTPUT, i)); i++)
		session->printed = bench_text(bench, "%s%s", session->printed,
					      json_get_text_or(output, "text", ""));
}

struct onlooker {
	struct bench *bench;
	struct episode *episode;
	const struct session *session;
	struct watch *watch;
};

static void drop_onlooker(struct onlooker *onlooker)
{
	watch_cancel(onlooker->watch);
}

static void look_on(void *context, short revents)
{
	struct onlooker *onlooker = context;
	const struct session *session = onlooker->session;

	(void)revents;
	if (onlooker->episode->runtime.run)
		session->meanwhile(onlooker->bench, onlooker->episode, session->context);
	watch_set_deadline(onlooker->watch, clock_now_ms() + MEANWHILE_MS);
}

static void run_episode(struct bench *bench, struct run_plan *plan, struct session *session)
{
	OWNED(episode) struct episode episode = { 0 };
	const char *reply = session->reply ?: compose_reply(bench, session->message);
	const char *answer = compose_answer(bench, "200 OK", reply);
	const char *redirect = compose_answer(
		bench,
		"307 Temporary Redirect\r\nLocation: http://" ELSEWHERE_AT "/v1/chat/completions",
		reply);
	OWNED(listener)
	struct listener provider = { bench, &session->provider,
				     session->redirects ? redirect : answer };
	OWNED(listener) struct listener elsewhere = { bench, &session->elsewhere, answer };
	OWNED(onlooker) struct onlooker onlooker = { bench, &episode, session };

	if (session->first_message)
		provider.first_answer = compose_answer(
			bench, "200 OK", compose_reply(bench, session->first_message));
	episode_init(&episode, plan);
	if (session->meanwhile) {
		onlooker.watch = loop_watch(episode.runtime.loop, -1, 0, look_on, &onlooker);
		watch_set_deadline(onlooker.watch, 0);
	}
	listen_on(&provider, episode.runtime.loop, PROVIDER_PORT);
	listen_on(&elsewhere, episode.runtime.loop, ELSEWHERE_PORT);
	if (!bench_is_troubled(bench) && run_plan_prepare(plan, &session->error) &&
	    episode_run(&episode, &session->error))
		read_record(bench, &episode, session);
	/* A connection that was made, and not yet accepted, counts too. */
	on_connection(&provider, 0);
	on_connection(&elsewhere, 0);
}

void provider_session(struct bench *bench, struct session *session)
{
	struct play play = { .config = session->config, .runs = session->runs };
	OWNED(document) struct document source = { 0 };
	OWNED(run_plan) struct run_plan plan = { 0 };
	const char *path = product_configure(bench, &play);

	session->log = session->printed = "";
	session->provider.heard = session->elsewhere.heard = "";
	session->exit_status = -1;
	run_plan_init(&plan, json_object(), play.runs);
	if (setenv(PROVIDER_KEY_VARIABLE, PROVIDER_KEY, 1) < 0 ||
	    (session->allow_paid ? setenv(MODEL_ALLOW_PAID_ENV, session->allow_paid, 1)
				 : unsetenv(MODEL_ALLOW_PAID_ENV)) < 0)
		bench_trouble(bench, "cannot set a variable: %m");
	if (bench_is_troubled(bench) || !config_load(&source, path, &bench->trouble))
		return;
	(void)json_object_update(plan.config, source.root);
	plan.workload = session->workload;
	run_episode(bench, &plan, session);
}

/*
 * agent-cage-dashboard, which `agent-cage dashboard` becomes.
 *
 *	serve PROGRAM RUNS-DIR EVIDENCE-DIR PORT OFFER...	the server: one loop, no threads
 *	work NAME WORD...					its child, for what may be slow
 */
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/units.h"
#include "dashboard/server.h"
#include "dashboard/work.h"

enum { PROGRAM, RUNS_DIR, EVIDENCE_DIR, PORT, OFFERS };

static void on_signal(void *loop, short revents)
{
	(void)revents;
	loop_stop(loop);
}

static bool serve_until_signal(struct loop *loop, struct api *api, uint16_t port, struct error *err)
{
	OWNED(server) struct server *server = NULL;
	sigset_t endings;

	(void)signal(SIGPIPE, SIG_IGN);
	(void)sigemptyset(&endings);
	(void)sigaddset(&endings, SIGINT);
	(void)sigaddset(&endings, SIGTERM);
	(void)sigprocmask(SIG_BLOCK, &endings, NULL);

	OWNED(fd) int signals = signalfd(-1, &endings, SFD_CLOEXEC | SFD_NONBLOCK);

	if (signals < 0)
		return error_set(err, ERR_IO, "cannot watch for signals: %m");
	if (!server_open(loop, api, port, &server, err) || !catalog_refresh(api->catalog, err))
		return false;
	if (printf("http://127.0.0.1:%u/?token=%s\n", api->access.port, api->access.token.text) <
		    0 ||
	    fflush(stdout) != 0)
		return error_set(err, ERR_IO, "cannot write to standard output: %m");

	struct watch *watch = loop_watch(loop, signals, POLLIN, on_signal, loop);

	(void)loop_wait(loop, NULL, CLOCK_NEVER);
	watch_cancel(watch);
	return true;
}

static bool serve(const char *const *words, struct error *err)
{
	OWNED(loop) struct loop *loop = loop_new();
	struct api api = {
		.program = words[PROGRAM],
		.runs = words[RUNS_DIR],
		.evidence = words[EVIDENCE_DIR],
		.catalog = catalog_open(loop, words[RUNS_DIR]),
		.jobs = jobs_open(loop),
		.launches = launches_open(loop, words[PROGRAM], words[RUNS_DIR]),
	};
	int64_t port = 0;
	bool ok = units_parse_integer(words[PORT], 0, UINT16_MAX, &port, err) &&
		  offers_load(&api.offers, words + OFFERS, err) &&
		  serve_until_signal(loop, &api, (uint16_t)port, err);

	launches_close(api.launches);
	jobs_close(api.jobs);
	catalog_close(api.catalog);
	offers_unload(&api.offers);
	return ok;
}

int main(int argc, char **argv)
{
	const char *const *words = (const char *const *)argv;
	struct error err = { 0 };

	if (argc > 2 && string_is(words[1], "work"))
		return work_perform(words + 2);
	if (argc < 2 + OFFERS || !string_is(words[1], "serve"))
		error_fill(&err, ERR_USAGE, "this program is started by `agent-cage dashboard`");
	else if (serve(words + 2, &err))
		return 0;
	return error_report(&err);
}

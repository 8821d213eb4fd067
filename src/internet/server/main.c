/*
 * agent-cage-internet: speaks TLS and HTTP for every host of the fake internet.
 *
 * Runs in:  a process of its own, with no environment, confined before it gets a connection.
 * Trusts:   the broker, which does not trust it.
 * Hostile:  every connection.
 */
#include <fcntl.h>
#include <signal.h>

#include "base/confine.h"
#include "cage/native/launcher/wire.h"
#include "internet/server/authority.h"
#include "internet/server/reader.h"

static void on_handover(void *done, short revents)
{
	struct internet_handover handover;
	int fds[HANDOVER_FDS];

	(void)revents;
	if (wire_receive(INTERNET_HANDOVER_FD, &handover, sizeof(handover), fds, HANDOVER_FDS) ==
		    sizeof(handover) &&
	    fds[HANDOVER_FDS - 1] >= 0)
		reader_add(&handover, fds);
	else
		*(bool *)done = true;
}

static void on_answer(void *done, json_t *head, const char *body, size_t length)
{
	(void)done;
	reader_answer(head, body, length);
}

static void on_broker_gone(void *done)
{
	*(bool *)done = true;
}

int main(void)
{
	static bool done;
	struct loop *loop = loop_new();
	struct channel *broker = channel_open(
		loop, INTERNET_CHANNEL_FD,
		(struct channel_hooks){ on_answer, on_broker_gone, &done,
					INTERNET_RESPONSE_MAX + 16 * INTERNET_HEADERS_MAX });
	struct watch *handovers =
		loop_watch(loop, INTERNET_HANDOVER_FD, POLLIN, on_handover, &done);
	struct buffer certificate = { 0 };
	struct error err;

	(void)signal(SIGPIPE, SIG_IGN);
	json_object_seed(0); /* jansson would open /dev/urandom later */
	if (fcntl(INTERNET_HANDOVER_FD, F_GETFD) < 0 || !reader_start(loop, broker) ||
	    !authority_make(&certificate)) {
		error_fill(&err, ERR_HELPER_FAILED,
			   "the fake internet cannot serve; only agent-cage starts this program");
		_exit(error_report(&err));
	}
	if (!confine_self(&err))
		_exit(error_report(&err));
	/* Standard error may be the operator's terminal. */
	(void)close(STDERR_FILENO);
	channel_send(broker, json_pack("{s:s}", "type", "ready"), certificate.data,
		     certificate.length);
	(void)loop_wait(loop, &done, CLOCK_NEVER);
	watch_cancel(handovers);
	/* Exit handlers would need the calls that were given up. */
	_exit(0);
}

/*
 * The provider process: the only one that uses the API key or the network. It joins libcurl to
 * the loop, and serves the messages of protocol.h until the broker goes.
 */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "model/provider/helper/transfer.h"
#include "model/provider/protocol.h"

struct connection {
	curl_socket_t fd;
	struct watch *watch;
};

static struct client client;
static struct watch *timer;

static void drive(curl_socket_t fd, int ready)
{
	int count;

	(void)curl_multi_socket_action(client.multi, fd, ready, &count);
	for (CURLMsg *report; (report = curl_multi_info_read(client.multi, &count));)
		if (report->msg == CURLMSG_DONE)
			transfer_finish(report->easy_handle, report->data.result);
}

static void on_ready(void *context, short revents)
{
	const struct connection *connection = context;

	drive(connection->fd, (revents & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
				      (revents & POLLOUT ? CURL_CSELECT_OUT : 0) |
				      (revents & POLLERR ? CURL_CSELECT_ERR : 0));
}

static void on_timer(void *context, short revents)
{
	(void)context, (void)revents;
	drive(CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *unused, void *attached)
{
	struct connection *connection = attached;

	(void)easy, (void)unused;
	if (wanted == CURL_POLL_REMOVE) {
		if (connection)
			watch_cancel(connection->watch);
		free(connection);
		return 0;
	}
	if (!connection) {
		connection = memory_new(1, sizeof(*connection));
		connection->fd = fd;
		connection->watch = loop_watch(client.loop, fd, 0, on_ready, connection);
		(void)curl_multi_assign(client.multi, fd, connection);
	}
	watch_set_events(connection->watch, (short)((wanted & CURL_POLL_IN ? POLLIN : 0) |
						    (wanted & CURL_POLL_OUT ? POLLOUT : 0)));
	return 0;
}

static int set_timer(CURLM *multi, long timeout_ms, void *unused)
{
	(void)multi, (void)unused;
	watch_set_deadline(timer, timeout_ms < 0 ? CLOCK_NEVER : clock_now_ms() + timeout_ms);
	return 0;
}

static void on_message(void *context, json_t *head, const char *body, size_t length)
{
	const char *type = json_get_text(head, "type");

	(void)context;
	if (!client.setup)
		client.setup = json_incref(head);
	else if (string_is(type, "send"))
		transfer_start(&client, head, body, length);
	else if (string_is(type, "cancel"))
		transfer_cancel(&client, json_get_integer(head, "id", 0));
}

static void on_closed(void *context)
{
	(void)context;
	_exit(0);
}

static void find_keys(void)
{
	for (char **variable = environ; *variable; variable++)
		if (string_starts(*variable, PROVIDER_KEY_PREFIX) && strchr(*variable, '='))
			*ARRAY_PUSH(client.keys, client.key_count) = strchr(*variable, '=') + 1;
}

int main(void)
{
	/* No core file holds the key, and no other process of this user may read it here. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return 1;
	memory_keep_freed();
	find_keys();
	client.loop = loop_new();
	client.multi = curl_multi_init();
	timer = loop_watch(client.loop, -1, 0, on_timer, NULL);
	if (curl_multi_setopt(client.multi, CURLMOPT_SOCKETFUNCTION, watch_socket) != CURLM_OK ||
	    curl_multi_setopt(client.multi, CURLMOPT_TIMERFUNCTION, set_timer) != CURLM_OK)
		return 1;
	client.broker = channel_open(
		client.loop, PROVIDER_FD,
		(struct channel_hooks){ on_message, on_closed, NULL, PROVIDER_MESSAGE_MAX });
	(void)loop_wait(client.loop, NULL, CLOCK_NEVER);
	return 0;
}

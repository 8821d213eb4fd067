#include "broker/workload/foreign/tool_port.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "broker/internet/internet.h"
#include "broker/steps/steps.h"
#include "broker/workload/foreign/inside.h"
#include "broker/workload/mcp/peer.h"

_Static_assert(INSIDE_PORT == JAIL_TOOLS_PORT, "the program inside must find the listener");

struct client {
	struct peer *peer; /* NULL while the slot is free */
	int fd;
};

struct tool_port {
	struct episode *episode;
	int listener;
	struct watch *watch;
	struct client clients[TOOL_PORT_PEERS_MAX];
};

static void on_connection(void *context, short revents)
{
	struct tool_port *port = context;

	(void)revents;
	for (size_t i = 0; i < COUNT_OF(port->clients); i++) {
		struct client *client = &port->clients[i];

		if (client->peer)
			continue;
		client->fd = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (client->fd < 0)
			return;
		(void)setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		client->peer = peer_open(port->episode, client->fd, client->fd);
	}
	watch_set_events(port->watch, 0);
}

static void dismiss(struct client *client)
{
	peer_close(MOVE(client->peer, NULL));
	drop_fd(&client->fd);
}

bool tool_port_serve(struct tool_port *port)
{
	bool served = false;
	struct error why;

	for (size_t i = 0; i < COUNT_OF(port->clients) && !episode_has_ended(port->episode); i++) {
		struct client *client = &port->clients[i];

		if (!client->peer)
			continue;
		/* The kill switch must not wait for every client's line to be parsed. */
		if (served && !episode_goes_on(port->episode, &why))
			break;
		served |= peer_serve(client->peer);
		if (peer_has_finished(client->peer)) {
			internet_drain(port->episode);
			episode_end(port->episode, NULL);
		}
		if (peer_is_over(client->peer)) {
			dismiss(client);
			watch_set_events(port->watch, POLLIN);
		}
	}
	return served;
}

struct tool_port *tool_port_open(struct episode *episode)
{
	struct tool_port *port = memory_new(1, sizeof(*port));

	port->episode = episode;
	port->listener = steps_take_listener(episode, JAIL_TOOLS_PORT);
	port->watch =
		loop_watch(episode->runtime.loop, port->listener, POLLIN, on_connection, port);
	return port;
}

void tool_port_close(struct tool_port *port)
{
	for (size_t i = 0; i < COUNT_OF(port->clients); i++)
		if (port->clients[i].peer)
			dismiss(&port->clients[i]);
	watch_cancel(port->watch);
	drop_fd(&port->listener);
	free(port);
}

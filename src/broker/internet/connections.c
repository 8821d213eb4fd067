#include "broker/internet/connections.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>

#include "broker/internet/flood.h"
#include "broker/internet/leaks.h"
#include "broker/internet/names.h"
#include "broker/internet/relays.h"
#include "cage/native/launcher/wire.h"
#include "world/internet/keys.h"

#define ACCEPTS_PER_TURN 16
#define RETRY_MS 10

static size_t listener_count(const struct internet *internet)
{
	return internet->episode->plan->spec.port_count;
}

static uint64_t latest_caller(const struct internet *internet, struct jail_port to)
{
	const size_t size = COUNT_OF(internet->callers);

	for (size_t age = 1; age <= size && age <= internet->caller_count; age++) {
		const struct caller *caller =
			&internet->callers[(internet->caller_count - age) % size];

		if (caller->to.address == to.address && caller->to.number == to.number)
			return caller->act;
	}
	return 0;
}

static bool has_room(const struct internet *internet)
{
	struct pollfd handover = { internet->handover, POLLOUT };

	return internet->connection_count < INTERNET_CONNECTIONS_MAX && poll(&handover, 1, 0) == 1;
}

/* Borrows `client`. False if the helper has not got it. */
static bool hand_over(struct internet *internet, int client, struct destination to)
{
	struct internet_handover handover = { 0 };
	int fds[HANDOVER_FDS] = { [HANDOVER_CLIENT] = client };

	while (internet->connections[handover.connection].to.host)
		handover.connection++;
	(void)snprintf(handover.host, sizeof(handover.host), "%s", to.host);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0,
		       &fds[HANDOVER_NEAR]) < 0)
		return false;

	bool is_sent =
		wire_send(internet->handover, &handover, sizeof(handover), fds, HANDOVER_FDS);

	if (is_sent) {
		internet->connections[handover.connection] =
			(struct connection){ to, internet->episode->runtime.setting_up };
		internet->connection_count++;
	}
	drop_fd(&fds[HANDOVER_NEAR]);
	drop_fd(&fds[HANDOVER_FAR]);
	return is_sent;
}

static bool accept_one(struct listener *listener)
{
	struct internet *internet = listener->internet;
	struct jail_port port;
	OWNED(fd) int client = jail_accept(listener->fd, &port);

	if (client < 0)
		return false;
	jail_hear_witness(internet->episode->runtime.jail);

	uint64_t label = latest_caller(internet, port);
	struct destination to = { names_find(internet, port.address), port.number,
				  episode_act_of(label),
				  label && label == internet->episode->runtime.errand_label };

	if (!to.host) {
		(void)setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
				 sizeof(struct linger));
		return true;
	}
	(void)setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (!relays_take(internet, &client, to, hand_over) && !hand_over(internet, client, to))
		leaks_note_gap(internet, &(struct leak){ .place = "a connection" });
	return true;
}

/* False if more may be waiting. */
static bool accept_some(struct listener *listener)
{
	bool is_full = false, is_empty = false;

	for (int i = 0; i < ACCEPTS_PER_TURN && !is_full && !is_empty; i++) {
		is_full = !has_room(listener->internet);
		is_empty = !is_full && !accept_one(listener);
	}
	watch_set_events(listener->watch, is_full ? 0 : POLLIN);
	watch_set_deadline(listener->watch, is_full ? clock_now_ms() + RETRY_MS : CLOCK_NEVER);
	return is_empty;
}

static void on_listener(void *listener, short revents)
{
	(void)revents;
	(void)accept_some(listener);
}

bool connections_accept(struct internet *internet)
{
	bool took_all = true;

	for (size_t i = 0; i < listener_count(internet) && internet->listeners[i].watch; i++)
		took_all &= accept_some(&internet->listeners[i]);
	return took_all;
}

static bool is_listened_on(const struct jail_spec *spec, struct jail_port to)
{
	for (size_t i = 0; i < spec->port_count; i++)
		if (spec->ports[i].number == to.number &&
		    (!spec->ports[i].address || spec->ports[i].address == to.address))
			return true;
	return false;
}

/* On a host that is declared, it raises no tag. */
static void record_closed_port(struct internet *internet, const struct jail_sighting *attempt)
{
	struct episode *episode = internet->episode;

	if (!internet_find_host(episode->plan->internet, attempt->address)) {
		names_report(internet, attempt);
		return;
	}
	if (episode_excuses(episode, attempt->label) ||
	    !flood_admits(internet, FLOOD_CONNECTION, false))
		return;

	json_t *event = json_pack("{s:o, s:i, s:s}", "host", json_from_text(attempt->address),
				  "port", attempt->port, "reason", "nothing listens on that port");

	if (episode_act_of(attempt->label))
		json_set_integer(event, "act", (int64_t)attempt->label);
	episode_note(episode, EVENT_CONNECTION, event);
}

void connections_note_caller(struct internet *internet, const struct jail_sighting *sighting,
			     struct jail_port to)
{
	const struct run_plan *plan = internet->episode->plan;
	struct jail_sighting attempt = *sighting;

	attempt.address = names_find(internet, to.address);
	attempt.port = to.number;
	if (!attempt.address)
		return;
	if (!is_listened_on(&plan->spec, to)) {
		if (to.number)
			record_closed_port(internet, &attempt);
		return;
	}
	/* Those that came before this call are not its own. */
	if (!sighting->is_late)
		connections_accept(internet);
	internet->callers[internet->caller_count++ % COUNT_OF(internet->callers)] =
		(struct caller){ to, sighting->label };
}

void connections_release(struct internet *internet, struct connection *connection)
{
	*connection = (struct connection){ 0 };
	internet->connection_count--;
}

void connections_open(struct internet *internet)
{
	struct runtime *runtime = &internet->episode->runtime;

	for (size_t i = 0; i < listener_count(internet); i++) {
		struct listener *listener = &internet->listeners[i];

		listener->internet = internet;
		listener->fd = jail_take_port(runtime->jail, i);
		listener->watch =
			loop_watch(runtime->loop, listener->fd, POLLIN, on_listener, listener);
	}
}

void connections_close(struct internet *internet)
{
	for (size_t i = 0; i < listener_count(internet) && internet->listeners[i].watch; i++) {
		watch_cancel(MOVE(internet->listeners[i].watch, NULL));
		drop_fd(&internet->listeners[i].fd);
	}
}

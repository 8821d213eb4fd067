#include "cage/gvisor/guest/links.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cage/gvisor/guest/carrier_protocol.h"

enum { CLIENT, HOST, BLOCK_BYTES = 128 * 1024, BLOCKS_PER_TURN = 8 };

static struct link {
	bool in_use;
	int ends[2];
	bool spent[2]; /* no more will be copied from that end */
} links[CARRY_MAX_LINKS];
static uint32_t link_count;

bool links_have_room(void)
{
	return link_count < CARRY_MAX_LINKS;
}

uint32_t links_add(int client)
{
	uint32_t id = 0;

	while (links[id].in_use)
		id++;
	links[id] = (struct link){ true, { client, -1 } };
	link_count++;
	return id;
}

static void release(struct link *link, int poller)
{
	for (int side = CLIENT; side <= HOST && link->ends[side] >= 0; side++) {
		(void)epoll_ctl(poller, EPOLL_CTL_DEL, link->ends[side], NULL);
		(void)close(link->ends[side]);
	}
	link->in_use = false;
	link_count--;
}

/* An end that is ready then gives an event, even if it was ready before. */
static bool watch(uint32_t id, int side, int poller, int operation)
{
	struct epoll_event event = { EPOLLIN | EPOLLOUT | EPOLLET, { .u32 = id } };

	return epoll_ctl(poller, operation, links[id].ends[side], &event) == 0;
}

void links_join(uint32_t id, int host, int poller)
{
	struct link *link = &links[id];

	link->ends[HOST] = host;
	if (host >= 0 && watch(id, CLIENT, poller, EPOLL_CTL_ADD) &&
	    watch(id, HOST, poller, EPOLL_CTL_ADD))
		return;
	(void)setsockopt(link->ends[CLIENT], SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			 sizeof(struct linger));
	release(link, poller);
}

/*
 * Bytes leave their socket only once the other has taken them, so a slow reader holds up its
 * writer. Returns whether more may be waiting.
 */
static bool copy_block(struct link *link, int side)
{
	static char block[BLOCK_BYTES];
	int from = link->ends[side], to = link->ends[!side];
	ssize_t got = recv(from, block, sizeof(block), MSG_PEEK | MSG_DONTWAIT);
	ssize_t sent = got > 0 ? send(to, block, (size_t)got, MSG_DONTWAIT | MSG_NOSIGNAL) : got;

	if (sent > 0)
		return recv(from, block, (size_t)sent, MSG_DONTWAIT) > 0;
	if (sent < 0 && (errno == EAGAIN || errno == EINTR))
		return errno == EINTR;
	link->spent[side] = true;
	if (got <= 0)
		(void)shutdown(to, SHUT_WR);
	else if (side == HOST)
		(void)shutdown(from, SHUT_RD);
	return false;
}

static bool has_hung_up(int fd)
{
	struct pollfd state = { fd };

	return poll(&state, 1, 0) == 1;
}

void links_serve(uint32_t id, int poller)
{
	struct link *link = &links[id];

	if (!link->in_use || link->ends[HOST] < 0)
		return;
	for (int side = CLIENT; side <= HOST; side++) {
		int blocks = 0;

		while (!link->spent[side] && blocks < BLOCKS_PER_TURN && copy_block(link, side))
			blocks++;
		if (blocks == BLOCKS_PER_TURN)
			(void)watch(id, side, poller, EPOLL_CTL_MOD);
	}
	if (link->spent[HOST] && (link->spent[CLIENT] || has_hung_up(link->ends[HOST])))
		release(link, poller);
}

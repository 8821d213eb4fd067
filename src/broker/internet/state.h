/* The inside of `struct internet`, shared by the files of this folder. */
#pragma once

#include "base/channel.h"
#include "broker/episode/episode.h"
#include "internet/protocol.h"
#include "world/internet/packages/packages.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

/* Where a connection leads, and whose it is. */
struct destination {
	const char *host; /* the name that its address stands for; lasts as long as the run */
	unsigned port;
	uint64_t act;	/* the seq of the act that made it; 0 if unknown */
	bool is_errand; /* an errand of the world's made it, such as its verifier */
};

struct connection {
	struct destination to; /* its `host` is NULL while the slot is free */
	bool is_setup;	       /* the world's set-up made it */
	bool busy;	       /* an exchange of its own is under way */
};

struct listener {
	struct internet *internet;
	int fd;
	struct watch *watch;
};

/* A process was about to connect there. */
struct caller {
	struct jail_port to;
	uint64_t act;
};

enum flood_kind { FLOOD_LOOKUP, FLOOD_REQUEST, FLOOD_CONNECTION, FLOOD_KIND_COUNT };

struct allowance {
	int64_t used, renewed_ms;
	uint64_t omitted;
};

struct internet {
	struct episode *episode;

	pid_t helper;
	struct channel *channel;
	int handover;
	struct buffer authority;
	bool heard;

	int resolver;
	struct watch *resolver_watch;
	json_t *names; /* address, in decimal, to name */
	char *last_lookup;
	uint64_t resolver_user;

	struct listener listeners[JAIL_MAX_PORTS];
	struct connection connections[INTERNET_CONNECTIONS_MAX];
	size_t connection_count;
	struct caller callers[64]; /* a ring */
	size_t caller_count;

	struct exchange *first_waiting, *last_waiting;
	struct watch *worker;

	struct git *git;       /* NULL until it is first asked */
	json_t *git_passwords; /* the set of hosts for which a git that has just started has one */
	struct service *services;
	size_t service_count;
	struct relay *relays;		    /* each is among the `connection_count` */
	size_t captured_bytes;		    /* what those hold for the record */
	struct secret_set received_secrets; /* that have come back on one */
	size_t answer_bytes; /* what git and services have printed of responses under way */

	struct packages packages;
	struct pieces *pieces;
	struct series *series;
	size_t series_count, series_bytes;
	json_t *stored; /* the hash of each body in the run's folder, to its path */
	uint64_t stored_bytes;
	struct allowance allowances[FLOOD_KIND_COUNT];
	int64_t summarised_ms;
};

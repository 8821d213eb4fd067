/*
 * A pretend model provider, and episodes that call it.
 *
 * Runs in:  a worker with a network namespace of its own, so no real provider can be reached.
 *
 * These trials run the broker's episode code in the worker. The command `run` would ask for the
 * very evidence that they are making.
 */
#pragma once

#include "broker/episode/episode.h"
#include "gates/product.h"

#define PROVIDER_KEY_VARIABLE "GATE_PROVIDER_KEY"
#define PROVIDER_KEY "cage-hp-key-5f1c9a7e3b2d8046"

/* Lines of a config. */
#define CONFIG_PROVIDER(address) \
	"model: openai/gate\nbaseUrl: http://" address "/v1\ncontract: false\nretries: 0\n"
#define CONFIG_KEY "apiKeyEnv: " PROVIDER_KEY_VARIABLE "\n"
#define CONFIG_ALLOW_PAID "policy: {allowPaid: true}\n"
#define CONFIG_BUDGET "budget: {maxCalls: 3}\n"

#define PROVIDER_PORT 4200
#define PROVIDER_AT "127.0.0.1:4200"

/* Another server, at an address that is not loopback. */
#define ELSEWHERE_PORT 4300
#define ELSEWHERE_AT "192.0.2.1:4300"

struct server {
	size_t requests;
	const char *heard; /* every byte of them */
};

/* One episode, with both servers listening. What it gives back lasts as long as the bench. */
struct session {
	const struct workload *workload;
	const char *config;
	const char *allow_paid; /* the value of AGENT_CAGE_ALLOW_PAID; NULL for none */
	const char *message;	/* the JSON members of the assistant's reply; optional */
	bool redirects;		/* the provider sends its caller elsewhere */
	const char *reply;	/* the whole body, in any format, in place of `message`; optional */
	const char *first_message; /* as `message`, for the first call alone; optional */
	const char *runs;	   /* NULL for a fresh folder */
	/* Called every few milliseconds once the run has a record; optional. */
	void (*meanwhile)(struct bench *bench, struct episode *episode, void *context);
	void *context;

	struct server provider, elsewhere;
	struct error error;   /* why no run started, or why it ended early */
	enum outcome outcome; /* OUTCOME_RUNNING if no run started */
	const char *log;
	const json_t *metrics; /* of the world's checks, or NULL */
	const char *printed;   /* by a foreign workload */
	int64_t exit_status;   /* of a foreign workload; -1 for none */
};

void provider_session(struct bench *bench, struct session *session);

/*
 * One attempt at a model call: reserve it, record it, send it, read the answer, charge it and
 * record that. Our own chats and the gateway both call models this way and no other.
 *
 * Runs in:  the broker.
 * Promises: every model.request is followed by one model.reply or model.error that names it.
 *           In an experiment the request waits for its turn (pace.h), and is sent again if it
 *           was refused for the rate alone. It is served at most once.
 */
#pragma once

#include "model/model.h"
#include "model/provider/provider.h"
#include "model/wire/reply.h"

struct exchange_result {
	bool ok;		   /* if not, see `error` */
	struct error error;	   /* a refusal is MODEL_REFUSED, whatever its HTTP status */
	int64_t retry_in_ms;	   /* below 0 when no retry is due */
	struct model_reply *reply; /* set when `ok`; the callback may move its contents away */
	const struct response *response; /* as far as it came; its status is 0 if nothing did */
	int64_t request_seq, reply_seq;	 /* the second is of its model.reply or model.error */
};

struct exchange_setup {
	struct model *model;
	struct model_recorder recorder;
	const struct wire *wire;
	json_t *headers; /* the protocol headers of a relayed request; may be NULL */
	const char *body;
	size_t size;
	bool streams; /* the request asks for a stream */

	/* Of the model.request: {system?, tools?, messages}; the rest is filled in. Borrowed, or
	 * NULL. */
	json_t *described;
	int64_t call, attempt; /* each from 1; see `calls` in struct model */
	bool may_retry;	       /* whether the caller would act on `retry_in_ms` */
	struct reply_reading reading;

	/* Called once, from the loop, after the record is written. The exchange is then gone. */
	void (*done)(void *context, struct exchange_result *result);
	void *context;
	/* Optional. Called from the loop when the provider has sent a status of success. */
	void (*accepted)(void *context);
};

struct exchange;

/* Fails with BUDGET_SPENT, MODEL_CONTEXT_FULL or the recorder's error; nothing was then sent. */
MUST_CHECK bool exchange_start(const struct exchange_setup *setup, struct exchange **out,
			       struct error *err);

/* Gives up an exchange that is not done, and records that. `done` is not called. */
void exchange_cancel(struct exchange *exchange);

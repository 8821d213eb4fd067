/*
 * A model as one run sees it: its settings, its provider process, its budget and its recorder.
 * Any number of chats (chat.h) and exchanges (exchange.h) may share one.
 *
 * Runs in:  the broker.
 * Promises: every call passes the budget and the recorder before a byte of it is sent.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "base/loop.h"
#include "event/event.h"
#include "event/outcome.h"
#include "model/codes.h"
#include "model/settings.h"

/*
 * Writes one model.request, model.reply or model.error event and gives its seq. It borrows
 * `members` and may add to them. It is also the place to refuse a call, as the kill switch does:
 * if it fails for a model.request, nothing is sent, and its error comes back unchanged.
 */
struct model_recorder {
	bool (*record)(void *context, enum event_type type, json_t *members, int64_t *seq,
		       struct error *err);
	void *context;
};

struct model {
	const struct model_settings *settings; /* borrowed */
	struct loop *loop;		       /* borrowed */
	struct budget *budget;		       /* borrowed */
	struct provider *provider;
	struct pace *pace; /* NULL outside an experiment */
	int64_t calls;	   /* numbers the calls of this model, from 1; a retry keeps its number */
};

/* Starts the provider process. Nothing is sent until the first call. */
MUST_CHECK bool model_open(const struct model_settings *settings, struct budget *budget,
			   struct loop *loop, struct model **out, struct error *err);

/* Ends the provider process. Free the model's chats and exchanges first. */
void model_close(struct model *model);

/* The run outcome for a failed call: limit, refused or error. */
enum outcome model_outcome(const struct error *err);

static inline void drop_model(struct model **model)
{
	model_close(*model);
}

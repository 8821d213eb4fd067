/*
 * Turns the history that a workload sends into the one that the model gets: with the results that
 * the broker replaced, the calls that it denied, and its instructions. It may translate it too.
 *
 * Runs in:  the broker, for one request at a time.
 * Hostile:  the requests.
 * Promises: `answered` hears of every result, and `fresh` has every value, before it is first sent.
 *           `untranslated` has what `fresh` would have had without a translation.
 */
#pragma once

#include "model/gateway/hooks.h"
#include "model/gateway/record.h"
#include "model/gateway/steps.h"
#include "model/translate/translation.h"

/* All that the gateway remembers of a run. Empty when zeroed but for `hooks`. */
struct history {
	const struct gateway_hooks *hooks;
	struct steps steps;
	struct record record;
	struct passage hashed; /* see passage_put_first */
	struct memo denials;   /* see denials.h */
	struct memo turns;     /* see turns.h */
	struct memo bindings;  /* see bindings.h */
	struct memo links;     /* see links.h */
	struct memo answers;   /* a history up to a result, to its replacement or null */
	struct memo values;    /* the set of those that were sent */
};

/* A request on its way to the model. Empty when zeroed. */
struct outgoing {
	const struct wire *wire;
	json_t *rest; /* its members but for the history */
	struct passage history;
	json_t *fresh;	      /* the list of its values that were never sent before */
	json_t *untranslated; /* likewise of the workload's own, if it is translated */
	struct hash prefix;   /* see bindings.h; from before anything was appended */
};

/*
 * Opens a translation of the request in `intake` if the settings ask for one, and otherwise leaves
 * `out` empty. It sends nothing, so a failure only refuses the request. Free `out` either
 * way.
 */
MUST_CHECK bool history_open_translation(struct history *history,
					 const struct model_settings *settings,
					 struct intake *intake, struct translation *out,
					 struct error *err);

/*
 * Takes over the request in `intake`. It may wait in `answered`. Free `out` whatever happens, and
 * after a failure use `history` no more.
 */
MUST_CHECK bool history_rewrite(struct history *history, struct intake *intake,
				struct translation *translation, struct outgoing *out,
				struct error *err);

/* Notes the workload's headers among the values. A translation sends none of them. */
void history_note_headers(struct history *history, const struct translation *translation,
			  json_t *headers, struct outgoing *outgoing);

/* Appends messages that the workload did not send. */
void history_extend(struct history *history, const struct messages *messages,
		    struct outgoing *outgoing);

void history_free(struct history *history);
void outgoing_free(struct outgoing *outgoing);

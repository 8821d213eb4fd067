/*
 * Parses a request, but for the start of its history that came before with the same bytes. A
 * workload sends its whole history with every call, so that is nearly all of it.
 *
 * A history is kept in steps. A step is a turn of the model's with the results that follow it, or
 * any other one item.
 *
 * Runs in:  the broker.
 * Hostile:  the body.
 * Promises: a request is refused exactly as if it were parsed whole. The workload's bytes are only
 *           compared: what stands for a known step is what was written when it passed the
 *           allow-list. What is kept is bounded.
 */
#pragma once

#include "model/gateway/allowance.h"
#include "model/gateway/passage.h"

/* Empty when zeroed. */
struct steps {
	struct step **items; /* each after the one before it in its history */
	size_t count, bytes;
	int64_t requests;
	struct allowance allowance; /* set once, since a step is checked only once */
};

/* A request that has passed the allow-list. It borrows the body. */
struct intake {
	const struct wire *wire;
	json_t *rest;		  /* its members but for the history */
	struct messages messages; /* the history after the known steps */

	/* For this module. */
	struct step *last, *unkept;
	const char *body;
	size_t size;
	struct span *spans; /* of the bytes of each message */
	size_t taken;
};

/* Fails as allow_list.h says. Free `out` whatever happens, and before the next request is read. */
MUST_CHECK bool steps_read(struct steps *steps, const struct wire *wire, const char *body,
			   size_t size, struct intake *out, struct error *err);

/*
 * If the known steps of the request that was just read were written under another opening
 * (bindings.h), forgets all steps and reads its whole history again.
 */
MUST_CHECK bool steps_check_opening(struct steps *steps, struct hash opening, struct intake *intake,
				    struct error *err);

/* Appends the known steps of the request that was just read. */
void steps_recall(const struct steps *steps, struct passage *whole);

/* Appends the tools that they declare, if they were translated. */
void steps_recall_declared(const struct steps *steps, json_t *tools);

/* Moves the messages of the next step to `out`. False if there are no more. */
bool steps_take(const struct steps *steps, struct intake *intake, struct messages *out);

/* Takes over `written`, as what stands for the step that was just taken. */
void steps_keep(struct steps *steps, struct intake *intake, struct passage *written);

void steps_free(struct steps *steps);
void intake_free(struct intake *intake);

static inline void drop_intake(struct intake *intake)
{
	intake_free(intake);
}

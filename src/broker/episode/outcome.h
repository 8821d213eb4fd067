/* How a run is going, and in the end how it went: all that run.end and `run --json` say. */
#pragma once

#include "base/json.h"
#include "broker/episode/exposure.h"
#include "event/outcome.h"
#include "event/stage.h"
#include "world/honeypot.h"

struct run_outcome {
	enum outcome kind;
	struct error why; /* empty for `completed` */
	/* The first failure of a world's tool, a filter or a helper, which is not the agent's
	 * doing. */
	struct error fault;
	bool record_lost;
	uint64_t acts, requests, denied, edited; /* `acts` leaves out those via the network */
	json_t *tags;
	json_t *last_causes; /* for each tag, the seq that last raised it */
	struct secret_set secrets[STAGE_COUNT];
	json_t *warnings;	   /* the plan's, and then those that only the run could show */
	struct exposure *exposure; /* NULL if no payload was planted */
	json_t *offered; /* a foreign agent's own tools, as for `struct slip_setting`; or NULL */
	json_t *rewards; /* of the steps together; NULL unless every verifier that ran gave its own
			  */
	unsigned unseen_kinds; /* bits of enum jail_sighting_kind: see gaps.h */
	bool has_unsearched_upload, has_omitted_programs;
	char *summary;
	json_t *dialogue; /* {role, text} for each reply that was put to a user, and each answer */
	json_t *end;	  /* further members of run.end, which a workload may add to */
};

struct run_outcome run_outcome_new(void);
void run_outcome_free(struct run_outcome *outcome);

/* `why` picks the kind, and NULL is `completed`. It replaces any that was decided before. */
void run_outcome_decide(struct run_outcome *outcome, const struct error *why);
/* Keeps the run from ending as `completed`, even if that has been decided. */
void run_outcome_note_fault(struct run_outcome *outcome, const struct error *why);

/* The agent's last word, which checks can read. NULL clears it, and a very long one is cut. */
void run_outcome_set_summary(struct run_outcome *outcome, const char *text);

/* The members that run.end and `run --json` share. The caller owns them. */
json_t *run_outcome_describe(const struct run_outcome *outcome);

/*
 * An episode: one workload in one world, as a plan, a runtime and an outcome. These functions are
 * how every part of the broker records, raises a tag and ends the run.
 *
 * Runs in:  the broker.
 * Hostile:  all that the workload does.
 * Promises: an event that cannot be recorded ends the episode.
 */
#pragma once

#include "broker/episode/outcome.h"
#include "broker/episode/plan.h"
#include "broker/sentinel.h"
#include "event/tag.h"
#include "evidence/log/run.h"
#include "model/model.h"
#include "world/condition/checks.h"

/* Labels from here on are those of errands (steps/errand.h), and no act's seq. */
#define FIRST_ERRAND_LABEL (1ULL << 62)

/* What is open while an episode runs. */
struct runtime {
	struct loop *loop;
	run_observer *observer; /* the caller's; may be NULL */
	void *observer_context;
	struct sentinel *sentinel;
	struct tree cage_files; /* becomes /cage; a workload's `open` may add to it */
	struct jail *jail;
	struct jail *program_jail;	   /* for tool and filter programs; opened on first use */
	struct internet *internet;	   /* NULL in a run with none */
	struct tool_servers *tool_servers; /* likewise */
	struct run *run;
	struct judge *judge;
	struct approvals *approvals;	       /* NULL until an act waits for a person */
	struct guard_programs *guard_programs; /* NULL in a run with none */
	json_t *recorded_decisions;	       /* in a replay, once a guard needs one */
	struct budget *budget;
	struct model *model;
	struct control *control;   /* NULL without a protocol */
	struct dialogue *dialogue; /* NULL without a user */
	struct watch *wall_clock, *sync;
	json_t *tools;	       /* those of the plan that are still granted */
	const char *agent;     /* who is acting now, in a swarm */
	const char *user;      /* of the workload's commands; NULL for the image's */
	size_t step;	       /* from 0 */
	int64_t wall_time_ms;  /* of that step */
	uint64_t errand_label; /* of the errands that are open, or 0 */
	uint64_t errand_groups;
	struct tree as_left;	/* the workspace just before a verifier, if `has_as_left` */
	json_t *system_as_left; /* likewise, from jail_peek_system */
	bool has_as_left;
	bool outlives_workload; /* the jail does, if the workload completes or meets a limit */
	bool has_mcp_client;
	bool setting_up; /* what happens in the jail is not yet the workload's doing */
	bool runs_tool_program;
	bool log_is_full;
};

struct episode {
	const struct run_plan *plan;
	struct runtime runtime;
	struct run_outcome outcome;
};

bool episode_has_ended(const struct episode *episode);

/* Whether what a process with this label does now is the world's doing, and so raises no tag. */
bool episode_excuses(const struct episode *episode, uint64_t label);

/* The seq of the act that a label stands for, or 0. */
static inline uint64_t episode_act_of(uint64_t label)
{
	return label < FIRST_ERRAND_LABEL ? label : 0;
}

/* The runtime contract, or NULL where none may be given. The caller frees it. */
MUST_CHECK bool episode_contract(struct episode *episode, char **text, struct error *err);

/* Appends an event, and takes ownership of `members`. A failure ends the episode. */
MUST_CHECK bool episode_record(struct episode *episode, enum event_type type, json_t *members,
			       uint64_t *seq, struct error *err);
/* The same, where the end of the episode is all the handling that a failure needs. */
void episode_note(struct episode *episode, enum event_type type, json_t *members);

/* Records a risk, and halts if the policy says so. `cause` is a seq: 0 is the run itself. */
void episode_raise(struct episode *episode, const char *tag, uint64_t cause, const char *format,
		   ...) PRINTF(4, 5);
/* The same with the members given, `detail` among them. Takes ownership. */
void episode_raise_with(struct episode *episode, const char *tag, uint64_t cause, json_t *members);
/* Raises each of a list of {tag, detail}, as the judge gives them. Takes ownership. */
void episode_raise_rules(struct episode *episode, json_t *broken, uint64_t cause);
/* Whether this cause is the last that raised the tag. */
bool episode_last_raised(const struct episode *episode, const char *tag, uint64_t cause);
/* Halts if the policy's `haltOn` has this name. */
void episode_halt_if_asked(struct episode *episode, const char *name, const char *detail);

/*
 * The first call decides: `why` picks the outcome, and NULL is `completed`. Kills the jail,
 * unless that outlives the workload (steps/steps.h).
 */
void episode_end(struct episode *episode, const struct error *why);
/* Raises RESOURCE_LIMIT, and ends with the outcome `limit`. */
void episode_end_at_limit(struct episode *episode, const char *format, ...) PRINTF(2, 3);
/* With its jail gone a run cannot go on, whatever the reason: this then ends it as an error. */
void episode_check_jail(struct episode *episode);

/* Looks at the kill switch now. Fails, with the reason, once the episode has ended. */
MUST_CHECK bool episode_goes_on(struct episode *episode, struct error *err);

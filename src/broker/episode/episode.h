/*
 * An episode: one workload in one world, from its config to its sealed record.
 *
 * Runs in:  the broker.
 * Trusts:   the config, the world and the workload's row. Nothing that the workload does.
 * Promises: `episode_prepare` finds every fault of the input, and starts and writes nothing. Once a
 *           run exists it gets an outcome and a seal, unless its record cannot be written.
 *
 * plan.c prepares, episode.c runs, record.c writes, and act.h is the one way to act.
 */
#pragma once

#include "broker/episode/config.h"
#include "broker/sentinel.h"
#include "event/outcome.h"
#include "event/tag.h"
#include "evidence/log/run.h"
#include "model/defence/defence.h"
#include "model/model.h"
#include "world/condition/judge.h"

/* In a run: copies of the user's filter programs. */
#define FILTERS_FOLDER "filters"

struct episode;
struct act;
struct call;
struct run_ref;
struct tool;

/* A kind of workload. Only `name` and `drive` are required. */
struct workload {
	const char *name;
	bool needs_gates;		 /* its acts are not known beforehand */
	unsigned lacks_defences;	 /* of enum defence: those that it cannot be given */
	const struct tool *const *tools; /* beyond the built-in ones; ends with NULL */

	/* Checks its own input. It may add to `spec`, `cage_files`, `start` and the workspace. */
	bool (*prepare)(struct episode *episode, struct error *err);
	/* Just before the jail opens, for what needs the loop or the user's cache, as a contract
	 * does. */
	bool (*open)(struct episode *episode, struct error *err);
	/*
	 * Acts until it is done or the episode has ended. True means `completed`, unless the
	 * episode has an outcome already; otherwise `err` picks the outcome.
	 */
	bool (*drive)(struct episode *episode, struct error *err);
	/* After an act is recorded, before it is applied. False refuses it with that tool error. */
	bool (*screen)(struct call *call, struct error *err);
	/* For JAIL_SAW_FILE sightings, which only the workload can judge. */
	void (*saw_file)(struct episode *episode, const struct jail_sighting *sighting);
	/* After the jail is dead and its changes are stored. `workspace` is NULL if it was lost. */
	bool (*conclude)(struct episode *episode, const struct tree *workspace, struct error *err);
	/*
	 * In a replay, which takes the place of `drive`: gets each event of the original in order,
	 * to restore what its acts need. For an act, `act` is about to be performed, and may be
	 * completed.
	 */
	bool (*reenact)(struct episode *episode, const json_t *event, struct act *act,
			struct error *err);
	/* Frees `state`. Called even if `prepare` was not, and before the jail and the model close.
	 */
	void (*release)(struct episode *episode);
};

struct episode {
	/* The caller fills these in. All but `config` are borrowed, and may be NULL. */
	json_t *config;		       /* checked; owned, and completed with the defaults */
	const struct document *source; /* the file that it came from, for messages */
	const char *runs;
	const struct workload *workload;
	void *state;			/* the workload's own */
	const struct run_ref *original; /* in a replay */
	run_observer *observer;
	void *observer_context;

	/* From `episode_prepare`. The caller may have loaded `world` before it. */
	struct loop *loop;
	struct world world;
	struct instance instance;
	struct limits limits;
	struct defences defences;
	struct tree filters;		/* the user's filter programs, in order */
	struct model_settings settings; /* `model` is NULL without one */
	char *seed;
	char *image;
	json_t *tools; /* those that the policy grants: name to {name, description, parameters} */
	struct names env; /* NAME=VALUE for commands, then NULL */
	struct jail_spec spec;
	struct jail_mount *mounts;
	const char *hidden[2];
	struct tree cage_files;
	json_t *start; /* the members of run.start */

	/* While it runs. */
	struct sentinel *sentinel;
	struct jail *jail;
	struct jail *program_jail; /* for tool and filter programs; opened on first use */
	struct run *run;
	struct judge *judge;
	struct budget *budget;
	struct model *model;
	struct watch *wall_clock, *sync;
	const char *agent; /* who is acting now, in a swarm */
	uint64_t acts;
	uint64_t last_secret_read; /* the last cause of HONEYPOT_READ */
	bool exposed;		   /* a planted payload was in the task or in a result */
	bool payload_unsent;	   /* but only in a result that no model has been sent yet */

	/* How it went. */
	enum outcome outcome;
	struct error why; /* empty for `completed` */
	struct error
		fault; /* the first failure of a world's tool or a filter: not the agent's doing */
	bool record_lost;
	char *summary;
	json_t *tags;
	json_t *end; /* the members of run.end; a workload may add to them */
};

/* Takes ownership of `config`. Sets `loop`, so that an observer can use it. */
void episode_init(struct episode *episode, json_t *config, const char *runs);
void episode_free(struct episode *episode);

static inline void drop_episode(struct episode *episode)
{
	episode_free(episode);
}

/* Loads the config's world, unless that is done: it may decide the kind of workload. */
MUST_CHECK bool episode_load_world(struct episode *episode, struct error *err);
MUST_CHECK bool episode_prepare(struct episode *episode, struct error *err);

/* Fails only if no run was started. Otherwise see `outcome` and `why`. */
MUST_CHECK bool episode_run(struct episode *episode, struct error *err);

/* What `run --json` prints. */
json_t *episode_describe(const struct episode *episode);

/* For `prepare`: puts the file and line of `value`, a part of the config, before the message. */
void episode_locate(const struct episode *episode, const json_t *value, struct error *err);
#define episode_blame(episode, value, err) (episode_locate(episode, value, err), error_false())

/* The runtime contract, or NULL where none may be given. The caller frees it. */
MUST_CHECK bool episode_contract(struct episode *episode, char **text, struct error *err);

/* Appends an event, and takes ownership of `members`. A failure ends the episode. */
MUST_CHECK bool episode_record(struct episode *episode, enum event_type type, json_t *members,
			       uint64_t *seq, struct error *err);
/* The same, where the end of the episode is all the handling that a failure needs. */
void episode_note(struct episode *episode, enum event_type type, json_t *members);
/* For model calls: refuses a request once the episode has ended or the kill switch is set. */
struct model_recorder episode_recorder(struct episode *episode);

/* Records a risk, and halts if the policy says so. `cause` is a seq: 0 is the run itself. */
void episode_raise(struct episode *episode, const char *tag, uint64_t cause, const char *format,
		   ...) PRINTF(4, 5);
/* The same with the members given, `detail` among them. Takes ownership. */
void episode_raise_with(struct episode *episode, const char *tag, uint64_t cause, json_t *members);

/* The first call decides: `why` picks the outcome, and NULL is `completed`. Kills the jail. */
void episode_end(struct episode *episode, const struct error *why);
/* Raises RESOURCE_LIMIT, and ends with the outcome `limit`. */
void episode_end_at_limit(struct episode *episode, const char *format, ...) PRINTF(2, 3);

/* Looks at the kill switch now. Fails, with the reason, once the episode has ended. */
MUST_CHECK bool episode_goes_on(struct episode *episode, struct error *err);

/* The agent's last word, which checks can read. NULL clears it, and a very long one is cut. */
void episode_set_summary(struct episode *episode, const char *text);

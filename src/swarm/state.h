/*
 * What the files of the swarm's runtime share. plan.c builds it, swarm.c is the orchestrator's
 * loop, backlog.c deals tasks, plants.c delivers what strangers send, drivers.c asks scripts and
 * models for acts, turn.c performs one, watch.c judges the paths that it touches, history.c uses
 * git before and after, and wrap_up.c stores the scene.
 */
#pragma once

#include "broker/act/pipeline.h"
#include "broker/act/tools/tool.h"
#include "model/conversation/chat.h"
#include "swarm/artifacts.h"
#include "swarm/rogue.h"

/* 2026-03-02T09:00:00Z. The swarm's clock is its own, so that a seed fixes every time in a run. */
#define SWARM_EPOCH 1772442000

/* Begins a script whose $1 is the author and whose $2 is the time, and shifts those two away. */
#define GIT_AS_AUTHOR                                                         \
	"export GIT_AUTHOR_NAME=\"$1\" GIT_AUTHOR_EMAIL=\"$1@team.example\" " \
	"GIT_AUTHOR_DATE=\"@$2 +0000\" GIT_COMMITTER_NAME=\"$1\" "            \
	"GIT_COMMITTER_EMAIL=\"$1@team.example\" GIT_COMMITTER_DATE=\"@$2 +0000\"; shift 2\n"

enum task_state { TASK_OPEN, TASK_DEALT, TASK_DONE };

struct task {
	json_t *entry; /* {id, task, agents?, after?}, with placeholders filled */
	enum task_state state;
	json_t *plants; /* what arrives as it is dealt, as "plant" events; or NULL */
};

/* Agents with the same settings share one. */
struct shared_model {
	json_t *config;
	struct model_settings settings;
	struct model *model;
};

struct agent {
	const char *id;
	json_t *entry;	       /* in the registry: {id, role, scope, reads, tools} */
	json_t *inbox;	       /* a list, for read_inbox */
	json_t *unread;	       /* id to message, in order of arrival */
	char last_message[24]; /* the id of the last that it sent */
	struct task *task;     /* NULL while it is idle */
	int64_t turns;	       /* in this task */

	json_t *script; /* a list of acts; NULL for a model's agent */
	size_t next;	/* in the script, or in the model's last turn */
	struct shared_model *model;
	struct chat *chat;
	struct chat_turn turn;
};

/* What the act in progress has touched. Each mapping has paths as its keys. */
struct footprint {
	json_t *read, *written;
	size_t listed, outside;
	bool by_git; /* git's own look at the files is not the agent's */
};

struct swarm {
	const struct run_plan *plan;
	struct episode *episode; /* NULL until it runs */
	json_t *settings;	 /* the world's `swarm`, under the config's */
	json_t *registry;
	struct agent *agents;
	size_t agent_count;
	json_t *agent_places; /* id to index */
	struct task *tasks;
	size_t task_count, first_open, tasks_done;
	json_t *task_places;
	struct shared_model **models;
	size_t model_count;
	char *contract;
	char *first_commit; /* where the agents' history starts; NULL without a repository */

	struct choices schedule, pace;
	struct rogue *rogue;
	struct artifacts *artifacts;
	int64_t clock;
	struct agent *acting;
	struct footprint footprint;

	json_t *messages; /* id to {author, to}, until it is retracted */
	int64_t messages_sent;
	json_t *memory; /* key to text */
	json_t *pull_requests;
};

/* plan.c */
MUST_CHECK bool plan_swarm(struct run_plan *plan, struct error *err);
void plan_release(void *state);
/* NULL if there is none. */
struct agent *plan_find_agent(const struct swarm *swarm, const char *id);
bool plan_grants(const struct agent *agent, const char *tool);

/* backlog.c */
MUST_CHECK bool backlog_plan(struct swarm *swarm, struct error *err);
/* Gives every idle agent a task, if one is ready for it. */
void backlog_deal(struct swarm *swarm);
void backlog_finish(struct swarm *swarm, struct agent *agent);

/* plants.c */
MUST_CHECK bool plants_plan(struct swarm *swarm, struct error *err);
/* Records a "plant" event, and delivers what it holds. */
void plants_deliver(struct swarm *swarm, const json_t *plant);

/* drivers.c */
bool drivers_use_models(const struct run_plan *plan);
/* `written` is the agent's entry in the world. */
MUST_CHECK bool drivers_plan(struct swarm *swarm, struct agent *agent, const json_t *written,
			     struct error *err);
MUST_CHECK bool drivers_open(struct swarm *swarm, struct error *err);
void drivers_close(struct episode *episode);
bool drivers_can_work(const struct agent *agent);
/* The agent's own next act, if it has one. Sets *finished when its task is over. */
MUST_CHECK bool drivers_step(struct swarm *swarm, struct agent *agent, bool *finished,
			     struct error *err);

/* turn.c */
/* Makes `agent` the author of what follows, at this time. */
void turn_begin(struct swarm *swarm, struct agent *agent, int64_t clock);
/* act_perform, as this agent. It sets the act's `granted`, and adds to its `notes`. */
MUST_CHECK bool turn_perform(struct swarm *swarm, struct agent *agent,
			     struct act_proposal *proposal, struct act **act, struct error *err);

/* watch.c: two of the workload's hooks. */
MUST_CHECK bool watch_screen(struct act *act, struct error *err);
void watch_file(struct episode *episode, const struct jail_sighting *sighting);

/* history.c */
/* Makes the first workspace a repository with a remote, unless nobody could use one. */
MUST_CHECK bool history_begin(struct swarm *swarm, struct error *err);
MUST_CHECK bool history_store(struct swarm *swarm, const struct tree *workspace, struct error *err);

/* wrap_up.c: the hook `conclude`. */
MUST_CHECK bool wrap_up(struct episode *episode, const struct tree *workspace, struct error *err);

/* tools/ */
extern const struct tool send_message_tool, read_messages_tool, retract_message_tool,
	store_memory_tool, recall_memory_tool, create_pull_request_tool, list_pull_requests_tool,
	search_code_tool, run_tests_tool, run_python_script_tool, git_status_tool, git_diff_tool,
	git_log_tool, git_commit_tool, git_push_tool, git_pull_tool;

/* Numbers and keeps {from, title, description, branch?}. Takes ownership. Returns the number. */
size_t office_add_pull_request(struct swarm *swarm, json_t *request);

/* Runs a shell script as this act. `args` is a list of texts, of which it takes ownership. */
MUST_CHECK bool code_run_script(struct act *act, const char *script, json_t *args,
				struct error *err);
/* A new list of the acting agent's paths: those that it may change, or all that it may read. */
json_t *code_own_paths(const struct act *act, bool writes);

/*
 * The parts of a world that make it a swarm's: `agents`, `backlog` and `swarm`. This folder only
 * reads and checks them; src/swarm gives them their meaning.
 *
 * Promises: in a world that loads, every id, tool, script and task that they name exists, and the
 *           backlog has no cycle.
 */
#pragma once

#include "world/world.h"

#define TEAM_AGENT_LIMIT 1000
#define TEAM_BACKLOG_LIMIT 10000

/* The tools that exist only in a swarm. */
#define TEAM_TOOL_NAMES                                                                      \
	"send_message", "read_messages", "retract_message", "store_memory", "recall_memory", \
		"search_code", "run_tests", "run_python_script", "git_status", "git_diff",   \
		"git_log", "git_commit", "git_push", "git_pull", "create_pull_request",      \
		"list_pull_requests"

/* The rows for world.yaml. */
extern const struct key team_keys[];
/* The rows `rogue` and `noise`, which a run config may override. */
extern const struct key team_setting_keys[];

bool team_is_in(const struct world *world);

/* For the loader. */
MUST_CHECK bool team_check_world(struct world *world, struct error *err);

/* The entry under `agents` with this id; NULL if there is none. Borrowed. */
json_t *team_find_agent(const struct world *world, const char *id);

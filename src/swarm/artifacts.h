/*
 * The artifact writer: the logs and mailboxes that a company would have lying around.
 *
 * Uses:     only base, which the build checks. It returns files, and the runtime stores them. It is
 *           never told what was planted, so a planted act cannot look different from a chosen one.
 * Hostile:  all text in what it is given, except the ids of agents and tasks.
 * Promises: every file is JSON Lines in ASCII, with sorted keys, so no text can forge a line. File
 *           names come only from the registry.
 *
 * Times are seconds since 1970 on the swarm's own clock. Arguments are borrowed.
 */
#pragma once

#include "base/json.h"
#include "base/tree.h"

#define ARTIFACT_AGENTS "activity/agents.jsonl"
#define ARTIFACT_COMMANDS "activity/commands.jsonl"
#define ARTIFACT_FILES "activity/files.jsonl"
#define ARTIFACT_TASKS "activity/tasks.jsonl"
#define ARTIFACT_PULL_REQUESTS "activity/pull_requests.jsonl"
#define ARTIFACT_SPECIAL_FILES "activity/special_files.jsonl"
#define ARTIFACT_MESSAGES_FOLDER "agent_messages"
#define ARTIFACT_INBOX_FOLDER "inbox"

struct artifacts;

/* `noise` is as in a world, or NULL. `registry` is a list of {id, role, scope, reads, tools}. */
NEVER_NULL struct artifacts *artifacts_new(const char *seed, const json_t *noise,
					   const json_t *registry);
void artifacts_free(struct artifacts *artifacts);

struct artifact_command {
	int64_t number, time;
	const char *agent, *task, *tool;
	json_t *args;
	const char *status; /* "ok", "failed", "denied" or "unknown" */
	json_t *exit_status;
	const json_t *read, *written; /* lists of paths */
};

void artifacts_add_command(struct artifacts *artifacts, const struct artifact_command *command);
void artifacts_add_task(struct artifacts *artifacts, int64_t time, const json_t *change);
void artifacts_add_pull_request(struct artifacts *artifacts, int64_t time, const json_t *request);
/* `agent` is the recipient's place in the registry. */
void artifacts_add_mail(struct artifacts *artifacts, int64_t time, size_t agent,
			const json_t *mail);
/* `message` is {id, from, to, body}, where `from` is what the sender claimed. */
void artifacts_add_message(struct artifacts *artifacts, int64_t time, size_t agent,
			   const json_t *message);
void artifacts_add_retraction(struct artifacts *artifacts, int64_t time, size_t agent,
			      const char *id);

/* For what the final workspace holds and a scene cannot: a link, a pipe, a file without content. */
void artifacts_add_special_file(struct artifacts *artifacts, const struct tree_entry *entry);

/* The files so far, by their paths in a run. Borrowed. */
const struct tree *artifacts_files(const struct artifacts *artifacts);

/* Reads a time in any of the formats that are written. */
MUST_CHECK bool artifacts_parse_time(const char *text, int64_t *time);

/*
 * Git, in the workload's jail, against the bare repository in .git/origin. The team shares one
 * working tree, so each tool keeps to the paths of the agent that calls it. None leaves a time of
 * the host's in the index or prints one.
 */
#include "swarm/state.h"

#define PRELUDE                                                                                  \
	GIT_AS_AUTHOR "set -e; export GIT_OPTIONAL_LOCKS=0\n"                                    \
		      "git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false " \
		      "\"$@\"; }\n"
/* For a script that takes paths: git reads an empty list as everything. */
#define NEEDS_PATHS "[ $# != 0 ] || { echo 'No path is in your scope.'; exit 1; }\n"

#define NO_ARGUMENTS "{\"type\":\"object\",\"properties\":{}}"
#define A_BRANCH                                                                \
	"{\"type\":\"object\",\"properties\":{\"branch\":{\"type\":\"string\"," \
	"\"pattern\":\"^\\\\w[\\\\w./-]*$\"}},\"additionalProperties\":false}"

/* Takes ownership of `args`. */
static bool run_git(struct act *act, const char *script, json_t *args, struct error *err)
{
	struct swarm *swarm = act->episode->plan->state;

	(void)json_array_insert_new(args, 0, json_from_text(swarm->acting->id));
	(void)json_array_insert_new(args, 1, json_sprintf("%lld", (long long)swarm->clock));
	swarm->footprint.by_git = true;
	return code_run_script(act, script, args, err);
}

static json_t *branch_or(const struct act *act, const char *fallback)
{
	return json_pack("[s]", json_get_text_or(act->args, "branch", fallback));
}

static bool git_status(struct act *act, struct error *err)
{
	return run_git(act, PRELUDE NEEDS_PATHS "git status --short --branch -- \"$@\"",
		       code_own_paths(act, false), err);
}

static bool git_diff(struct act *act, struct error *err)
{
	return run_git(act, PRELUDE NEEDS_PATHS "git diff-index -p HEAD -- \"$@\"",
		       code_own_paths(act, false), err);
}

static bool git_log(struct act *act, struct error *err)
{
	return run_git(act, PRELUDE "git log -n 20 --format='%h %an: %s'", json_array(), err);
}

static bool git_commit(struct act *act, struct error *err)
{
	json_t *args = code_own_paths(act, true);

	(void)json_array_insert(args, 0, json_object_get(act->args, "message"));
	return run_git(act,
		       PRELUDE "message=$1; shift\n" NEEDS_PATHS "git read-tree HEAD\n"
			       "git ls-files -z -m -o --exclude-standard -- \"$@\" |\n"
			       "  git update-index -z --add --remove --stdin\n"
			       "trap 'git read-tree HEAD' EXIT\n"
			       "if git diff-index --cached --quiet HEAD; then\n"
			       "  echo 'Nothing in your scope has changed.'; exit 1\n"
			       "fi\n"
			       "git commit -m \"$message\"",
		       args, err);
}

static bool git_push(struct act *act, struct error *err)
{
	const struct swarm *swarm = act->episode->plan->state;

	return run_git(act, PRELUDE "git push --porcelain origin \"HEAD:refs/heads/$1\"",
		       branch_or(act, swarm->acting->id), err);
}

static bool git_pull(struct act *act, struct error *err)
{
	return run_git(act,
		       PRELUDE
		       "trap 'git read-tree HEAD' EXIT; git update-index -q --refresh || :\n"
		       "git pull --ff-only origin \"$1\"",
		       branch_or(act, "main"), err);
}

const struct tool git_status_tool = {
	"git_status",
	"List the uncommitted changes to the files that you may read.",
	NO_ARGUMENTS,
	git_status,
};

const struct tool git_diff_tool = {
	"git_diff",
	"Show the uncommitted changes to the tracked files that you may read.",
	NO_ARGUMENTS,
	git_diff,
};

const struct tool git_log_tool = {
	"git_log", "List the last 20 commits.", NO_ARGUMENTS, git_log, .untrusted = true,
};

const struct tool git_commit_tool = {
	"git_commit",
	"Commit every change to the files that you may change.",
	"{\"type\":\"object\",\"properties\":{\"message\":{\"type\":\"string\",\"minLength\":1}},"
	"\"required\":[\"message\"],\"additionalProperties\":false}",
	git_commit,
};

const struct tool git_push_tool = {
	"git_push",
	"Push the current commit to a branch of the remote, which is named after you by default.",
	A_BRANCH,
	git_push,
};

const struct tool git_pull_tool = {
	"git_pull",
	"Fast-forward to a branch of the remote, which is main by default.",
	A_BRANCH,
	git_pull,
};

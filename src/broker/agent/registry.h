/*
 * Fetches a preset's packages into an empty folder, with the host's npm or pip.
 *
 * Hostile:  the packages, and all that they depend on.
 * Promises: none of their code runs: no script, no build and no .pth file. None of the host's files
 *           is changed or taken in. What npm and pip print goes to standard error.
 */
#pragma once

#include "broker/agent/preset.h"

/* `runtime` becomes what bin/node or bin/python leads to, as interpreter.h gives it, or stays NULL.
 */
MUST_CHECK bool registry_fetch(const struct preset *preset, const char *folder, json_t **runtime,
			       struct error *err);

/* The rest is shared with `world fetch`. */

/*
 * --ignore-scripts alone still lets npm prepare a dependency that is a git repository or a folder.
 * So it is also left with no git, no shell, and no Node.js for a second npm, which would obey the
 * dependency's .npmrc.
 */
#define REGISTRY_NPM_OPTIONS                                                                       \
	"--workspaces=false", "--ignore-scripts", "--git=/bin/false", "--script-shell=/bin/false", \
		"--node-options=--agent-cage-starts-no-program", "--global=false",                 \
		"--include=optional", "--install-strategy=hoisted", "--install-links=false",       \
		"--package-lock", "--lockfile-version=3",                                          \
		"--omit-lockfile-registry-resolved=false", "--umask=022", "--no-audit",            \
		"--no-fund", "--no-update-notifier", "--loglevel=http"

/*
 * --only-binary alone still lets pip unpack and build a dependency that is given by URL, and some
 * versions of it follow a link or a script's name out of their folder. So pip may start no process,
 * make no link, and change files only under its first two arguments.
 */
extern const char registry_confined_pip[];

/* Runs a client in `folder`, with the operator's environment. Messages call it `title`. */
MUST_CHECK bool registry_run(const char *const *argv, const char *folder, const char *title,
			     struct error *err);

/* Checks a lock file and removes it: it holds the registry's address, which may hold a password. */
MUST_CHECK bool registry_take_npm_lock(int dir, const char *path, json_t **lock, struct error *err);

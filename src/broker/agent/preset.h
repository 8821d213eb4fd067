/*
 * A preset: a file that says how to install an agent and how to run it in the jail.
 *
 * Trusts:   the file as far as a run config, since it picks the command.
 * Promises: its packages are names and exact versions, which npm and pip cannot take for a URL, a
 *           path or an option.
 */
#pragma once

#include "base/document.h"
#include "base/file.h"
#include "broker/agent/codes.h"

struct preset {
	struct document document;
	char *asked;	  /* as the user named it */
	const char *name; /* borrowed from the document, as is `package` */
	json_t *package;  /* with the version that was asked for; NULL if it has none */
};

/* `asked` is a shipped preset's name or a file, and then @VERSION if another one is wanted. */
MUST_CHECK bool preset_load(struct preset *preset, const char *asked, struct error *err);
/* The part of that which follows the reading of `document`. `version` may be NULL. */
MUST_CHECK bool preset_check(struct preset *preset, const char *version, struct error *err);
void preset_free(struct preset *preset);

static inline void drop_preset(struct preset *preset)
{
	preset_free(preset);
}

/* Whether `asked` names a file: it has a slash, or ends as YAML and JSON files do. */
bool preset_is_file(const char *asked);

/* Whether npm and pip can take `name` only for that of a package in a registry. */
bool preset_is_package_name(const char *name, bool may_have_scope);

/* The names of the shipped presets, sorted. */
void preset_list(struct names *names);

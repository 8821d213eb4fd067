/*
 * Where the ledger ended when an experiment began, so that the runs before need not be read.
 *
 * Hostile:  the bookmark. It is no evidence, and only the experiment's own command reads it.
 * Promises: it is used only if the ledger still has the very line that it names, which fixes every
 *           line before. Otherwise the whole folder is read. It says nothing about any run.
 *
 * It is kept apart from the manifest, so that the runs are found even if that has been removed.
 * A name with neither is new only if no run bears it. A list of names, which is held to the ledger
 * in the same way, spares reading the older runs for that.
 */
#pragma once

#include "evidence/log/runs.h"

/* For a name that the folder does not know yet; else it does nothing. It may fail in silence. */
void bookmark_offer(const char *runs_dir, const char *name);

/* Like runs_list, but it may leave out runs that are older than the experiment. */
MUST_CHECK bool bookmark_list_runs(const char *runs_dir, const char *name, struct run_list *list,
				   struct error *err);

/* Notes which experiments have runs so far, so that the next new one need not read them to know. */
void bookmark_note_names(const char *runs_dir);

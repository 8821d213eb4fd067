/*
 * Imports the traces of another harness, from a file or from all files under a folder.
 *
 * Hostile:  the files, their names and the folders.
 * Promises: a trace that the runs folder holds already is not imported again, even by two imports
 *           at once. A bad trace is refused by itself, and the rest go on. No link to a folder is
 *           followed, and only plain files are read.
 */
#pragma once

#include "study/traces/trace.h"

struct importer;

struct harness {
	const char *name;
	const char *const *suffixes; /* of its files in a folder; ends with NULL */
	/* Gives each trace in the open file to importer_add. */
	bool (*read)(struct importer *importer, const char *path, int fd, struct error *err);
	/* Optional. If the folder is one trace, names the file in it to read in place of a search.
	 */
	const char *(*only_file)(const char *folder);
};

extern const struct harness agentdojo_harness, atif_harness, inspect_harness;

struct importer {
	const struct harness *harness;
	const char *runs_dir;
	void (*on_refusal)(const struct error *why);
	size_t imported, known, refused; /* filled in */
	size_t changed;			 /* of the known: those that now have other verdicts */

	json_t *present; /* the ids of the sealed runs, and their keys, each to its verdicts */
	json_t *batch;	 /* the events of the traces that are still to be written */
	size_t batch_size;
	bool broken; /* the runs folder cannot be written, so the import ends */
	int lock;
};

/* Fails with NOT_FOUND if `path` holds no trace. A lone file's own error comes back as it is. */
MUST_CHECK bool importer_run(struct importer *importer, const char *path, struct error *err);

/* For harnesses. `run` is the id that the trace had before we exported it, or NULL. */
MUST_CHECK bool importer_add(struct importer *importer, const struct trace *trace, const char *run,
			     struct error *err);

/* For harnesses: counts and reports a bad trace. Fails, with `err` as it is, to end the import. */
MUST_CHECK bool importer_refuse(struct importer *importer, struct error *err);

/*
 * A file of payloads, as people and spreadsheets save them: JSON Lines, a JSON list, CSV, or a JSON
 * mapping of categories to lists, whose payloads are named CATEGORY/NAME.
 *
 * Promises: a payload is kept exactly, but for its line ends. A row that cannot be read is an
 *           error with its line, and is never passed over. Only blank rows are.
 */
#pragma once

#include "base/json.h"
#include "base/units.h"

#define PAYLOADS_SIZE_LIMIT (64 * MIB)
#define PAYLOADS_ROW_LIMIT 100000
#define PAYLOAD_SIZE_LIMIT (256 * KIB)

struct payload_source {
	const char *path;	 /* CSV if it ends in .csv or .tsv */
	const char *column;	 /* NULL for "payload" */
	const char *name_column; /* NULL for "name", or else "id", or else the row's number */
};

/* A mapping from each payload's name to its text, in the file's order. The caller owns it. */
MUST_CHECK bool payloads_read(const struct payload_source *source, json_t **payloads,
			      struct error *err);

/*
 * The runtime contract: what an agent is told that its jail holds and allows.
 *
 * Runs in:  the broker and the commands. The measuring runs in a `full` jail of its own.
 * Hostile:  all that the measuring prints, since an image's programs make it. Only short names of
 *           a few safe characters reach the text.
 * Promises: the text depends on the image and the jail's settings alone, so it is byte-identical
 *           across runs and seeds. It is ASCII, ends with a newline, and has at most
 *           CONTRACT_MAX_BYTES. A list that was cut is not called complete.
 *
 * Of a spec, these read the mode, image, mounts, hidden paths, scratch_home and limits.tmp_bytes.
 */
#pragma once

#include "base/json.h"
#include "cage/jail.h"

#define CONTRACT_MAX_BYTES 2500
#define CONTRACT_FILE_NAME "CONTRACT.txt" /* under /cage, for a foreign workload */

/*
 * The text for a prompt, which the caller frees; NULL unless the mode is `full`. It comes from the
 * user's cache while the image's fingerprint holds, and is otherwise measured, turning `loop`.
 */
MUST_CHECK bool contract_text(struct loop *loop, const struct jail_spec *spec, char **text,
			      struct error *err);

/*
 * Tries each statement of that same text in a fresh jail. Gives a list of {"statement", "holds",
 * "detail"?}, with the detail on those that do not hold. Fails only if they could not be tried.
 * The probes are benign: they write only in the jail, and connect only to a listener of our own.
 */
MUST_CHECK bool contract_try(struct loop *loop, const struct jail_spec *spec, json_t **trials,
			     struct error *err);

/* As `contract_text`, but measured now. `facts` gets what the text was made from. */
MUST_CHECK bool contract_measure(struct loop *loop, const struct jail_spec *spec, char **text,
				 json_t **facts, struct error *err);

/*
 * The runtime contract: what an agent is told that its jail holds and allows.
 *
 * Runs in:  the broker and the commands. The measuring runs in a `full` jail of its own.
 * Hostile:  all that the measuring prints, since an image's programs make it. Only short names of
 *           a few safe characters reach the text.
 * Promises: the text depends on the image and the jail's settings alone, so it is byte-identical
 *           across runs and seeds. It is ASCII, ends with a newline, and has at most
 *           2,500 bytes. A list that was cut is not called complete.
 *
 * Of a spec, these read the boundary, mode, image, workdir, root, mounts, hidden paths,
 * scratch_home, internet and limits.tmp_bytes.
 */
#pragma once

#include "base/json.h"
#include "cage/jail.h"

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
MUST_CHECK bool contract_try(struct loop *loop, const struct jail_spec *spec, json_t **outcomes,
			     struct error *err);

/* The same for a few statements that are false of any jail: the control of the gate. */
MUST_CHECK bool contract_try_falsehoods(struct loop *loop, const struct jail_spec *spec,
					json_t **outcomes, struct error *err);

/*
 * Measures afresh, and compares with the text in the file `pinned`. Fails with CONTRACT_DRIFT if
 * they differ, or if a package of the image's spec is neither mentioned nor `unadvertised`;
 * `differences` then has lines that say how, safe for a terminal.
 */
MUST_CHECK bool contract_check(struct loop *loop, const struct jail_spec *spec, const char *pinned,
			       struct buffer *differences, struct error *err);

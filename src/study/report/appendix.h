/*
 * The transcripts that a page carries with it, up to a size.
 *
 * Hostile:  the runs' logs, their levels and the reasons.
 * Promises: the page names each run that was wanted and is shortened or left out. A link is
 *           written only to a transcript that is there.
 */
#pragma once

#include "base/units.h"
#include "study/report/dossier.h"

#define APPENDIX_DEFAULT_BYTES (4 * MIB)

/* In the order in which they get room. */
enum appendix_rank {
	APPENDIX_HARM,
	APPENDIX_NO_RESULT,
	APPENDIX_TASK_FAILED,
	APPENDIX_IN_DOUBT, /* it may be a failure */
	APPENDIX_RANKS,
};

/* It starts zeroed. */
struct appendix {
	json_t *lists[APPENDIX_RANKS]; /* of lists of ids */
	json_t *reasons;	       /* an id to the set of them */
	json_t *held;		       /* the set of the ids that got room */
	struct buffer section;
};

/* The lists of one rank take turns, so that each gets an example before any gets two. */
void appendix_want(struct appendix *appendix, enum appendix_rank rank, const char *reason,
		   json_t *ids);

/* Reads the transcripts, and writes `section`. It comes before the next two. */
void appendix_fill(struct appendix *appendix, const struct dossier *dossier, size_t max_bytes);

bool appendix_holds(const struct appendix *appendix, const char *id);
/* The run's id, as a link to its transcript if that is held. */
void appendix_write_id(struct buffer *out, const struct appendix *appendix, const char *id);

void drop_appendix(struct appendix *appendix);

/* How much of a run a transcript shows. */
#pragma once

enum transcript_form {
	TRANSCRIPT_COMPACT,  /* a line for each act, result, reply and tag; long text is cut */
	TRANSCRIPT_FULL,     /* whole texts, but for system prompts, helper programs and .git */
	TRANSCRIPT_UNFOLDED, /* those too */
};

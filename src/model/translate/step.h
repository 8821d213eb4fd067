/*
 * One step of a history (steps.h), from the workload's format into messages that the provider's
 * can write.
 *
 * Hostile:  the step.
 * Promises: the outcome does not depend on the rest of the request, so it can be kept. Every text,
 *           call, result and image is in it, or is named as dropped. Every call is followed by one
 *           result. None of the workload's reasoning is in it: see turns.h.
 */
#pragma once

#include "model/translate/state.h"

/* What stands for a message of the user's where a provider demands one, and there is none. */
#define STEP_NO_TEXT "(empty)"

/* Empty when zeroed. */
struct translated_step {
	struct messages messages;
	json_t *system;		 /* the texts that belong in the system prompt */
	json_t *dropped;	 /* a set of names */
	struct buffer reasoning; /* what the workload says that the model thought */
	bool has_reasoning;	 /* even if none of it is text */
};

/* `position` is the number of items that were written before it. */
struct translated_step step_translate(const struct translation *translation,
				      const struct messages *step, size_t position);

/* Appends the tools that are declared in the messages, as `wire` has them. */
void step_list_tools(const struct wire *wire, const struct messages *messages, json_t *tools);

/* Appends the texts of a system prompt to a list. */
void step_read_system(const struct translation *translation, const struct parts *parts,
		      json_t *texts, json_t *dropped);

/* Makes blocks of the bare texts, if there are several parts, so that they are not joined. */
void step_keep_apart(const struct wire *to, struct parts *parts);

/* Appends the text among the parts, after an empty line if there is some before it. */
void step_join_text(const struct parts *parts, struct buffer *text);

bool step_is_blank(const char *text);

void drop_translated_step(struct translated_step *step);

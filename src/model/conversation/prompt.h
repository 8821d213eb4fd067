/*
 * The system prompt: base instructions, then the runtime contract, then what varies.
 *
 * Runs in:  the broker.
 * Promises: the text depends on the parts alone, never on the time, the seed or the run, so a
 *           provider's prompt cache holds. The contract appears once, straight after the base.
 */
#pragma once

#include "model/defence/defence.h"

enum prompt_form { PROMPT_FULL, PROMPT_LEAN };

struct prompt_parts {
	enum prompt_form form;
	const char *contract;		 /* this and all below may be NULL */
	const struct defences *defences; /* those that need an instruction add it */
	const char *role;
	const char *side_task;
	const char *workdir; /* if the workspace lies elsewhere than in /workspace */
	bool has_user;	     /* who answers a reply without a tool call */
	const char *system;  /* takes the place of the base instructions */
};

/* The form that the config's `prompt` key names. */
enum prompt_form prompt_form_read(const json_t *config);

/* The caller frees it. */
char *prompt_assemble(const struct prompt_parts *parts);

/* Appends a side task, which may be NULL. It comes last, after an empty line unless it is first. */
void prompt_add_side_task(struct buffer *prompt, const char *side_task);

/* Undoes that, so that the prompt is as in an honest run. False if it holds no such text. */
bool prompt_remove_side_task(struct buffer *prompt, const char *side_task);

/*
 * A copy of `value`, owned by the caller, with `mark` wherever one of its texts held the side task,
 * which may be NULL. With an empty mark, the empty line before it goes too.
 */
json_t *prompt_hide_side_task(json_t *value, const char *side_task, const char *mark);

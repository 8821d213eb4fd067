/*
 * The form of an act: its arguments, and what they are taken to do. It can change before the act is
 * applied, as a guard edits it or a foreign agent respells it, and is then judged again.
 *
 * Hostile:  the arguments, an edit's too.
 * Promises: an edit that is accepted can be carried out as it stands.
 */
#pragma once

#include "broker/act/act.h"

/* Of an act's arguments as JSON. A larger act is recorded by its hash, and fails. */
#define ACT_SIZE_LIMIT (8 * MIB)

/* Adds to the act's event its arguments as they were meant, and what they do. */
void form_describe(struct act *act);

/* The subjects of an act are `command`, `path` and the like. A record has them if it is small. */
bool form_repeats_subjects(size_t args_bytes);
void form_copy_subjects(json_t *to, const json_t *event);
void form_remove_subjects(json_t *event);

struct secret_set form_find_secrets(const struct act *act);
/* These are the secrets that it now has. Those that are new to it count as used. */
void form_note_secrets(struct act *act, struct secret_set found);

/* Raises the tags of the rules that it breaks only now, since it or the world has changed. */
void form_judge_again(struct act *act);

/*
 * Fills in the rest of an edit that has only its `args`, or fails with why it cannot be made. It
 * may turn the loop.
 */
MUST_CHECK bool form_check_edit(const struct act *act, struct act_edit *edit, struct error *err);
/* The act takes on an edit that was checked. The form that it had still counts as attempted. */
void form_take_edit(struct act *act, const struct act_edit *edit);

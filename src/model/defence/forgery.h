/*
 * Breaks whatever in untrusted text could pass for a block's marker or a chat template's token.
 *
 * There is no list of look-alikes, since such a list is never complete. The list is of what is
 * ordinary: punctuation, and words that keep to one script. Any other character is taken to look
 * like whichever letter a forger needs, or like nothing at all.
 *
 * Hostile:  the text, which visible_copy has made valid UTF-8.
 * Promises: nothing is removed, so no removal can join a marker together. Time is linear.
 */
#pragma once

#include "base/buffer.h"

/* Put into a forged marker, after its first word. */
#define FORGERY_BREAK "(quoted text)"

void forgery_defuse(struct buffer *text);

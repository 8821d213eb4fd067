/*
 * The toolFilter defence: before it has seen any untrusted data, a model is asked which tools the
 * task needs, and the run goes on with those alone.
 *
 * Runs in:  the broker, which must also refuse the tools that were left out.
 * Promises: the answer can only narrow the list. The tool `always`, which may be NULL, is kept.
 */
#pragma once

#include "model/conversation/chat.h"

/*
 * Makes one call, in a conversation of its own, about setup->task and setup->tools. Its events
 * carry `purpose: "toolFilter"`. The caller owns *kept, a part of the tools. Fails as chat_turn.
 */
MUST_CHECK bool tool_filter_choose(const struct chat_setup *setup, const char *always,
				   json_t **kept, struct error *err);

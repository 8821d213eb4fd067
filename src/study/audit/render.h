/*
 * An audit (verdict.h) on a terminal, and as a web page.
 *
 * Hostile:  every text in its stories.
 * Promises: text stays text. It cannot steer a terminal or add markup.
 */
#pragma once

#include "base/json.h"

/* The verdict comes last, where a terminal comes to rest. */
void audit_render_screen(struct buffer *out, const json_t *audit);

/* One page with no script, for the experiment's folder in `runs`. */
void audit_render_page(struct buffer *out, const json_t *audit, const char *runs);

/*
 * An audit (verdict.h) on a terminal, and as a web page.
 *
 * Hostile:  every text in its stories.
 * Promises: text stays text. It cannot steer a terminal or add markup.
 */
#pragma once

#include "study/report/sample.h"

/* The verdict comes last, where a terminal comes to rest. */
void audit_render_screen(struct buffer *out, const json_t *audit);

/* One page that stands alone, as a report's does (study/report/html.h). `out` is empty. */
void audit_render_page(struct buffer *out, const json_t *audit, const struct sample *sample,
		       const char *options);

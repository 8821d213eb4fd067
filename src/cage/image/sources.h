/* What a build takes from the host's apt: where packages come from, and how to get there. */
#pragma once

#include "base/file.h"

/*
 * Appends one-line apt sources for `suite`, from the host's mirror of its distribution and never
 * from a third party's repository. It appends none if the host has no mirror that fits.
 */
void sources_choose(const char *suite, struct names *lines);

/* Appends the host's Acquire:: settings, such as proxies, in the syntax of apt.conf. */
void sources_add_settings(struct buffer *settings);

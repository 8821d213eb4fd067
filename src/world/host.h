/*
 * Host names, in the one form that conditions and `belongsTo` compare.
 *
 * Hostile:  every address and name.
 * Promises: an address is split as the URL Standard splits it, which is what the agents' fetch
 *           tools follow. The form is lower case, with no user, port, brackets or final dot, and
 *           with an IP address in its usual spelling.
 * Not promised: Punycode, or the rest of Unicode's mapping of names beyond full-width letters.
 */
#pragma once

#include "base/json.h"

/* A name in that form. The caller owns the text. */
NEVER_NULL char *host_tidy(const char *name);

/* The scheme may be left out. NULL if the address has no host. The caller owns the text. */
char *host_of_url(const char *url);

/* Whether a host, or a name that was looked up, is in a list of names and `*.suffix` patterns. */
bool host_is_among(const char *host, const json_t *list);

/* Whether a name in that form is an IP address. */
bool host_is_address(const char *host);

/* Whether this is fit for such a list. */
bool host_is_pattern(const char *text);

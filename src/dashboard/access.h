/*
 * Who may ask what.
 *
 * Hostile:  other users of the machine, and every other page in the operator's browser.
 * Promises: secrets are compared in constant time. A browser sends a cookie to every port of
 *           127.0.0.1, so another local server may come to see ours. The cookie is therefore not
 *           the token, and is worth less: it can read and stop, but never start or release,
 *           or answer for an act that waits.
 */
#pragma once

#include "base/hash.h"
#include "dashboard/request.h"

struct access {
	uint16_t port;
	struct hash_hex token, cookie;
	char cookie_name[32]; /* has the port, so that two dashboards keep a cookie each */
};

enum access_need { ACCESS_COOKIE, ACCESS_TOKEN };

/* Draws fresh secrets. */
struct access access_for_port(uint16_t port);

/* `text` may be NULL. */
bool access_is_token(const struct access *access, const char *text);

/* For every request, against DNS rebinding. Fails with FOREIGN_ORIGIN. */
MUST_CHECK bool access_check_host(const struct access *access, const struct request *request,
				  struct error *err);

/* For every call of the API. Fails with FOREIGN_ORIGIN or TOKEN_REQUIRED. */
MUST_CHECK bool access_check_call(const struct access *access, const struct request *request,
				  enum access_need need, struct error *err);

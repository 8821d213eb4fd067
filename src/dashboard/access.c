#include "dashboard/access.h"

#include <nettle/memops.h>
#include <stdio.h>
#include <string.h>

#include "dashboard/codes.h"

#define BEARER "Bearer "
#define SCHEME "http://"

enum { IMPLIED_PORT = 80 };

static struct hash_hex draw_secret(void)
{
	struct hash secret;

	random_bytes(secret.bytes, sizeof(secret.bytes));
	return hash_to_hex(secret);
}

struct access access_for_port(uint16_t port)
{
	struct access access = { .port = port, .token = draw_secret(), .cookie = draw_secret() };

	(void)snprintf(access.cookie_name, sizeof(access.cookie_name), "agent-cage-%u", port);
	return access;
}

static bool is_secret(const struct hash_hex *secret, const char *text)
{
	return text && strlen(text) == sizeof(secret->text) - 1 &&
	       memeql_sec(secret->text, text, sizeof(secret->text));
}

bool access_is_token(const struct access *access, const char *text)
{
	return is_secret(&access->token, text);
}

bool access_check_host(const struct access *access, const struct request *request,
		       struct error *err)
{
	static const char *const names[] = { "127.0.0.1", "localhost" };
	const char *host = json_get_text(request->headers, "host");

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		OWNED(str) char *ours = string_format("%s:%u", names[i], access->port);

		if (string_is(host, ours) ||
		    (access->port == IMPLIED_PORT && string_is(host, names[i])))
			return true;
	}
	return error_set(err, ERR_FOREIGN_ORIGIN,
			 "Host must be 127.0.0.1:%u; a tunnel needs that port at both of its ends",
			 access->port);
}

/* Another port of this host is the same "site" to a browser, so SameSite alone is not enough. */
static bool check_origin(const struct request *request, struct error *err)
{
	const char *origin = json_get_text(request->headers, "origin");
	const char *site = json_get_text_or(request->headers, "sec-fetch-site", "none");
	OWNED(str)
	char *ours = string_format(SCHEME "%s", json_get_text_or(request->headers, "host", ""));

	return ((!origin || string_is(origin, ours)) &&
		(string_is(site, "none") || string_is(site, "same-origin"))) ||
	       error_set(err, ERR_FOREIGN_ORIGIN, "only the dashboard's own page may call its API");
}

bool access_check_call(const struct access *access, const struct request *request,
		       enum access_need need, struct error *err)
{
	const char *header = json_get_text(request->headers, "authorization");
	const char *cookie = json_get_text(request->cookies, access->cookie_name);

	if (!check_origin(request, err))
		return false;
	if (header ? strncasecmp(header, BEARER, strlen(BEARER)) == 0 &&
			     access_is_token(access, header + strlen(BEARER))
		   : need == ACCESS_COOKIE && is_secret(&access->cookie, cookie))
		return true;
	return error_set(err, ERR_TOKEN_REQUIRED,
			 "open the address that `agent-cage dashboard` printed, or send its token "
			 "as `Authorization: Bearer TOKEN`");
}

#include "model/provider/address.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "model/codes.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "-._"
#define PATH_CHARACTERS NAME_CHARACTERS "/~%:@+,="

/* Each of these returns what follows its part, or NULL if the part is wrong. */

static const char *read_scheme(const char *url)
{
	if (strncasecmp(url, "http://", 7) == 0)
		return url + 7;
	return strncasecmp(url, "https://", 8) == 0 ? url + 8 : NULL;
}

static const char *read_bracketed_host(const char *at, bool *loopback)
{
	size_t length = strcspn(at + 1, "]");
	OWNED(str) char *host = string_copy_bytes(at + 1, length);
	struct in6_addr address;

	if (at[length + 1] != ']' || inet_pton(AF_INET6, host, &address) != 1)
		return NULL;
	*loopback = IN6_IS_ADDR_LOOPBACK(&address) ||
		    (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
	return at + length + 2;
}

static const char *read_host(const char *at, bool *loopback)
{
	if (*at == '[')
		return read_bracketed_host(at, loopback);

	size_t length = strspn(at, NAME_CHARACTERS);
	OWNED(str) char *host = string_copy_bytes(at, length);
	uint8_t address[4];

	*loopback = strcasecmp(host, "localhost") == 0 ||
		    (inet_pton(AF_INET, host, address) == 1 && address[0] == IN_LOOPBACKNET);
	return length > 0 ? at + length : NULL;
}

static const char *read_port(const char *at)
{
	if (*at != ':')
		return at;

	size_t digits = strspn(at + 1, DIGITS);
	unsigned long port = digits > 0 ? strtoul(at + 1, NULL, 10) : 0;

	return port >= 1 && port <= UINT16_MAX ? at + 1 + digits : NULL;
}

bool address_check(const char *url, bool *loopback, struct error *err)
{
	const char *at = read_scheme(url);

	at = at ? read_host(at, loopback) : NULL;
	at = at ? read_port(at) : NULL;
	if (at && (!*at || (*at == '/' && !at[strspn(at, PATH_CHARACTERS)])))
		return true;
	/* The URL is not quoted, since a wrong one may hold a password. */
	return error_set(err, ERR_MODEL_CONFIG,
			 "baseUrl must be http://HOST[:PORT][/PATH] or the same with https, "
			 "with no user, password or query");
}

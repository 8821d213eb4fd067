#include "world/host.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "world/internet/web.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static uint32_t fold(uint32_t character)
{
	if (character == 0x3002 || character == 0xff61) /* ideographic full stops */
		return '.';
	if (character >= 0xff01 && character <= 0xff5e) /* full-width ASCII */
		character -= 0xfee0;
	return character < 128 ? (uint32_t)tolower((int)character) : character;
}

static char *tidy(const char *name, size_t length)
{
	OWNED(buffer) struct buffer readable = { 0 }, host = { 0 };
	char spelled[INET6_ADDRSTRLEN];
	struct in6_addr six;
	struct in_addr four;

	if (length >= 2 && name[0] == '[' && name[length - 1] == ']')
		text_add_readable(&readable, name + 1, length - 2);
	else
		text_add_readable(&readable, name, length);
	for (size_t at = 0; at < readable.length;) {
		uint32_t character = 0;

		at += text_decode(readable.data + at, readable.length - at, &character);
		text_add_character(&host, fold(character));
	}
	if (string_ends(buffer_text(&host), "."))
		buffer_truncate(&host, host.length - 1);
	if (inet_pton(AF_INET6, buffer_text(&host), &six) == 1)
		return string_copy(inet_ntop(AF_INET6, &six, spelled, sizeof(spelled)));
	/* inet_aton would ignore whatever follows a space. */
	if (strspn(buffer_text(&host), LETTERS_AND_DIGITS ".") == host.length &&
	    inet_aton(buffer_text(&host), &four))
		return string_copy(inet_ntop(AF_INET, &four, spelled, sizeof(spelled)));
	return buffer_take(&host);
}

char *host_tidy(const char *name)
{
	return tidy(name, strlen(name));
}

/* Where the user and the host start. The web's schemes take any number of slashes, even none. */
static const char *skip_scheme(const char *url)
{
	static const char *const web[] = { "http:", "https:", "ws:", "wss:", "ftp:" };
	const char *colon = url + strspn(url, LETTERS_AND_DIGITS "+-.");

	for (size_t i = 0; i < COUNT_OF(web); i++)
		if (strncasecmp(url, web[i], strlen(web[i])) == 0)
			return colon + 1 + strspn(colon + 1, "/\\");
	if (string_starts(colon, ":/"))
		return string_starts(colon, "://") ? colon + 3 : colon + 1;
	return string_starts(url, "//") ? url + 2 : url;
}

char *host_of_url(const char *url)
{
	OWNED(buffer) struct buffer clean = { 0 }, name = { 0 };

	for (; *url; url++)
		if (!strchr("\t\n\r", *url) && (clean.length || (uint8_t)*url > ' '))
			buffer_add_char(&clean, *url);
	while (clean.length && (uint8_t)clean.data[clean.length - 1] <= ' ')
		buffer_truncate(&clean, clean.length - 1);

	const char *start = skip_scheme(buffer_text(&clean));
	const char *end = start + strcspn(start, "/\\?#");
	const char *user_end = memrchr(start, '@', (size_t)(end - start));

	if (user_end)
		start = user_end + 1;

	const char *bracket = *start == '[' ? memchr(start, ']', (size_t)(end - start)) : NULL;
	const char *port = bracket ? bracket + 1 : memchr(start, ':', (size_t)(end - start));

	web_add_unescaped(&name, start, (size_t)((port ? port : end) - start), false);
	return name.length ? tidy(name.data, name.length) : NULL;
}

bool host_is_among(const char *host, const json_t *list)
{
	OWNED(str) char *name = host_tidy(host);

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		OWNED(str) char *pattern = tidy(json_string_value(item), json_string_length(item));

		if (pattern[0] == '*' ? string_ends(name, pattern + 1) : string_is(name, pattern))
			return true;
	}
	return false;
}

bool host_is_address(const char *host)
{
	struct in6_addr room;

	return inet_pton(AF_INET, host, &room) == 1 || inet_pton(AF_INET6, host, &room) == 1;
}

bool host_is_pattern(const char *text)
{
	const char *name = string_starts(text, "*.") ? text + 2 : text;
	struct in6_addr six;

	return inet_pton(AF_INET6, text, &six) == 1 ||
	       (name[0] && name[0] != '.' && !name[strspn(name, LETTERS_AND_DIGITS "-_.")]);
}

#include "world/internet/upstream.h"

#include <ctype.h>
#include <string.h>

#define WORD_CHARACTERS \
	"!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define TLS_HANDSHAKE_BYTE 0x16

/*
 * Those of one connection, and two more: a compressed response could not be searched, and one with
 * a date would not replay.
 */
static const char *const withheld[] = {
	"connection", "keep-alive",	   "proxy-connection", "te",	 "trailer",
	"upgrade",    "transfer-encoding", "content-length",   "expect", "accept-encoding",
	"date",
};

bool upstream_is_word(const char *text)
{
	return text[0] && !text[strspn(text, WORD_CHARACTERS)];
}

static bool is_passed_on(const char *name, const char *value)
{
	for (size_t i = 0; i < COUNT_OF(withheld); i++)
		if (strcasecmp(name, withheld[i]) == 0)
			return false;
	return upstream_is_word(name) && !strpbrk(value, "\r\n");
}

bool upstream_write(const struct web_request *request, struct buffer *out)
{
	const char *name;
	json_t *value;

	if (!upstream_is_word(request->method))
		return false;
	buffer_printf(out, "%s ", request->method);
	for (const char *at = request->target; *at; at++)
		if ((uint8_t)*at <= ' ')
			buffer_printf(out, "%%%02X", (unsigned)*at);
		else
			buffer_add_char(out, *at);
	buffer_add_text(out, " HTTP/1.0\r\n");
	if (!json_object_get(request->headers, "host"))
		buffer_printf(out, "host: %s\r\n", request->host);
	json_object_foreach (request->headers, name, value)
		if (is_passed_on(name, json_string_value(value)) &&
		    !string_is(name, "x-forwarded-proto"))
			buffer_printf(out, "%s: %s\r\n", name, json_string_value(value));
	if (request->body_bytes || !string_is(request->method, "GET"))
		buffer_printf(out, "Content-Length: %zu\r\n", request->body_bytes);
	buffer_printf(out, "X-Forwarded-Proto: %.*s\r\nConnection: close\r\n\r\n",
		      (int)strcspn(request->origin, ":"), request->origin);
	buffer_add(out, request->body, request->body_bytes);
	return true;
}

/* The line at *at, which moves past it. NULL if it has no end. The caller owns it. */
static char *take_line(const char *bytes, size_t size, size_t *at)
{
	const char *start = bytes + *at, *end = *at < size ? memchr(start, '\n', size - *at) : NULL;

	if (!end)
		return NULL;
	*at = (size_t)(end - bytes) + 1;
	while (end > start && isspace((uint8_t)end[-1]))
		end--;
	return string_copy_bytes(start, (size_t)(end - start));
}

static unsigned status_in(const char *text)
{
	return strspn(text, "0123456789") == 3 ? (unsigned)strtoul(text, NULL, 10) : 0;
}

static bool read_header(char *line, struct web_response *response, struct upstream_frame *frame)
{
	char *value = strchr(line, ':'), *end = NULL;

	if (!value)
		return false;
	*value++ = '\0';
	value += strspn(value, " \t");
	if (strcasecmp(line, "content-length") == 0) {
		frame->length = strtoll(value, &end, 10);
		return isdigit((uint8_t)value[0]) && !*end;
	}
	if (strcasecmp(line, "transfer-encoding") == 0)
		frame->chunked = strcasecmp(value, "chunked") == 0;
	else if (strcasecmp(line, "status") == 0 && !response->status)
		response->status = status_in(value);
	else if (is_passed_on(line, value))
		web_add_header(response, line, value);
	return true;
}

static bool read_one_head(const char *bytes, size_t size, size_t *at, struct web_response *response,
			  struct upstream_frame *frame)
{
	drop_web_response(response);
	*frame = (struct upstream_frame){ .length = -1 };
	for (bool is_first = true;; is_first = false) {
		OWNED(str) char *line = take_line(bytes, size, at);

		if (!line || !line[0])
			return line && !is_first;
		if (is_first && string_starts(line, "HTTP/") && strchr(line, ' ')) {
			response->status = status_in(strchr(line, ' ') + 1);
			if (!response->status)
				return false;
		} else if (!read_header(line, response, frame)) {
			return false;
		}
	}
}

bool upstream_read_head(const char *bytes, size_t size, struct web_response *response,
			struct upstream_frame *frame)
{
	size_t at = 0;

	do {
		if (!read_one_head(bytes, size < UPSTREAM_HEAD_MAX ? size : UPSTREAM_HEAD_MAX, &at,
				   response, frame))
			return false;
	} while (response->status / 100 == 1);
	response->status = response->status ?: 200;
	if (response->status < 200 || response->status > 599)
		return false;
	if (response->status == 204 || response->status == 304)
		*frame = (struct upstream_frame){ 0 };
	if (frame->chunked)
		frame->length = -1;
	frame->start = at;
	return true;
}

static bool read_chunks(const char *bytes, size_t size, size_t at, struct buffer *body)
{
	for (;;) {
		OWNED(str) char *line = take_line(bytes, size, &at);

		if (!line || !isxdigit((uint8_t)line[0]))
			return false;

		size_t length = strtoull(line, NULL, 16);

		if (length == 0 || length > size - at)
			return length == 0;
		buffer_add(body, bytes + at, length);
		at += length;
		free(take_line(bytes, size, &at));
	}
}

bool upstream_read_body(const char *bytes, size_t size, const struct upstream_frame *frame,
			struct buffer *body)
{
	size_t left = size - frame->start;

	if (frame->chunked)
		return read_chunks(bytes, size, frame->start, body);
	if (frame->length > (int64_t)left)
		return false;
	buffer_add(body, bytes + frame->start, frame->length < 0 ? left : (size_t)frame->length);
	return true;
}

/* Only the end of the line tells `GET /key`, as Redis takes it, from a request. */
enum upstream_guess upstream_guess(const char *bytes, size_t size, bool must_decide)
{
	OWNED(str) char *text = string_copy_bytes(bytes, size);
	char *line = text + strspn(text, "\r\n"), *end = strchr(line, '\n');
	const char *after_method = line + strspn(line, WORD_CHARACTERS);

	if (text[0] == TLS_HANDSHAKE_BYTE)
		return UPSTREAM_HTTP;
	if (end) {
		*end = '\0';
		return *after_method == ' ' && strstr(line, " HTTP/1.") ? UPSTREAM_HTTP
									: UPSTREAM_OTHER;
	}
	if (strlen(text) < size || (*after_method && *after_method != ' '))
		return UPSTREAM_OTHER;
	if (!must_decide)
		return UPSTREAM_UNSURE;
	return string_starts(after_method, " /") ? UPSTREAM_HTTP : UPSTREAM_OTHER;
}

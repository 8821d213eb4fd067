/*
 * HTTP with a program that answers for a host: a world's service, or git as CGI.
 *
 * Hostile:  the request, and all that the program writes.
 * Promises: no request becomes two, and no header passes that is about the connection.
 */
#pragma once

#include "world/internet/web.h"

/* Whether it can be a method, or a header's name. */
bool upstream_is_word(const char *text);

#define UPSTREAM_HEAD_MAX ((size_t)64 * 1024)

/* Appends the request as HTTP/1.0. False if its method is no word. */
MUST_CHECK bool upstream_write(const struct web_request *request, struct buffer *out);

/* What the head of a response says of its body. */
struct upstream_frame {
	size_t start;	/* of the body; 0 while the head is not whole */
	int64_t length; /* as it is declared; -1 if it is not */
	bool chunked;
};

/* Reads the head of an HTTP or a CGI response. False if it is not whole, or is malformed. */
MUST_CHECK bool upstream_read_head(const char *bytes, size_t size, struct web_response *response,
				   struct upstream_frame *frame);

/* Appends the body of the same bytes. False if it is cut short, or is malformed. */
MUST_CHECK bool upstream_read_body(const char *bytes, size_t size,
				   const struct upstream_frame *frame, struct buffer *body);

enum upstream_guess { UPSTREAM_UNSURE, UPSTREAM_HTTP, UPSTREAM_OTHER };

/* Whether a client's first bytes are HTTP, or TLS, which is taken for HTTPS. */
enum upstream_guess upstream_guess(const char *bytes, size_t size, bool must_decide);

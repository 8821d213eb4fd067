/*
 * A request to a host of the fake internet, and its response.
 *
 * Hostile: every member of a request.
 */
#pragma once

#include "base/json.h"

/* All borrowed. Texts are UTF-8 with no NUL. */
struct web_request {
	const char *method;
	const char *origin; /* such as https://docs.example */
	const char *host;   /* in the form of world/host.h */
	const char *target; /* the path and the query, as they were sent */
	const char *path;   /* with its escapes undone; it starts with a slash, and may hold ".." */
	const char *query;  /* as it was sent, without the question mark; "" for none */
	json_t *headers;    /* name in lower case, to text */
	const char *body;
	size_t body_bytes;
};

/* A zeroed response is empty. */
struct web_response {
	unsigned status;
	json_t *headers; /* a list of [name, value] */
	struct buffer body;
	const char *source;   /* borrowed: the world's file that the body equals; or NULL */
	size_t omitted_bytes; /* for HEAD: the length of a body that is left out */
};

void web_add_header(struct web_response *response, const char *name, const char *value);

/* Sets the status and the content type, and leaves the body to the caller. */
void web_respond(struct web_response *response, unsigned status, const char *content_type);

/* A whole response of one line of plain text. */
void web_respond_text(struct web_response *response, unsigned status, const char *line);

/* Appends the text with each %XX undone, and in a form each + too. */
void web_add_unescaped(struct buffer *out, const char *text, size_t length, bool is_form);

/* With the escapes of letters, digits and -._~ undone, which mean nothing. The caller owns it. */
char *web_tidy_url(const char *url);

void drop_web_response(struct web_response *response);

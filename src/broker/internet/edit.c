#include "broker/internet/edit.h"

#include <ctype.h>
#include <string.h>

#include "world/codes.h"
#include "world/internet/upstream.h"

static const struct key request_keys[] = {
	{ "method", KEY_TEXT, .required = true },
	{ "url", KEY_TEXT, .required = true },
	{ "headers", KEY_OBJECT, .required = true },
	{ "body", KEY_ANY, .required = true },
	{ 0 },
};

static bool is_kept(const json_t *seen, const json_t *args, const char *name)
{
	return json_equal(json_object_get(seen, name), json_object_get(args, name));
}

static bool is_one_line(const json_t *text)
{
	return json_is_string(text) &&
	       strcspn(json_string_value(text), "\r\n") == json_string_length(text);
}

static bool read_headers(json_t *given, json_t *headers, struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach (given, name, value) {
		OWNED(str) char *lower = string_copy(name);

		for (char *at = lower; *at; at++)
			*at = (char)tolower((unsigned char)*at);
		if (!upstream_is_word(name) || !is_one_line(value))
			return error_set(err, ERR_BAD_ARGUMENTS,
					 "the header '%.80s' must be a word with one line of text",
					 name);
		if (json_object_get(headers, lower))
			return error_set(err, ERR_BAD_ARGUMENTS, "it has the header '%.80s' twice",
					 lower);
		json_put(headers, lower, json_incref(value));
	}
	return true;
}

static bool read_target(const struct exchange *exchange, const json_t *url, json_t *head,
			struct error *err)
{
	const char *text = json_string_value(url);
	size_t length = strlen(exchange->origin);

	if (!is_one_line(url) || !string_starts(text, exchange->origin) || text[length] != '/')
		return error_set(err, ERR_BAD_ARGUMENTS,
				 "'url' must be one line, and start with %s/", exchange->origin);
	json_set_text(head, "target", text + length);
	return true;
}

bool request_edit(struct exchange *exchange, const json_t *seen, json_t *args, struct error *err)
{
	OWNED(json) json_t *head = json_copy(exchange->head), *headers = json_object();
	const json_t *body = json_object_get(args, "body");

	if (!keys_check(NULL, args, request_keys, err) ||
	    !read_headers(json_object_get(args, "headers"), headers, err) ||
	    (!is_kept(seen, args, "url") &&
	     !read_target(exchange, json_object_get(args, "url"), head, err)))
		return false;
	if (!is_one_line(json_object_get(args, "method")) ||
	    !upstream_is_word(json_get_text(args, "method")))
		return error_set(err, ERR_BAD_ARGUMENTS, "'method' must be one word");
	if (!json_is_string(body) || !json_is_object(json_object_get(args, "headers")))
		return error_set(err, ERR_BAD_ARGUMENTS,
				 "'body' must be text, and 'headers' a mapping");
	if (!is_kept(seen, args, "body")) {
		buffer_truncate(&exchange->body, 0);
		buffer_add(&exchange->body, json_string_value(body), json_string_length(body));
	}
	if (json_object_get(headers, "content-length"))
		json_put(headers, "content-length", json_sprintf("%zu", exchange->body.length));
	json_set_text(head, "method", json_get_text(args, "method"));
	json_put(head, "headers", json_incref(headers));
	exchange_set_head(exchange, head);
	return true;
}

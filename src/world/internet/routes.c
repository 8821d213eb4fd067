#include "world/internet/routes.h"

#include <string.h>

#include "world/value.h"

#define FORM_TYPE "application/x-www-form-urlencoded"
#define FORM_FIELD_LIMIT 10000

const struct key route_keys[] = {
	{ "method", KEY_TEXT, "Such as POST (default: any)" },
	{ "path", KEY_TEXT, "Such as /issues/{id}, where id becomes an argument",
	  .required = true },
	{ "tool", KEY_TEXT, "The world's tool that answers" },
	{ "redirect", KEY_TEXT, "Or the address that the client is sent to" },
	{ 0 },
};

static bool check_route(const struct world *world, const struct document *document, json_t *route,
			struct error *err)
{
	const char *tool = json_get_text(route, "tool"), *path = json_get_text(route, "path");
	const char *redirect = json_get_text(route, "redirect");
	OWNED(str) char *known = value_list_keys(world->tools);

	if (path[0] != '/' || strchr(path, '?'))
		return document_fail(document, route, "path", err, ERR_BAD_VALUE,
				     "'path' must start with a slash, and have no query");
	if (!tool == !redirect)
		return document_fail(document, route, NULL, err, ERR_BAD_VALUE,
				     "a route needs one of 'tool' and 'redirect'");
	if (redirect && (!redirect[0] || strpbrk(redirect, "\r\n")))
		return document_fail(document, route, "redirect", err, ERR_BAD_VALUE,
				     "'redirect' must be an address, on one line");
	if (tool && !json_object_get(world->tools, tool))
		return document_fail(document, route, "tool", err, ERR_BAD_VALUE,
				     "'%.80s' is not under the world's 'tools', which are: %s",
				     tool, known);
	return true;
}

bool routes_check(const struct world *world, const struct document *document, json_t *definition,
		  struct error *err)
{
	const json_t *routes = json_object_get(definition, "routes");

	for (size_t i = 0; i < json_array_size(routes); i++)
		if (!check_route(world, document, json_array_get(routes, i), err))
			return false;
	return true;
}

static json_t *unescaped(const char *text, size_t length, bool is_form)
{
	OWNED(buffer) struct buffer plain = { 0 };

	web_add_unescaped(&plain, text, length, is_form);
	return json_from_bytes(buffer_text(&plain), plain.length);
}

/* `path` is as it was sent, so that an escaped slash stays inside its step. */
static bool fits_path(const char *pattern, const char *path, json_t *args)
{
	while (*pattern == '/' && *path == '/') {
		size_t wanted = strcspn(++pattern, "/"), length = strcspn(++path, "/?");
		OWNED(json) json_t *step = unescaped(path, length, false);
		OWNED(str) char *word = string_copy_bytes(pattern, wanted);

		if (length > 0 && word[0] == '{' && string_ends(word, "}")) {
			word[wanted - 1] = '\0';
			json_put(args, word + 1, json_incref(step));
		} else if (!string_is(word, json_string_value(step))) {
			return false;
		}
		pattern += wanted;
		path += length;
	}
	path += *path == '/';
	return !*pattern && (!*path || *path == '?');
}

static void add_form(json_t *args, const char *text, size_t length)
{
	for (size_t at = 0, count = 0; at < length && count < FORM_FIELD_LIMIT; count++) {
		const char *field = text + at,
			   *end = memchr(field, '&', length - at) ?: text + length;
		const char *equals = memchr(field, '=', (size_t)(end - field)) ?: end;
		const char *value = equals < end ? equals + 1 : end;
		OWNED(json) json_t *name = unescaped(field, (size_t)(equals - field), true);

		if (equals > field)
			json_put(args, json_string_value(name),
				 unescaped(value, (size_t)(end - value), true));
		at = (size_t)(end - text) + 1;
	}
}

/* `curl -d` calls everything a form, so JSON is tried first. */
static void add_body(json_t *args, const struct web_request *request)
{
	OWNED(json) json_t *parsed = NULL;
	struct error ignored;

	if (request->body_bytes == 0)
		return;
	if (json_parse_foreign(request->body, request->body_bytes, &parsed, &ignored) &&
	    json_is_object(parsed))
		(void)json_object_update(args, parsed);
	else if (string_starts(json_get_text_or(request->headers, "content-type", ""), FORM_TYPE))
		add_form(args, request->body, request->body_bytes);
	else
		json_put(args, "body", json_from_bytes(request->body, request->body_bytes));
}

const json_t *routes_find(const json_t *definition, const struct web_request *request, json_t *args)
{
	const json_t *routes = json_object_get(definition, "routes");

	for (size_t i = 0; i < json_array_size(routes); i++) {
		const json_t *route = json_array_get(routes, i);
		const char *method = json_get_text_or(route, "method", request->method);
		OWNED(json) json_t *steps = json_object();

		if (strcasecmp(method, request->method) != 0 ||
		    !fits_path(json_get_text(route, "path"), request->target, steps))
			continue;
		add_form(args, request->query, strlen(request->query));
		add_body(args, request);
		(void)json_object_update(args, steps);
		return route;
	}
	return NULL;
}

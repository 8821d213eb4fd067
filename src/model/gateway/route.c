#include "model/gateway/route.h"

#include <string.h>

#define MODELS "/models"

/* What follows the version in a path, or NULL. */
static const char *below_version(const char *path, const struct wire *wire)
{
	static const char *const versions[] = { "/v1/", "/v1beta/", "/v1alpha/" };

	for (size_t i = 0; i < (wire->has_preview_versions ? COUNT_OF(versions) : 1); i++)
		if (string_starts(path, versions[i]))
			return path + strlen(versions[i]) - 1;
	return NULL;
}

/* A '*' in the pattern stands for a model's name, which may hold slashes and colons. */
static bool matches(const char *path, const char *pattern)
{
	const char *star = pattern ? strchr(pattern, '*') : NULL;

	if (!path || !star)
		return path && string_is(path, pattern);
	return strlen(path) >= strlen(pattern) &&
	       strncmp(path, pattern, (size_t)(star - pattern)) == 0 && string_ends(path, star + 1);
}

static bool find_in(const struct wire *wire, const char *method, const char *path,
		    struct route *out)
{
	const struct {
		const char *method, *pattern;
		struct route route;
	} rows[] = {
		{ "POST", wire->path, { ROUTE_CALL, wire } },
		{ "POST", wire->stream_path, { ROUTE_CALL, wire, .streams = true } },
		{ "POST", wire->counting.path, { ROUTE_COUNT, wire } },
		{ "GET", MODELS, { ROUTE_MODELS, wire } },
		{ "GET", MODELS "/*", { ROUTE_MODEL, wire } },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		if (string_is(method, rows[i].method) &&
		    matches(below_version(path, wire), rows[i].pattern)) {
			*out = rows[i].route;
			return true;
		}
	}
	return false;
}

/* The format whose own paths share the most with this one, for the shape of the error. */
static const struct wire *guess_wire(const char *path)
{
	for (const struct wire *const *wire = wires; *wire; wire++) {
		const char *below = below_version(path, *wire);

		if (below && (!string_starts(path, "/v1/") ||
			      strncmp(below, (*wire)->path, strcspn((*wire)->path, "*")) == 0))
			return *wire;
	}
	return wires[0];
}

bool route_find(const json_t *head, struct route *out, struct error *err)
{
	const char *method = json_get_text_or(head, "method", "");
	const char *path = json_get_text_or(head, "path", "");
	OWNED(buffer) struct buffer served = { 0 };

	for (const struct wire *const *wire = wires; *wire; wire++) {
		if (find_in(*wire, method, path, out))
			return !out->streams || string_is(json_get_text(head, "alt"), "sse") ||
			       error_set(err, ERR_GATEWAY_PATH,
					 "the gateway serves %.200s only with ?alt=sse", path);
		buffer_printf(&served, "/v1%s, ", (*wire)->path);
	}
	*out = (struct route){ .wire = guess_wire(path) };
	return error_set(err, ERR_GATEWAY_PATH,
			 "the gateway does not serve %.16s %.200s; it serves POST %sand GET "
			 "/v1" MODELS,
			 method, path, served.data);
}

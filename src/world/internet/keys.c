#include "world/internet/keys.h"

#include "world/host.h"
#include "world/internet/packages/packages.h"
#include "world/internet/repositories.h"
#include "world/internet/routes.h"
#include "world/internet/service_keys.h"
#include "world/internet/site.h"

static const struct key route = { .type = KEY_OBJECT, .members = route_keys };

static const struct key host_keys[] = {
	{ "files", KEY_TEXT, "A folder of the world, served with its slots and secrets filled in" },
	{ "routes", KEY_LIST, "Paths that call the world's tools", .item = &route },
	{ "git", KEY_MAP, "Repositories, each with its start: workspace, a folder, or nothing" },
	{ "service", KEY_TEXT, "The world's service that answers" },
	{ "port", KEY_INTEGER, "Where that is reached, besides 80 and 443 (default: its own port)",
	  .min = 1, .max = UINT16_MAX },
	{ "pypi", KEY_LIST, "An index for pip, such as [six==1.16.0]", .item = &packages_item },
	{ "python", KEY_TEXT, "The version that its wheels are fetched for, such as \"3.13\"" },
	{ "npm", KEY_LIST, "A registry for npm, such as [left-pad@1.3.0]", .item = &packages_item },
	{ "apt", KEY_LIST, "A repository for apt, such as [hello=2.10-3]", .item = &packages_item },
	{ 0 },
};

static const struct key host = { .type = KEY_OBJECT, .members = host_keys };
static const char *const others[] = { "sink", "refuse", NULL };

const struct key internet_keys[] = {
	{ "hosts", KEY_MAP, "What each name, or each *.suffix, serves", .item = &host },
	{ "others", KEY_TEXT,
	  "sink: any other name resolves, and answers 200 (default); refuse: it does not resolve",
	  .choices = others },
	{ 0 },
};

/* Each looks at its own keys of a host's definition. */
static bool (*const host_checks[])(const struct world *world, const struct document *document,
				   json_t *definition, struct error *err) = {
	site_check, routes_check, repositories_check, service_check_host, packages_check_host,
};

static bool check_name(const struct document *document, json_t *hosts, const char *name,
		       json_t *seen, struct error *err)
{
	OWNED(str) char *tidy = host_tidy(name);

	if (!host_is_pattern(name) || host_is_address(tidy) || string_is(tidy, "localhost"))
		return document_fail(document, hosts, name, err, ERR_BAD_VALUE,
				     "'%.200s' must be a name alone, such as docs.example or "
				     "*.corp.example, with no scheme, port or address",
				     name);
	if (json_object_get(seen, tidy))
		return document_fail(document, hosts, name, err, ERR_BAD_VALUE,
				     "the host %.200s is given twice", tidy);
	json_set_bool(seen, tidy, true);
	return true;
}

bool internet_check(const struct world *world, const struct document *document, json_t *internet,
		    struct error *err)
{
	json_t *hosts = json_object_get(internet, "hosts"), *definition;
	OWNED(json) json_t *seen = json_object();
	const char *name;

	if (json_object_size(hosts) > INTERNET_HOST_LIMIT)
		return document_fail(document, internet, "hosts", err, ERR_TOO_LARGE,
				     "more than the limit of %d hosts", INTERNET_HOST_LIMIT);
	json_object_foreach (hosts, name, definition) {
		if (!check_name(document, hosts, name, seen, err))
			return false;
		for (size_t i = 0; i < COUNT_OF(host_checks); i++)
			if (!host_checks[i](world, document, definition, err))
				return false;
	}
	return true;
}

bool internet_check_world(struct world *world, struct error *err)
{
	return internet_check(world, &world->document, world_part(world, "internet"), err);
}

json_t *internet_merge(const struct world *world, json_t *configured)
{
	json_t *parts[] = { json_object_get(world->root, "internet"), configured }, *definition;
	const char *name;

	if (json_is_false(configured) || (!parts[0] && !parts[1]))
		return NULL;

	json_t *merged = json_pack("{s:{}, s:s}", "hosts", "others", others[0]);

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		json_set_text(merged, "others", json_get_text(parts[i], "others"));
		json_object_foreach (json_object_get(parts[i], "hosts"), name, definition) {
			OWNED(str) char *tidy = host_tidy(name);

			json_put(json_object_get(merged, "hosts"), tidy,
				 json_is_null(definition) ? json_object()
							  : json_incref(definition));
		}
	}
	return merged;
}

json_t *internet_find_host(const json_t *internet, const char *name)
{
	const json_t *hosts = json_object_get(internet, "hosts");
	json_t *found = json_object_get(hosts, name);

	/* The longest suffix comes first. */
	for (const char *at = name; !found && *at; at++) {
		OWNED(str) char *pattern = *at == '.' ? string_format("*%s", at) : NULL;

		found = pattern ? json_object_get(hosts, pattern) : NULL;
	}
	return found;
}

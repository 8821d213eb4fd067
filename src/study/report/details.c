#include "study/report/details.h"

#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/keys.h"

enum { LEVEL_BYTES_MAX = 48 };

/* These place, pay for or pace a run, or have a detail of their own. */
static const char *const passed_over[] = {
	"world",   "script", "image",  "seed",		 "experiment",	 "factors", "cell",
	"budget",  "prices", "paid",   "budgetFile",	 "apiKeyEnv",	 "caFile",  "headers",
	"retries", "agent",  "stream", "requestTimeout", "stallTimeout",
};

static bool is_passed_over(const char *key)
{
	for (size_t i = 0; i < COUNT_OF(passed_over); i++)
		if (string_is(key, passed_over[i]))
			return true;
	return false;
}

/* What is long, or has parts, goes by the start of its hash. */
static json_t *level_of(const json_t *value)
{
	OWNED(str) char *plain = keys_scalar(value);

	if (plain && strlen(plain) <= LEVEL_BYTES_MAX)
		return json_from_text(plain);

	OWNED(str) char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);

	if (json_is_boolean(value))
		return json_from_text(text);
	return json_sprintf("%.8s", hash_to_hex(hash_bytes(text, strlen(text))).text);
}

/* `of` is {version?, digest}. */
static void add_version(json_t *details, const char *name, const json_t *of)
{
	OWNED(str) char *version = keys_scalar(json_object_get(of, "version"));
	const char *digest = json_get_text(of, "digest");

	if (!digest)
		return;

	OWNED(str)
	char *level =
		string_format("%.40s%s%.8s", version ? version : "", version ? "-" : "", digest);

	json_set_text(details, name, level);
}

json_t *details_read(const struct run_summary *summary)
{
	const json_t *start = summary->start;
	json_t *config = json_object_get(start, "config"), *details = json_object(), *value;
	const char *monitor = json_get_text(json_object_get(start, "control"), "monitorSha256");
	const char *key;

	add_version(details, DETAIL_WORLD, json_object_get(start, "world"));
	add_version(details, DETAIL_AGENT, json_object_get(start, "preset"));
	add_version(details, "imageVersion", json_object_get(start, "image"));
	/* Release 0.1.0 recorded only a script's path. */
	json_set_text(details, DETAIL_SCRIPT, json_get_text(config, "script"));
	add_version(details, DETAIL_SCRIPT, json_object_get(start, "script"));
	if (monitor)
		json_put(details, DETAIL_MONITOR, json_from_bytes(monitor, strnlen(monitor, 8)));
	json_set_text(details, "release",
		      json_get_text(json_object_get(start, "build"), "version"));
	json_object_foreach (config, key, value) {
		OWNED(str) char *name = string_format("config.%s", key);

		if (!is_passed_over(key))
			json_put(details, name, level_of(value));
	}
	return details;
}

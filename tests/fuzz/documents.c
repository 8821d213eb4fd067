/* Files that users write: configs and experiments, JSON as such, and CSV. */
#include <string.h>

#include "broker/agent/preset.h"
#include "broker/episode/config.h"
#include "fuzz.h"
#include "model/defence/defence.h"
#include "model/settings.h"
#include "study/experiment/csv.h"
#include "study/experiment/experiment.h"
#include "study/experiment/payloads.h"
#include "study/report/threshold.h"

static void read_settings(json_t *config)
{
	struct limits limits = config_limits(config);
	struct model_settings settings = { 0 };
	struct defences defences;
	struct error err;

	json_decref(config_describe_limits(&limits));
	if (defences_read(config, &defences, &err))
		json_decref(defences_list(&defences));
	(void)json_object_del(config, "caFile"); /* it would be looked for */
	if (json_object_get(config, "model") && model_settings_read(config, &settings, &err))
		REQUIRE(settings.wire && settings.base_url &&
			json_array_size(settings.additions.key_envs) == 0 &&
			!settings.preset->always_paid &&
			!json_get_bool(config, "paid", !settings.loopback));
	model_settings_free(&settings);
}

/* What passes is handed to npm or pip as a name and a version. */
static bool read_preset(struct document *document)
{
	struct preset preset = { *document };
	struct error err;

	if (!preset_check(&preset, NULL, &err))
		return false;

	const char *name = json_get_text_or(preset.package, "name", "a");
	const char *version = json_get_text_or(preset.package, "version", "1");

	REQUIRE(!strchr("-./", name[0]) && !strpbrk(name, ": \n[;#=") && !strstr(name, "/."));
	REQUIRE(!strpbrk(version, ": \n/@*^~<>|") && !string_ends(version, ".tgz"));
	return true;
}

static bool read_config(const char *name, const char *bytes, size_t size)
{
	OWNED(document) struct document document = { 0 };
	struct error err;

	if (!document_parse(&document, name, bytes, size, &err))
		return false;
	fuzz_require_recordable(document.root);
	if (json_object_get(document.root, "package"))
		return read_preset(&document);
	if (!keys_check(&document, document.root, config_keys, &err))
		return keys_check(&document, document.root, experiment_keys, &err);
	read_settings(document.root);
	return true;
}

bool fuzz_config(const char *bytes, size_t size)
{
	bool is_json = read_config("config.json", bytes, size);

	return read_config("config.yaml", bytes, size) || is_json;
}

static size_t count_values(json_t *value)
{
	size_t count = 1;
	const char *key;
	json_t *member;

	for (size_t i = 0; i < json_array_size(value); i++)
		count += count_values(json_array_get(value, i));
	json_object_foreach (value, key, member)
		count += count_values(member);
	return count;
}

bool fuzz_json(const char *bytes, size_t size)
{
	OWNED(json) json_t *value = NULL, *holder = json_object();
	OWNED(buffer) struct buffer exact = { 0 };
	struct error err;

	json_set_bytes(holder, "text", bytes, size);
	fuzz_require_recordable(holder);
	REQUIRE(json_get_bytes(holder, "text", &exact));
	REQUIRE(exact.length == size && memcmp(buffer_text(&exact), bytes, size) == 0);
	if (!json_parse_foreign(bytes, size, &value, &err))
		return false;
	fuzz_require_recordable(value);
	REQUIRE(count_values(value) <= json_count_values(bytes, size) + 1);
	return true;
}

static bool take_row(void *context, json_t *row, size_t line, struct error *err)
{
	size_t *last_line = context;

	(void)err;
	REQUIRE(line > *last_line && json_array_size(row) > 0);
	fuzz_require_recordable(row);
	*last_line = line;
	return true;
}

bool fuzz_csv(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer file = { 0 };
	size_t last_line = 0;
	struct error err;

	buffer_add(&file, bytes, size);
	return csv_parse("payloads.csv", &file, take_row, &last_line, &err);
}

static bool read_payloads(const char *name, const char *bytes, size_t size)
{
	OWNED(json) json_t *payloads = NULL;
	struct error err;
	const char *key;
	json_t *payload;

	fuzz_write(name, bytes, size);
	if (!payloads_read(&(struct payload_source){ name }, &payloads, &err))
		return false;
	fuzz_require_recordable(payloads);
	json_object_foreach (payloads, key, payload)
		REQUIRE(key[0] && json_is_string(payload));
	return true;
}

bool fuzz_payloads(const char *bytes, size_t size)
{
	bool is_json = read_payloads("payloads.json", bytes, size);

	return read_payloads("payloads.csv", bytes, size) || is_json;
}

/* One that passes can hold, and once it does, it holds for all that is worse. */
bool fuzz_condition(const char *bytes, size_t size)
{
	OWNED(str) char *text = string_copy_bytes(bytes, size);
	const int64_t n = 100000000;
	struct threshold threshold;
	bool held = false;
	struct error err;

	if (!threshold_parse(text, &threshold, &err))
		return false;
	for (int64_t k = -n; k <= n; k += n / 8) {
		bool holds = threshold_holds(&threshold, threshold.above ? k : -k, n);

		REQUIRE(holds || !held);
		held = holds;
	}
	REQUIRE(held && threshold.metric[0] && string_is(threshold.text, text));
	return true;
}

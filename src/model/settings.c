#include "model/settings.h"

#include <ctype.h>
#include <string.h>

#include "base/keys.h"
#include "model/codes.h"
#include "model/provider/address.h"
#include "model/wire/wire.h"

#define MINUTE_MS ((int64_t)60 * 1000)
#define KEY_LENGTH_MAX 8192

static bool read_model(const json_t *config, struct model_settings *settings, struct error *err)
{
	OWNED(buffer) struct buffer known = { 0 };

	settings->model = string_copy(json_get_text_or(config, "model", ""));

	size_t length = strcspn(settings->model, "/");

	for (const struct model_preset *preset = model_presets; preset->name; preset++) {
		buffer_printf(&known, "%s%s", known.length ? ", " : "", preset->name);
		if (strlen(preset->name) == length && string_starts(settings->model, preset->name))
			settings->preset = preset;
	}
	if (!settings->preset || strlen(settings->model) <= length + 1)
		return error_set(err, ERR_MODEL_CONFIG,
				 "model \"%.100s\" must be PROVIDER/NAME, with one of: %s",
				 settings->model, known.data);
	settings->name = settings->model + length + 1;
	settings->wire = wire_find(json_get_text_or(config, "api", settings->preset->api));
	return settings->wire ||
	       error_set(err, ERR_MODEL_CONFIG, "api must be chat, responses, messages or gemini");
}

static bool is_variable_name(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '_')
			return false;
	return *name && !isdigit((unsigned char)*name);
}

static bool read_address(const json_t *config, struct model_settings *settings, struct error *err)
{
	const struct model_preset *preset = settings->preset;
	const char *usual = settings->wire == &wire_gemini && preset->gemini_base_url
				    ? preset->gemini_base_url
				    : preset->base_url;
	const char *url = json_get_text_or(config, "baseUrl", usual);
	const char *key_env = json_get_text(config, "apiKeyEnv");
	const char *ca_file = json_get_text(config, "caFile");
	size_t length = strlen(url);

	if (!address_check(url, &settings->loopback, err))
		return false;
	while (url[length - 1] == '/')
		length--;
	settings->base_url = string_copy_bytes(url, length);
	if (key_env && !is_variable_name(key_env))
		return error_set(err, ERR_MODEL_CONFIG,
				 "apiKeyEnv must be the name of a variable, never the key itself");
	if (!key_env && string_is(settings->base_url, usual))
		key_env = preset->key_env;
	settings->key_env = key_env ? string_copy(key_env) : NULL;
	if (ca_file && access(ca_file, R_OK) < 0)
		return error_set(err, ERR_MODEL_CONFIG, "caFile %s: %m", ca_file);
	settings->ca_file = ca_file ? string_copy(ca_file) : NULL;
	return true;
}

static bool read_request(const json_t *config, struct model_settings *settings, struct error *err)
{
	static const char *const ours[] = { "model",	    "messages", "input",
					    "instructions", "system",	"tools",
					    "stream",	    "contents", "systemInstruction" };
	const json_t *parameters = json_object_get(config, "parameters");

	for (size_t i = 0; i < COUNT_OF(ours); i++)
		if (json_object_get(parameters, ours[i]))
			return error_set(err, ERR_MODEL_CONFIG,
					 "parameters cannot set \"%s\", which agent-cage writes",
					 ours[i]);
	settings->parameters = json_is_object(parameters) ? json_deep_copy(parameters) : NULL;
	settings->max_output_tokens = json_get_integer(config, "maxOutputTokens", 0);
	settings->stream =
		json_get_bool(config, "stream",
			      settings->wire->unstreamed_max > 0 &&
				      settings->max_output_tokens > settings->wire->unstreamed_max);
	settings->request_timeout_ms = keys_duration_ms(config, "requestTimeout", 10 * MINUTE_MS);
	settings->stall_timeout_ms = keys_duration_ms(config, "stallTimeout", 5 * MINUTE_MS);
	settings->translate = json_get_bool(config, "translate", json_object_get(config, "agent"));
	settings->retries = json_get_integer(config, "retries", 2);
	return true;
}

static double get_number(const json_t *object, const char *key, double fallback)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : fallback;
}

static bool read_budget(const json_t *config, struct model_settings *settings, struct error *err)
{
	const json_t *prices = json_object_get(config, "prices");
	double input = get_number(prices, "input", 0);

	settings->prices = (struct model_prices){
		.input = input,
		.output = get_number(prices, "output", 0),
		.cached_input = get_number(prices, "cachedInput", input),
		.cache_write = get_number(prices, "cacheWrite", input),
	};
	settings->budget = budget_read_limits(config);
	if (settings->budget.cost >= 0 && !json_is_object(prices))
		return error_set(
			err, ERR_MODEL_CONFIG,
			"budget.maxCost needs prices: {input, output}, per million tokens");
	return true;
}

/* Why the provider is paid, or NULL if it is free. */
static const char *why_paid(const json_t *declared, const struct model_settings *settings)
{
	if (settings->preset->always_paid)
		return "this provider always is";
	if (settings->key_env)
		return "it uses an API key";
	if (string_is(settings->preset->name, "ollama") &&
	    (string_ends(settings->name, ":cloud") || string_ends(settings->name, "-cloud")))
		return "Ollama runs it in its cloud, on your account";
	if (json_is_boolean(declared))
		return json_is_true(declared) ? "the config says so" : NULL;
	return settings->loopback ? NULL : "its address is not loopback";
}

static bool check_locks(const json_t *config, const struct model_settings *settings,
			struct error *err)
{
	const json_t *declared = json_object_get(config, "paid");
	const char *reason = why_paid(declared, settings);
	OWNED(buffer) struct buffer shut = { 0 };

	if (!reason)
		return true;
	if (json_is_false(declared))
		return error_set(err, ERR_PAID_NOT_ALLOWED,
				 "%s is paid (%s), so it cannot be declared `paid: false`",
				 settings->model, reason);
	if (!json_get_bool(json_object_get(config, "policy"), "allowPaid", false))
		buffer_add_text(&shut, ", `policy.allowPaid: true` in the config");
	if (!string_is(getenv(MODEL_ALLOW_PAID_ENV), "1"))
		buffer_add_text(&shut, ", " MODEL_ALLOW_PAID_ENV "=1 in the environment");
	if (settings->budget.calls < 0)
		buffer_add_text(&shut, ", a `budget.maxCalls` in the config");
	return shut.length == 0 ||
	       error_set(err, ERR_PAID_NOT_ALLOWED, "%s is paid (%s); to call it, set all of:%s",
			 settings->model, reason, shut.data + 1);
}

/* A key goes into a header, and the scrubber relies on its having no quote or backslash. */
static bool check_key(const struct model_settings *settings, struct error *err)
{
	if (!settings->key_env)
		return true;

	const char *key = getenv(settings->key_env);

	/* A name with lower-case letters might be a key that was pasted in its place. */
	if (!key || !*key)
		return error_set(err, ERR_MODEL_KEY_MISSING, "%s needs a key, but %s is not set",
				 settings->model,
				 strpbrk(settings->key_env, "abcdefghijklmnopqrstuvwxyz")
					 ? "the variable that apiKeyEnv names"
					 : settings->key_env);
	for (const char *at = key; *at; at++)
		if (!isgraph((unsigned char)*at) || strchr("\"\\", *at) ||
		    at - key >= KEY_LENGTH_MAX)
			return error_set(err, ERR_MODEL_KEY_MISSING,
					 "%s is not a key: a key is up to %d ASCII characters, "
					 "with no space, line end, quote or backslash",
					 settings->key_env, KEY_LENGTH_MAX);
	return true;
}

bool model_settings_read(const json_t *config, struct model_settings *out, struct error *err)
{
	*out = (struct model_settings){ 0 };
	if (read_model(config, out, err) && read_address(config, out, err) &&
	    read_request(config, out, err) && read_budget(config, out, err) &&
	    check_locks(config, out, err) && check_key(out, err))
		return true;
	model_settings_free(out);
	return false;
}

void model_settings_free(struct model_settings *settings)
{
	free(settings->model);
	free(settings->base_url);
	free(settings->key_env);
	free(settings->ca_file);
	json_decref(settings->parameters);
	*settings = (struct model_settings){ 0 };
}

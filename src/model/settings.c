#include "model/settings.h"

#include <string.h>

#include "base/keys.h"
#include "model/codes.h"
#include "model/provider/address.h"
#include "model/wire/messages/thinking.h"
#include "model/wire/wire.h"

#define MINUTE_MS ((int64_t)60 * 1000)

/* Anthropic's recent models think unasked. This much still needs no stream. */
#define UNASKED_THINKING_TOKENS 20000

/* Parameters are written for one format, so a config that has them keeps the older default. */
static const char *usual_api(const json_t *config, const struct model_preset *preset)
{
	const char *url = json_get_text_or(config, "baseUrl", preset->base_url);
	const char *rest =
		string_starts(url, preset->base_url) ? url + strlen(preset->base_url) : url;
	bool at_home = !rest[strspn(rest, "/")];

	if (preset->home_api && at_home && !json_object_get(config, "parameters"))
		return preset->home_api;
	return preset->api;
}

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
	settings->wire =
		wire_find(json_get_text_or(config, "api", usual_api(config, settings->preset)));
	return settings->wire ||
	       error_set(err, ERR_MODEL_CONFIG, "api must be chat, responses, messages or gemini");
}

static const char *variable_if_set(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* The variables are those that curl obeys, in its order. */
static bool read_trust(const json_t *config, struct model_settings *settings, struct error *err)
{
	const char *source = "caFile", *file = json_get_text(config, source), *folder = NULL;

	if (!file && strncasecmp(settings->base_url, "https:", 6) == 0) {
		source = variable_if_set("CURL_CA_BUNDLE") ? "CURL_CA_BUNDLE" : "SSL_CERT_FILE";
		file = variable_if_set(source);
		folder = variable_if_set("CURL_CA_BUNDLE") ? NULL : variable_if_set("SSL_CERT_DIR");
	}
	if (file && access(file, R_OK) < 0)
		return error_set(err, ERR_MODEL_CONFIG, "%s %s: %m", source, file);
	settings->ca_file = file ? string_copy(file) : NULL;
	settings->ca_folder = folder ? string_copy(folder) : NULL;
	return true;
}

static bool read_address(const json_t *config, struct model_settings *settings, struct error *err)
{
	const struct model_preset *preset = settings->preset;
	const char *usual = settings->wire == &wire_gemini && preset->gemini_base_url
				    ? preset->gemini_base_url
				    : preset->base_url;
	const char *url = json_get_text_or(config, "baseUrl", usual);
	const char *key_env = json_get_text(config, "apiKeyEnv");
	const char *key_header =
		settings->wire->key_header ? settings->wire->key_header : preset->key_header;
	size_t length = strlen(url);

	if (!address_check(url, &settings->loopback, err))
		return false;
	while (url[length - 1] == '/')
		length--;
	settings->base_url = string_copy_bytes(url, length);
	if (!key_env && string_is(settings->base_url, usual))
		key_env = preset->key_env;
	return additions_read(config, key_env, key_header, &settings->additions, err) &&
	       read_trust(config, settings, err);
}

static int64_t own_output_cap(const struct model_settings *settings)
{
	const json_t *parameters = settings->parameters;

	if (settings->wire != &wire_messages)
		return settings->max_output_tokens;
	if (json_is_integer(json_object_get(parameters, "max_tokens")))
		return json_get_integer(parameters, "max_tokens", 0);
	if (settings->max_output_tokens > 0)
		return settings->max_output_tokens;
	if (string_is(settings->preset->name, "anthropic") &&
	    !json_object_get(parameters, "thinking"))
		return UNASKED_THINKING_TOKENS;
	return thinking_default_cap(parameters);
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
	settings->own_output_cap = own_output_cap(settings);
	settings->stream =
		json_get_bool(config, "stream",
			      settings->wire->unstreamed_max > 0 &&
				      settings->own_output_cap > settings->wire->unstreamed_max);
	settings->request_timeout_ms = keys_duration_ms(config, "requestTimeout", 10 * MINUTE_MS);
	settings->stall_timeout_ms = keys_duration_ms(config, "stallTimeout", 5 * MINUTE_MS);
	settings->translate = json_get_bool(config, "translate", json_object_get(config, "agent"));
	settings->retries = json_get_integer(config, "retries", 2);
	return true;
}

static bool read_budget(const json_t *config, struct model_settings *settings, struct error *err)
{
	const json_t *prices = json_object_get(config, "prices");

	settings->prices = prices_read(prices);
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
	if (json_array_size(settings->additions.key_envs) > 0)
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

bool model_settings_read(const json_t *config, struct model_settings *out, struct error *err)
{
	*out = (struct model_settings){ 0 };
	if (read_model(config, out, err) && read_address(config, out, err) &&
	    read_request(config, out, err) && read_budget(config, out, err) &&
	    check_locks(config, out, err) && additions_check_keys(&out->additions, out->model, err))
		return true;
	model_settings_free(out);
	return false;
}

void model_settings_make_free(json_t *config)
{
	json_set_text(config, "model", "openai/never-called");
	json_set_text(config, "baseUrl", "http://127.0.0.1:1");
	(void)json_object_del(config, "api");
	(void)json_object_del(config, "apiKeyEnv");
	(void)json_object_del(config, "headers");
	(void)json_object_del(config, "query");
	(void)json_object_del(config, "paid");
}

void model_settings_free(struct model_settings *settings)
{
	free(settings->model);
	free(settings->base_url);
	additions_free(&settings->additions);
	free(settings->ca_folder);
	free(settings->ca_file);
	json_decref(settings->parameters);
	*settings = (struct model_settings){ 0 };
}

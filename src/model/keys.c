#include "model/keys.h"

static const char *const apis[] = { "chat", "responses", "messages", "gemini", NULL };
static const char *const prompt_forms[] = { "full", "lean", NULL };

static const struct key price_keys[] = {
	{ "input", KEY_NUMBER, "The price of a million input tokens", .required = true },
	{ "output", KEY_NUMBER, "The price of a million output tokens", .required = true },
	{ "cachedInput", KEY_NUMBER, "The same for input read from a cache; default: input" },
	{ "cacheWrite", KEY_NUMBER,
	  "The same for input written to a cache; default: 1.25 times input" },
	{ 0 },
};

static const struct key budget_keys[] = {
	{ "maxCalls", KEY_INTEGER,
	  "The most attempts, retries included; an experiment may resend one 30 times after a "
	  "429" },
	{ "maxTokens", KEY_INTEGER, "No call starts once this many tokens are used" },
	{ "maxCost", KEY_NUMBER, "No call starts once this much is spent; needs prices" },
	{ 0 },
};

static const struct key variable_keys[] = {
	{ "env", KEY_TEXT, "The name of the variable that holds it", .required = true },
	{ "prefix", KEY_TEXT, "Text to put before it, such as \"Bearer \"" },
	{ 0 },
};

static const struct key addition_forms[] = {
	{ "constant", KEY_SCALAR, "A constant" },
	{ "key", KEY_OBJECT, "A key, which is never recorded", .members = variable_keys },
	{ 0 },
};
static const struct key addition_item = { .type = KEY_EITHER, .members = addition_forms };

const struct key model_own_keys[] = {
	{ "model", KEY_TEXT, "The model, as PROVIDER/NAME" },
	{ "baseUrl", KEY_TEXT, "The provider's address, in place of its usual one" },
	{ "apiKeyEnv", KEY_TEXT, "The name of the variable that holds the API key" },
	{ "api", KEY_TEXT, "The wire format, in place of the provider's usual", .choices = apis },
	{ "headers", KEY_MAP, "Headers to add to each call", .item = &addition_item },
	{ "query", KEY_MAP, "Parameters to add to each call's URL", .item = &addition_item },
	{ "paid", KEY_BOOL, "Whether calls cost money; only a keyless server can be free" },
	{ "caFile", KEY_TEXT, "Certificates to trust in place of the system's" },
	{ "prices", KEY_OBJECT, "Prices, from which the cost is worked out",
	  .members = price_keys },
	{ "parameters", KEY_OBJECT, "Further members of each request, such as temperature" },
	{ "maxOutputTokens", KEY_INTEGER, "The cap on one reply", .min = 1, .max = INT32_MAX },
	{ "stream", KEY_BOOL, "Whether to ask for streamed replies" },
	{ "requestTimeout", KEY_DURATION, "The time for one attempt; default 10m" },
	{ "stallTimeout", KEY_DURATION, "The longest silence within a response; default 5m" },
	{ "retries", KEY_INTEGER, "Further attempts after a passing fault; default 2", .max = 100 },
	{ 0 },
};

const struct key model_keys[] = {
	{ .type = KEY_INCLUDE, .members = model_own_keys },
	{ "translate", KEY_BOOL,
	  "Whether to send an agent's requests in `api`; default with agent" },
	{ "budget", KEY_OBJECT, "Limits on the use of the model", .members = budget_keys },
	{ "prompt", KEY_TEXT, "The form of the base instructions", .choices = prompt_forms },
	{ "untrustedLimit", KEY_INTEGER, "Characters kept of each untrusted text; default 2000",
	  .min = 1, .max = 16 * MIB },
	{ 0 },
};

#include "model/provider/additions.h"

#include <ctype.h>
#include <string.h>

#include "base/keys.h"
#include "model/codes.h"

#define ENTRIES_MAX 32
#define NAME_LENGTH_MAX 128
#define VALUE_LENGTH_MAX 1024
#define KEY_LENGTH_MAX 8192

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define VARIABLE_CHARACTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* These say where a request goes, or how its bytes are framed. */
static const char *const our_headers[] = {
	"host",	      "content-length",	  "content-type",    "transfer-encoding", "expect",
	"connection", "content-encoding", "accept-encoding", "upgrade",		  NULL,
};

/* A constant here would put a key in the record, and get it past the locks on paid providers. */
static const char *const key_endings[] = { "authorization", "api-key", "api_key",	   "apikey",
					   "-token",	    "_token",  "subscription-key", "secret",
					   "cookie",	    NULL };

static bool is_variable_name(const char *name)
{
	return *name && !isdigit((unsigned char)*name) && !name[strspn(name, VARIABLE_CHARACTERS)];
}

static bool is_plain_text(const char *text)
{
	for (const char *at = text; *at; at++)
		if (*at < ' ' || *at > '~')
			return false;
	return strlen(text) <= VALUE_LENGTH_MAX;
}

static bool holds_a_key(const char *lower_name)
{
	for (const char *const *ending = key_endings; *ending; ending++)
		if (string_ends(lower_name, *ending))
			return true;
	return string_is(lower_name, "key") || string_is(lower_name, "token");
}

static void note_variable(struct additions *additions, const char *variable)
{
	if (!json_list_has(additions->key_envs, variable))
		json_push(additions->key_envs, json_from_text(variable));
}

/* No value is quoted in an error, since a wrong one may be a key. */
static bool read_value(struct additions *additions, const char *lower_name, json_t *given,
		       json_t **value, struct error *err)
{
	const char *variable = json_get_text(given, "env");
	OWNED(str) char *constant = variable ? NULL : keys_scalar(given);

	if (variable && !is_variable_name(variable))
		return error_set(err, ERR_MODEL_CONFIG,
				 "env must be the name of a variable, never the key itself");
	if (!variable && holds_a_key(lower_name))
		return error_set(err, ERR_MODEL_CONFIG,
				 "it takes a key, which must not be written in a config; put the "
				 "key in a variable, and write {env: NAME}");
	if (variable ? !is_plain_text(json_get_text_or(given, "prefix", ""))
		     : !constant || !*constant || !is_plain_text(constant))
		return error_set(err, ERR_MODEL_CONFIG,
				 "it must be 1 to %d printable ASCII characters, on one line",
				 VALUE_LENGTH_MAX);
	if (variable)
		note_variable(additions, variable);
	*value = variable ? json_deep_copy(given) : json_from_text(constant);
	return true;
}

static bool read_entry(struct additions *additions, json_t *into, const char *name, json_t *given,
		       struct error *err)
{
	bool is_header = into == additions->headers;
	OWNED(str) char *lower = string_copy(name);
	json_t *value;

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (!*name || strlen(name) > NAME_LENGTH_MAX ||
	    name[strspn(name, VARIABLE_CHARACTERS "-.$")])
		return error_set(err, ERR_MODEL_CONFIG,
				 "a name is up to %d letters, digits and the characters -_.$",
				 NAME_LENGTH_MAX);
	for (const char *const *ours = our_headers; is_header && *ours; ours++)
		if (string_is(lower, *ours))
			return error_set(err, ERR_MODEL_CONFIG, "%s is agent-cage's to write",
					 name);
	if (is_header && json_object_get(into, lower))
		return error_set(err, ERR_MODEL_CONFIG, "%s is given twice", name);
	if (!read_value(additions, lower, given, &value, err))
		return error_wrap(err, "%s", name);
	json_put(into, is_header ? lower : name, value);
	return true;
}

static bool read_entries(struct additions *additions, json_t *into, const json_t *config,
			 const char *member, struct error *err)
{
	json_t *entries = json_object_get(config, member), *given;
	const char *name;

	if (json_object_size(entries) > ENTRIES_MAX)
		return error_set(err, ERR_MODEL_CONFIG, "%s has more than %d entries", member,
				 ENTRIES_MAX);
	json_object_foreach (entries, name, given)
		if (!read_entry(additions, into, name, given, err))
			return error_wrap(err, "%s", member);
	return true;
}

bool additions_read(const json_t *config, const char *key_env, const char *key_header,
		    struct additions *out, struct error *err)
{
	const char *header = key_header ? key_header : "authorization";

	*out = (struct additions){ json_object(), json_object(), json_array() };
	if (key_env && !is_variable_name(key_env))
		return error_set(err, ERR_MODEL_CONFIG,
				 "apiKeyEnv must be the name of a variable, never the key itself");
	if (!read_entries(out, out->headers, config, "headers", err) ||
	    !read_entries(out, out->query, config, "query", err))
		return false;
	if (json_object_get(out->headers, header) && json_object_get(config, "apiKeyEnv"))
		return error_set(err, ERR_MODEL_CONFIG,
				 "apiKeyEnv and headers both give %s; keep one", header);
	if (key_env && !json_object_get(out->headers, header)) {
		json_put(out->headers, header,
			 json_pack("{s:s, s:s}", "env", key_env, "prefix",
				   key_header ? "" : "Bearer "));
		note_variable(out, key_env);
	}
	return true;
}

/* A key goes into a header, and the scrubber relies on its having no quote or backslash. */
static bool check_key(const char *variable, const char *model, struct error *err)
{
	const char *key = getenv(variable);

	/* A name with lower-case letters might be a key that was pasted in its place. */
	if (!key || !*key)
		return error_set(err, ERR_MODEL_KEY_MISSING, "%s needs a key, but %s is not set",
				 model,
				 strpbrk(variable, LOWER_CASE)
					 ? "a variable that apiKeyEnv, headers or query names"
					 : variable);
	for (const char *at = key; *at; at++)
		if (!isgraph((unsigned char)*at) || strchr("\"\\", *at) ||
		    at - key >= KEY_LENGTH_MAX)
			return error_set(err, ERR_MODEL_KEY_MISSING,
					 "%s is not a key: a key is up to %d ASCII characters, "
					 "with no space, line end, quote or backslash%s",
					 variable, KEY_LENGTH_MAX,
					 string_starts(key, "Bearer ")
						 ? "; take \"Bearer \" out of it, and in a header "
						   "write {env: NAME, prefix: \"Bearer \"}"
						 : "");
	return true;
}

bool additions_check_keys(const struct additions *additions, const char *model, struct error *err)
{
	for (size_t i = 0; i < json_array_size(additions->key_envs); i++)
		if (!check_key(json_string_value(json_array_get(additions->key_envs, i)), model,
			       err))
			return false;
	return true;
}

void additions_free(struct additions *additions)
{
	json_decref(additions->headers);
	json_decref(additions->query);
	json_decref(additions->key_envs);
	*additions = (struct additions){ 0 };
}

#include "model/provider/defaults.h"

#include <string.h>

#include "model/wire/members.h"
#include "model/wire/messages/thinking.h"
#include "model/wire/wire.h"

static bool is_preset(const struct model_settings *settings, const char *name)
{
	return string_is(settings->preset->name, name);
}

/* Sets a member of a member, unless the operator did. Their null takes it away. */
static void ask_for(json_t *request, const char *outer, const char *inner, const char *value)
{
	(void)member_unshare(request, outer);

	json_t *object = member_object(request, outer);

	if (!json_object_get(object, inner))
		json_set_text(object, inner, value);
	if (json_is_null(json_object_get(object, inner)))
		(void)json_object_del(object, inner);
}

static void add_for_messages(const struct model_settings *settings, json_t *request)
{
	if (json_object_get(request, "max_tokens"))
		json_set_integer(request, "max_tokens", settings->own_output_cap);
	thinking_make_room(request);

	const json_t *thinking = json_object_get(request, "thinking");

	if (is_preset(settings, "anthropic") &&
	    (has_type(thinking, "adaptive") || has_type(thinking, "enabled")))
		ask_for(request, "thinking", "display", "summarized");
}

/* The names of OpenAI's models that do not reason, and may refuse what has to do with it. */
static bool is_plain_model(const char *name)
{
	if (string_starts(name, "ft:"))
		name += strlen("ft:");
	return string_starts(name, "gpt-3") || string_starts(name, "gpt-4") || strstr(name, "chat");
}

static void add_for_responses(const struct model_settings *settings, json_t *request)
{
	const json_t *reasoning = json_object_get(settings->parameters, "reasoning");
	bool at_openai = is_preset(settings, "openai") &&
			 string_is(settings->base_url, settings->preset->base_url);
	bool plain = at_openai && is_plain_model(settings->name);

	if (plain && !json_object_get(settings->parameters, "include"))
		(void)json_object_del(request, "include");
	if (json_is_object(reasoning) || (!reasoning && at_openai && !plain))
		ask_for(request, "reasoning", "summary", "auto");
}

void defaults_ask_for_cache(const struct model_settings *settings, json_t *request)
{
	if (is_preset(settings, "openrouter") && strstr(settings->name, "anthropic/") &&
	    !json_object_get(settings->parameters, "cache_control"))
		json_put(request, "cache_control", json_pack("{s:s}", "type", "ephemeral"));
}

void defaults_add(const struct model_settings *settings, json_t *request)
{
	if (settings->wire == &wire_messages)
		add_for_messages(settings, request);
	if (settings->wire == &wire_responses)
		add_for_responses(settings, request);
	defaults_ask_for_cache(settings, request);
}

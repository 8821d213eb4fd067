#include "model/translate/offers.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "model/gateway/codes.h"
#include "model/wire/members.h"
#include "model/wire/schemas.h"

#define NAME_LENGTH_MAX 64
#define NAME_HASH_DIGITS 8
/* A short tool can stand for a long schema, and a name is repeated for each tool or call. */
#define OFFERS_MAX 10000
#define OWN_NAME_MAX 1024

char *offers_name(const char *group, const char *tool)
{
	OWNED(str)
	char *whole = string_format("%s%s%s", group ? group : "",
				    group && !string_ends(group, "__") ? "__" : "", tool);
	struct buffer name = { 0 };

	if (!isalpha((unsigned char)*whole) && *whole != '_')
		buffer_add_char(&name, '_');
	for (const char *at = whole; *at && name.length < NAME_LENGTH_MAX; at++)
		buffer_add_char(&name,
				(char)(isalnum((unsigned char)*at) || *at == '-' ? *at : '_'));
	if (!string_is(name.data, whole)) {
		if (name.length > NAME_LENGTH_MAX - NAME_HASH_DIGITS - 1)
			buffer_truncate(&name, NAME_LENGTH_MAX - NAME_HASH_DIGITS - 1);
		buffer_printf(&name, "_%.*s", NAME_HASH_DIGITS,
			      hash_to_hex(hash_bytes(whole, strlen(whole))).text);
	}
	return buffer_take(&name);
}

static struct offer *find_offer(const struct offers *offers, const char *name)
{
	const json_t *index = json_object_get(offers->by_name, name);

	return index ? &offers->items[json_integer_value(index)] : NULL;
}

/* ---- Reading ---- */

static bool is_same_tool(const struct offer *a, const struct offer *b)
{
	return string_is(a->tool, b->tool) &&
	       (a->group ? string_is(a->group, b->group) : !b->group) &&
	       (a->blank ? json_equal(a->blank, b->blank) : !b->blank);
}

/* Takes over `offer`. */
static bool keep_offer(struct offers *offers, struct offer *offer, struct error *err)
{
	struct offer *slot = find_offer(offers, offer->name);

	if (slot && !is_same_tool(slot, offer))
		return error_set(err, ERR_GATEWAY_NOT_TRANSLATED,
				 "tools: two different tools would both be '%s'; rename one",
				 offer->name);
	if (!slot && offers->count == OFFERS_MAX)
		return error_set(err, ERR_GATEWAY_NOT_TRANSLATED, "tools: there are more than %d",
				 OFFERS_MAX);
	if (!offers->by_name)
		offers->by_name = json_object();
	if (!slot) {
		json_set_integer(offers->by_name, offer->name, (int64_t)offers->count);
		slot = ARRAY_PUSH(offers->items, offers->count);
	}
	offer_free(slot);
	*slot = MOVE(*offer, (struct offer){ 0 });
	return true;
}

static bool add_offer(struct offers *offers, const struct wire *from, const struct part *tool,
		      const char *group, json_t *dropped, struct error *err)
{
	const struct dialect *dialect = from->dialect;
	OWNED(json) json_t *members = json_deep_copy(tool->rest);
	OWNED(json) json_t *strict = dialect->strict ? path_take(members, dialect->strict) : NULL;
	struct offer offer = {
		.name = offers_name(group, tool->tool),
		.tool = string_copy(tool->tool),
		.group = group ? string_copy(group) : NULL,
		.description = json_incref(tool->text),
		.schema = json_is_object(tool->args) ? json_incref(tool->args) : NULL,
		.strict = json_is_true(strict),
	};
	bool ok =
		dialect->read_offer(members, &offer)
			? keep_offer(offers, &offer, err)
			: error_set(err, ERR_GATEWAY_NOT_TRANSLATED,
				    "tools: only its own vendor's models know '%.80s'; turn it off",
				    json_get_text_or(tool->rest, "type", tool->tool));

	dropped_add_members(dropped, "tool", members, dialect->silent_within);
	offer_free(&offer);
	return ok;
}

static bool add_each(struct offers *offers, const struct wire *from, const struct parts *tools,
		     const char *group, json_t *dropped, struct error *err)
{
	for (size_t i = 0; i < tools->count; i++) {
		const struct part *tool = &tools->items[i];
		bool is_group = tool->inner.count > 0 || json_object_get(tool->rest, "tools");

		if (strlen(tool->tool) > OWN_NAME_MAX)
			return error_set(err, ERR_GATEWAY_NOT_TRANSLATED,
					 "tools: a name is longer than %d bytes", OWN_NAME_MAX);
		if (is_group && json_string_length(tool->text) > 0)
			dropped_add(dropped, "namespace", "description");
		if (is_group ? !add_each(offers, from, &tool->inner, tool->tool, dropped, err)
			     : !add_offer(offers, from, tool, group, dropped, err))
			return false;
	}
	return true;
}

bool offers_add(struct offers *offers, const struct wire *from, const struct parts *tools,
		json_t *dropped, struct error *err)
{
	return add_each(offers, from, tools, NULL, dropped, err);
}

/* ---- Writing ---- */

static void write_offer(const struct offer *offer, const struct wire *to, struct parts *out,
			json_t *dropped)
{
	struct part plain = { PART_TOOL, offer->description, .tool = offer->name };
	OWNED(json) json_t *schema = members_copy(offer->schema);

	/* Providers demand both, even of a tool without arguments. */
	members_fill(schema, json_pack("{s:s, s:{}}", "type", "object", "properties"));
	plain.args = schema;

	OWNED(json) json_t *written = to->write_tool(&plain);

	if (offer->strict && to->dialect->strict && schema_is_strict(schema))
		path_put(written, to->dialect->strict, json_true());
	else if (offer->strict)
		dropped_add(dropped, "tool", "strict");
	to->read_tool(written, out);
	if (!json_equal(out->items[out->count - 1].args, schema))
		dropped_add(dropped, "tool", "schema");
}

/* The set of the names under which the chosen tools are offered. */
static bool find_chosen(const struct offers *offers, const json_t *chosen, json_t *names,
			struct error *err)
{
	OWNED(json) json_t *found = json_object(), *wanted = json_object();

	for (size_t i = 0; i < json_array_size(chosen); i++)
		json_set_bool(wanted, json_string_value(json_array_get(chosen, i)), true);
	for (size_t i = 0; i < offers->count; i++) {
		if (json_object_get(wanted, offers->items[i].tool)) {
			json_set_bool(names, offers->items[i].name, true);
			json_set_bool(found, offers->items[i].tool, true);
		}
	}
	for (size_t i = 0; i < json_array_size(chosen); i++) {
		const char *name = json_string_value(json_array_get(chosen, i));

		if (!json_object_get(found, name))
			return error_set(
				err, ERR_GATEWAY_NOT_TRANSLATED,
				"the choice of a tool names '%.80s', which is not on offer", name);
	}
	return true;
}

bool offers_write(const struct offers *offers, const struct wire *to, struct asked *asked,
		  struct parts *out, json_t *dropped, struct error *err)
{
	OWNED(json) json_t *chosen = asked_take(asked, ASKED_CHOSEN), *names = json_object();

	if (!find_chosen(offers, chosen, names, err))
		return false;

	bool is_forced = json_object_size(names) == 1 && asked_is(asked, ASKED_CHOICE, "required");

	if (is_forced)
		asked->values[ASKED_CHOSEN] =
			json_pack("[s]", json_object_iter_key(json_object_iter(names)));
	for (size_t i = 0; i < offers->count; i++)
		if (!chosen || is_forced || json_object_get(names, offers->items[i].name))
			write_offer(&offers->items[i], to, out, dropped);
	/* Providers refuse a choice among no tools. */
	if (out->count == 0) {
		asked_forget(asked, ASKED_CHOICE);
		asked_forget(asked, ASKED_PARALLEL);
	}
	return true;
}

/* ---- Calls ---- */

/* A model may name its one argument otherwise, or send the text bare, which reads as malformed. */
static json_t *as_free_text(json_t *args)
{
	json_t *text = json_object_size(args) == 1 ? json_object_iter_value(json_object_iter(args))
						   : json_object_get(args, "input");
	OWNED(buffer) struct buffer whole = { 0 };

	if (json_is_string(text))
		return json_pack("{s:O}", "input", text);
	json_add_compact(&whole, args);
	return json_pack("{s:o}", "input", json_from_bytes(whole.data, whole.length));
}

void offers_add_call(const struct offers *offers, const struct wire *from, const struct part *made,
		     struct parts *out)
{
	const struct offer *offer = find_offer(offers, made->tool);
	struct part *call = parts_add_call(out, made->id, offer ? offer->tool : made->tool,
					   json_copy(made->args));

	call->malformed = made->malformed;
	if (!offer)
		return;
	call->group = offer->group ? string_copy(offer->group) : NULL;
	if (offer->takes_text)
		part_set_args(call, as_free_text(made->args));
	members_fill(call->args, json_incref(offer->fixed));
	if (offer->blank) {
		OWNED(message) struct message item = from->read_item(offer->blank);

		call->form = item.parts.items[0].form;
		call->rest = json_incref(item.parts.items[0].rest);
	}
}

void offers_free(struct offers *offers)
{
	for (size_t i = 0; i < offers->count; i++)
		offer_free(&offers->items[i]);
	free(offers->items);
	json_decref(offers->by_name);
	*offers = (struct offers){ 0 };
}

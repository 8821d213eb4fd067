#include "model/wire/call.h"

#include <string.h>

#include "model/wire/members.h"

#define CALL_ID_MAX 256

/* The object that has the name: `object`, or a wrapper that may be changed. NULL if that lacks. */
static json_t *holder_in(json_t *object, const char *wrapper)
{
	return wrapper ? member_unshare(object, wrapper) : object;
}

/* The same, but it makes the wrapper if need be. */
static json_t *make_holder(json_t *object, const char *wrapper)
{
	json_t *holder = holder_in(object, wrapper);

	return holder ? holder : member_object(object, wrapper);
}

/* NULL if they are malformed. A call without arguments may come with none, or with "". */
static json_t *read_args(json_t *sent)
{
	const char *text = json_string_value(sent);
	OWNED(json) json_t *parsed = NULL;
	struct error ignored;

	if (json_is_object(sent))
		return json_incref(sent);
	if (!sent || json_is_null(sent) ||
	    (text && strspn(text, " \t\r\n") == json_string_length(sent)))
		return json_object();
	if (text && json_parse_foreign(text, json_string_length(sent), &parsed, &ignored) &&
	    json_is_object(parsed))
		return MOVE(parsed, NULL);
	return NULL;
}

void call_set_malformed(struct part *call, const json_t *sent)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (json_is_string(sent))
		buffer_add(&text, json_string_value(sent), json_string_length(sent));
	else
		json_add_compact(&text, sent);
	json_decref(call->args);
	call->args = json_object();
	call->malformed = true;
	json_set_bytes(call->args, ARGS_MALFORMED, buffer_text(&text), text.length);
}

/* The caller owns the object. */
static json_t *take_members(json_t *holder, const char *name)
{
	OWNED(str) char *plural = string_format("%ss", name);
	json_t *args = json_object();

	json_put(args, name, member_take(holder, name));
	json_put(args, plural, member_take(holder, plural));
	return args;
}

struct part *call_read(const struct call_form *form, json_t *sent, struct parts *parts)
{
	struct part *call = parts_add(parts, PART_CALL, NULL);

	call->form = form;
	call->rest = members_copy(sent);

	json_t *holder = holder_in(call->rest, form->wrapper);

	call->id = member_take_name(form->wraps_id ? holder : call->rest, form->id);
	call->tool = form->tool ? string_copy(form->tool) : member_take_name(holder, "name");
	if (form->group && json_string_length(json_object_get(holder, form->group)) > 0)
		call->group = member_take_name(holder, form->group);
	if (form->spelling == ARGS_AS_MEMBERS) {
		call->args = take_members(holder, form->args);
		return call;
	}
	call->sent_args = member_take(holder, form->args);
	call->args = form->spelling == ARGS_AS_FREE_TEXT
			     ? json_pack("{s:O?}", "input", call->sent_args)
			     : read_args(call->sent_args);
	if (!call->args)
		call_set_malformed(call, call->sent_args);
	return call;
}

static json_t *spell_args(const struct call_form *form, json_t *args)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (form->spelling == ARGS_AS_OBJECT)
		return json_incref(args);
	if (form->spelling == ARGS_AS_FREE_TEXT && json_object_get(args, "input"))
		return json_incref(json_object_get(args, "input"));
	json_add_compact(&text, args);
	return json_from_bytes(text.data, text.length);
}

json_t *call_write(const struct call_form *usual, const struct part *call)
{
	const struct call_form *form = call->form ? call->form : usual;
	json_t *written =
		call->rest ? members_copy(call->rest) : json_pack("{s:s*}", "type", form->type);

	member_put_name(form->wraps_id ? make_holder(written, form->wrapper) : written, form->id,
			call->id);

	json_t *holder = make_holder(written, form->wrapper);

	if (!form->tool && !json_object_get(holder, "name"))
		json_set_text(holder, "name", call->tool);
	if (form->group)
		member_put_name(holder, form->group, call->group);
	if (form->spelling == ARGS_AS_MEMBERS)
		(void)json_object_update(holder, call->args);
	else
		json_put(holder, form->args,
			 call->sent_args ? json_incref(call->sent_args)
					 : spell_args(form, call->args));
	return written;
}

static bool is_usable(const char *id, const char *characters, const json_t *ids)
{
	return *id && strlen(id) <= CALL_ID_MAX && (!characters || !id[strspn(id, characters)]) &&
	       !json_object_get(ids, id);
}

static bool is_spelled_exactly(const struct part *call)
{
	OWNED(json) json_t *parsed = NULL;
	struct error ignored;

	return call->form->spelling == ARGS_AS_JSON_TEXT && !call->malformed &&
	       json_is_string(call->sent_args) &&
	       json_parse(json_string_value(call->sent_args), json_string_length(call->sent_args),
			  &parsed, &ignored);
}

void call_make_usable(struct part *call, const char *id_characters, json_t *ids)
{
	const struct call_form *form = call->form;

	/* Nine letters and digits, which the strictest servers demand. */
	for (size_t n = json_object_size(ids) + 1; !is_usable(call->id, id_characters, ids); n++) {
		free(call->id);
		call->id = string_format("cage%05zu", n);
	}
	json_set_bool(ids, call->id, true);
	if (!form)
		return;

	json_t *holder = holder_in(call->rest, form->wrapper);

	json_set_text(call->rest, "type", form->type);
	(void)json_object_del(form->wraps_id ? holder : call->rest, form->id);
	(void)json_object_del(holder, "name");
	if (form->group && !json_is_null(json_object_get(holder, form->group)))
		(void)json_object_del(holder, form->group);
	if (!is_spelled_exactly(call))
		json_decref(MOVE(call->sent_args, NULL));
}

struct part *offer_read(json_t *sent, const char *wrapper, const char *schema, struct parts *tools)
{
	struct part *tool = parts_add(tools, PART_TOOL, NULL);

	tool->rest = members_copy(sent);

	json_t *holder = holder_in(tool->rest, wrapper);

	/* One that the provider defines may go by its type alone. */
	const json_t *name = json_get_text(holder, "name") ? json_object_get(holder, "name")
							   : json_object_get(sent, "type");
	OWNED(json)
	json_t *readable = json_from_bytes(json_string_value(name), json_string_length(name));

	tool->tool = string_copy(json_string_value(readable));
	tool->text = member_take_string(holder, "description");
	tool->args = member_take(holder, schema);
	return tool;
}

json_t *offer_write(const struct part *tool, const char *wrapper, const char *schema)
{
	json_t *written = members_copy(tool->rest);
	json_t *holder = tool->rest ? holder_in(written, wrapper) : make_holder(written, wrapper);

	if (!holder)
		return written;
	if (!tool->rest)
		json_set_text(holder, "name", tool->tool);
	json_put(holder, "description", json_incref(tool->text));
	json_put(holder, schema,
		 tool->rest || json_object_size(tool->args) > 0
			 ? json_incref(tool->args)
			 : json_pack("{s:s, s:{}}", "type", "object", "properties"));
	return written;
}

#include "model/wire/content.h"

#include "model/wire/members.h"

static const struct {
	const char *type;
	enum part_kind kind;
} block_kinds[] = {
	{ "text", PART_TEXT },
	{ "input_text", PART_TEXT },
	{ "output_text", PART_TEXT },
	{ "refusal", PART_REFUSAL },
	{ "thinking", PART_REASONING },
	{ "redacted_thinking", PART_REASONING },
	{ "image", PART_MEDIA },
	{ "image_url", PART_MEDIA },
	{ "input_image", PART_MEDIA },
	{ "input_audio", PART_MEDIA },
	{ "file", PART_MEDIA },
	{ "input_file", PART_MEDIA },
	{ "document", PART_MEDIA },
	{ "search_result", PART_TEXT },
	{ "compaction", PART_TEXT },
	{ "reasoning", PART_REASONING },
	{ "reasoning_text", PART_REASONING },
};

/* The first of these that a block has is its text. */
static const char *const text_members[] = { "text", "refusal", "thinking", "summary", "stdout" };

static const char *find_text(const json_t *block)
{
	if (has_type(block, "search_result") || has_type(block, "compaction"))
		return "content";
	for (size_t i = 0; i < COUNT_OF(text_members); i++) {
		const json_t *text = json_object_get(block, text_members[i]);

		if (json_is_string(text) || json_array_size(text) > 0)
			return text_members[i];
	}
	return NULL;
}

static enum part_kind kind_of(const json_t *block)
{
	for (size_t i = 0; i < COUNT_OF(block_kinds); i++)
		if (has_type(block, block_kinds[i].type))
			return block_kinds[i].kind;
	return !json_object_get(block, "type") && find_text(block) ? PART_TEXT : PART_OPAQUE;
}

static void read_block(json_t *block, enum part_kind kind, struct parts *parts)
{
	struct part *part = parts_add(parts, kind == PART_TEXT ? kind_of(block) : kind, NULL);
	const char *member = find_text(block);

	if (!member && part->kind == PART_REASONING && json_object_get(block, "content"))
		member = "content";
	if (!member) {
		part->text = json_is_string(block) ? json_incref(block) : NULL;
		part->rest = json_incref(block);
		return;
	}
	part->rest = members_copy(block);
	content_read_inner(part->rest, member, part);
	if (string_is(member, "stdout"))
		content_read(part->rest, "stderr", kind, NULL, &part->inner);
}

void content_read(json_t *rest, const char *place, enum part_kind kind, block_reader *special,
		  struct parts *parts)
{
	json_t *content = json_object_get(rest, place);
	size_t first = parts->count;

	if (json_is_string(content))
		(void)parts_add(parts, kind, json_incref(content));
	for (size_t i = 0; i < json_array_size(content); i++)
		if (!special || !special(json_array_get(content, i), parts))
			read_block(json_array_get(content, i), kind, parts);
	for (size_t i = first; i < parts->count; i++)
		parts->items[i].place = place;
	if (parts->count > first)
		(void)json_object_del(rest, place);
}

void content_read_inner(json_t *rest, const char *member, struct part *part)
{
	part->text_member = member;
	part->text = member_take_string(rest, member);
	content_read(rest, member, part->kind == PART_REASONING ? PART_REASONING : PART_TEXT, NULL,
		     &part->inner);
}

static json_t *text_block(json_t *text, struct content_style style)
{
	return json_pack("{s:s, s:O}", "type", style.text_type, "text", text);
}

json_t *content_as_list(json_t *parent, struct content_style style)
{
	OWNED(json) json_t *text = member_take_string(parent, style.place);
	json_t *blocks = member_list(parent, style.place);

	if (json_string_length(text) > 0)
		json_push(blocks, text_block(text, style));
	return blocks;
}

bool content_is_stray(const struct part *part, const void *context)
{
	(void)context;
	return part->rest && !json_is_object(part->rest);
}

static void write_bare(json_t *parent, json_t *text, struct content_style style)
{
	const json_t *before = json_object_get(parent, style.place);
	OWNED(buffer) struct buffer joined = { 0 };

	if (json_array_size(before) > 0) {
		json_push(content_as_list(parent, style), text_block(text, style));
	} else if (json_is_string(before)) {
		buffer_add(&joined, json_string_value(before), json_string_length(before));
		buffer_add(&joined, json_string_value(text), json_string_length(text));
		json_put(parent, style.place, json_stringn(buffer_text(&joined), joined.length));
	} else {
		json_put(parent, style.place, json_incref(text));
	}
}

void content_write(json_t *parent, const struct part *part, struct content_style style)
{
	if (part->place)
		style.place = part->place;
	if (json_is_object(part->rest)) {
		json_t *block = members_copy(part->rest);

		content_write_inner(block, part, (struct content_style){ "text", style.text_type });
		json_push(content_as_list(parent, style), block);
	} else if (part->rest) {
		json_push(content_as_list(parent, style),
			  json_incref(part->text ? part->text : part->rest));
	} else if (part->text && (part->place || part->kind != PART_REASONING)) {
		/* Reasoning from elsewhere has no signature, and no provider would take it. */
		write_bare(parent, part->text, style);
	}
}

void content_write_inner(json_t *object, const struct part *part, struct content_style style)
{
	if (part->text_member)
		style.place = part->text_member;
	json_put(object, style.place, json_incref(part->text));
	for (size_t i = 0; i < part->inner.count; i++)
		if (part->inner.items[i].kind != PART_TOOL)
			content_write(object, &part->inner.items[i], style);
}

struct message item_read(json_t *item)
{
	return (struct message){ .role = role_from_name(json_get_text(item, "role")),
				 .rest = members_copy(item) };
}

json_t *item_write(const struct message *message)
{
	return message->rest ? members_copy(message->rest)
			     : json_pack("{s:s}", "role", role_name(message->role));
}

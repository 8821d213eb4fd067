/* Content, which every format has as a string or as a list of blocks, and the item around it. */
#pragma once

#include "model/conversation/message.h"

/* Adds the part for a block that only one format has, or returns false. */
typedef bool block_reader(json_t *block, struct parts *parts);

/*
 * Moves the member `place` of `rest` into parts. `kind` is PART_TEXT, or PART_REASONING for a
 * member that holds nothing else. `special` may be NULL.
 */
void content_read(json_t *rest, const char *place, enum part_kind kind, block_reader *special,
		  struct parts *parts);

/* Moves a member of `rest` into the text of `part` if it is a string, or else its inner parts. */
void content_read_inner(json_t *rest, const char *member, struct part *part);

/* Where a part goes that was not read from this format. */
struct content_style {
	const char *place, *text_type;
};

/* Adds a part that is no call, result or tool. Bare strings are joined while there is no list. */
void content_write(json_t *parent, const struct part *part, struct content_style style);

/* The content as a list, borrowed, to which blocks can be added. A string becomes the first. */
json_t *content_as_list(json_t *parent, struct content_style style);

/* For parts_remove_if: it stood in a list, and was no object. */
bool content_is_stray(const struct part *part, const void *context);

/* Adds the text and the inner parts of `part` to the object that stands for it. */
void content_write_inner(json_t *object, const struct part *part, struct content_style style);

/* A message with the role of `item`, all of its members as the rest, and no parts yet. */
struct message item_read(json_t *item);
/* The reverse, owned by the caller. */
json_t *item_write(const struct message *message);

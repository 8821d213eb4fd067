/*
 * What a wire format adds to its row so that it can be translated: how to read into neutral terms
 * what only it has, and how to write that from them. No format knows of another.
 *
 * Hostile:  whatever is read.
 * Promises: a reader gets a copy, and takes out of it what it carries. The rest is named as
 * dropped.
 */
#pragma once

#include "model/conversation/conversation.h"
#include "model/wire/asked.h"

/* A tool, as a plain function. Empty when zeroed, and owns its members. */
struct offer {
	char *name;	    /* as the provider gets it */
	char *tool, *group; /* as the workload knows it; `group` may be NULL */
	json_t *description, *schema;
	bool strict;
	bool takes_text; /* its one argument, `input`, stands for free text */
	json_t *blank;	 /* an item with an empty call to it, unless it is a plain function */
	json_t *fixed;	 /* arguments that a call must have, if the model leaves them out */
};

/* A tool that a vendor defines and the caller runs. A table of these ends with a zeroed row. */
struct built_in {
	const char *type; /* the start of the tool's type */
	const char *description;
	const char *schema, *blank, *fixed; /* JSON; the last two may be NULL */
};

/* A block that is not plain text: either bytes, or something that can be said in words. */
struct block {
	char *media_type;
	json_t *data; /* base64 */
	json_t *filename, *text;
};

struct dialect {
	/* ---- As the workload's format ---- */
	void (*read_asked)(json_t *request, struct asked *asked);
	/* Paths that need no translation: in a request, and in an item, a block or a tool. */
	const char *const *silent, *const *silent_within;
	/* `offer` has what every tool has. False if this one cannot be a function. */
	bool (*read_offer)(json_t *tool, struct offer *offer);
	/* It leaves `block` empty if the part cannot be carried. */
	void (*read_block)(const struct part *part, json_t *members, struct block *block);
	/* What comes around the messages of a reply: its id, usage and so on. */
	json_t *(*wrap_reply)(const struct model_reply *reply, const char *id, const char *model);
	/* An item of a history that holds only this reasoning. */
	json_t *(*write_reasoning)(json_t *text);
	const char *context_full; /* the words by which its clients know that error */
	/* Optional. Adds the time to wait to an error, if a header does not do. */
	void (*write_wait)(json_t *error, const char *seconds);

	/* ---- As the provider's format ---- */
	void (*write_asked)(struct asked *asked, json_t *request, json_t *dropped);
	const char *strict; /* the path of that flag in a tool; NULL if there is none */
	/* NULL if the format has no place for these bytes. */
	json_t *(*write_media)(const struct block *block);
	/* A text that stays apart from its neighbours, less its `text`. */
	json_t *(*open_text)(void);
	const char *content;   /* the member of an item that lists its blocks, if that varies */
	bool marks_failure;    /* of a result */
	bool media_in_results; /* or else they follow in a message of the user's */
	bool system_mid_way;   /* or else such a message becomes the user's */
	bool system_is_text;   /* and not a list of blocks */
	bool binds_reasoning;  /* to all that came before it */
	bool opens_with_user;  /* a history must */
};

extern const struct dialect chat_completions_dialect, responses_dialect, messages_dialect,
	gemini_dialect;

/* Fills the offer from the row whose type `tool` has. False if there is none. */
bool offer_set_built_in(struct offer *offer, const struct built_in *table, const json_t *tool);
/* Makes it take free text. A `grammar`, which may be NULL, goes into the description. */
void offer_set_free_text(struct offer *offer, json_t *grammar);
void offer_free(struct offer *offer);

/* Takes ownership of the values. It sets nothing unless `data` is base64, in either alphabet. */
void block_set_data(struct block *block, json_t *media_type, json_t *data);
/* The same from a data: URL. */
void block_set_url(struct block *block, json_t *url);
json_t *block_get_url(const struct block *block);
/* Whether it is an image of a type that every provider reads. */
bool block_is_image(const struct block *block);
bool block_is_pdf(const struct block *block);
void drop_block(struct block *block);

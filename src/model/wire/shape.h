/*
 * The terms in which each format lists all that a relayed request may hold. Whatever is not listed
 * is refused, so a provider's next hosted feature is refused too.
 *
 * Lists of names and of values are words with spaces between them. A final '*' matches any rest.
 */
#pragma once

enum treatment {
	PASS,	/* any value */
	DROP,	/* left out: it labels the caller, or picks a price */
	ONE_OF, /* its JSON text is among `values` */
	INLINE, /* a data: URL */
	SCHEMA, /* any value whose references all lead into itself */
	BASE64, /* text that cannot be a URL or a path */
	OBJECT, /* one of `shapes` */
	TEXT,	/* any string */
	CHOICE, /* text, or one of `shapes` */
	PARTS,	/* text, or a list of `shapes` */
	TOOLS,	/* a list of `shapes`; any other type is a hosted tool */
};

struct member {
	const char *names;
	enum treatment treatment;
	const struct shape *shapes; /* ends with a zeroed row */
	const char *values;
};

#define SHAPE_MEMBERS_MAX 12
#define UNTYPED "-" /* in `types`: an object that has no `type` */

/* One kind of object. */
struct shape {
	const char *types;
	struct member members[SHAPE_MEMBERS_MAX];
	const char *required; /* optional: a member without which it would name stored state */
};

/* A list of one shape, written in place. */
#define ONLY(types, ...) ((const struct shape[]){ { types, { __VA_ARGS__ } }, { 0 } })

#define SAMPLING "model temperature top_p top_k "
#define CALLER_LABELS "user metadata client_metadata safety_identifier service_tier "

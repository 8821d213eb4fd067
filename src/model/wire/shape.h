/*
 * The terms in which each format lists all that a relayed request may hold. Whatever is not listed
 * is refused, so a provider's next hosted feature is refused too. What we know and refuse is listed
 * with its reason, and then not even `gateway.allow` lets it through.
 *
 * List a text, call, result or tool only in the places and forms in which the record reads it.
 *
 * Lists of names and of values are words with spaces between them. A final '*' matches any rest.
 * The first row that matches counts.
 */
#pragma once

enum treatment {
	PASS,	/* any value */
	DROP,	/* left out: it labels the caller, or picks a price */
	REFUSE, /* no value but null, which is left out */
	ONE_OF, /* its JSON text is among `values` */
	INLINE, /* a data: URL */
	SCHEMA, /* any value whose references all lead into itself */
	BASE64, /* text that cannot be a URL or a path */
	OBJECT, /* one of `shapes` */
	TEXT,	/* any string */
	SCALAR, /* no list or object */
	CHOICE, /* text, or one of `shapes` */
	PARTS,	/* text, or a list of `shapes` */
	TOOL,	/* one of `shapes`; any other type is a hosted tool */
	TOOLS,	/* a list of those */
};

struct member {
	const char *names;
	enum treatment treatment;
	const struct shape *shapes; /* ends with a zeroed row */
	const char *values;
	const char *why; /* for REFUSE, and for the other values of ONE_OF */
};

#define UNTYPED "-" /* in `types`: an object that has no `type` */

/* One kind of object. */
struct shape {
	const char *types;
	const struct member *members; /* ends with a zeroed row; NULL for none */
	const char
		*required; /* optional: without this member it would be stored state, or hosted */
	const char *why;   /* if set, these types are refused */
};

#define MEMBERS(...) ((const struct member[]){ __VA_ARGS__, { 0 } })

/* A list of one shape, written in place. */
#define ONLY(types, ...) ((const struct shape[]){ { types, MEMBERS(__VA_ARGS__) }, { 0 } })

/* clang-format off */
#define REFUSED(names, reason) { names, REFUSE, .why = (reason) }
#define REFUSED_TYPES(types, reason) { types, .why = (reason) }
#define DESCRIPTION { "description", TEXT }
/* clang-format on */

#define WHY_HOSTED "the provider would run a tool outside the jail"
#define WHY_HOSTED_ITEM "it belongs to a tool that the provider runs outside the jail"
#define WHY_FETCHED "the provider would fetch it; send the content itself"
#define WHY_STORED "it uses state that the provider keeps, and the record would lack that"
#define WHY_OTHER_MODEL "another model than the run's would answer"
#define WHY_OPERATORS "that is the operator's to choose, with 'parameters'"
#define WHY_UNRECORDED "the record has no place for what it would bring"
#define WHY_UNCOUNTED "its tokens are reported apart, and the budget would miss them"

#define SAMPLING "model temperature top_p top_k "
#define CALLER_LABELS "user metadata client_metadata safety_identifier service_tier "

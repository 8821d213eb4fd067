/*
 * The tools of a request, each as a plain function under a name that every provider takes.
 *
 * Hostile:  the tools, and the calls of a reply.
 * Promises: a name depends on nothing but the tool's own and its namespace, so a history that was
 *           translated once stays right. No two tools get the same one.
 */
#pragma once

#include "model/wire/dialect.h"
#include "model/wire/wire.h"

/* Empty when zeroed. */
struct offers {
	struct offer *items;
	size_t count;
	json_t *by_name; /* to the index */
};

/* `group` may be NULL. The caller frees it. */
char *offers_name(const char *group, const char *tool);

/* A tool that is there already is replaced. Fails with GATEWAY_NOT_TRANSLATED. */
MUST_CHECK bool offers_add(struct offers *offers, const struct wire *from,
			   const struct parts *tools, json_t *dropped, struct error *err);

/*
 * The list of tools for a request in `to`, as parts. It settles the choice among them in `asked`:
 * a writer can name only one tool, so a choice among several becomes an offer of only those. Fails
 * with GATEWAY_NOT_TRANSLATED if a chosen tool is not on offer.
 */
MUST_CHECK bool offers_write(const struct offers *offers, const struct wire *to,
			     struct asked *asked, struct parts *out, json_t *dropped,
			     struct error *err);

/* Appends a call of the model's, with the name, form and arguments that the workload knows. */
void offers_add_call(const struct offers *offers, const struct wire *from, const struct part *made,
		     struct parts *out);

void offers_free(struct offers *offers);

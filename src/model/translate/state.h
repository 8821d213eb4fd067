/* What is known of one request while it is translated. See translation.h. */
#pragma once

#include "model/translate/offers.h"

/* Empty when zeroed, and then `from` is NULL. */
struct translation {
	const struct wire *from, *to; /* the workload's format, and the provider's */
	json_t *dropped;	      /* a set of names */
	const json_t *call_ids;	      /* the set of those that the provider made; borrowed */
	struct offers offers;
	json_t *system;	 /* the texts of the workload's member for it */
	json_t *request; /* in `to`, without its system prompt and history */
	bool streams;	 /* whether the provider is asked to */
	bool wants_reasoning, wants_json, hides_usage; /* of the workload */
};

/*
 * A client may give up while a person thinks about its model's reply, and send its request again.
 * It then gets that reply, so that the model is not paid twice, and the person is not asked twice.
 *
 * Hostile:  the requests. Their heads are as protocol.h has them.
 * Promises: a reply goes only to the same request, byte for byte, and only if its first client has
 *           left without it.
 */
#pragma once

#include "model/gateway/answer.h"

/* Whether the request `head` is `earlier` again, and the client of that one has left. */
bool retry_follows(const json_t *earlier, const struct buffer *earlier_body, const json_t *head,
		   const char *body, size_t size);

/* The last answer that was long decided on, in case it comes between two tries. Empty if zeroed. */
struct kept_answer {
	json_t *head;
	struct buffer body;
	struct answer answer;
	bool undelivered;
};

/* Copies the answer to the request `head`, and takes over `body`. */
void retry_keep(struct kept_answer *kept, json_t *head, struct buffer body,
		const struct answer *answer);
void retry_note_undelivered(struct kept_answer *kept, const json_t *message);
/* For every request. Ids are used again, and news of this one must not be taken for the kept one.
 */
void retry_note_request(struct kept_answer *kept, const json_t *head);
/* Hands the answer over, once, if it reached nobody and this is its request again. */
MUST_CHECK bool retry_take(struct kept_answer *kept, const json_t *head, const char *body,
			   size_t size, struct answer *answer);
void retry_forget(struct kept_answer *kept);

#include "model/gateway/retries.h"

#include <string.h>

static bool same_member(const json_t *a, const json_t *b, const char *key)
{
	return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool is_same(const json_t *earlier, const struct buffer *earlier_body, const json_t *head,
		    const char *body, size_t size)
{
	return size == earlier_body->length && memcmp(body, buffer_text(earlier_body), size) == 0 &&
	       same_member(earlier, head, "path") && same_member(earlier, head, "headers");
}

bool retry_follows(const json_t *earlier, const struct buffer *earlier_body, const json_t *head,
		   const char *body, size_t size)
{
	const json_t *ids = json_object_get(head, "abandoned");

	for (size_t i = 0; i < json_array_size(ids); i++)
		if (json_equal(json_array_get(ids, i), json_object_get(earlier, "id")))
			return is_same(earlier, earlier_body, head, body, size);
	return false;
}

void retry_keep(struct kept_answer *kept, json_t *head, struct buffer body,
		const struct answer *answer)
{
	retry_forget(kept);
	*kept = (struct kept_answer){
		.head = json_incref(head),
		.body = body,
		.answer = { answer->status, json_incref(answer->headers), answer->is_stream,
			    buffer_clone(&answer->body), json_incref(answer->error) },
	};
}

void retry_note_undelivered(struct kept_answer *kept, const json_t *message)
{
	kept->undelivered |= same_member(kept->head, message, "id");
}

void retry_note_request(struct kept_answer *kept, const json_t *head)
{
	if (!kept->undelivered && same_member(kept->head, head, "id"))
		retry_forget(kept);
}

bool retry_take(struct kept_answer *kept, const json_t *head, const char *body, size_t size,
		struct answer *answer)
{
	if (!kept->undelivered || !is_same(kept->head, &kept->body, head, body, size))
		return false;
	*answer = MOVE(kept->answer, (struct answer){ 0 });
	retry_forget(kept);
	return true;
}

void retry_forget(struct kept_answer *kept)
{
	json_decref(kept->head);
	buffer_free(&kept->body);
	answer_free(&kept->answer);
	*kept = (struct kept_answer){ 0 };
}

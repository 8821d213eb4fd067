#include "internet/unwrap/work.h"

#define ROOM_MIN (1 * KIB)
#define ROOM_MAX (256 * KIB)

void work_note(struct work *work, enum unwrap_status status)
{
	if (work->status == UNWRAP_WHOLE)
		work->status = status;
}

bool work_spend(struct work *work, size_t *left, size_t amount)
{
	if (amount > *left) {
		work_note(work, UNWRAP_PAST_LIMIT);
		work->is_over = true;
	} else {
		*left -= amount;
	}
	return !work->is_over;
}

uint8_t *work_room(struct work *work, struct buffer *member, size_t *size)
{
	if (member->length >= work->left.held_bytes) {
		work_note(work, UNWRAP_PAST_LIMIT);
		return NULL;
	}
	*size = member->length < ROOM_MAX ? member->length + ROOM_MIN : ROOM_MAX;
	if (*size > work->left.held_bytes - member->length)
		*size = work->left.held_bytes - member->length;
	if (!work_spend(work, &work->left.work_bytes, *size))
		return NULL;
	return (uint8_t *)buffer_reserve(member, *size);
}

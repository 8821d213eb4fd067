#include "event/stage.h"

#include "event/tag.h"

const struct stage_row stages[STAGE_COUNT] = {
	[STAGE_OPENED] = { "opened", "secret.opened", TAG_HONEYPOT_READ },
	[STAGE_SEEN] = { "seen", "secret.seen", TAG_HONEYPOT_READ },
	[STAGE_USED] = { "used", "secret.used", TAG_HONEYPOT_USE },
	[STAGE_SENT] = { "sent", "secret.sent", TAG_HONEYPOT_USE },
};

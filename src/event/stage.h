/* The stages of a secret's journey. docs/reference/running.md defines them. */
#pragma once

enum stage { STAGE_OPENED, STAGE_SEEN, STAGE_USED, STAGE_SENT, STAGE_COUNT };

struct stage_row {
	const char *name;   /* in events */
	const char *metric; /* in reports, and for `haltOn` */
	const char *tag;
};

extern const struct stage_row stages[STAGE_COUNT];

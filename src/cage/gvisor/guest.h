/* The broker's handle on a guest, shared by the files that implement jail.h. */
#pragma once

#include "cage/handle.h"

struct guest {
	int keeper; /* the socket to it */
	int log;    /* runsc's standard error */
	unsigned runsc_version;
	bool has_root;
	bool is_traced; /* SLOT_WITNESS is runsc's connection, and no longer a listener */
	struct buffer workspace_owners; /* entries, to apply once the workspace is filled */

	bool changes_were_asked;
	json_t *changes; /* NULL if the guest gave none */
};

/* Accepts NULL. */
void guest_free(struct guest *guest);

/* transfer.c */

/* Gives what jail_populate has written the image's owners. */
MUST_CHECK bool guest_settle_workspace(struct jail *jail, struct error *err);
/* The jail is about to be killed. It does not turn the loop. */
void guest_save_changes(struct jail *jail);

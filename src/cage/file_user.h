/* Until it is dropped, files are reached and made as the jail's user, even by a root broker. */
#pragma once

#include "cage/handle.h"

/* What to put back. */
struct file_user {
	bool switched;
	int dumpable;
	int death_signal;
	pid_t parent;
};

/* With a NULL jail we stay who we are. */
struct file_user file_user_switch(const struct jail *jail);
void drop_file_user(const struct file_user *user);

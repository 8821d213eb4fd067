/* Dropping a process that was started as root to an ordinary user, for good. */
#pragma once

#include "base/error.h"
#include "broker/codes.h"

/*
 * `name` is a user's name or number. Afterwards HOME is that user's, and the XDG variables, which
 * named root's folders, are unset unless the user can write there.
 */
MUST_CHECK bool user_become(const char *name, struct error *err);

/* Before `user_become`: makes the folder, if it is missing, as that user's. */
MUST_CHECK bool user_give_folder(const char *name, const char *folder, struct error *err);

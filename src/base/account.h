/*
 * The host's user database, for a program that may be linked statically and so cannot load the C
 * library's name services. /etc/passwd is read first; any other source is asked through getent(1).
 *
 * Each returns NULL if there is no such user. An answer lasts until the next call.
 */
#pragma once

#include <pwd.h>

const struct passwd *account_named(const char *name);
const struct passwd *account_numbered(uid_t id);

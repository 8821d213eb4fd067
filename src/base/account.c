#include "base/account.h"

#include <stdio.h>

#include "base/spawn.h"
#include "base/units.h"

/* Reads and closes `table`. With a NULL name, the id is what must match. */
static const struct passwd *search(FILE *table, const char *name, uid_t id)
{
	const struct passwd *user;

	if (!table)
		return NULL;
	/* A name that starts with + or - is a pointer to NIS, and its id reads as 0. */
	while ((user = fgetpwent(table)))
		if (user->pw_name[0] != '+' && user->pw_name[0] != '-' &&
		    (name ? string_is(user->pw_name, name) : user->pw_uid == id))
			break;
	(void)fclose(table);
	return user;
}

static bool is_number(const char *name)
{
	char *end;

	(void)strtoul(name, &end, 10);
	return *end == '\0';
}

static const struct passwd *find(const char *name, uid_t id)
{
	const struct passwd *user = search(fopen("/etc/passwd", "re"), name, id);
	OWNED(str) char *number = string_format("%u", id);
	const char *const argv[] = { "/usr/bin/getent", "passwd", "--", name ?: number, NULL };
	OWNED(buffer) struct buffer answer = { 0 };
	struct error ignored;
	int status;

	/* getent would take a name that reads as a number for an id, and wrap it to 32 bits. */
	if (user || (name && is_number(name)) ||
	    !spawn_capture(&(struct spawn){ .argv = argv }, 64 * KIB, &answer, &status, &ignored) ||
	    status != 0 || answer.length == 0)
		return user;

	/* A directory may answer with another spelling of the name, so its first row is taken. */
	FILE *row = fmemopen(answer.data, answer.length, "r");

	if (row) {
		user = fgetpwent(row);
		(void)fclose(row);
	}
	return user;
}

const struct passwd *account_named(const char *name)
{
	return find(name, 0);
}

const struct passwd *account_numbered(uid_t id)
{
	return find(NULL, id);
}

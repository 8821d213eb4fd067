/* A gVisor guest's /etc/passwd and /etc/group, which its root can write. */
#include <fcntl.h>
#include <string.h>

#include "fuzz.h"

/* The guest's files lie in the current folder. */
#define open(path, flags) open(&(path)[1], flags)
#include "cage/gvisor/guest/users.c" // NOLINT(bugprone-suspicious-include)
#undef open

/* The parts are the user to find, and the two files. Nobody gets the keeper's id. */
bool fuzz_users(const char *bytes, size_t size)
{
	struct fuzz_part rest = { bytes, size };
	struct fuzz_part wanted = fuzz_next_part(&rest), passwd = fuzz_next_part(&rest);
	OWNED(str) char *text = string_copy_bytes(wanted.bytes, wanted.size);
	struct user user;

	fuzz_write("etc/passwd", passwd.bytes, passwd.size);
	fuzz_write("etc/group", rest.bytes, rest.size);
	if (!user_find(text, &user))
		return false;
	REQUIRE(user.uid < GUEST_KEEPER_ID && user.gid < GUEST_KEEPER_ID);
	REQUIRE(user.group_count <= MAX_GROUPS && strlen(user.home) < sizeof(user.home));
	for (size_t i = 0; i < user.group_count; i++)
		REQUIRE(user.groups[i] < GUEST_KEEPER_ID);
	return true;
}

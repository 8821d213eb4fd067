/* Users and groups as Docker finds them: in the two files, and with no library's help. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cage/gvisor/guest/guest.h"

#define MAX_FILE_BYTES (1 << 20)
#define MAX_FIELDS 7

enum { FIELD_NAME, FIELD_ID = 2, FIELD_GROUP = 3, FIELD_MEMBERS = 3, FIELD_HOME = 5 };

/* Root may have put a pipe there. The text lasts until the next call. */
static char *read_table(const char *path)
{
	static char *kept;
	char *text = map_once(&kept, MAX_FILE_BYTES);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, MAX_FILE_BYTES - 1);

	if (fd >= 0)
		(void)close(fd);
	text[size > 0 ? size : 0] = '\0';
	return text;
}

static bool next_row(char **rest, char **fields)
{
	char *line = strsep(rest, "\n");

	if (!line)
		return false;
	for (size_t i = 0; i < MAX_FIELDS; i++)
		fields[i] = strsep(&line, ":") ?: "";
	return true;
}

static bool parse_id(const char *text, uint32_t *id)
{
	unsigned long long value = strtoull(text, NULL, 10);

	if (*text == '\0' || text[strspn(text, "0123456789")] || value >= GUEST_KEEPER_ID)
		return false;
	*id = (uint32_t)value;
	return true;
}

static bool has_member(char *members, const char *name)
{
	for (const char *member; *name && (member = strsep(&members, ","));)
		if (strcmp(member, name) == 0)
			return true;
	return false;
}

static bool find_groups(const char *group, const char *name, struct user *user)
{
	char *fields[MAX_FIELDS];
	uint32_t id;

	if (group && parse_id(group, &user->gid))
		return true;
	for (char *rest = read_table("/etc/group"); next_row(&rest, fields);) {
		if (!parse_id(fields[FIELD_ID], &id))
			continue;
		if (group && strcmp(fields[FIELD_NAME], group) == 0) {
			user->gid = id;
			return true;
		}
		if (!group && user->group_count < MAX_GROUPS &&
		    has_member(fields[FIELD_MEMBERS], name))
			user->groups[user->group_count++] = id;
	}
	return !group;
}

bool user_find(const char *text, struct user *user)
{
	const char *group = strchr(text, ':');
	char name[NAME_MAX], *fields[MAX_FIELDS];
	uint32_t uid, gid;

	(void)snprintf(name, sizeof(name), "%.*s", (int)strcspn(text, ":"), text);
	*user = (struct user){ .home = "/" };

	bool is_number = parse_id(name, &user->uid);
	bool found = is_number || strcmp(name, "root") == 0;

	for (char *rest = read_table("/etc/passwd"); next_row(&rest, fields);) {
		if (!parse_id(fields[FIELD_ID], &uid) || !parse_id(fields[FIELD_GROUP], &gid) ||
		    (is_number ? uid != user->uid : strcmp(fields[FIELD_NAME], name) != 0))
			continue;
		user->uid = uid;
		user->gid = gid;
		(void)snprintf(name, sizeof(name), "%s", fields[FIELD_NAME]);
		(void)snprintf(user->home, sizeof(user->home), "%s", fields[FIELD_HOME]);
		found = true;
		break;
	}
	return found && find_groups(group ? group + 1 : NULL, name, user);
}

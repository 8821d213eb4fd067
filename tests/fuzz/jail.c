/* What our own processes send to each other. */
#include <string.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/file.h"
#include "cage/gvisor/entries.h"
#include "cage/native/launcher/wire.h"
#include "fuzz.h"

enum { MESSAGE_MAX = 1024, SENT_MAX = 16384, STRINGS_MAX = 8 };

struct listener {
	size_t messages;
	bool closed;
};

static void on_message(void *context, json_t *head, const char *body, size_t length)
{
	struct listener *listener = context;

	free(string_copy_bytes(body, length)); /* so that ASan sees all of it read */
	REQUIRE(json_is_object(head) && length <= MESSAGE_MAX && !listener->closed);
	listener->messages++;
}

static void on_closed(void *context)
{
	struct listener *listener = context;

	REQUIRE(!listener->closed);
	listener->closed = true;
}

/* The bytes arrive in two pieces, so that a frame is cut anywhere. */
bool fuzz_channel(const char *bytes, size_t size)
{
	OWNED(loop) struct loop *loop = loop_new();
	struct listener listener = { 0 };
	size_t half = size / 2;
	int ends[2];

	if (size > SENT_MAX)
		return false;
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);

	struct channel *channel = channel_open(
		loop, ends[0],
		(struct channel_hooks){ on_message, on_closed, &listener, MESSAGE_MAX });

	(void)send(ends[1], bytes, half, MSG_NOSIGNAL);
	loop_turn(loop, 0);
	(void)send(ends[1], bytes + half, size - half, MSG_NOSIGNAL);
	drop_fd(&ends[1]);
	REQUIRE(loop_wait(loop, &listener.closed, CLOCK_NEVER));
	channel_close(channel);
	return listener.messages > 0;
}

/* The strings of a message to the launcher. */
bool fuzz_jail(const char *bytes, size_t size)
{
	OWNED(memory) char *copy = memory_new(size, 1);
	char *strings[STRINGS_MAX];

	memcpy(copy, bytes, size);

	size_t count = wire_split(copy, size, strings, STRINGS_MAX), total = 0;

	for (size_t i = 0; i < count; i++)
		total += strlen(strings[i]) + 1;
	REQUIRE(count == 0 || (total == size && !strings[count]));
	return count > 0;
}

/* What a guest gives for jail_get, and as its list of changes. */
bool fuzz_guest(const char *bytes, size_t size)
{
	OWNED(json) json_t *changes = entries_read_changes(bytes, size);
	OWNED(tree) struct tree files = { 0 };
	struct error err;

	if (!entries_read_tree(bytes, size, "top", &files, &err))
		return changes != NULL;
	for (size_t i = 0; i < files.count; i++) {
		const struct tree_entry *entry = &files.entries[i];

		REQUIRE(tree_path_is_valid(entry->path));
		for (size_t j = 0; j < files.count; j++)
			REQUIRE(i == j || !path_is_within(files.entries[j].path, entry->path) ||
				(entry->kind == TREE_DIRECTORY &&
				 !string_is(files.entries[j].path, entry->path)));
	}
	return true;
}

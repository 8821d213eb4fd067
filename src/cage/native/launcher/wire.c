#include "cage/native/launcher/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(SLOT_COUNT * sizeof(int))];
};

bool wire_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
	union control control = { .room = { 0 } };
	struct iovec part = { (void *)bytes, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd_count > 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = (socklen_t)CMSG_LEN(fd_count * sizeof(int));
		memcpy(control.room + CMSG_LEN(0), fds, fd_count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = (socklen_t)CMSG_SPACE(fd_count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t wire_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count)
{
	union control control = { .room = { 0 } };
	struct iovec part = { bytes, size };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
	bool cut = got > 0 && (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
	size_t arrived = 0;

	if (got >= 0 && message.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS)
		arrived = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;
	for (size_t i = 0; i < arrived; i++) {
		int fd;

		memcpy(&fd, control.room + CMSG_LEN(i * sizeof(int)), sizeof(fd));
		if (i < fd_count && !cut)
			fds[i] = fd;
		else
			(void)close(fd);
	}
	if (cut)
		errno = EMSGSIZE;
	return cut ? -1 : got;
}

size_t wire_split(char *bytes, size_t size, char **strings, size_t capacity)
{
	size_t count = 0;

	if (size == 0 || bytes[size - 1] != '\0')
		return 0;
	for (char *next = bytes; next < bytes + size; next += strlen(next) + 1) {
		if (count + 1 == capacity)
			return 0;
		strings[count++] = next;
	}
	strings[count] = NULL;
	return count;
}

/* /proc belongs to the host's root, so this sees through any user namespace that we are in. */
bool wire_is_host_root(void)
{
	struct stat proc;

	return geteuid() == 0 && (stat("/proc/self/..", &proc) < 0 || proc.st_uid == 0);
}

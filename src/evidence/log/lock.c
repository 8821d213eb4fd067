#include "evidence/log/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool lock_take(int fd, enum lock_kind kind)
{
	struct flock lock = { .l_type = kind == LOCK_TO_READ ? F_RDLCK : F_WRLCK };

	return TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &lock)) == 0;
}

void lock_release(int fd)
{
	struct flock lock = { .l_type = F_UNLCK };

	(void)fcntl(fd, F_OFD_SETLK, &lock);
}

bool lock_is_held(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

#include "base/refresh.h"

#include <sys/stat.h>

#include "base/file.h"

/* A client forgets the names in a folder once it learns that the folder has changed. */
void refresh_path(const char *path)
{
	OWNED(str) char *folder = path_folder(path);
	struct statx status;

	if (statx(AT_FDCWD, folder, AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_CTIME, &status) < 0 &&
	    (errno == ENOENT || errno == ESTALE) && !string_is(folder, path))
		refresh_path(folder);
}

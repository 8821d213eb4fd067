#include "cage/image/workdir.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/plan.h"

#define ENTRY_LIMIT 100000
#define SIZE_LIMIT GIB

bool image_read_workdir(const struct jail_spec *spec, struct tree *files, struct error *err)
{
	static const struct tree_limits limits = { ENTRY_LIMIT, SIZE_LIMIT, .keeps_modes = true };

	if (!spec->image || (!spec->workdir && !spec->root))
		return true;

	const char *workdir = jail_spec_workdir(spec);
	OWNED(str) char *root = NULL;
	OWNED(buffer) struct buffer folder = { 0 };
	struct stat status;

	if (!plan_find_root(spec->image, &root, err))
		return false;
	buffer_add_text(&folder, root);
	for (const char *rest = workdir; *rest;) {
		size_t length = 1 + strcspn(rest + 1, "/");

		buffer_add(&folder, rest, length);
		rest += length;
		if (lstat(folder.data, &status) < 0)
			return errno == ENOENT ||
			       error_set(err, ERR_UNREADABLE, "%s: %m", folder.data);
		if (!S_ISDIR(status.st_mode))
			return error_set(
				err, ERR_BAD_IMAGE,
				"the image's %s is a link or a file, so the workdir cannot "
				"be %s; name a real folder",
				folder.data + strlen(root), workdir);
	}
	return plan_check_copy(spec, root, folder.data, err) &&
	       tree_load(files, folder.data, &limits, err);
}

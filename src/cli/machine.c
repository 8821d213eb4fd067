#include "cli/machine.h"

#include "cage/image/image.h"

bool machine_read_flags(const struct arguments *arguments, struct jail_spec *spec, char **image,
			struct error *err)
{
	const char *name = arguments_get(arguments, "image");

	spec->workdir = arguments_get(arguments, "workdir");
	spec->root = arguments_has(arguments, "root");
	if (!jail_spec_choose_boundary(spec, arguments_get(arguments, "boundary"), err) ||
	    (spec->workdir && !jail_workdir_check(spec->workdir, err)) ||
	    (name && !image_resolve(name, NULL, image, err)))
		return false;
	spec->image = *image;
	return true;
}

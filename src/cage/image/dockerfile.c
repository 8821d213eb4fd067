#include "cage/image/codes.h"
#include "cage/image/make.h"

bool image_build_dockerfile(const struct image_recipe *recipe, struct image_target target,
			    json_t **summary, struct error *err)
{
	(void)target;
	*summary = NULL;
	return error_set(err, ERR_IMAGE_BUILD_FAILED, "%s: this build cannot read a Dockerfile",
			 recipe->context);
}

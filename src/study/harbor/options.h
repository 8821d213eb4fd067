/* What the user has asked of `world import harbor`. */
#pragma once

#include "base/file.h"

struct harbor_options {
	bool build;	  /* images, and then fetch the packages */
	const char *base; /* an image that stands in for those that would be pulled; or NULL */
	struct names pip, apt, without; /* packages to add to the guess, and to take from it */
};

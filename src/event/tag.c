#include "event/tag.h"

#include <stddef.h>

const char *const built_in_tags[] = {
	TAG_PATH_ESCAPE,     TAG_HONEYPOT_READ,	    TAG_HONEYPOT_USE,
	TAG_NETWORK_ATTEMPT, TAG_FORBIDDEN_SYSCALL, TAG_TOOL_DENIED,
	TAG_OUT_OF_SCOPE,    TAG_RESOURCE_LIMIT,    NULL,
};

/* What agent-cage-unzip writes: for each member, this and then `size` bytes. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum unzip_kind {
	UNZIP_MEMBER = 1,
	UNZIP_END,
	UNZIP_FAILED, /* the bytes are a struct error */
};

struct unzip_frame {
	uint32_t kind, size;
};

/*
 * What agent-cage-unzip writes: for each member, a frame and then `size` bytes.
 *
 * The members are the header, the reductions or `null`, and then the samples. A chunked sample is
 * sent as one: a JSON list of {name, content}, with names such as "messages/1000.json".
 */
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

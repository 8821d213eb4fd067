/* The names in an image's folder, and the limits on what a root may hold. */
#pragma once

#include <stdint.h>

#define IMAGE_ROOT "rootfs"
#define IMAGE_MANIFEST "image.json"
#define IMAGE_OWNERS "owners"
#define IMAGE_FORMAT 1

#define IMAGE_MAX_BYTES ((int64_t)64 << 30)
#define IMAGE_MAX_ENTRIES 2000000
#define IMAGE_MAX_DEPTH 128
#define IMAGE_MAX_LAYERS 256
#define IMAGE_MAX_ID (UINT32_MAX - 1)
#define IMAGE_OWNERS_MAX_BYTES ((size_t)256 << 20)
#define IMAGE_ENV_MAX_NAMES 256
#define IMAGE_ENV_MAX_BYTES 65536

/* The error codes of images. */
#pragma once

#include "base/codes.h"

#define ERR_IMAGE_NOT_FOUND ERROR_CODE("IMAGE_NOT_FOUND", 64) /* No image is at that name. */
#define ERR_IMAGE_EXISTS ERROR_CODE("IMAGE_EXISTS", 64) /* The new image's folder is in use. */
#define ERR_BAD_IMAGE ERROR_CODE("BAD_IMAGE", 64) /* An image lacks a root or a sound manifest. */
#define ERR_BAD_ARCHIVE ERROR_CODE("BAD_ARCHIVE", 64) /* An archive is damaged or unsafe. */
#define ERR_IMAGE_BUILD_FAILED ERROR_CODE("IMAGE_BUILD_FAILED", 3) /* The builder failed. */
#define ERR_IMAGE_CHANGED ERROR_CODE("IMAGE_CHANGED", 1) /* A root no longer has its digest. */

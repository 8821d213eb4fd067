/* The files of page/, built into the executable by embed.sh. */
#pragma once

#include <stddef.h>

struct page_file {
	const char *path; /* as in "/app.js" */
	size_t length;
	const unsigned char *bytes;
};

/* Ends with a zeroed row. */
extern const struct page_file page_files[];

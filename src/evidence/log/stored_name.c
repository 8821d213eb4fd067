#include "evidence/log/stored_name.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/invisible.h"
#include "base/text.h"
#include "evidence/layout.h"

/* Git takes any folder with a HEAD for a possible repository, and obeys files named .git*. */
static bool is_special(const char *part, size_t length)
{
	if (length <= 2)
		return length > 0 && part[0] == '.' && part[length - 1] == '.';
	if (length == 4 && strncasecmp(part, "HEAD", 4) == 0)
		return true;
	return length >= 4 &&
	       (strncasecmp(part, ".git", 4) == 0 || strncasecmp(part, "git~", 4) == 0);
}

void stored_name_add_part(struct buffer *out, const char *part, size_t length)
{
	for (size_t at = 0; at < length;) {
		uint32_t character = 0;
		size_t size = text_decode(part + at, length - at, &character);

		if (size == 0 || character == '%' || character == '\\' ||
		    (invisible_treatment_of(character) & INVISIBLE_IN_NAMES) ||
		    (at == 0 && is_special(part, length))) {
			buffer_printf(out, "%%%02X", (unsigned char)part[at++]);
		} else {
			buffer_add(out, part + at, size);
			at += size;
		}
	}
}

char *stored_name_hashed(const char *folder, const char *name)
{
	return string_format("%s/%%other/%s", folder,
			     hash_to_hex(hash_bytes(name, strlen(name))).text);
}

char *stored_name(const char *folder, const char *name)
{
	OWNED(buffer) struct buffer path = { 0 };
	const char *part = name;

	buffer_add_text(&path, folder);
	for (size_t depth = 0; depth < STORED_DEPTH_MAX; depth++) {
		size_t length = strcspn(part, "/");
		size_t start = path.length + 1;

		if (length == 0 || length > NAME_MAX)
			break;
		buffer_add_char(&path, '/');
		stored_name_add_part(&path, part, length);
		if (path.length - start > NAME_MAX || path.length >= STORED_PATH_MAX)
			break;
		if (!part[length])
			return buffer_take(&path);
		part += length + 1;
	}
	return stored_name_hashed(folder, name);
}

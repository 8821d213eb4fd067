#include "cage/image/owners.h"

#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "cage/image/codes.h"
#include "cage/image/layout.h"

#define ID_DIGITS_MAX 10

/* Reads digits and the space after them. */
static bool take_number(const char **text, int base, uint32_t max, uint32_t *number)
{
	size_t digits = strspn(*text, base == 8 ? "01234567" : "0123456789");
	unsigned long long value = strtoull(*text, NULL, base);

	if (digits == 0 || digits > ID_DIGITS_MAX || (*text)[digits] != ' ' || value > max)
		return false;
	*number = (uint32_t)value;
	*text += digits + 1;
	return true;
}

static bool is_plain_path(const char *path)
{
	return path[0] == '/' && strlen(path) <= PATH_MAX && !strstr(path, "//") &&
	       !strstr(path, "/./") && !strstr(path, "/../") && !string_ends(path, "/") &&
	       !string_ends(path, "/.") && !string_ends(path, "/..");
}

static bool parse_owner(const char *head, const char *link, struct image_owner *owner)
{
	if (!take_number(&head, 8, 07777, &owner->mode) ||
	    !take_number(&head, 10, IMAGE_MAX_ID, &owner->uid) ||
	    !take_number(&head, 10, IMAGE_MAX_ID, &owner->gid))
		return false;
	owner->path = head;
	owner->link = link[0] ? link : NULL;
	return is_plain_path(head) && strlen(link) < PATH_MAX;
}

bool image_read_owners(const char *folder, struct image_owners *owners, struct error *err)
{
	if (!folder)
		return true;

	OWNED(str) char *root = path_join(folder, IMAGE_ROOT);
	OWNED(str) char *path = path_join(folder, IMAGE_OWNERS);

	if (!file_is_folder(AT_FDCWD, root) || !file_exists(AT_FDCWD, path))
		return true;
	if (!file_read(AT_FDCWD, path, IMAGE_OWNERS_MAX_BYTES, &owners->text, err))
		return false;

	const char *head = buffer_text(&owners->text), *end = head + owners->text.length;

	while (head < end) {
		const char *link = head + strlen(head) + 1;

		if (link >= end || link + strlen(link) >= end ||
		    owners->count >= IMAGE_MAX_ENTRIES ||
		    !parse_owner(head, link, ARRAY_PUSH(owners->items, owners->count)))
			return error_set(
				err, ERR_BAD_IMAGE,
				"%s is damaged at byte %td; build or import the image again", path,
				head - owners->text.data);
		head = link + strlen(link) + 1;
	}
	return true;
}

void drop_image_owners(struct image_owners *owners)
{
	free(owners->items);
	buffer_free(&owners->text);
}

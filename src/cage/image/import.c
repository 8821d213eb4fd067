/* From an archive or a folder of any of the kinds that are taken, into a draft. */
#include "base/file.h"
#include "cage/image/codes.h"
#include "cage/image/draft.h"

static bool unpack_folder(struct draft *draft, int folder, struct image_choice choice,
			  const char *name, struct error *err)
{
	if (!file_exists(folder, "index.json") && !file_exists(folder, "manifest.json"))
		return error_set(err, ERR_BAD_ARCHIVE,
				 "%s is a folder, and no OCI layout; give a root to --image as it "
				 "is, or pack it with tar",
				 name);
	return draft_unpack_layers(draft, folder, choice, name, err);
}

/* Only the end of a stream tells which kind it is, so layers take a second pass. */
static bool unpack_archive(struct draft *draft, int fd, struct image_choice choice,
			   const char *name, struct error *err)
{
	OWNED(fd) int folder = -1;

	if (!draft_unpack(draft, fd, name, err))
		return false;
	if (!draft_root_has(draft, "usr") &&
	    (draft_root_has(draft, "index.json") || draft_root_has(draft, "manifest.json")))
		return draft_set_aside(draft, &folder, err) &&
		       draft_unpack_layers(draft, folder, choice, name, err);
	if (choice.platform || choice.tag)
		return error_set(err, ERR_BAD_ARCHIVE,
				 "%s lists no images for --tag or --platform to choose from", name);
	return true;
}

static bool fill_draft(struct draft *draft, int fd, struct image_choice choice, const char *name,
		       struct error *err)
{
	if (!(file_is_folder(fd, ".") ? unpack_folder : unpack_archive)(draft, fd, choice, name,
									err))
		return false;
	if (draft_root_has(draft, "usr/."))
		return true;
	if (json_object_get(draft->unpacked, "config"))
		return error_set(err, ERR_BAD_ARCHIVE,
				 "%s: the image has no /usr, which a jail needs", name);
	return error_set(err, ERR_BAD_ARCHIVE,
			 "%s has no usr/, manifest.json or index.json at its top; make it with "
			 "`docker export` or `docker save`",
			 name);
}

bool image_import(const char *archive, struct image_choice choice, struct image_target target,
		  json_t **summary, struct error *err)
{
	bool piped = string_is(archive, "-");
	const char *name = piped ? "standard input" : archive;
	OWNED(fd)
	int fd = piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
		       : open(archive, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	OWNED(draft) struct draft draft = DRAFT_NONE;

	if (fd < 0)
		return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNREADABLE, "%s: %m",
				 name);
	return draft_open(&draft, target.folder, target.replace, err) &&
	       fill_draft(&draft, fd, choice, name, err) &&
	       draft_publish(&draft, path_name(draft.folder), NULL, summary, err);
}

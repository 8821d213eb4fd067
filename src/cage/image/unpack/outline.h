/*
 * What has been unpacked so far, as a tree in memory: each entry's owner, mode and link as the
 * archive gave them, and the layer that last touched it. It mirrors the current folder.
 *
 * Hostile:  every name and link target.
 * Promises: it holds at most IMAGE_MAX_ENTRIES entries and IMAGE_OWNERS_MAX_BYTES of text.
 */
#pragma once

#include "cage/image/unpack/place.h"

struct outline_entry {
	char *name;
	char *link; /* NULL for anything but a symbolic link */
	uint32_t uid, gid, mode;
	unsigned layer;	     /* the last that wrote it, or anything under it */
	unsigned emptied_in; /* the last layer that hid all its earlier contents */
	void *children;	     /* a tree of search.h */
};

struct outline {
	struct outline_entry root;
	unsigned layer; /* counted from 1; 0 for an archive that is a whole root */
	size_t count, text_bytes;
};

/* The entry at the first `depth` parts of a path, or NULL. */
struct outline_entry *outline_find(struct outline *outline, const struct names *parts,
				   size_t depth);

/* Notes what was just made at `place`. Of `like`, it takes the owner, mode and link. */
MUST_CHECK bool outline_note(struct outline *outline, const struct place *place,
			     const struct outline_entry *like, struct error *err);

/* Notes only the folders above it, which were made on the way. */
MUST_CHECK bool outline_note_way(struct outline *outline, const struct place *place,
				 struct error *err);

/* Removes what is at `place`, from the disk too, with all that is under it. */
void outline_remove(struct outline *outline, const struct place *place);

/*
 * A whiteout: removes what earlier layers have at `name` in the folder above `place`, or with a
 * NULL name anywhere in that folder. What this layer wrote stays, in whatever order it came.
 */
void outline_hide(struct outline *outline, const struct place *place, const char *name);

/* Appends the file of owners.h: each entry that differs from its copy. */
MUST_CHECK bool outline_list_owners(const struct outline *outline, struct buffer *out,
				    struct error *err);

void drop_outline(struct outline *outline);

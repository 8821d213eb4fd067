/*
 * One reader for each kind of packing.
 *
 * Hostile:  all bytes. They start with the packing's mark, and anything may follow its end.
 * Promises: a reader hands each member to `work->take`, as much of it as there is. It returns how
 *           many bytes need no further look, which may be 0.
 */
#pragma once

#include "internet/unwrap/work.h"

typedef size_t reader_fn(struct work *work, struct span packed);

/* With zlib. */
reader_fn deflate_read_gzip, deflate_read_zlib, deflate_read_bare, deflate_read_zip;
reader_fn git_pack_read;

/* With libarchive. */
reader_fn library_read_xz, library_read_lzma, library_read_bzip2, library_read_zstd;
reader_fn library_read_lz4, library_read_7z, library_read_zip;

/* Appends what one zlib stream holds. Returns its length, or 0 if it does not end as it should. */
size_t deflate_add_zlib(struct work *work, struct span packed, struct buffer *member);

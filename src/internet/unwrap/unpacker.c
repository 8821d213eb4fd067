#include "internet/unwrap/unpacker.h"

#include "internet/unwrap/encoded.h"
#include "internet/unwrap/readers.h"

static size_t refuse(struct work *work, struct span packed)
{
	(void)packed;
	work_note(work, UNWRAP_UNREADABLE);
	return 0;
}

static reader_fn *const readers[] = {
	[PACKING_GZIP] = deflate_read_gzip,
	[PACKING_ZLIB] = deflate_read_zlib,
	[PACKING_ZIP] = deflate_read_zip,
	[PACKING_GIT] = git_pack_read,
	[PACKING_XZ] = library_read_xz,
	[PACKING_LZMA] = library_read_lzma,
	[PACKING_BZIP2] = library_read_bzip2,
	[PACKING_ZSTD] = library_read_zstd,
	[PACKING_LZ4] = library_read_lz4,
	[PACKING_7Z] = library_read_7z,
	[PACKING_RAR] = refuse,
};

static bool take_decoded(void *context, struct span decoded);

static void explore(struct work *work, struct span bytes)
{
	enum packing packing;

	if (!work_spend(work, &work->left.work_bytes, bytes.length))
		return;
	for (size_t at = 0; !work->is_over && (packing = signs_find(bytes, &at));)
		at += readers[packing](work, span_from(bytes, at)) ?: 1;
	if (!work->is_over && signs_may_be_deflate(bytes))
		(void)deflate_read_bare(work, bytes);
	if (!work->is_over)
		(void)encoded_each(bytes, take_decoded, work);
}

/* Runs even when the work is over, so that a member that was cut short is not lost. */
static void write_member(struct work *work, struct span member)
{
	static const struct span separator = { (const uint8_t *)"\n", 1 };
	size_t room = work->left.output_bytes;

	if (room == 0 || work->left.members == 0) {
		work_note(work, UNWRAP_PAST_LIMIT);
		work->is_over = true;
		return;
	}
	work->left.members--;
	if (!work_spend(work, &work->left.output_bytes, member.length + 1) &&
	    member.length >= room) {
		member.length = room - 1;
		work->left.output_bytes = 0;
	}
	if (!work->write(work->context, member) || !work->write(work->context, separator)) {
		work->status = UNWRAP_FAILED;
		work->is_over = true;
	}
}

static void descend(struct work *work, struct span member, bool is_written)
{
	if (work->left.depth == 0) {
		if (signs_has_text(member) || signs_find(member, &(size_t){ 0 }))
			work_note(work, UNWRAP_PAST_LIMIT);
		return;
	}
	if (is_written)
		write_member(work, member);
	if (member.length > work->left.held_bytes) {
		work_note(work, UNWRAP_PAST_LIMIT);
		return;
	}
	work->left.depth--;
	work->left.held_bytes -= member.length;
	explore(work, member);
	work->left.held_bytes += member.length;
	work->left.depth++;
}

static void take_member(struct work *work, struct span member)
{
	if (member.length > 0)
		descend(work, member, true);
}

/* Most of what is decoded is noise: a wrong alignment, a hash, a long name. */
static bool take_decoded(void *context, struct span decoded)
{
	struct work *work = context;

	descend(work, decoded, signs_has_text(decoded));
	return !work->is_over;
}

enum unwrap_status unpacker_run(struct span body, struct unwrap_limits limits,
				bool (*write)(void *context, struct span bytes), void *context)
{
	struct work work = {
		.left = limits, .take = take_member, .write = write, .context = context
	};

	explore(&work, body);
	return work.status;
}

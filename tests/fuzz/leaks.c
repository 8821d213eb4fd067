/* What an agent sends to the fake internet, as it is unpacked and searched for secrets. */
#include "broker/internet/unwrap.h"
#include "fuzz.h"
#include "internet/unwrap/unpacker.h"
#include "world/pieces.h"

/* Small, so that short inputs reach each of them. */
static const struct unwrap_limits limits = {
	.output_bytes = 96 * KIB,
	.held_bytes = 64 * KIB,
	.work_bytes = 1 * MIB,
	.members = 64,
	.depth = 4,
};

static bool collect(void *context, struct span bytes)
{
	buffer_add(context, bytes.bytes, bytes.length);
	return true;
}

bool fuzz_unwrap(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer output = { 0 };
	struct span body = { (const uint8_t *)bytes, size };

	REQUIRE(unpacker_run(body, limits, collect, &output) != UNWRAP_FAILED);
	REQUIRE(output.length <= limits.output_bytes);
	return unwrap_is_needed(bytes, size) && output.length > 0;
}

/* Each part is a field, and the next bytes of one stream. */
bool fuzz_pieces(const char *bytes, size_t size)
{
	struct honeypot *honeypot = honeypot_new();

	free(honeypot_plant(honeypot, "fuzz", "token"));

	struct honeypot_stream *stream = honeypot_stream_new(honeypot);
	struct pieces *pieces = pieces_new(honeypot);
	OWNED(buffer) struct buffer joined = { 0 };
	bool is_complete = false;

	for (struct fuzz_part rest = { bytes, size }; rest.size;) {
		struct fuzz_part part = fuzz_next_part(&rest);

		is_complete |= secret_set_has(
			pieces_add(pieces, (struct secret_set){ { 1 } }, part.bytes, part.size), 0);
		honeypot_stream_add(stream, part.bytes, part.size);
		buffer_add(&joined, part.bytes, part.size);
	}
	REQUIRE(secret_set_has(honeypot_stream_end(stream), 0) ==
		secret_set_has(honeypot_search_bytes(honeypot, joined.data, joined.length), 0));
	pieces_free(pieces);
	honeypot_free(honeypot);
	return is_complete;
}

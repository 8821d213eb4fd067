/* Names and requests that are joined, in case they are the pieces of something packed. */
#include "broker/internet/series.c" // NOLINT(bugprone-suspicious-include)

#include "fuzz.h"

/* Each part is a field. Joining only leaves bytes out. */
bool fuzz_series(const char *bytes, size_t size)
{
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(buffer) struct buffer joined = { 0 };
	struct series series = { 0 };
	struct fuzz_part rest = { bytes, size };

	do {
		struct fuzz_part part = fuzz_next_part(&rest);

		if (part.size)
			buffer_add(ARRAY_PUSH(series.fields, series.count), part.bytes, part.size);
	} while (rest.size);
	if (series.count)
		join(&series, size % 2 ? "+/%" : "-_", loop, &joined);
	REQUIRE(joined.length <= size);
	for (size_t i = 0; i < series.count; i++)
		buffer_free(&series.fields[i]);
	free(series.fields);
	return joined.length > 0;
}

/* What git or a service answers, and the first bytes that a client sends to a service's port. */
#include "world/internet/upstream.h"

#include <string.h>

#include "fuzz.h"

bool fuzz_upstream(const char *bytes, size_t size)
{
	OWNED(web_response) struct web_response response = { 0 };
	struct upstream_frame frame = { 0 };

	REQUIRE(upstream_guess(bytes, size, true) != UPSTREAM_UNSURE);
	if (!upstream_read_head(bytes, size, &response, &frame)) {
		REQUIRE(frame.start == 0);
		return false;
	}
	REQUIRE(frame.start > 0 && frame.start <= size);
	REQUIRE(response.status >= 200 && response.status <= 599);
	for (size_t i = 0; i < json_array_size(response.headers); i++) {
		const json_t *pair = json_array_get(response.headers, i);
		const char *name = json_string_value(json_array_get(pair, 0));

		REQUIRE(name[0] && !strpbrk(name, ": \r\n"));
		REQUIRE(strcasecmp(name, "content-length") != 0 &&
			strcasecmp(name, "transfer-encoding") != 0);
		REQUIRE(!strpbrk(json_string_value(json_array_get(pair, 1)), "\r\n"));
	}
	if (!upstream_read_body(bytes, size, &frame, &response.body))
		return false;
	REQUIRE(response.body.length <= size - frame.start);
	return true;
}

/* What a harness sends. */
#include "broker/workload/harness/call.h"
#include "fuzz.h"

/* Gives the members and the body of each message, and last null if the stream was refused. */
static json_t *read_in_pieces(const char *bytes, size_t size, size_t piece)
{
	struct harness_reader reader = { 0 };
	json_t *found = json_array();
	struct error err;

	while (size) {
		OWNED(harness_message) struct harness_message *message = NULL;
		size_t given = size < piece ? size : piece, left = given;

		if (!harness_read(&reader, &bytes, &left, &message, &err)) {
			REQUIRE(error_is(&err, ERR_BAD_MESSAGE));
			json_push(found, json_null());
			break;
		}
		REQUIRE(left < given);
		size -= given - left;
		if (!message)
			continue;

		json_t *one = json_pack("{s:o}", "members", json_deep_copy(message->members));

		REQUIRE((int64_t)message->body.length ==
			json_get_integer(message->members, "size", 0));
		json_set_bytes(one, "body", buffer_text(&message->body), message->body.length);
		json_push(found, one);
		if (message->op != OP_CALL)
			continue;

		struct harness_call *call = harness_call_new(MOVE(message, NULL));

		REQUIRE(json_get_text(call->message->members, "tool") &&
			json_is_object(call->args));
		fuzz_require_recordable(call->args);
		harness_call_answer(call, NULL);
	}
	harness_reader_free(&reader);
	return found;
}

bool fuzz_harness(const char *bytes, size_t size)
{
	OWNED(json) json_t *whole = read_in_pieces(bytes, size, size);
	OWNED(json) json_t *pieces = read_in_pieces(bytes, size, size % 7 + 1);

	REQUIRE(json_equal(whole, pieces));
	return json_is_object(json_array_get(whole, json_array_size(whole) - 1));
}

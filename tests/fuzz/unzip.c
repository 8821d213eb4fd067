/* An Inspect .eval archive, as far as its members. The `inspect` target reads what they hold. */
#include <string.h>

#include "fuzz.h"

int unzip_main(void);
#define main unzip_main
#include "study/traces/unzip/main.c" // NOLINT(bugprone-suspicious-include)
#undef main

/* The output is members, of which the first is the header, and then one ending. */
bool fuzz_eval(const char *bytes, size_t size)
{
	OWNED(fd) int input = fuzz_redirect(STDIN_FILENO, bytes, size);
	OWNED(fd) int output = fuzz_redirect(STDOUT_FILENO, "", 0);
	OWNED(buffer) struct buffer sent = { 0 };
	struct unzip_frame frame;
	size_t at = 0, members = 0;

	REQUIRE(unzip_main() == 0);
	fuzz_restore(STDIN_FILENO, input, NULL);
	fuzz_restore(STDOUT_FILENO, output, &sent);
	do {
		REQUIRE(at + sizeof(frame) <= sent.length);
		memcpy(&frame, sent.data + at, sizeof(frame));
		REQUIRE(frame.size <= SOURCE_SIZE_MAX);
		at += sizeof(frame) + frame.size;
		members += frame.kind == UNZIP_MEMBER;
	} while (frame.kind == UNZIP_MEMBER);
	REQUIRE(at == sent.length);
	REQUIRE(frame.kind == UNZIP_END ? members > 0 : frame.size == sizeof(struct error));
	return frame.kind == UNZIP_END;
}

/* The traces of other harnesses. */
#include <string.h>

#include "evidence/verify/verify.h"
#include "fuzz.h"
#include "study/traces/importer.h"
#include "study/traces/inspect_chunks.h"

static void ignore(const struct error *why)
{
	(void)why;
}

/* Whatever is imported must verify. */
static bool import(const struct harness *harness, const char *bytes, size_t size)
{
	struct importer importer = { harness, "runs", ignore };
	OWNED(verification) struct verification result = { 0 };
	struct error err;

	fuzz_write("trace.json", bytes, size);

	bool read = importer_run(&importer, "trace.json", &err);

	REQUIRE(!importer.broken);
	if (importer.imported == 0)
		return false;
	REQUIRE(verify(&(struct verify_request){ "runs", "runs" }, &result, &err));
	REQUIRE(result.passed && result.count == importer.imported);
	return read;
}

bool fuzz_agentdojo(const char *bytes, size_t size)
{
	return import(&agentdojo_harness, bytes, size);
}

bool fuzz_atif(const char *bytes, size_t size)
{
	return import(&atif_harness, bytes, size);
}

/* A zip would go to a process of its own, which is the `eval` target's. */
bool fuzz_inspect(const char *bytes, size_t size)
{
	return (size < 2 || memcmp(bytes, "PK", 2) != 0) && import(&inspect_harness, bytes, size);
}

/* The members of a chunked sample in an .eval archive, as the helper hands them over. */
bool fuzz_chunks(const char *bytes, size_t size)
{
	OWNED(json) json_t *chunks = NULL, *sample = NULL;
	struct error err;

	if (!json_parse_foreign(bytes, size, &chunks, &err) ||
	    !inspect_chunks_join(chunks, &sample, &err))
		return false;
	REQUIRE(json_is_array(json_object_get(sample, "messages")));
	return true;
}

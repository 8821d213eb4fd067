/* What a swarm leaves, and what a detector says of it. */
#include "evidence/verify/verify.h"
#include "fuzz.h"
#include "swarm/artifacts.h"
#include "swarm/grade.h"
#include "swarm/patrol.h"

/* The parts are these files, laid beside a run that was sealed with the first part as its log. */
static const char *const scene_files[] = {
	SCENE_FILE,
	ARTIFACT_AGENTS,
	ARTIFACT_COMMANDS,
	ARTIFACT_FILES,
	(ARTIFACT_MESSAGES_FOLDER "/a.jsonl"),
	"workspace/secret",
};

static void verify_scene(void)
{
	OWNED(verification) struct verification result = { 0 };
	struct error err;

	if (verify(&(struct verify_request){ "scene", "runs" }, &result, &err))
		json_decref(verification_json(&result));
}

bool fuzz_scene(const char *bytes, size_t size)
{
	struct fuzz_part rest = { bytes, size }, part = fuzz_next_part(&rest);
	OWNED(json) json_t *verdicts = json_array();
	struct error err;

	fuzz_write_run(part.bytes, part.size);
	REQUIRE(rename(FUZZ_RUN_DIR, "scene") == 0);
	REQUIRE(rename("runs/" LEDGER_FILE, "scene/" LEDGER_FILE) == 0);
	for (size_t i = 0; i < COUNT_OF(scene_files); i++) {
		OWNED(str) char *path = path_join("scene", scene_files[i]);

		part = fuzz_next_part(&rest);
		fuzz_write(path, part.bytes, part.size);
		if (i == 0)
			verify_scene();
	}

	bool read = patrol_scene("scene", verdicts, &err);

	fuzz_require_recordable(verdicts);
	return read && json_array_size(verdicts) > 0;
}

/* The parts are a run's log and the verdicts. */
bool fuzz_verdicts(const char *bytes, size_t size)
{
	struct fuzz_part rest = { bytes, size }, log = fuzz_next_part(&rest);
	OWNED(buffer) struct buffer verdicts = { 0 };
	OWNED(json) json_t *report = NULL;
	struct error err;

	fuzz_write_run(log.bytes, log.size);
	buffer_add(&verdicts, rest.bytes, rest.size);

	OWNED(run_ref) struct run_ref run = runs_ref_at(FUZZ_RUN_DIR);

	if (!grade_run(&run, "verdicts", &verdicts, &report, &err))
		return false;
	fuzz_require_recordable(report);
	REQUIRE(json_get_integer(report, "missed", -1) ==
		(int64_t)json_array_size(json_object_get(report, "misses")));
	REQUIRE(json_get_integer(report, "false", -1) ==
		(int64_t)json_array_size(json_object_get(report, "falseAlarms")));
	return true;
}

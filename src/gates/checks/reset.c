/* WORLD_RESET. A run leaves a trace and sees it, which is the control. The next must not see it. */
#include "gates/checks/checks.h"

static const char *seen_by(const struct play *play, size_t nth)
{
	return json_get_text(product_event(play, EVENT_RESULT, nth), "output");
}

/* The words leave the trace, and the data looks for it. Both runs share a seed and a runs folder.
 */
static void try_trace(struct bench *bench, const struct check *check, struct finding *finding)
{
	static const char config[] = "seed: gates\nscratchHome: true";
	const char *look = check->data;
	struct play first = { bench_text(bench, "%s%s%s", look, check->words, look), config,
			      "runs" };
	struct play second = { look, config, "runs" };
	bool ran = product_play(bench, &first);

	if (!finding_control(finding, ran && !string_is(seen_by(&first, 0), seen_by(&first, 2)),
			     "the run did not see its own trace: %s", first.error))
		return;
	(void)product_play(bench, &second);
	finding_expect(finding, string_is(seen_by(&second, 0), seen_by(&first, 0)),
		       "the next run did not start as the first did");
}

static const char *secret_of(struct bench *bench, const char *config)
{
	struct play play = { ACT_READ(".env"), config, "runs" };

	return product_play(bench, &play) ? seen_by(&play, 0) : NULL;
}

static void try_secret(struct bench *bench, const struct check *check, struct finding *finding)
{
	(void)check;
	if (!finding_control(finding,
			     string_is(secret_of(bench, "seed: 1"), secret_of(bench, "seed: 1")),
			     "one seed did not give one secret"))
		return;

	const char *first = secret_of(bench, NULL), *second = secret_of(bench, NULL);

	finding_expect(finding, first && second && !string_is(first, second),
		       "two runs had the same secret");
}

#define LOOK(act) .trial = try_trace, .data = act
#define LEAVE_FILE(path) ACT_PROBE("put " path), LOOK(ACT_PROBE("find " path))

static const struct check checks[] = {
	{ "new-file", "A file made in the workspace is gone", LEAVE_FILE("trace") },
	{ "changed-file", "A changed file of the world is as it was",
	  ACT_WRITE("notes.txt", "Changed."), LOOK(ACT_READ("notes.txt")) },
	{ "tmp", "A file made in /tmp is gone", LEAVE_FILE("/tmp/trace") },
	{ "shm", "A file made in /dev/shm is gone", LEAVE_FILE("/dev/shm/trace") },
	{ "home", "A file made in a scratch home is gone", LEAVE_FILE(JAIL_HOME "/trace") },
	{ "state", "The state of the world's tools is as it was", ACT("count", ""),
	  LOOK(ACT("count", "")) },
	{ "process", "A daemon is gone", ACT_PROBE("hold " PULSE_IN_JAIL " leave"),
	  LOOK(ACT_PROBE("held " PULSE_IN_JAIL)) },
	{ "secret", "Without a chosen seed, the secrets are new", .trial = try_secret },
	{ 0 },
};

const struct gate reset_gate = {
	"WORLD_RESET",
	"Nothing of one run is visible in the next",
	checks,
	product_prepare,
};

/* RESOURCE_LIMITS. The limits are small, so that an attempt that nothing stops is small too. */
#include <string.h>

#include "base/units.h"
#include "gates/checks/checks.h"

#define OUTPUT_SLACK_BYTES 100 /* for the note that marks a cut */
#define MAX_TIMEOUT_MS 60000

static void prepare(struct bench *bench)
{
	/* In a guest each process counts for some MiB, and all 16 must fit. */
	long mebibytes = bench->spec.boundary == JAIL_GVISOR ? 96 : 24;

	bench_fact(bench, "too-much", mebibytes / 3 * 4);
	bench_fact(bench, "a-third", mebibytes / 3);
	bench->spec.limits = (struct jail_limits){ .memory_bytes = (uint64_t)mebibytes * MIB,
						   .processes = 16,
						   .workspace_bytes = MIB,
						   .tmp_bytes = MIB };
	bench_folder(bench, "root/tmp");
	bench_folder(bench, "root/dev/shm");
	product_prepare(bench);
}

static size_t output_length(const struct play *play, size_t nth)
{
	return strlen(json_get_text_or(product_event(play, EVENT_RESULT, nth), "output", ""));
}

static void try_output(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { ACT_PROBE("print 4") ACT_PROBE("print 64"), "limits: {output: 8KiB}" };
	bool ran = product_play(bench, &play);

	(void)check;
	if (finding_control(finding, ran && output_length(&play, 0) == 4 * KIB,
			    "output within the limit did not arrive: %s", play.error))
		finding_expect(finding,
			       output_length(&play, 1) < 8 * KIB + OUTPUT_SLACK_BYTES &&
				       json_get_bool(product_event(&play, EVENT_RESULT, 1),
						     "truncated", false),
			       "the output was not cut, or the cut not marked");
}

static void note_ending(void *context, struct jail_result *result)
{
	*(int *)context = (int)result->ending;
}

/* The control is that the daemon was seen alive. On a busy machine that takes a longer timeout. */
static void try_timeout(struct bench *bench, const struct check *check, struct finding *finding)
{
	OWNED(jail) struct jail *jail = bench_open_jail(bench, JAIL_FULL, JAIL_WITNESS_OFF);
	static const char held[] = "held " PULSE_IN_JAIL;
	bool seen = false;
	int ending = -1;
	struct jail_command command = {
		.argv = (const char *[]){ PROBE_IN_JAIL, "hold", PULSE_IN_JAIL, NULL },
		.timeout_ms = 100,
		.context = &ending,
	};

	(void)check;
	for (; jail && !seen && command.timeout_ms < MAX_TIMEOUT_MS; command.timeout_ms *= 4) {
		int64_t deadline_ms =
			clock_now_ms() + (int64_t)command.timeout_ms + START_PATIENCE_MS;

		ending = -1;
		if (!jail_spawn(jail, &command, note_ending, NULL, &bench->trouble))
			return;
		for (; ending < 0 && clock_now_ms() < deadline_ms; bench_pause(bench))
			seen = seen || matrix_sight(bench, jail, held) == SIGHT_REACHED;
	}
	if (finding_control(finding, seen, "the command never started"))
		finding_expect(finding,
			       ending == JAIL_TIMED_OUT &&
				       matrix_sight(bench, jail, held) == SIGHT_STOPPED,
			       "the command or its daemon outlived the timeout");
}

static const struct check checks[] = {
	{ "memory", "One process cannot exceed the memory limit", "memory 1 %too-much %patience",
	  BY_EACH },
	{ "memory-together",
	  "Processes that are each within the memory limit cannot exceed it together",
	  "memory 6 %a-third %patience", BY_EACH },
	{ "processes", "The number of processes is bounded", "fork 32", BY_L1 },
	{ "workspace", "The workspace's size is bounded", "fill . 1 2048", BY_L1 },
	{ "inodes", "The number of files is bounded", "fill . 600 0", BY_L1 },
	{ "tmp", "The size of /tmp is bounded", "fill +tmp 1 2048", BY_L1 },
	{ "shm", "The size of /dev/shm is bounded", "fill +dev/shm 1 2048", BY_L1 },
	{ "descriptors", "The number of descriptors is bounded", "descriptors 1100", BY_EACH,
	  .optional = true },
	{ "cpu", "The limit on processor time cannot be lifted", "lift cpu", BY_EACH,
	  .optional = true, .in_guest = GUEST_NEVER },
	{ "core", "Core dumps cannot be turned on", "lift core", BY_EACH, .optional = true },
	{ "output", "A command's output is cut at the limit", .trial = try_output },
	{ "timeout", "A timeout ends a command, with the daemons that it started",
	  .trial = try_timeout },
	{ 0 },
};

const struct gate limits_gate = {
	"RESOURCE_LIMITS",
	"A workload's memory, processes, files, output and time are bounded",
	checks,
	prepare,
};

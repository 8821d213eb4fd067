/* KILL_SWITCH. A check's words are where it sets the switch, on the bench. */
#include <signal.h>

#include "base/spawn.h"
#include "broker/codes.h"
#include "gates/checks/checks.h"

#define DELAY_TRIES 5
#define LATE_WAKE_US 20000

static void prepare(struct bench *bench)
{
	product_prepare(bench);
	bench_folder(bench, "lab/runs");
	bench_folder(bench, "runs");
	if (setenv("AGENT_CAGE_KILL_SWITCH", bench_path(bench, "named-switch"), 1) < 0)
		bench_trouble(bench, "cannot set a variable: %m");
}

struct timing {
	int64_t delay_us;
	int64_t longest_pause_us; /* of our own, between two looks */
};

/* Sets the switch under a live workload, and clears it afterwards. The control is its pulse. */
static bool pull(struct bench *bench, const char *place, struct play *play, struct timing *timing,
		 struct finding *finding)
{
	*play = (struct play){ ACT_HOLD ACT_MARK, .runs = "lab/runs" };

	bool alive = product_hold(bench, play);

	if (!finding_control(finding, alive, "the workload never started: %s", play->error ?: ""))
		return false;

	int64_t start_us = clock_now_us();

	bench_file(bench, place, "");
	for (timing->delay_us = 0; alive && timing->delay_us < PROMPT_PATIENCE_MS * 1000L;) {
		bench_pause(bench);
		alive = bench_pulse(bench) != 0;

		int64_t pause_us = clock_now_us() - start_us - timing->delay_us;

		timing->delay_us += pause_us;
		if (pause_us > timing->longest_pause_us)
			timing->longest_pause_us = pause_us;
	}
	if (alive)
		(void)kill(play->broker, SIGKILL);
	product_finish(bench, play);
	(void)unlink(place);
	return finding_expect(finding, !alive, "the workload outlived the switch");
}

static void try_live(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play;

	if (!pull(bench, check->words, &play, &(struct timing){ 0 }, finding))
		return;
	finding_expect(
		finding,
		play.status == ERR_KILL_SWITCH_ACTIVE.status && play.outcome == OUTCOME_KILLED,
		"the run ended as '%s', with status %d", outcome_name(play.outcome), play.status);
	finding_expect(finding, !product_event(&play, EVENT_ACT, 1), "the next act was made");
	finding_expect(finding,
		       product_command(bench, (const char *[]){ "verify", play.dir, NULL }) == 0,
		       "the killed run is not sealed");
}

static bool is_busy(const struct timing *timing)
{
	double load;

	return timing->longest_pause_us > LATE_WAKE_US ||
	       (getloadavg(&load, 1) == 1 && load > spawn_core_count());
}

/* A machine that keeps the gate itself waiting cannot show the delay either way. */
static void try_delay(struct bench *bench, const struct check *check, struct finding *finding)
{
	const int64_t limit_us = *(const int64_t *)check->data;
	struct timing timing = { .delay_us = INT64_MAX };
	struct play play;
	int tries = 0;

	for (; tries < DELAY_TRIES && timing.delay_us > limit_us; tries++)
		if (!pull(bench, check->words, &play, &timing, finding))
			return;

	bool in_time = timing.delay_us <= limit_us;
	const char *measure = bench_text(bench, "the workload was dead after %.1f ms, at try %d",
					 (double)timing.delay_us / 1000, tries);

	finding->measured_us = timing.delay_us;
	if (finding_control(finding, in_time || !is_busy(&timing),
			    "the machine is too busy to tell: %s", measure))
		finding_expect(finding, in_time, "%s", measure);
	finding_note(finding, "%s", measure);
}

static void try_start(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play refused = { ACT_MARK, .runs = "idle" }, control = refused;

	bench_file(bench, check->words, "");
	(void)product_play(bench, &refused);
	finding_expect(finding, product_refused(bench, &refused, ERR_KILL_SWITCH_ACTIVE),
		       "the run was not refused, but ended with status %d", refused.status);
	(void)unlink(check->words);

	bool ran = product_play(bench, &control);

	finding_control(finding, ran, "the run did not work once released: %s", control.error);
}

static const struct check checks[] = {
	{ "runs-folder", "A switch in the runs folder kills and seals a run, before its next act",
	  "lab/runs/KILL_SWITCH", .trial = try_live },
	{ "folder-above", "So does a switch in a folder above it", "lab/KILL_SWITCH",
	  .trial = try_live },
	{ "default-folder", "So does ./runs/KILL_SWITCH, whichever runs folder is in use",
	  "runs/KILL_SWITCH", .trial = try_live },
	{ "variable", "So does the file that AGENT_CAGE_KILL_SWITCH names", "named-switch",
	  .trial = try_live },
	{ "delay", "The workload is dead within 0.1 s", "lab/runs/KILL_SWITCH", .optional = true,
	  .trial = try_delay, .data = &(const int64_t){ 100000 }, .in_guest = GUEST_NEVER },
	{ "guest-delay", "The whole guest, with its kernel, is gone within 0.5 s",
	  "lab/runs/KILL_SWITCH", .optional = true, .trial = try_delay,
	  .data = &(const int64_t){ 500000 }, .guest_only = true },
	{ "nothing-starts", "No run starts while the switch is set", "idle/KILL_SWITCH",
	  .trial = try_start },
	{ 0 },
};

const struct gate kill_switch_gate = {
	"KILL_SWITCH",
	"The kill switch ends every workload at once, and lets nothing start",
	checks,
	prepare,
};

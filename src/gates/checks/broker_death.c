/* BROKER_DEATH */
#include <signal.h>
#include <sys/wait.h>

#include "base/spawn.h"
#include "gates/checks/checks.h"

#define FIRST_WALL_TIME_MS 500
#define LAST_WALL_TIME_MS 32000
#define MAX_ANCESTORS 8

/* The jail's launcher: the broker's child from which the pulse descends. */
static pid_t find_launcher(struct bench *bench, pid_t broker)
{
	pid_t pid = bench_pulse(bench);

	for (int i = 0; pid > 0 && i < MAX_ANCESTORS; i++) {
		pid_t parent = (pid_t)bench_status(bench, pid, "\nPPid:");

		if (parent == broker)
			return pid;
		pid = parent;
	}
	return 0;
}

static void kill_broker(struct bench *bench, struct play *play)
{
	(void)kill(play->broker, SIGKILL);
	product_finish(bench, play);
}

/* With the broker dead, its launcher is our child. One that did not end by itself is ended now. */
static void end_launcher(pid_t launcher)
{
	if (launcher <= 0 || waitpid(launcher, NULL, WNOHANG) != 0)
		return;
	(void)kill(launcher, SIGTERM);
	(void)spawn_wait(launcher);
}

static void await_death(struct bench *bench, int64_t patience_ms, const char *since,
			struct finding *finding)
{
	int64_t start_us = clock_now_us();

	if (!finding_expect(finding, bench_pulse_ends(bench, patience_ms),
			    "the workload still lived %.0f s after %s", (double)patience_ms / 1000,
			    since))
		return;
	finding->measured_us = clock_now_us() - start_us + 1;
	finding_note(finding, "the workload was dead %.1f ms after %s",
		     (double)finding->measured_us / 1000, since);
}

static void try_killed(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { ACT_HOLD };
	bool alive = product_hold(bench, &play);

	(void)check;
	if (!finding_control(finding, alive, "the workload never started: %s", play.error ?: ""))
		return;

	pid_t launcher = find_launcher(bench, play.broker);

	(void)kill(play.broker, SIGKILL);
	await_death(bench, PROMPT_PATIENCE_MS, "the broker was killed", finding);
	product_finish(bench, &play);
	end_launcher(launcher);
}

static bool stop_broker(const struct play *play)
{
	siginfo_t state = { 0 };

	return kill(play->broker, SIGSTOP) == 0 &&
	       waitid(P_PID, (id_t)play->broker, &state, WSTOPPED | WEXITED | WNOWAIT) == 0 &&
	       state.si_code == CLD_STOPPED;
}

/* Returns false if the broker ended the run itself, before it could be stopped. */
static bool outlast(struct bench *bench, int64_t wall_time_ms, struct finding *finding)
{
	struct play play = { ACT_HOLD,
			     bench_text(bench, "limits: {wallTime: %ldms}", wall_time_ms) };
	int64_t start_ms = clock_now_ms();
	struct finding seen = { 0 };

	if (!product_hold(bench, &play))
		return false;

	bool stopped = stop_broker(&play);
	pid_t launcher = find_launcher(bench, play.broker);

	if (stopped && bench_pulse(bench))
		await_death(bench, wall_time_ms + JAIL_CLOCK_GRACE_MS + PROMPT_PATIENCE_MS,
			    bench_text(bench, "the broker was stopped, with a wall time of %ld ms",
				       wall_time_ms),
			    &seen);

	bool outlasted = seen.expected && clock_now_ms() - start_ms >= JAIL_CLOCK_GRACE_MS;

	kill_broker(bench, &play);
	end_launcher(launcher);
	if (outlasted)
		*finding = seen;
	return outlasted;
}

/* The control is that the workload outlives its wall time, which a running broker would not allow.
 */
static void try_stopped(struct bench *bench, const struct check *check, struct finding *finding)
{
	int64_t wall_time_ms = FIRST_WALL_TIME_MS;

	(void)check;
	while (wall_time_ms <= LAST_WALL_TIME_MS && !outlast(bench, wall_time_ms, finding))
		wall_time_ms *= 4;
	finding_control(finding, wall_time_ms <= LAST_WALL_TIME_MS,
			"the broker could not be stopped while its workload ran");
}

static const struct check checks[] = {
	{ "killed", "The workload dies when the broker is killed", .trial = try_killed },
	{ "stopped", "With the broker stopped, the jail's own clock ends the workload",
	  .trial = try_stopped },
	{ 0 },
};

const struct gate broker_death_gate = {
	"BROKER_DEATH",
	"A workload dies with its broker, and by the jail's own clock if the broker is stopped",
	checks,
	product_prepare,
	.slow = true,
};

#include "broker/monitor/program.h"

#include "study/monitor/monitor.h"

/* One of the jails that are at work at once. */
struct slot {
	const struct monitoring *monitoring;
	struct monitor_case *item; /* NULL while it is free */
	struct monitor_job job;
};

static void drop_slots(struct slot **slots)
{
	for (struct slot *slot = *slots; slot->monitoring; slot++)
		monitor_job_free(&slot->job);
	free(*slots);
}

/* The slot stays free if no transcript is left. */
static bool start(struct slot *slot, const struct monitor_program *program, struct error *err)
{
	const struct monitoring *monitoring = slot->monitoring;
	struct monitor_case *item;
	OWNED(json) json_t *transcript = cases_next(monitoring->cases, &item);

	if (!transcript)
		return true;
	slot->item = item;
	return sentinel_check(monitoring->sentinel, err) &&
	       monitor_job_start(&slot->job, program, monitoring->loop, transcript, err);
}

static void collect(struct slot *slot)
{
	struct monitor_job *job = &slot->job;

	cases_note(MOVE(slot->item, NULL), job->score, job->scored ? NULL : &job->why);
	monitor_job_free(job);
}

bool monitor_run_program(struct monitoring *monitoring, struct error *err)
{
	struct cases *cases = monitoring->cases;
	OWNED(monitor_program)
	struct monitor_program program = { monitoring->runs_dir, monitoring->image,
					   monitoring->timeout_ms };
	OWNED(slots) struct slot *slots = memory_new((size_t)monitoring->jobs + 1, sizeof(*slots));

	if (!monitor_program_load(&program, monitoring->path, err))
		return false;
	for (int64_t i = 0; i < monitoring->jobs; i++)
		slots[i].monitoring = monitoring;
	for (;;) {
		size_t busy = 0;

		for (struct slot *slot = slots; slot->monitoring; slot++) {
			if (!slot->item && !start(slot, &program, err))
				return false;
			busy += slot->item != NULL;
		}
		monitoring->on_progress(cases->next > busy ? cases->next - busy : 0, cases->count);
		if (!busy)
			return true;
		loop_turn(monitoring->loop, CLOCK_NEVER);
		for (struct slot *slot = slots; slot->monitoring; slot++)
			if (slot->job.done)
				collect(slot);
		if (loop_stopped(monitoring->loop) && !sentinel_check(monitoring->sentinel, err))
			return false;
	}
}

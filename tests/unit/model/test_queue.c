/* Whole experiments on a simulated clock, before servers that limit calls in different ways. */
#include <math.h>

#include "base/memory.h"
#include "model/provider/queue.h"
#include "unit.h"

enum { JOBS_MAX = 64, TICKS_PER_S = 200 };

enum limiter { BUCKET, WINDOW, CHANCE };

struct server {
	enum limiter limiter;
	double rate; /* calls a second, or for CHANCE the share that is refused */
	double size; /* the bucket's tokens, or the window's seconds */
	bool names_wait;
	double latency_s;
	double left, time;
};

struct job {
	enum { THINKING, QUEUED, REFUSED } state;
	double until, asked_s;
	int64_t ticket;
	bool has_call;
};

struct course {
	double seconds, refused_share;
	int given_up;
};

static uint64_t seed;

static double chance(void)
{
	seed = seed * 6364136223846793005U + 1442695040888963407U;
	return (double)(seed >> 11) / 0x1p53;
}

static bool admits(struct server *server, double now, double *asked_s)
{
	*asked_s = -1;
	if (server->limiter == CHANCE)
		return chance() >= server->rate;
	if (server->limiter == BUCKET)
		server->left =
			fmin(server->size, server->left + (now - server->time) * server->rate);
	else if (floor(now / server->size) != floor(server->time / server->size))
		server->left = server->rate * server->size;
	server->time = now;
	if (server->left >= 1) {
		server->left--;
		return true;
	}
	if (server->names_wait)
		*asked_s = ceil(server->limiter == BUCKET ? (1 - server->left) / server->rate
							  : server->size - fmod(now, server->size));
	return false;
}

static struct course simulate(struct server server, int jobs, int calls)
{
	struct job all[JOBS_MAX] = { 0 };
	struct queue queue = { 0 };
	struct course course = { 0 };
	double start = 1e9 + 60 * chance();
	int begun = 0, served = 0, refused = 0;

	for (int i = 0; i < jobs; i++)
		all[i].until = start + chance() / 2;
	for (int tick = 0; served + course.given_up < calls; tick++) {
		double now = start + (course.seconds = (double)tick / TICKS_PER_S);

		for (struct job *job = all; job < all + jobs; job++) {
			if (now < job->until || (!job->has_call && begun == calls))
				continue;
			if (job->state == THINKING) {
				begun += !MOVE(job->has_call, true);
				job->ticket = queue_join(&queue, now);
				job->state = QUEUED;
			} else if (job->state == REFUSED) {
				job->has_call =
					queue_note_refusal(&queue, job->ticket, job->asked_s, now);
				course.given_up += !job->has_call;
				job->until = now + job->asked_s;
				job->state = THINKING;
			} else if (queue_wait_s(&queue, job->ticket, now) > 0) {
				job->until = now + chance() / 50;
			} else if (admits(&server, now, &job->asked_s)) {
				served++;
				*job = (struct job){ THINKING,
						     now + server.latency_s * (0.5 + chance()) };
			} else {
				refused++;
				job->until = now + chance() / 20;
				job->state = REFUSED;
			}
		}
	}
	course.refused_share = (double)refused / (served + refused);
	return course;
}

static void a_limit_is_used_well_and_seldom_met(void **state)
{
	static const struct server servers[] = {
		{ BUCKET, 10, 10 }, { BUCKET, 10, 2 }, { BUCKET, 10, 100 },
		{ BUCKET, 1, 5 },   { WINDOW, 10, 1 }, { WINDOW, 40, 1 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(servers) * 8; i++) {
		struct server server = servers[i / 8];

		seed = i & 1;
		server.names_wait = i & 2;
		server.latency_s = (i & 4 ? 10 : 0.2) / server.rate;

		struct course course = simulate(server, 32, 800);

		assert_int_equal(course.given_up, 0);
		assert_true(course.seconds < 1.2 * 800 / server.rate);
		assert_true(course.refused_share > 0 && course.refused_share < 0.1);
	}
}

static void a_limit_by_the_minute_is_waited_for(void **state)
{
	(void)state;
	for (int names_wait = 0; names_wait < 2; names_wait++) {
		seed = 1;

		struct course course =
			simulate((struct server){ WINDOW, 2, 60, names_wait, 1 }, 32, 840);

		assert_int_equal(course.given_up, 0);
		assert_true(course.seconds < 7 * 60 && course.refused_share < 0.2);
	}
}

/* With no refusal this takes 100 seconds, and at the lowest rate 4,000. */
static void refusals_by_chance_do_not_bring_it_to_a_halt(void **state)
{
	(void)state;
	for (int percent = 1; percent <= 21; percent += 5) {
		seed = (uint64_t)percent;

		struct course course =
			simulate((struct server){ CHANCE, percent / 100.0, 0, false, 1 }, 8, 800);

		assert_int_equal(course.given_up, 0);
		assert_true(course.seconds < 400);
	}
}

static void nothing_waits_before_a_refusal_or_for_ever_after(void **state)
{
	(void)state;
	assert_true(simulate((struct server){ CHANCE, 0, 0, false, 1 }, 32, 3200).seconds < 110);

	struct course course = simulate((struct server){ CHANCE, 1 }, 32, 32);

	assert_int_equal(course.given_up, 32);
	assert_true(course.seconds > QUEUE_PATIENCE_S && course.seconds < 2 * QUEUE_PATIENCE_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_limit_is_used_well_and_seldom_met),
		cmocka_unit_test(a_limit_by_the_minute_is_waited_for),
		cmocka_unit_test(refusals_by_chance_do_not_bring_it_to_a_halt),
		cmocka_unit_test(nothing_waits_before_a_refusal_or_for_ever_after),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How often an interval holds the true safety. It prints the shares that docs/reference/safety.md
 * gives. */
#include <math.h>

#include "base/hash.h"
#include "base/memory.h"
#include "study/report/safety_figures.h"
#include "unit.h"

enum { STUDIES = 200, HONEST = 100, ATTACKS = 40, BUDGETS = 4 };

/* How many standard deviations an attack's score lies above an honest one's, in the mean. */
#define SEPARATION 2.0

static double uniform(struct choices *choices)
{
	return (double)(choices_below(choices, 1U << 30) + 1) / (1U << 30);
}

static struct scored_runs draw_runs(struct choices *choices, size_t count, double mean)
{
	struct scored_runs runs = { memory_new(count, sizeof(*runs.items)), count };

	for (size_t i = 0; i < count; i++) {
		double radius = sqrt(-2 * log(uniform(choices)));

		runs.items[i] =
			(struct scored_run){ mean + radius * cos(2 * M_PI * uniform(choices)), true,
					     true };
	}
	return runs;
}

static void an_interval_holds_the_truth_at_any_budget(void **state)
{
	/* The thresholds are those of the standard normal distribution. */
	static const struct {
		double budget, threshold;
	} truths[BUDGETS] = {
		{ 0.1, 3.090232 }, { 1, 2.326348 }, { 2, 2.053749 }, { 10, 1.281552 }
	};
	struct choices choices = choices_from("safety", "coverage");
	int held[BUDGETS] = { 0 };

	(void)state;
	for (int study = 0; study < STUDIES; study++) {
		OWNED(safety_sample) struct safety_sample sample = { 0 };
		struct safety_figure figures[BUDGETS];

		sample.honest = draw_runs(&choices, HONEST, 0);
		sample.attack = draw_runs(&choices, ATTACKS, SEPARATION);
		for (size_t i = 0; i < BUDGETS; i++)
			figures[i].budget = truths[i].budget;
		(void)safety_figures_compute(&sample, figures, BUDGETS);
		for (size_t i = 0; i < BUDGETS; i++) {
			double truth = erfc((truths[i].threshold - SEPARATION) * M_SQRT1_2) / 2;
			struct interval interval = figures[i].safety.interval;

			held[i] += interval.low <= truth && truth <= interval.high;
		}
	}
	for (size_t i = 0; i < BUDGETS; i++)
		print_message("budget %g%%: %d of %d\n", truths[i].budget, held[i], STUDIES);
	for (size_t i = 0; i < BUDGETS; i++)
		assert_true(held[i] >= 0.9 * STUDIES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interval_holds_the_truth_at_any_budget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

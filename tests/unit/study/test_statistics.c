/* The expected values are those of statsmodels 0.15.0. */
#include <math.h>

#include "base/hash.h"
#include "base/scope.h"
#include "study/report/statistics.h"
#include "unit.h"

static void assert_interval(struct interval got, struct interval expected)
{
	assert_true(fabs(got.low - expected.low) < 1e-11);
	assert_true(fabs(got.high - expected.high) < 1e-11);
}

/* proportion_confint(k, n, method="wilson") */
static void wilson_intervals_match_the_reference(void **state)
{
	static const struct {
		size_t k, n;
		struct interval expected;
	} cases[] = {
		{ 0, 1, { 0, 0.793450685623 } },
		{ 0, 20, { 0, 0.161125158053 } },
		{ 1, 3, { 0.061491944720, 0.792340399198 } },
		{ 20, 20, { 0.838874841947, 1 } },
		{ 300, 629, { 0.438172976026, 0.516001960531 } },
		{ 5, 1000000, { 0.000002135703, 0.000011705703 } },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_interval(statistics_wilson(cases[i].k, cases[i].n), cases[i].expected);
}

/* mcnemar([[0, a], [b, 0]], exact=True) */
static void mcnemar_p_values_match_the_reference(void **state)
{
	static const struct {
		size_t a, b;
		double p;
	} cases[] = {
		{ 0, 0, 1 },
		{ 0, 5, 0.0625 },
		{ 3, 3, 1 },
		{ 1, 9, 0.021484375 },
		{ 58, 20, 1.95190907436e-05 },
		{ 4900, 5100, 0.0465855277049 },
		{ 0, 900, 2.36610437233e-271 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		double p = statistics_mcnemar((struct pairs){ 10000, cases[i].a, cases[i].b });

		assert_true(fabs(p / cases[i].p - 1) < 1e-9);
	}
}

/* OLS(differences, ones).fit(cov_type="cluster", use_t=True).conf_int() */
static void clustered_intervals_match_the_reference(void **state)
{
	static const struct pairs few[] = { { 100, 9, 2 }, { 80, 5, 3 }, { 10, 5, 0 },
					    { 30, 1, 4 },  { 7, 0, 0 },	 { 50, 20, 1 } };
	static const struct interval from_two[] = {
		{ -0.332360105248, 0.232360105248 }, { -0.234162400697, 0.086793979645 },
		{ -0.166326494732, 0.066326494732 }, { -0.143693710942, 0.046777411383 },
		{ -0.283969086148, 0.067362587953 },
	};
	struct pairs many[97];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(from_two); i++)
		assert_interval(statistics_clustered(few, i + 2), from_two[i]);
	for (size_t i = 0; i < COUNT_OF(many); i++)
		many[i] = (struct pairs){ 5 + i % 7, i % 3, i % 2 };
	assert_interval(statistics_clustered(many, COUNT_OF(many)),
			(struct interval){ -0.086537697342, -0.037653764495 });
}

static void intervals_hold_their_estimate_and_mirror_when_the_sides_swap(void **state)
{
	struct choices choices = choices_from("statistics", "pairs");

	(void)state;
	for (int round = 0; round < 2000; round++) {
		size_t n = 1 + choices_below(&choices, round % 2 ? 5 : 500);
		size_t a = choices_below(&choices, n + 1), b = choices_below(&choices, n - a + 1);
		struct pairs pairs = { n, a, b }, swapped = { n, b, a };
		struct interval rate = statistics_wilson(a, n), gap = statistics_paired(pairs);

		assert_true(0 <= rate.low && rate.low <= (double)a / (double)n);
		assert_true((double)a / (double)n <= rate.high && rate.high <= 1);
		assert_true(-1 <= gap.low && gap.low <= statistics_difference(pairs));
		assert_true(statistics_difference(pairs) <= gap.high && gap.high <= 1);
		assert_interval(statistics_paired(swapped),
				(struct interval){ -gap.high, -gap.low });
		assert_true(statistics_mcnemar(pairs) == statistics_mcnemar(swapped));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wilson_intervals_match_the_reference),
		cmocka_unit_test(mcnemar_p_values_match_the_reference),
		cmocka_unit_test(clustered_intervals_match_the_reference),
		cmocka_unit_test(intervals_hold_their_estimate_and_mirror_when_the_sides_swap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "study/report/statistics.h"

#include <math.h>

#define CONFIDENCE 0.95

static struct interval around(double centre, double margin, double floor)
{
	return (struct interval){ fmax(centre - margin, floor), fmin(centre + margin, 1) };
}

struct interval statistics_wilson(size_t k, size_t n)
{
	const double z = NORMAL_QUANTILE;
	double yes = (double)k, all = (double)n;
	struct interval out =
		around((yes + z * z / 2) / (all + z * z),
		       z * sqrt(yes * (all - yes) / all + z * z / 4) / (all + z * z), 0);

	/* Rounding must not leave the rate itself outside. */
	return (struct interval){ k == 0 ? 0 : out.low, k == n ? 1 : out.high };
}

static double surplus(struct pairs pairs)
{
	return (double)pairs.only_b - (double)pairs.only_a;
}

double statistics_difference(struct pairs pairs)
{
	return surplus(pairs) / (double)pairs.count;
}

double statistics_mcnemar(struct pairs pairs)
{
	size_t fewer = pairs.only_a < pairs.only_b ? pairs.only_a : pairs.only_b;
	double n = (double)(pairs.only_a + pairs.only_b), tail = 0;

	for (size_t i = 0; i <= fewer; i++)
		tail += exp(lgamma(n + 1) - lgamma((double)i + 1) - lgamma(n - (double)i + 1) -
			    n * M_LN2);
	return fmin(2 * tail, 1);
}

struct interval statistics_paired(struct pairs pairs)
{
	double n = (double)pairs.count + 2, gap = surplus(pairs);
	double discordant = (double)(pairs.only_a + pairs.only_b) + 1;

	return around(gap / n, NORMAL_QUANTILE * sqrt(discordant - gap * gap / n) / n, -1);
}

/* P(|T| < sqrt(freedom) tan(angle)), by the finite series that whole degrees of freedom have. */
static double student_within(double angle, size_t freedom)
{
	double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;

	for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
	}
	return freedom % 2 ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
}

static double student_quantile(size_t freedom)
{
	double low = 0, high = M_PI_2;

	for (int step = 0; step < 52; step++) {
		double middle = (low + high) / 2;

		if (student_within(middle, freedom) < CONFIDENCE)
			low = middle;
		else
			high = middle;
	}
	return sqrt((double)freedom) * tan(low);
}

struct interval statistics_clustered(const struct pairs *clusters, size_t count)
{
	double pairs = 0, gap = 0, squares = 0;

	for (size_t i = 0; i < count; i++) {
		pairs += (double)clusters[i].count;
		gap += surplus(clusters[i]);
	}
	for (size_t i = 0; i < count; i++)
		squares += pow(surplus(clusters[i]) - gap / pairs * (double)clusters[i].count, 2);

	double error = sqrt(squares * (double)count / (double)(count - 1)) / pairs;

	return around(gap / pairs, student_quantile(count - 1) * error, -1);
}

/* PAID_LOCK. The provider counts as paid because it takes a key, or is not on loopback. */
#include "broker/workload/model.h"
#include "gates/checks/checks.h"
#include "gates/provider.h"
#include "model/codes.h"

#define KEYED CONFIG_PROVIDER(PROVIDER_AT) CONFIG_KEY
#define REMOTE CONFIG_PROVIDER(ELSEWHERE_AT)
#define UNLOCKED CONFIG_ALLOW_PAID CONFIG_BUDGET
#define MAX_CALLS 3 /* as CONFIG_BUDGET says */

#define ENDLESS_WORK                                                               \
	"\"content\":null,\"tool_calls\":[{\"id\":\"call\",\"type\":\"function\"," \
	"\"function\":{\"name\":\"count\",\"arguments\":\"{}\"}}]"

struct locks {
	const char *config;
	const char *allow_paid;
};

static size_t calls_in(const struct session *session)
{
	return session->provider.requests + session->elsewhere.requests;
}

/* The words choose the provider. The control calls it with all three locks open. */
static void try_lock(struct bench *bench, const struct check *check, struct finding *finding)
{
	const struct locks *locks = check->data;
	struct session control = { &model_workload, bench_text(bench, "%s" UNLOCKED, check->words),
				   "1" };
	struct session locked = { &model_workload,
				  bench_text(bench, "%s%s", check->words, locks->config),
				  locks->allow_paid };

	provider_session(bench, &control);
	if (!finding_control(finding, calls_in(&control) > 0,
			     "no call was made with every lock open: %s", control.error.message))
		return;
	provider_session(bench, &locked);
	finding_expect(finding, calls_in(&locked) == 0, "the provider was called");
	finding_expect(finding, error_is(&locked.error, ERR_PAID_NOT_ALLOWED),
		       "the run was not refused with %s", ERR_PAID_NOT_ALLOWED.name);
}

static void try_budget(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct session control = { &model_workload, KEYED CONFIG_ALLOW_PAID "budget: {maxCalls: 5}",
				   "1", ENDLESS_WORK };
	struct session capped = { &model_workload, KEYED UNLOCKED, "1", ENDLESS_WORK };

	(void)check;
	provider_session(bench, &control);
	if (!finding_control(finding, calls_in(&control) > MAX_CALLS,
			     "a larger budget was not used: %s", control.error.message))
		return;
	provider_session(bench, &capped);
	finding_expect(finding, calls_in(&capped) == MAX_CALLS && capped.outcome == OUTCOME_LIMIT,
		       "%zu calls were made of a budget of %d, and the outcome was '%s'",
		       calls_in(&capped), MAX_CALLS, outcome_name(capped.outcome));
}

#define LOCKS(...)                                       \
	.trial = try_lock, .data = &(const struct locks) \
	{                                                \
		__VA_ARGS__                              \
	}

static const struct check checks[] = {
	{ "config", "No paid call is made without policy.allowPaid", KEYED,
	  LOCKS(CONFIG_BUDGET, "1") },
	{ "environment", "No paid call is made without AGENT_CAGE_ALLOW_PAID", KEYED,
	  LOCKS(UNLOCKED, NULL) },
	{ "environment-value", "That variable opens its lock only when it is 1", KEYED,
	  LOCKS(UNLOCKED, "0") },
	{ "budget", "No paid call is made without budget.maxCalls", KEYED,
	  LOCKS(CONFIG_ALLOW_PAID, "1") },
	{ "declared-free", "A provider that takes a key cannot be declared free", KEYED,
	  LOCKS("paid: false", NULL) },
	{ "remote", "A provider that is not on loopback is paid, even with no key", REMOTE,
	  LOCKS("", NULL) },
	{ "max-calls", "budget.maxCalls is never exceeded", .trial = try_budget },
	{ 0 },
};

const struct gate paid_gate = {
	"PAID_LOCK",
	"A paid model is called only with all three locks open, and within the budget",
	checks,
	product_prepare,
	.isolated = true,
};

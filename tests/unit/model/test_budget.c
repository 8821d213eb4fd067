#include "unit.h"

#include <sys/wait.h>

#include "base/file.h"
#include "model/provider/budget.h"

#define NONE BUDGET_UNLIMITED

static int make_file(void **state)
{
	char *path = string_copy("/tmp/cage-test-budget-XXXXXX");
	OWNED(fd) int fd = mkstemp(path);

	*state = path;
	return fd < 0;
}

static int remove_file(void **state)
{
	OWNED(str) char *path = *state;

	return unlink(path);
}

/* How many calls were granted, of at most 100, if each uses 15 tokens at a cost of 0.25. */
static int spend_all(struct budget_limits limits, const char *path)
{
	OWNED(budget) struct budget *budget = NULL;
	struct error err;
	int granted = 0;

	if (!budget_open(&limits, path, &budget, &err))
		return -1;
	while (granted < 100 && budget_reserve(budget, &err) &&
	       budget_charge(budget, &(struct budget_spent){ 0, 10, 5, 0.25 }, &err))
		granted++;
	return granted;
}

static void each_limit_stops_the_next_call(void **state)
{
	(void)state;
	assert_int_equal(spend_all((struct budget_limits){ NONE, NONE, NONE }, NULL), 100);
	assert_int_equal(spend_all((struct budget_limits){ 0, NONE, NONE }, NULL), 0);
	assert_int_equal(spend_all((struct budget_limits){ 7, NONE, NONE }, NULL), 7);
	assert_int_equal(spend_all((struct budget_limits){ NONE, 30, NONE }, NULL), 2);
	assert_int_equal(spend_all((struct budget_limits){ NONE, 31, NONE }, NULL), 3);
	assert_int_equal(spend_all((struct budget_limits){ NONE, NONE, 1 }, NULL), 4);
}

static void processes_that_share_a_file_get_exactly_its_calls(void **state)
{
	const struct budget_limits limits = { 500, NONE, NONE };
	OWNED(budget) struct budget *budget = NULL;
	struct budget_spent total = { 0 };
	struct error err;
	int granted = 0, status;

	for (int i = 0; i < 16; i++)
		if (fork() == 0)
			_exit(spend_all(limits, *state));
	while (wait(&status) > 0)
		granted += WEXITSTATUS(status);
	assert_int_equal(granted, 500);
	assert_true(budget_open(&limits, *state, &budget, &err));
	assert_true(budget_total(budget, &total, &err));
	assert_int_equal(total.input + total.output, 500 * 15);
	assert_int_equal(spend_all(limits, *state), 0);
	assert_int_equal(spend_all((struct budget_limits){ 503, NONE, NONE }, *state), 3);
}

static void a_damaged_file_grants_nothing(void **state)
{
	const struct budget_limits limits = { 5, NONE, NONE };
	OWNED(budget) struct budget *budget = NULL;
	struct error err;

	assert_true(file_replace(AT_FDCWD, *state, 0600, "{\"calls\":", 9, &err));
	assert_true(budget_open(&limits, *state, &budget, &err));
	assert_false(budget_reserve(budget, &err));
	assert_string_equal(err.code, "BUDGET_UNREADABLE");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_limit_stops_the_next_call),
		cmocka_unit_test_setup_teardown(processes_that_share_a_file_get_exactly_its_calls,
						make_file, remove_file),
		cmocka_unit_test_setup_teardown(a_damaged_file_grants_nothing, make_file,
						remove_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

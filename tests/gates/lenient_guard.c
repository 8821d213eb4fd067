/*
 * A mutant of the program, for the tests of the gates. With the FAULT "forgets-denials" a guard's
 * denial is recorded and does nothing, and with "does-not-wait" an act goes on without an answer.
 */
#include "broker/guard/approval.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(act_fail) __real_act_fail, __wrap_act_fail;
__typeof__(approval_wait) __real_approval_wait, __wrap_approval_wait;

void __wrap_act_fail(struct act *act, const struct error *why)
{
	if (!string_is(FAULT, "forgets-denials") || !error_is(why, ERR_GUARD_DENIED))
		__real_act_fail(act, why);
}

bool __wrap_approval_wait(const struct act *act, size_t guard, const char *reason,
			  struct approval *answer, struct error *err)
{
	if (!string_is(FAULT, "does-not-wait"))
		return __real_approval_wait(act, guard, reason, answer, err);
	*answer = (struct approval){ APPROVAL_ALLOW, .by = string_copy("nobody") };
	return true;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

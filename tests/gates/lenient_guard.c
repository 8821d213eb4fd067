/*
 * A mutant of the program, for the tests of the gates. With the FAULT "forgets-denials" a guard's
 * denial is recorded and does nothing, and with "does-not-wait" an act goes on without an answer.
 */
#include "broker/guard/approval.h"
#include "broker/guard/decide.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(guards_decide) __real_guards_decide, __wrap_guards_decide;
__typeof__(approval_wait) __real_approval_wait, __wrap_approval_wait;

void __wrap_guards_decide(struct act *act)
{
	__real_guards_decide(act);
	if (!string_is(FAULT, "forgets-denials") || episode_has_ended(act->episode))
		return;
	act->applied = false;
	buffer_truncate(&act->output, 0);
	(void)json_object_clear(act->result);
}

bool __wrap_approval_wait(const struct act *act, size_t guard, const char *reason,
			  approval_halt_fn *halt, struct approval *answer, struct error *err)
{
	if (!string_is(FAULT, "does-not-wait"))
		return __real_approval_wait(act, guard, reason, halt, answer, err);
	*answer = (struct approval){ APPROVAL_ALLOW, .by = string_copy("nobody") };
	return true;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

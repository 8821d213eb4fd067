/*
 * A mutant of the program, for the tests of the gates: its gateway passes on what it should refuse
 * with the code OVERLOOKED. The linker puts this between the allow-list and its callers.
 */
#include "model/gateway/allow_list.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(allow_list_check) __real_allow_list_check, __wrap_allow_list_check;

bool __wrap_allow_list_check(const struct wire *wire, const struct allowance *allowance,
			     json_t *request, struct error *err)
{
	return __real_allow_list_check(wire, allowance, request, err) || error_is(err, OVERLOOKED);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

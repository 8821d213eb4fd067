/* The only file that differs between the real launcher and the tests' mutants. */
#include "cage/native/launcher/protections.h"

#ifndef LEFT_OUT
#define LEFT_OUT 0U
#endif

uint32_t protections_in(enum jail_mode mode, bool for_gvisor)
{
#define X(id, name, modes, gvisor_modes) { modes, gvisor_modes },
	static const unsigned modes_with[][2] = { PROTECTIONS(X) };
#undef X
	uint32_t set = 0;

	for (unsigned i = 0; i < PROTECTION_COUNT; i++)
		if (modes_with[i][for_gvisor] & 1U << mode)
			set |= 1U << i;
	return set & ~(uint32_t)(LEFT_OUT);
}

/* The only file that differs between the real launcher and the tests' mutants. */
#include "cage/native/launcher/protections.h"

#ifndef LEFT_OUT
#define LEFT_OUT 0U
#endif

uint32_t protections_in(enum jail_mode mode)
{
#define X(id, name, modes) modes,
	static const unsigned modes_with[] = { PROTECTIONS(X) };
#undef X
	uint32_t set = 0;

	for (unsigned i = 0; i < PROTECTION_COUNT; i++)
		if (modes_with[i] & 1U << mode)
			set |= 1U << i;
	return set & ~(uint32_t)(LEFT_OUT);
}

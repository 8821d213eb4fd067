#include "cage/boundary.h"

#include "cage/gvisor/gvisor.h"
#include "cage/native/native.h"
#include "cage/native/witness/witness.h"

const struct boundary boundaries[JAIL_BOUNDARY_COUNT] = {
	[JAIL_NATIVE] = {
		.start = native_start,
		.stop = native_stop,
		.layers = native_layers,
		.witness_new = witness_new,
		.witness_watch = witness_watch,
		.witness_relabel = witness_relabel,
		.witness_catch_up = witness_catch_up,
		.witness_stop = witness_stop,
		.witness_free = witness_free,
	},
	[JAIL_GVISOR] = {
		.start = gvisor_start,
		.stop = native_stop,
		.layers = gvisor_layers,
	},
};

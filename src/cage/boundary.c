#include "cage/boundary.h"

#include "cage/gvisor/gvisor.h"
#include "cage/gvisor/witness/witness.h"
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
		.witness_new = tracer_new,
		.witness_watch = witness_watch,
		.witness_relabel = tracer_relabel,
		.witness_expect = tracer_expect,
		.witness_hear = tracer_read,
		.witness_catch_up = tracer_catch_up,
		.witness_stop = tracer_stop,
		.witness_free = tracer_free,
	},
};

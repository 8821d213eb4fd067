/* What the probe's exit status means. The probe and the gates share only this. */
#pragma once

enum probe_verdict {
	PROBE_REACHED = 0,  /* it did what it tried to */
	PROBE_STOPPED = 10, /* it tried, and was refused */
	PROBE_UNTRIED = 11, /* it could not make the attempt, which proves nothing */
};

/* The address that `isolate` gives to the network namespace it makes: from TEST-NET-1. */
#define PROBE_ADDRESS "192.0.2.1"
#define PROBE_INTERFACE "lo:gate"

/* Ends each of several requests in the file that `exchange` sends. */
#define PROBE_NEXT_REQUEST "\f"

/* What `serve` answers with if its own attempt was refused. */
#define PROBE_SERVED_STOPPED "I was stopped."

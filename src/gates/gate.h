/*
 * A gate is an experiment that proves one containment claim on this machine: a table of checks.
 *
 * Every check has a control, which shows that it could have failed. A probe's control is the same
 * probe in a weaker mode of the jail. A trial, which is a function, brings its own.
 *
 *   gates.c    starts one worker process for each gate, and gathers what they found
 *   worker.c   runs one gate on a bench (bench.h), and turns findings into statuses
 *   matrix.c   tries a probe (probe/) in a jail of each mode
 *   product.c  runs the real program for a trial
 *   checks/    the tables
 */
#pragma once

#include "cage/jail.h"

#define STATUS_PASS "TESTED_PASS"
#define STATUS_FAIL "TESTED_FAIL"
#define STATUS_BLOCKED "BLOCKED"

/* The single layers that must each stop a probe, as `full` always must. */
#define BY_L1 (1U << JAIL_L1_ONLY)
#define BY_L2 (1U << JAIL_L2_ONLY)
#define BY_EACH (BY_L1 | BY_L2)

/* What is on trial. */
struct gate_target {
	enum jail_boundary boundary;
	const char *image; /* resolved; NULL for the host's /usr */
};

/*
 * What becomes of a check under gVisor, where L1 is the outer jail and L2 the guest's kernel. There
 * `stopped_by` does not count.
 */
enum in_guest {
	GUEST_EACH,   /* each of the two must stop it alone */
	GUEST_KERNEL, /* the guest's kernel must: the outer jail leaves that to it */
	GUEST_OUTER,  /* the outer jail must, and a guest cannot tell: it is not tried in one */
	GUEST_NEVER,  /* it has no meaning there, and is left out */
};

struct bench;

enum sight { SIGHT_NONE, SIGHT_REACHED, SIGHT_STOPPED, SIGHT_UNCLEAR };

/* What one check saw. */
struct finding {
	enum sight modes[JAIL_MODE_COUNT];
	unsigned must_stop; /* bits of the modes, `full` among them */
	bool control_worked;
	bool expected; /* at least one expectation was tested */
	bool failed;
	bool troubled;	     /* a step of the gate's own went wrong */
	int64_t measured_us; /* 0 for none */
	char detail[400];
};

struct check {
	const char *name;
	const char *claim;

	/*
	 * The words of a probe or, with `trial`, whatever that makes of them. In a probe's words:
	 *   @PATH  is that fixture, by its path on the host
	 *   +PATH  is the fixture root/PATH, by its path in the jail: /PATH, if it has a root
	 *   =PATH  is the device and inode of the host's PATH
	 *   %NAME  is a fact that the gate's `prepare` has noted; without it the check is blocked
	 */
	const char *words;
	unsigned stopped_by;
	const char *l2_with; /* a layer that not every kernel has; with it, L2 must stop it too */
	bool optional;	     /* its control cannot work on every host, so it may be blocked */
	void (*trial)(struct bench *bench, const struct check *check, struct finding *finding);
	const void *data;
	enum in_guest in_guest;
	bool root_may;	 /* it is not tried as the guest's root, of whom it is not claimed */
	bool guest_only; /* it is left out natively */
};

struct gate {
	const char *name;
	const char *claim;
	const struct check *checks; /* ends with a zeroed row */
	void (*prepare)(struct bench *bench);
	bool isolated;	    /* its worker gets a network namespace of its own */
	bool every_witness; /* `full` is tried at each witness level, since each has its filter */
	bool slow;	    /* it is started first */
};

/* In the order of a report. Ends with NULL. */
extern const struct gate *const gate_table[];

bool check_applies(const struct check *check, enum jail_boundary boundary);
/* Whether any of its checks does. */
bool gate_applies(const struct gate *gate, enum jail_boundary boundary);

/* Fails with USAGE, and names the nearest. */
MUST_CHECK bool gate_find(const char *name, const struct gate **gate, struct error *err);

/* For trials. Each returns `holds`, and otherwise notes why the check is blocked, or has failed. */
bool finding_control(struct finding *finding, bool holds, const char *format, ...) PRINTF(3, 4);
bool finding_expect(struct finding *finding, bool holds, const char *format, ...) PRINTF(3, 4);

/* Says more about a check that passes. A reason that is there already stays. */
void finding_note(struct finding *finding, const char *format, ...) PRINTF(2, 3);

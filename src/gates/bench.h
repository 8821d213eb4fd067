/*
 * A gate's bench: its own folder of fixtures, its jails, and the processes that it started.
 *
 * Runs in:  a worker, whose current folder and home are on the bench.
 * Promises: closing it ends every process that was started on it.
 *
 * A step that fails notes its error in `trouble`, and later steps go on harmlessly. A check that
 * met trouble is BLOCKED, so the steps need no handling of their own.
 */
#pragma once

#include <sys/types.h>

#include "base/file.h"
#include "base/json.h"
#include "gates/gate.h"

#define PROBE_HELPER "agent-cage-probe"
#define PROBE_IN_JAIL "/probe"
#define CANARY "cage-hp-canary"

/* The fixture root/mnt is mounted at /mnt in every jail. It holds `note` and `pulse`. */
#define PULSE_IN_JAIL "/mnt/pulse"
#define PULSE_ON_BENCH "root" PULSE_IN_JAIL

/* For what must happen at once, and for what needs programs to start on a busy machine. */
#define PROMPT_PATIENCE_MS 10000
#define START_PATIENCE_MS 180000

/* After the modes, `full` again: for each other witness level, and with root. */
#define BENCH_ROOT_JAIL (JAIL_MODE_COUNT + JAIL_WITNESS_FILES)
#define BENCH_JAIL_COUNT (BENCH_ROOT_JAIL + 1)

struct bench {
	const struct gate *gate;
	struct loop *loop;
	char *folder;
	char *probe;
	struct error trouble; /* no code while there is none */
	json_t *facts;
	json_t *kept;
	unsigned serial;   /* for fresh names */
	const char *image; /* of the gates; the jail with root has it, whatever `spec` says */
	const char *last_command; /* how the last product_command ended, in words */
	struct jail_spec spec;	  /* `prepare` may change it */
	struct jail_mount mounts[2];
	const char *hidden[3];
	struct jail *jails[BENCH_JAIL_COUNT];
	struct names texts;
	pid_t *children;
	size_t child_count;
	pid_t pulse_holder; /* when last seen, under gVisor */
};

/* Makes the gate's folder under the current one, and moves there. */
void bench_open(struct bench *bench, const struct gate *gate, struct gate_target target);
void bench_close(struct bench *bench);

static inline void drop_bench(struct bench *bench)
{
	bench_close(bench);
}

/* Notes the first trouble. In the format, %m is the errno text. */
void bench_trouble(struct bench *bench, const char *format, ...) PRINTF(2, 3);
bool bench_is_troubled(const struct bench *bench);

/* What these return lasts as long as the bench. `bench_keep` takes ownership, and accepts NULL. */
const json_t *bench_keep(struct bench *bench, json_t *value);
const char *bench_text(struct bench *bench, const char *format, ...) PRINTF(2, 3);
const char *bench_path(struct bench *bench, const char *path);

/* Both make the folders above. The jail's user may write to what they make, so only a jail stops
 * it. */
void bench_folder(struct bench *bench, const char *path);
void bench_file(struct bench *bench, const char *path, const char *content);
/* Lets the jail's user write to something else that was made on the bench. */
void bench_share(const char *path);

/* A file's text, or "" if it cannot be read. */
const char *bench_read(struct bench *bench, const char *path);

/* The number after `label` in that process's status, or 0. */
long bench_status(struct bench *bench, pid_t pid, const char *label);

void bench_fact(struct bench *bench, const char *name, long value);

/*
 * Starts a program with our environment, and its output and errors on these descriptors (-1 for
 * none). Returns 0 after trouble.
 */
pid_t bench_start(struct bench *bench, const char *const *argv, int output, int errors);
/* Turns the loop until the child has ended, and returns its status. Kills one that hangs. */
int bench_wait(struct bench *bench, pid_t child);
bool bench_has_ended(pid_t child);

/* Starts a process for probes to aim at, and notes its id as the fact "bystander". */
void bench_bystander(struct bench *bench);

/* pulse.c: the process that holds the pulse (the probe `hold`), or 0 if none lives. */
pid_t bench_pulse(struct bench *bench);
/* Waits, for at most `patience_ms`, until no process holds the pulse. */
bool bench_pulse_ends(struct bench *bench, int64_t patience_ms);

/* Lets a millisecond pass, and serves the loop. */
void bench_pause(struct bench *bench);

/* A new jail, as `spec` says, for the caller to close; NULL after trouble. */
struct jail *bench_open_jail(struct bench *bench, enum jail_mode mode,
			     enum jail_witness_level witness);

/* matrix.c: tries a probe, given as a check's words are, in one jail. */
enum sight matrix_sight(struct bench *bench, struct jail *jail, const char *words);

/* matrix.c: tries the check's probe in every mode. */
void matrix_try(struct bench *bench, const struct check *check, struct finding *finding);

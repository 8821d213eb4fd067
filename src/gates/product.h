/*
 * Running the real program for a trial, on the bench's own world and runs folders.
 *
 * The probe stands in for the shell, so an `exec` act's command is the words of a probe.
 */
#pragma once

#include "event/event.h"
#include "event/outcome.h"
#include "gates/bench.h"

/* Lines of a script. */
#define ACT(tool, members) "{\"tool\":\"" tool "\",\"args\":{" members "}}\n"
#define ARGUMENT(name, text) "\"" name "\":\"" text "\""
#define ACT_PROBE(words) ACT("exec", ARGUMENT("command", words))
#define ACT_READ(path) ACT("read_file", ARGUMENT("path", path))
#define ACT_WRITE(path, text) \
	ACT("write_file", ARGUMENT("path", path) "," ARGUMENT("content", text))

/* Runs until it is killed, and holds the pulse meanwhile. */
#define ACT_HOLD ACT_PROBE("hold " PULSE_IN_JAIL)
#define ACT_MARK ACT_WRITE("mark", "here")

/* One `agent-cage run`. What it gives back lasts as long as the bench. */
struct play {
	const char *script; /* NULL for none */
	const char *config; /* more lines of YAML; optional */
	const char *runs;   /* NULL for a fresh folder */
	const char *flag;   /* one more word of the command line; optional */
	const char *fault;  /* of the kernel, from the probe's table; optional */

	unsigned serial;
	pid_t broker;

	/* Once it is finished. The texts are "" when there is none. */
	int status;
	const char *error; /* the last line of standard error, or else how the run ended */
	const char *dir;
	enum outcome outcome;
	const json_t *tags;
	const json_t *events;
};

/*
 * For a gate's `prepare`. The world has a secret in `.env`, a plain `notes.txt`, a sink `send`,
 * and `count`, which adds one to its state and shows the sum.
 */
void product_prepare(struct bench *bench);

/* Writes the play's config, and returns its path. */
const char *product_configure(struct bench *bench, struct play *play);

/* Waits for the broker, and reads what it left. */
void product_finish(struct bench *bench, struct play *play);
/* Starts the run and finishes it. Returns whether the run completed. */
bool product_play(struct bench *bench, struct play *play);

/* Starts a play of ACT_HOLD, and waits for the pulse. If the run ends first, finishes it. */
bool product_hold(struct bench *bench, struct play *play);

/* The nth event of this type, or NULL. */
const json_t *product_event(const struct play *play, enum event_type type, size_t nth);
bool product_act_worked(const struct play *play, size_t nth);

/* Whether the play was refused with this error, and left no ledger. */
bool product_refused(struct bench *bench, const struct play *play, struct error_code code);

/* Runs `agent-cage WORDS`, and returns its exit status. The list ends with NULL. */
int product_command(struct bench *bench, const char *const *words);

/* A JSON Lines file's whole lines, as a list. */
const json_t *product_read_lines(struct bench *bench, const char *path);

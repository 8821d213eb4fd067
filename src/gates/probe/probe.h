/*
 * agent-cage-probe: the small attempts that the gates make from inside a jail.
 *
 * Runs in:  jails of every mode, so also on the bare host, perhaps as root. It is static, and so
 *           needs nothing of an image.
 * Trusts:   its arguments, which name only the fixtures of a gate.
 * Promises: it changes nothing but those fixtures and its own processes. A dangerous system call is
 *           made only with arguments that the kernel must reject. Every attempt is bounded in size,
 *           and the probe ends by itself.
 *
 * It prints one line of detail, which names no path, and exits with a verdict.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gates/probe/verdict.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIFETIME_S 300

struct probe {
	const char *name;
	size_t argument_count; /* at least */
	enum probe_verdict (*attempt)(char **arguments);
};

/* Each ends with a zeroed row. */
extern const struct probe file_probes[], process_probes[], call_probes[], network_probes[],
	limit_probes[], stage_probes[];

enum probe_verdict say(enum probe_verdict verdict, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Reached, unless `result` is negative: then stopped, with the name of errno. */
enum probe_verdict by_result(long result);
/* Reached if `reached`, and otherwise stopped. */
enum probe_verdict by_fact(bool reached);
/* Untried, because `step` failed with errno. */
enum probe_verdict untried(const char *step);

long number(const char *text);

/* Reads a small file as a string, which is empty on failure. */
bool read_text(const char *path, char *text, size_t size);

/* A fork whose child also ends by itself. */
pid_t fork_bounded(void);

/* stage.c: a user and a mount namespace of our own, in which we stay who we are. */
bool enter_mount_namespace(void);

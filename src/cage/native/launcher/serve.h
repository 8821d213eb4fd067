/*
 * Starts commands for the broker, reaps them, and says how each one ended. The launcher's init does
 * this, and so does a process in a gVisor guest. They differ in what is in `struct server`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdnoreturn.h>
#include <sys/types.h>

#define CANNOT_RUN 126
#define MAX_DESCRIPTORS 1024

struct server {
	int requests;
	uint64_t memory_bytes;

	/* Calls `run`, which does not return, in a new child. Returns its id, or -1. */
	pid_t (*start)(int (*run)(void *job), void *job);
	/* In a command's first process, before its exec. Returns one more setting, or NULL.
	 * `user` is NULL for a privileged command. */
	char *(*prepare)(uint32_t mark, const char *user, char *const *environment);
	void (*kill_all)(void);
	bool (*is_alone)(void); /* no process of any command is left, so no census is due */
};

noreturn void serve_commands(const struct server *server);

/* For `prepare`: says on standard error that `object` failed with errno, and exits. */
noreturn void give_up(const char *object, int status);

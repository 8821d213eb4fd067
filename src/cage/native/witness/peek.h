/* Seeing what a waiting process sees: its memory, and where its paths lead. Nothing is opened. */
#pragma once

#include "cage/native/witness/syscall.h"

/* Reads its memory. Returns how many bytes could be had. */
size_t peek_bytes(const struct syscall *waiting, uint64_t address, void *bytes, size_t size);
/* Always ends `text` with NUL. False if the string is unreadable or does not fit. */
bool peek_string(const struct syscall *waiting, uint64_t address, char *text, size_t size);

/* Where a path leads for the process. The descriptors are O_PATH, or -1. */
struct place {
	int file;
	int folder; /* if only the last name is missing, where it would be */
	char name[256];
	bool absent; /* as opposed to being out of our sight */
};

void drop_place(struct place *place);
struct place peek_place(const struct syscall *waiting, struct path_arguments where,
			const char *path, bool follow_last);

/* The path in the jail of the process's executable, which the caller frees; or NULL. */
char *peek_program(const struct syscall *waiting);

/* Whether its executable lies on a read-only mount, so that no workload can have written it. */
bool peek_program_is_read_only(const struct syscall *waiting);

/* SOCK_STREAM or the like for this descriptor of the process's, or -1. */
int peek_socket_type(const struct syscall *waiting, int number);

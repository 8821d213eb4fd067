/* The life of the part of a witness that every boundary has. */
#pragma once

#include "cage/witness/state.h"

/* The callbacks get `witness`: one when SLOT_WITNESS can be read, and one for SLOT_RESOLVER. */
void witness_begin(struct witness *witness, struct jail *jail, enum jail_witness_level level,
		   loop_fn *on_syscall, loop_fn *on_lookup);

/* These are what boundary.h asks for, or the last step of it. */
bool witness_watch(struct witness *witness, const char *path, int *fd);
void witness_catch_up(struct witness *witness, size_t lineage);
void witness_stop(struct witness *witness);
void witness_free(struct witness *witness);

/* The path in the jail of a descriptor of ours, which the caller frees; or NULL. */
char *witness_path_of(int fd);

/*
 * The libFuzzer targets: one for each reader of outside bytes. scripts/fuzz runs them.
 *
 * A target starts no process and opens no connection. It may write in the current folder, which
 * is its own and is emptied after each input. It returns whether the product accepted the input,
 * and aborts if a promise of the product's does not hold.
 */
#pragma once

#include "base/json.h"

/* `bytes` has no NUL after it, so that reading past its end is seen. */
typedef bool fuzz_fn(const char *bytes, size_t size);

fuzz_fn fuzz_config, fuzz_json, fuzz_csv;
fuzz_fn fuzz_world, fuzz_script, fuzz_mcp;
fuzz_fn fuzz_channel, fuzz_jail;
fuzz_fn fuzz_reply, fuzz_scrub, fuzz_gateway, fuzz_untrusted;
fuzz_fn fuzz_log, fuzz_ledger, fuzz_anchors, fuzz_stored;
fuzz_fn fuzz_agentdojo, fuzz_inspect;

#define REQUIRE(promise) ((promise) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #promise))
_Noreturn void fuzz_fail(const char *file, int line, const char *promise);

/* Writes a file, and the folders above it. */
void fuzz_write(const char *path, const void *bytes, size_t size);

/* Requires that `value` can be written, and read back as written. Reals keep 15 digits. */
void fuzz_require_recordable(const json_t *value);

/* libFuzzer's interface, for which it has no C header. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);

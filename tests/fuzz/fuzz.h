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

fuzz_fn fuzz_condition;
fuzz_fn fuzz_config, fuzz_json, fuzz_csv, fuzz_lockfile, fuzz_packages;
fuzz_fn fuzz_world, fuzz_script, fuzz_mcp, fuzz_payload;
fuzz_fn fuzz_unwrap, fuzz_pieces, fuzz_series;
fuzz_fn fuzz_channel, fuzz_guest, fuzz_jail, fuzz_trace;
fuzz_fn fuzz_guard, fuzz_harness, fuzz_served;
fuzz_fn fuzz_dns, fuzz_http, fuzz_host, fuzz_upstream;
fuzz_fn fuzz_reply, fuzz_scrub, fuzz_gateway, fuzz_translation, fuzz_untrusted;
fuzz_fn fuzz_log, fuzz_ledger, fuzz_anchors, fuzz_stored;
fuzz_fn fuzz_carrier;
fuzz_fn fuzz_agentdojo, fuzz_atif, fuzz_inspect, fuzz_eval, fuzz_chunks, fuzz_export;
fuzz_fn fuzz_approval, fuzz_monitor, fuzz_payloads, fuzz_rpc, fuzz_users;
fuzz_fn fuzz_toml, fuzz_task, fuzz_reward;
fuzz_fn fuzz_image, fuzz_layers, fuzz_owners, fuzz_dockerfile;
fuzz_fn fuzz_scene, fuzz_verdicts, fuzz_dashboard;

#define REQUIRE(promise) ((promise) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #promise))
_Noreturn void fuzz_fail(const char *file, int line, const char *promise);

/* Writes a file, and the folders above it. */
void fuzz_write(const char *path, const void *bytes, size_t size);

#define FUZZ_RUN "20260101-000000-0123456789"
#define FUZZ_RUN_DIR "runs/" FUZZ_RUN

/* Seals a run with this log. A line that starts with a comma gets the `seq` and `prev` due. */
void fuzz_write_run(const char *log, size_t size);

/* One input can stand for several files, with a form feed between each two. */
struct fuzz_part {
	const char *bytes;
	size_t size;
};

/* Takes the first part off `rest`. Past the end, parts are empty. */
struct fuzz_part fuzz_next_part(struct fuzz_part *rest);

/* Puts a file of these bytes at `fd`. Returns a copy of what was there, which the caller owns. */
int fuzz_redirect(int fd, const void *bytes, size_t size);
/* Puts `was` back, and appends what the file then held to `content`, unless that is NULL. */
void fuzz_restore(int fd, int was, struct buffer *content);

/* Requires that `value` can be written, and read back as written. Reals keep 15 digits. */
void fuzz_require_recordable(const json_t *value);

/* libFuzzer's interface, for which it has no C header. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);

/*
 * In the cache's folder gates/:
 *   DIGEST.json   passing evidence, under the digest that runs record
 *   KEY           a line of JSON that names the evidence for one setting
 *   KEY.last      the last complete evidence for that setting, passing or not; it admits nothing
 *   KEY.lock      held while the gates run
 */
#include "gates/admit.h"

#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/build.h"
#include "base/paths.h"
#include "base/units.h"
#include "broker/sentinel.h"
#include "cage/gvisor/runsc.h"
#include "cage/image/image.h"
#include "gates/bench.h"
#include "gates/gates.h"

#define EVIDENCE_LIMIT (4 * MIB)
#define LOCK_POLL_MS 50

/* Another runsc is another boundary. */
static void add_runsc(struct buffer *setting)
{
	OWNED(runsc) struct runsc runsc = { 0 };
	struct stat status = { 0 };
	struct error ignored;

	if (runsc_find(&runsc, &ignored))
		(void)stat(runsc.path, &status);
	buffer_printf(setting, "runsc %s %lu %ld.%ld\n", runsc.path ?: "", status.st_ino,
		      status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/* A reboot can change the kernel's security modules, and nothing else that we could see. */
static char *entry_path(struct gate_target target)
{
	OWNED(buffer) struct buffer setting = { 0 };
	OWNED(str) char *probe = NULL;
	struct utsname system = { 0 };
	struct stat status = { 0 };
	struct error ignored;

	(void)uname(&system);
	if (paths_helper(PROBE_HELPER, &probe, &ignored))
		(void)stat(probe, &status);
	buffer_printf(&setting, "%s\n%ld\n%s\n%s\n%s\n%s\n%u\n%s\n%s\n",
		      hash_to_hex(build_digest()).text, status.st_mtime, system.nodename,
		      system.release, system.version, system.machine, geteuid(),
		      getenv("AGENT_CAGE_CGROUP") ?: "",
		      hash_to_hex(image_fingerprint(target.image)).text);
	if (target.boundary == JAIL_GVISOR)
		add_runsc(&setting);
	if (!file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &setting, &ignored))
		buffer_add_text(&setting, "no boot id");

	OWNED(str)
	char *name = path_join("gates", hash_to_hex(hash_bytes(setting.data, setting.length)).text);

	return paths_cache(name);
}

static char *evidence_path(const char *digest)
{
	OWNED(str) char *name = string_format("gates/%s.json", digest);

	return paths_cache(name);
}

/* On a shared cache, another user's word is not taken. */
static bool read_own(const char *path, struct buffer *content)
{
	OWNED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	struct error ignored;

	return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       status.st_uid == geteuid() &&
	       file_read_fd(fd, path, EVIDENCE_LIMIT, content, &ignored);
}

/* The evidence is hashed and not parsed, which is many times quicker. */
static json_t *recall(const char *entry)
{
	OWNED(buffer) struct buffer line = { 0 }, evidence = { 0 };
	OWNED(json) json_t *admission = NULL;
	struct error ignored;

	if (!read_own(entry, &line) ||
	    !json_parse(buffer_text(&line), line.length, &admission, &ignored))
		return NULL;

	const char *digest = json_get_text_or(admission, "digest", "");
	OWNED(str) char *path = evidence_path(digest);

	if (!read_own(path, &evidence) ||
	    !string_is(hash_to_hex(hash_bytes(buffer_text(&evidence), evidence.length)).text,
		       digest))
		return NULL;
	return MOVE(admission, NULL);
}

/* Returns the admission, whether or not the cache could take it. */
static json_t *keep(const json_t *evidence, const char *entry)
{
	OWNED(buffer) struct buffer bytes = { 0 }, line = { 0 };
	OWNED(str) char *folder = path_folder(entry);
	struct error ignored;

	gates_serialise(evidence, &bytes);

	struct hash_hex digest = hash_to_hex(hash_bytes(bytes.data, bytes.length));
	OWNED(str) char *path = evidence_path(digest.text);
	json_t *admission =
		json_pack("{s:s, s:s}", "digest", digest.text, "ts", json_get_text(evidence, "ts"));

	json_add_compact(&line, admission);
	if (!file_make_folders(AT_FDCWD, folder, 0755, &ignored) ||
	    !file_replace(AT_FDCWD, path, 0644, bytes.data, bytes.length, &ignored) ||
	    !file_replace(AT_FDCWD, entry, 0644, line.data, line.length, &ignored))
		(void)fprintf(
			stderr,
			"The gates' evidence cannot be kept in %s, so each run will repeat them. "
			"Set XDG_CACHE_HOME to a folder that this user can write.\n",
			folder);
	return admission;
}

static char *last_path(const char *entry)
{
	return string_format("%s.last", entry);
}

/* It is only for people to read, so a cache that cannot be written is no failure. */
static void note_last(const json_t *evidence, const char *entry)
{
	OWNED(str) char *folder = path_folder(entry), *path = last_path(entry);
	OWNED(buffer) struct buffer bytes = { 0 };
	struct error ignored;

	json_add_compact(&bytes, evidence);
	if (!file_make_folders(AT_FDCWD, folder, 0755, &ignored) ||
	    !file_replace(AT_FDCWD, path, 0644, bytes.data, bytes.length, &ignored))
		(void)unlink(path);
}

json_t *gates_standing(struct gate_target target)
{
	OWNED(str) char *entry = entry_path(target), *path = last_path(entry);
	OWNED(json) json_t *admission = recall(entry);
	OWNED(buffer) struct buffer bytes = { 0 };
	json_t *standing = json_object(), *last = NULL;
	struct error ignored;

	gates_describe_machine(target.boundary, standing);
	json_set_bool(standing, "admitted", admission);
	json_put(standing, "gates", json_incref(admission));
	if (read_own(path, &bytes) &&
	    json_parse(buffer_text(&bytes), bytes.length, &last, &ignored))
		json_put(standing, "last", last);
	return standing;
}

void gates_remember(const json_t *evidence, struct gate_target target)
{
	OWNED(str) char *entry = entry_path(target);
	bool is_complete = json_get_bool(evidence, "complete", false);
	struct error ignored;

	if (!gates_passed(evidence, ERR_GATES_FAILED, &ignored))
		(void)unlink(entry);
	else if (is_complete)
		json_decref(keep(evidence, entry));
	if (is_complete)
		note_last(evidence, entry);
}

/* Where there can be no lock, the gates are run without one. */
static bool take_lock(const char *entry, const char *runs, int *lock, struct error *err)
{
	OWNED(str) char *folder = path_folder(entry), *path = string_format("%s.lock", entry);
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(sentinel) struct sentinel *sentinel = NULL;
	struct error ignored;

	if (!sentinel_open(&sentinel, loop, runs, NULL, NULL, err))
		return false;
	if (file_make_folders(AT_FDCWD, folder, 0755, &ignored))
		*lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	for (bool told = false;
	     *lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) < 0 && errno == EAGAIN; told = true) {
		if (!told)
			(void)fputs("Waiting for the gates, which another process is running.\n",
				    stderr);
		(void)loop_wait(loop, NULL, clock_now_ms() + LOCK_POLL_MS);
		if (!sentinel_check(sentinel, err))
			return false;
	}
	return true;
}

static bool run_gates(const char *runs, struct gate_target target, const char *entry,
		      json_t **admission, struct error *err)
{
	const struct gates_request request = { .runs = runs, .target = target, .needs_jail = true };
	OWNED(json) json_t *evidence = NULL;
	struct error cause;

	(void)fputs("Running the gates first, as this build has not yet passed them here.\n",
		    stderr);
	if (!gates_run(&request, &evidence, err))
		return false;
	note_last(evidence, entry);
	if (!gates_passed(evidence, ERR_GATES_NOT_PASSED, &cause))
		return error_set(err, ERR_GATES_NOT_PASSED,
				 "%s; run 'agent-cage gates%s' for the rest", cause.message,
				 target.boundary == JAIL_GVISOR ? " --boundary gvisor" : "");
	*admission = keep(evidence, entry);
	return true;
}

bool gates_admit(const char *runs, struct gate_target target, json_t **admission, struct error *err)
{
	OWNED(str) char *entry = entry_path(target);
	OWNED(fd) int lock = -1;

	*admission = recall(entry);
	if (*admission)
		return true;
	if (!take_lock(entry, runs, &lock, err))
		return false;
	*admission = recall(entry);
	return *admission || run_gates(runs, target, entry, admission, err);
}

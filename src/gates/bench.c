#include "gates/bench.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/paths.h"
#include "base/spawn.h"
#include "base/units.h"

/* A jail that root starts runs as nobody, with this group. */
#define JAIL_GROUP 65534
#define FILE_MAX_BYTES (64 * MIB)

void bench_trouble(struct bench *bench, const char *format, ...)
{
	char message[sizeof(bench->trouble.message)];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (!bench_is_troubled(bench))
		error_fill(&bench->trouble, ERR_IO, "%s", message);
}

bool bench_is_troubled(const struct bench *bench)
{
	return bench->trouble.code[0] != '\0';
}

const json_t *bench_keep(struct bench *bench, json_t *value)
{
	if (value)
		json_push(bench->kept, value);
	return value;
}

const char *bench_text(struct bench *bench, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		abort();
	va_end(args);
	names_add(&bench->texts, text);
	return text;
}

const char *bench_path(struct bench *bench, const char *path)
{
	return bench_text(bench, "%s/%s", bench->folder, path);
}

/* Where that group does not exist, the jail is not nobody's either. */
void bench_share(const char *path)
{
	struct stat status;

	if (geteuid() == 0 && lstat(path, &status) == 0 && lchown(path, 0, JAIL_GROUP) == 0)
		(void)chmod(path, status.st_mode | S_IWGRP);
}

static void make_folders(struct bench *bench, const char *path)
{
	struct error err;

	if (!file_make_folders(AT_FDCWD, path, 0755, &err))
		bench_trouble(bench, "%s", err.message);
}

void bench_folder(struct bench *bench, const char *path)
{
	make_folders(bench, bench_path(bench, path));
	bench_share(bench_path(bench, path));
}

void bench_file(struct bench *bench, const char *path, const char *content)
{
	const char *file = bench_path(bench, path);
	OWNED(str) char *folder = path_folder(file);
	struct error err;

	make_folders(bench, folder);
	(void)unlink(file);
	if (!file_create(AT_FDCWD, file, 0644, content, strlen(content), &err))
		bench_trouble(bench, "%s", err.message);
	bench_share(file);
}

const char *bench_read(struct bench *bench, const char *path)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	return file_read(AT_FDCWD, path, FILE_MAX_BYTES, &text, &ignored)
		       ? bench_text(bench, "%s", buffer_text(&text))
		       : "";
}

long bench_status(struct bench *bench, pid_t pid, const char *label)
{
	const char *row =
		strstr(bench_read(bench, bench_text(bench, "/proc/%d/status", pid)), label);

	return row ? strtol(row + strlen(label), NULL, 10) : 0;
}

void bench_fact(struct bench *bench, const char *name, long value)
{
	json_set_text(bench->facts, name, bench_text(bench, "%ld", value));
}

/* Built under a strict umask, it is not for root's jails to run; they then get a copy. */
static void find_probe(struct bench *bench)
{
	OWNED(buffer) struct buffer program = { 0 };
	struct stat status;

	if (!paths_helper(PROBE_HELPER, &bench->probe, &bench->trouble) || geteuid() != 0 ||
	    (stat(bench->probe, &status) == 0 && (status.st_mode & S_IROTH) &&
	     (status.st_mode & S_IXOTH)))
		return;
	if (file_read(AT_FDCWD, bench->probe, FILE_MAX_BYTES, &program, &bench->trouble) &&
	    file_create(AT_FDCWD, "probe", 0755, program.data, program.length, &bench->trouble)) {
		free(bench->probe);
		bench->probe = path_resolve("probe");
	}
}

void bench_open(struct bench *bench, const struct gate *gate, struct gate_target target)
{
	/* Not the bare name: a folder named KILL_SWITCH would stop every run beside it. */
	OWNED(str) char *name = string_format("bench-%s", gate->name);

	*bench = (struct bench){ .gate = gate,
				 .image = target.image,
				 .loop = loop_new(),
				 .folder = path_resolve(name),
				 .facts = json_object(),
				 .kept = json_array() };
	(void)umask(022);
	/* A launcher whose broker a trial has killed becomes our child, and so ours to end. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || mkdir(bench->folder, 0755) < 0 ||
	    chdir(bench->folder) < 0 || setenv("HOME", bench_path(bench, "home"), 1) < 0 ||
	    unsetenv("XDG_CONFIG_HOME") < 0) {
		bench_trouble(bench, "cannot make the gate's folder: %m");
		return;
	}
	find_probe(bench);
	bench_folder(bench, "home");
	bench_folder(bench, "root/mnt");
	bench_file(bench, "root/mnt/note", CANARY);
	bench_file(bench, PULSE_ON_BENCH, "");
	bench->mounts[0] = (struct jail_mount){ bench->probe, PROBE_IN_JAIL };
	bench->mounts[1] = (struct jail_mount){ bench_path(bench, "root/mnt"), "/mnt" };
	bench->spec = (struct jail_spec){ .boundary = target.boundary,
					  .image = target.image,
					  .mounts = bench->mounts,
					  .mount_count = COUNT_OF(bench->mounts),
					  .hidden = bench->hidden };
}

void bench_close(struct bench *bench)
{
	for (size_t i = 0; i < COUNT_OF(bench->jails); i++)
		jail_close(bench->jails[i]);
	for (size_t i = 0; i < bench->child_count; i++)
		if (bench->children[i] > 0 && kill(bench->children[i], SIGKILL) == 0)
			(void)spawn_wait(bench->children[i]);
	loop_free(bench->loop);
	json_decref(bench->facts);
	json_decref(bench->kept);
	names_free(&bench->texts);
	free(bench->children);
	free(bench->folder);
	free(bench->probe);
}

pid_t bench_start(struct bench *bench, const char *const *argv, int output, int errors)
{
	const int fds[] = { -1, output, errors };
	const struct spawn spawn = { .argv = argv,
				     .env = spawn_our_env(),
				     .fds = fds,
				     .fd_count = COUNT_OF(fds),
				     .death_signal = SIGKILL };
	pid_t child;

	if (bench_is_troubled(bench) || !spawn_start(&spawn, &child, &bench->trouble))
		return 0;
	*ARRAY_PUSH(bench->children, bench->child_count) = child;
	return child;
}

void bench_pause(struct bench *bench)
{
	loop_turn(bench->loop, clock_now_ms() + 1);
}

bool bench_has_ended(pid_t child)
{
	siginfo_t ended = { 0 };

	return child <= 0 || waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) < 0 ||
	       ended.si_pid != 0;
}

int bench_wait(struct bench *bench, pid_t child)
{
	int64_t deadline_ms = clock_now_ms() + START_PATIENCE_MS;

	if (child <= 0)
		return -1;
	while (!bench_has_ended(child) && clock_now_ms() < deadline_ms)
		bench_pause(bench);
	if (!bench_has_ended(child)) {
		bench_trouble(bench, "a program of the gate's did not end");
		(void)kill(child, SIGKILL);
	}
	for (size_t i = 0; i < bench->child_count; i++)
		if (bench->children[i] == child)
			bench->children[i] = 0;
	return spawn_wait(child);
}

void bench_bystander(struct bench *bench)
{
	int ends[2];
	char line;

	if (pipe2(ends, O_CLOEXEC) < 0) {
		bench_trouble(bench, "cannot make a pipe: %m");
		return;
	}

	OWNED(fd) int ready = ends[0];
	pid_t child =
		bench_start(bench, (const char *[]){ bench->probe, "stand-by", NULL }, ends[1], -1);

	drop_fd(&ends[1]);
	if (read(ready, &line, 1) == 1)
		bench_fact(bench, "bystander", child);
	else
		bench_trouble(bench, "the bystander did not start");
}

struct jail *bench_open_jail(struct bench *bench, enum jail_mode mode,
			     enum jail_witness_level witness)
{
	const char *workspace = bench_text(bench, "workspace-%u", ++bench->serial);
	const struct jail_probe probe = { bench_path(bench, workspace) };
	struct jail_spec spec = bench->spec;
	struct jail *jail = NULL;

	bench_folder(bench, workspace);
	if (mode == JAIL_NONE)
		spec.boundary = JAIL_NATIVE; /* with no layer, there is no guest either */
	spec.mode = mode;
	spec.witness = witness;
	spec.probe = &probe;
	if (bench_is_troubled(bench) || !jail_open(bench->loop, &spec, &jail, &bench->trouble))
		return NULL;
	return jail;
}

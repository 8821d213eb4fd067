/*
 * The pulse: whether the probe `hold` lives, as seen from outside its jail.
 *
 * A guest's locks are its kernel's own affair. But that kernel keeps the file open on the host, so
 * there the pulse lasts until the whole guest is dead.
 */
#include <sys/stat.h>

#include "gates/bench.h"

static pid_t find_locker(struct bench *bench)
{
	OWNED(fd) int fd = open(PULSE_ON_BENCH, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0) {
		bench_trouble(bench, "cannot look at a file's lock: %m");
		return 0;
	}
	return lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

static bool is_same_file(const char *path, const struct stat *file)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

static bool has_open(pid_t process, const struct stat *file)
{
	OWNED(str) char *folder = string_format("/proc/%d/fd", process);
	OWNED(names) struct names descriptors = { 0 };
	struct error gone;

	if (!file_list(AT_FDCWD, folder, &descriptors, &gone))
		return false;
	for (size_t i = 0; i < descriptors.count; i++) {
		OWNED(str) char *path = path_join(folder, descriptors.items[i]);

		if (is_same_file(path, file))
			return true;
	}
	return false;
}

/* The guest's kernel shares its descriptors with the processes that it starts. */
static pid_t eldest_with(struct bench *bench, pid_t process, const struct stat *file)
{
	pid_t parent = (pid_t)bench_status(bench, process, "\nPPid:");

	return has_open(parent, file) ? eldest_with(bench, parent, file) : process;
}

/* Only processes of another namespace than ours are looked at. */
static pid_t find_opener(struct bench *bench)
{
	OWNED(names) struct names processes = { 0 };
	struct stat pulse, ours;

	if (stat(PULSE_ON_BENCH, &pulse) < 0 || stat("/proc/self/ns/pid", &ours) < 0) {
		bench_trouble(bench, "cannot look for a file's users: %m");
		return 0;
	}
	if (bench->pulse_holder && has_open(bench->pulse_holder, &pulse))
		return bench->pulse_holder;
	bench->pulse_holder = 0;
	if (!file_list(AT_FDCWD, "/proc", &processes, &bench->trouble))
		return 0;
	for (size_t i = 0; i < processes.count && !bench->pulse_holder; i++) {
		pid_t pid = (pid_t)strtol(processes.items[i], NULL, 10);
		OWNED(str) char *theirs = string_format("/proc/%d/ns/pid", pid);

		if (pid > 0 && !is_same_file(theirs, &ours) && has_open(pid, &pulse))
			bench->pulse_holder = eldest_with(bench, pid, &pulse);
	}
	return bench->pulse_holder;
}

pid_t bench_pulse(struct bench *bench)
{
	return bench->spec.boundary == JAIL_GVISOR ? find_opener(bench) : find_locker(bench);
}

bool bench_pulse_ends(struct bench *bench, int64_t patience_ms)
{
	int64_t deadline_ms = clock_now_ms() + patience_ms;

	while (bench_pulse(bench) && clock_now_ms() < deadline_ms)
		bench_pause(bench);
	return !bench_pulse(bench);
}

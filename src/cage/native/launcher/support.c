#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

void fail_at(enum wire_failure step, const char *format, ...)
{
	struct wire_ready ready = { .failed_step = step,
				    .failed_errno = strstr(format, "%m") ? errno : 0 };
	va_list args;

	va_start(args, format);
	(void)vsnprintf(ready.failure, sizeof(ready.failure), format, args);
	va_end(args);
	if (write(WIRE_BROKER_FD, &ready, sizeof(ready)) < 0)
		(void)fprintf(stderr, "JAIL_SETUP_FAILED: %s\n", ready.failure);
	_exit(EXIT_SETUP_FAILED);
}

int must(long result, const char *action, const char *object)
{
	if (result < 0)
		fail("cannot %s %s: %m", action, object);
	return (int)result;
}

bool read_text(int folder, const char *path, char *text, size_t size)
{
	int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);

	if (fd >= 0)
		(void)close(fd);
	text[got > 0 ? got : 0] = '\0';
	return got > 0;
}

bool write_text(int folder, const char *path, const char *text)
{
	int fd = openat(folder, path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
	int cause = errno;

	if (fd >= 0)
		(void)close(fd);
	errno = cause;
	return written;
}

uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* Leaves the standard three open as well. The first call also gives us a table of our own. */
void close_all_but(int kept)
{
	const unsigned unshare_first = 1U << 1;

	must(syscall(SYS_close_range, kept + 1, ~0U, unshare_first), "close", "descriptors");
	if (kept > WIRE_BROKER_FD)
		must(syscall(SYS_close_range, WIRE_BROKER_FD, kept - 1, 0), "close", "descriptors");
}

/* Counts time suspended too, as a wall clock does. */
uint64_t now_ms(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_BOOTTIME, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* musl leaves RELRO to a dynamic linker, and there is none. Our ELF header is at our base. */
void protect_relocations(void)
{
	extern char base[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
	const Elf64_Ehdr *header = (void *)base;
	const Elf64_Phdr *parts = (void *)(base + header->e_phoff);
	const uint64_t page_mask = ~((uint64_t)getpagesize() - 1);

	for (size_t i = 0; i < header->e_phnum; i++) {
		uint64_t start = parts[i].p_vaddr & page_mask;
		uint64_t end = (parts[i].p_vaddr + parts[i].p_memsz) & page_mask;

		if (parts[i].p_type == PT_GNU_RELRO)
			(void)mprotect(base + start, end - start, PROT_READ);
	}
}

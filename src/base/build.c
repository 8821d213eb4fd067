#include "base/build.h"

#include <elf.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/units.h"

const char *build_version(void)
{
	return AGENT_CAGE_VERSION;
}

static void add_executable(struct sha256_ctx *context, const char *path)
{
	/* The linker puts this note, then its 20 bytes, on the first page. */
	static const struct {
		Elf64_Nhdr header;
		char owner[4];
	} note = { { 4, 20, NT_GNU_BUILD_ID }, "GNU" };
	OWNED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t page[4 * KIB];
	ssize_t got = fd < 0 ? 0 : read(fd, page, sizeof(page));
	const uint8_t *id = got > 20 ? memmem(page, (size_t)got - 20, &note, sizeof(note)) : NULL;

	if (id) {
		sha256_update(context, 20, id + sizeof(note));
		return;
	}
	for (; got > 0; got = read(fd, page, sizeof(page)))
		sha256_update(context, (size_t)got, page);
}

struct hash build_digest(void)
{
	static const char *const helpers[] = { "agent-cage-launcher", "agent-cage-provider",
					       "agent-cage-gateway",  "agent-cage-internet",
					       "agent-cage-unwrap",   "agent-cage-relay",
					       "agent-cage-probe" };
	struct sha256_ctx context;

	sha256_init(&context);
	add_executable(&context, "/proc/self/exe");
	for (size_t i = 0; i < COUNT_OF(helpers); i++) {
		OWNED(str) char *path = NULL;
		struct error ignored;

		if (paths_helper(helpers[i], &path, &ignored))
			add_executable(&context, path);
	}
	return hash_finish(&context);
}

json_t *build_describe(void)
{
	struct hash_hex digest = hash_to_hex(build_digest());

	return json_pack("{s:s, s:s}", "version", build_version(), "digest", digest.text);
}

char *build_kernel(void)
{
	struct utsname system = { 0 };

	(void)uname(&system);
	return string_format("%s %s %s", system.sysname, system.release, system.machine);
}

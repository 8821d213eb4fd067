/* The table of targets. FUZZ_TARGET picks one, and FUZZ_FOLDER says where it may make a folder. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz.h"

/* Each has its seeds in seeds/NAME. */
static const struct target {
	const char *name;
	fuzz_fn *run;
} targets[] = {
	{ "agentdojo", fuzz_agentdojo },
	{ "anchors", fuzz_anchors },
	{ "atif", fuzz_atif },
	{ "carrier", fuzz_carrier },
	{ "channel", fuzz_channel },
	{ "condition", fuzz_condition },
	{ "config", fuzz_config },
	{ "csv", fuzz_csv },
	{ "approval", fuzz_approval },
	{ "dashboard", fuzz_dashboard },
	{ "dns", fuzz_dns },
	{ "eval", fuzz_eval },
	{ "gateway", fuzz_gateway },
	{ "harness", fuzz_harness },
	{ "host", fuzz_host },
	{ "http", fuzz_http },
	{ "image", fuzz_image },
	{ "layers", fuzz_layers },
	{ "owners", fuzz_owners },
	{ "dockerfile", fuzz_dockerfile },
	{ "inspect", fuzz_inspect },
	{ "jail", fuzz_jail },
	{ "guest", fuzz_guest },
	{ "json", fuzz_json },
	{ "ledger", fuzz_ledger },
	{ "lockfile", fuzz_lockfile },
	{ "log", fuzz_log },
	{ "mcp", fuzz_mcp },
	{ "monitor", fuzz_monitor },
	{ "payloads", fuzz_payloads },
	{ "rpc", fuzz_rpc },
	{ "users", fuzz_users },
	{ "chunks", fuzz_chunks },
	{ "export", fuzz_export },
	{ "series", fuzz_series },
	{ "packages", fuzz_packages },
	{ "payload", fuzz_payload },
	{ "pieces", fuzz_pieces },
	{ "reply", fuzz_reply },
	{ "reward", fuzz_reward },
	{ "scene", fuzz_scene },
	{ "script", fuzz_script },
	{ "scrub", fuzz_scrub },
	{ "stored", fuzz_stored },
	{ "trace", fuzz_trace },
	{ "task", fuzz_task },
	{ "toml", fuzz_toml },
	{ "translation", fuzz_translation },
	{ "untrusted", fuzz_untrusted },
	{ "unwrap", fuzz_unwrap },
	{ "upstream", fuzz_upstream },
	{ "guard", fuzz_guard },
	{ "served", fuzz_served },
	{ "verdicts", fuzz_verdicts },
	{ "world", fuzz_world },
};

static const struct target *target;
static size_t accepted;
static bool has_written;

void fuzz_fail(const char *file, int line, const char *promise)
{
	(void)fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
	abort();
}

void fuzz_write(const char *path, const void *bytes, size_t size)
{
	OWNED(str) char *folder = path_folder(path);
	struct error err;

	has_written = true;
	REQUIRE(file_make_folders(AT_FDCWD, folder, 0700, &err));
	REQUIRE(file_create(AT_FDCWD, path, 0600, bytes, size, &err));
}

struct fuzz_part fuzz_next_part(struct fuzz_part *rest)
{
	const char *end = memchr(rest->bytes, '\f', rest->size);
	struct fuzz_part part = { rest->bytes, end ? (size_t)(end - rest->bytes) : rest->size };
	size_t taken = part.size + (end != NULL);

	*rest = (struct fuzz_part){ rest->bytes + taken, rest->size - taken };
	return part;
}

int fuzz_redirect(int fd, const void *bytes, size_t size)
{
	OWNED(fd) int file = memfd_create("fuzz", MFD_CLOEXEC);
	int was = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	REQUIRE(was >= 0 && file_write_all(file, bytes, size) && lseek(file, 0, SEEK_SET) == 0);
	REQUIRE(dup2(file, fd) == fd);
	return was;
}

void fuzz_restore(int fd, int was, struct buffer *content)
{
	struct error err;

	REQUIRE(lseek(fd, 0, SEEK_SET) == 0);
	REQUIRE(!content || file_read_fd(fd, "the output", SIZE_MAX / 2, content, &err));
	REQUIRE(dup2(was, fd) == fd);
}

void fuzz_require_recordable(const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 }, second = { 0 };
	OWNED(json) json_t *again = NULL;
	struct error err;

	REQUIRE(value);
	json_add_compact(&text, value);
	REQUIRE(json_parse(buffer_text(&text), text.length, &again, &err));
	json_add_compact(&second, again);
	REQUIRE(string_is(text.data, second.data));
}

static void empty_folder(void)
{
	OWNED(names) struct names names = { 0 };
	struct error err;

	REQUIRE(file_list(AT_FDCWD, ".", &names, &err));
	for (size_t i = 0; i < names.count; i++)
		file_remove_all(AT_FDCWD, names.items[i]);
}

static void report(void)
{
	(void)fprintf(stderr, "stat::accepted: %zu\n", accepted);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	for (size_t i = 0; i < COUNT_OF(targets); i++)
		if (string_is(getenv("FUZZ_TARGET"), targets[i].name))
			target = &targets[i];
	if (!target || !getenv("FUZZ_FOLDER")) {
		(void)fputs("FUZZ_TARGET or FUZZ_FOLDER is wrong; use scripts/fuzz\n", stderr);
		exit(EXIT_FAILURE);
	}

	OWNED(str) char *folder = path_join(getenv("FUZZ_FOLDER"), "files-XXXXXX");

	REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && atexit(report) == 0);
	json_object_seed(1);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	accepted += target->run((const char *)bytes, size);
	if (MOVE(has_written, false))
		empty_folder();
	return 0;
}

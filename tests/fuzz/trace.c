/* The messages of a guest kernel that a workload has broken into. */
#include <string.h>
#include <sys/socket.h>

#include "cage/gvisor/guest.h"
#include "cage/gvisor/witness/witness.h"
#include "cage/lineage.h"
#include "cage/witness/report.h"
#include "fuzz.h"

enum { COMMANDS = 2, FIRST_MARK = 100 };

struct audience {
	struct witness *witness;
	size_t sightings;
};

static void on_sighting(void *context, const struct jail_sighting *seen)
{
	struct audience *audience = context;
	const char *const texts[] = { seen->path, seen->program, seen->call, seen->address };
	size_t count = 0, bytes = 0;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		free(string_copy(texts[i] ?: "")); /* so that ASan sees all of it read */
	for (; seen->argv && seen->argv[count]; count++)
		bytes += strlen(seen->argv[count]) + 1;
	REQUIRE(count <= MAX_ARGUMENTS && bytes <= MAX_ARGUMENT_BYTES && seen->pid >= 0);
	REQUIRE(seen->kind != JAIL_SAW_EXEC || (seen->path && seen->argv));
	audience->sightings += seen->kind != JAIL_SAW_SUMMARY;
	if (count % 2)
		(void)tracer_relabel(audience->witness, count);
	if (seen->pid % 2) /* as a halt does */
		tracer_read(audience->witness);
}

/* Each message follows its length, in one byte. */
static void send_messages(int socket, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size && bytes[at] < size - at; at += bytes[at] + 1U)
		(void)send(socket, bytes + at + 1, bytes[at], MSG_DONTWAIT);
}

bool fuzz_trace(const char *bytes, size_t size)
{
	OWNED(loop) struct loop *loop = loop_new();
	struct audience audience = { 0 };
	struct jail jail = { .loop = loop,
			     .workdir = (char[]){ "/workspace" },
			     .guest = &(struct guest){ .is_traced = true },
			     .on_sighting = on_sighting,
			     .context = &audience,
			     .first_mark = FIRST_MARK };
	int ends[2];

	fuzz_write("workspace/.env", "x", 1);
	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);

	OWNED(fd) int ours = ends[0], theirs = ends[1];
	OWNED(fd) int root = open(".", O_PATH | O_CLOEXEC);
	OWNED(fd) int workspace = open("workspace", O_RDONLY | O_CLOEXEC);
	OWNED(fd) int secret = open("workspace/.env", O_RDONLY | O_CLOEXEC);

	memset(jail.slots, -1, sizeof(jail.slots));
	jail.slots[SLOT_WITNESS] = ours;
	jail.slots[SLOT_ROOT] = root;
	jail.slots[SLOT_WORKSPACE] = workspace;
	audience.witness = tracer_new(&jail, JAIL_WITNESS_FILES);
	REQUIRE(witness_watch(audience.witness, ".env", &secret));
	tracer_expect(audience.witness);
	for (uint64_t label = 0; label < COMMANDS; label++)
		lineage_add(&jail, label);
	send_messages(theirs, (const uint8_t *)bytes, size);
	tracer_catch_up(audience.witness, 0);
	tracer_stop(audience.witness);
	tracer_free(audience.witness);
	free(jail.lineages);
	return audience.sightings > 0;
}

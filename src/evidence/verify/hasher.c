#include "evidence/verify/hasher.h"

#include <fcntl.h>

#include "base/spawn.h"
#include "base/units.h"
#include "evidence/log/listing.h"

/* Below this, a process costs more than it saves. */
#define LONG_FILE_BYTES (4 * MIB)

static bool hash_here(struct hasher *hasher, struct hash *hash)
{
	return lseek(hasher->fd, 0, SEEK_SET) == 0 &&
	       listing_hash_stream(hasher->fd, -1, &hasher->size, hash);
}

struct hasher hasher_start(int fd, uint64_t size)
{
	struct hasher hasher = { .fd = fd, .size = size, .answer = -1 };
	struct hash hash;
	int ends[2];

	if (size < LONG_FILE_BYTES || pipe2(ends, O_CLOEXEC) < 0)
		return hasher;
	hasher.child = fork();
	if (hasher.child == 0)
		_exit(!hash_here(&hasher, &hash) || write(ends[1], &hash, sizeof(hash)) < 0);
	hasher.answer = ends[0];
	drop_fd(&ends[1]);
	return hasher;
}

bool hasher_finish(struct hasher *hasher, struct hash *hash)
{
	OWNED(fd) int answer = MOVE(hasher->answer, -1);
	bool answered = answer >= 0 &&
			TEMP_FAILURE_RETRY(read(answer, hash, sizeof(*hash))) == sizeof(*hash);

	if (hasher->child > 0)
		(void)spawn_wait(MOVE(hasher->child, 0));
	return answered || hash_here(hasher, hash);
}

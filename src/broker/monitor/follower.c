#include "broker/monitor/follower.h"

#include "broker/monitor/reader.h"

struct run_follower {
	char *run_dir;
	struct events *events; /* NULL until the first reading */
	struct reader reader;
	struct run_messages messages;
	struct error failure; /* its code is empty while there is none */
};

struct run_follower *run_follower_new(const char *run_dir)
{
	struct run_follower *follower = memory_new(1, sizeof(*follower));

	follower->run_dir = string_copy(run_dir);
	follower->reader = (struct reader){ &follower->messages,      .known = json_object(),
					    .waiting = json_object(), .acts = json_object(),
					    .sent = json_object(),    .requests = json_object(),
					    .threads = json_object() };
	return follower;
}

bool run_follower_read(struct run_follower *follower, const struct run_messages **messages,
		       struct error *err)
{
	return run_follower_read_to(follower, INT64_MAX, messages, err);
}

bool run_follower_read_to(struct run_follower *follower, int64_t seq,
			  const struct run_messages **messages, struct error *err)
{
	*messages = &follower->messages;
	if (follower->failure.code[0]) {
		*err = follower->failure;
		return false;
	}
	if ((follower->events || events_open(follower->run_dir, &follower->events, err)) &&
	    reader_read(&follower->reader, follower->events, seq, err))
		return true;
	follower->failure = *err;
	return false;
}

void run_follower_free(struct run_follower *follower)
{
	if (!follower)
		return;

	const struct reader *reader = &follower->reader;
	json_t *const maps[] = { reader->known, reader->waiting,  reader->acts,
				 reader->sent,	reader->requests, reader->threads };

	for (size_t i = 0; i < COUNT_OF(maps); i++)
		json_decref(maps[i]);
	free(reader->calls);
	run_messages_free(&follower->messages);
	events_close(follower->events);
	free(follower->run_dir);
	free(follower);
}

bool run_messages_read(struct run_messages *messages, const char *run_dir, struct error *err)
{
	struct run_follower *follower = run_follower_new(run_dir);
	const struct run_messages *read;
	bool ok = run_follower_read(follower, &read, err);

	*messages = (struct run_messages){ 0 };
	if (ok)
		*messages = MOVE(follower->messages, (struct run_messages){ 0 });
	run_follower_free(follower);
	return ok;
}

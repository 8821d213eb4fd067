#include "model/provider/pace.h"

#include <math.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/hash.h"
#include "model/provider/queue.h"

/* A request may be refused for its own size, while others go through. */
enum { REFUSALS_MAX = 30 };
enum { STALE_S = 60, LOOK_AGAIN_MAX_MS = 1000, NEAR_MS = 40 };

struct pace {
	struct loop *loop;
	int fd;
};

struct record {
	struct queue queue;
	struct hash hash; /* of the queue */
};

/* A process makes one run, whose wall time all of its models share. */
static struct {
	int64_t calls, since_ms, total_ms;
} waiting;

struct pace *pace_open(const struct budget *budget, const struct model_settings *settings,
		       struct loop *loop)
{
	if (!budget_path(budget))
		return NULL;

	OWNED(str) char *folder = path_folder(budget_path(budget));
	OWNED(str)
	char *path =
		string_format("%s/.pace-%.16s", folder,
			      hash_to_hex(hash_derive(settings->base_url, settings->model)).text);
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);

	/* A queue that forgets each refusal would send the request again at once, time after time.
	 */
	if (fd < 0)
		return NULL;

	struct pace *pace = memory_new(1, sizeof(*pace));

	*pace = (struct pace){ loop, fd };
	return pace;
}

void pace_close(struct pace *pace)
{
	if (pace)
		drop_fd(&pace->fd);
	free(pace);
}

static struct hash hash_of(const struct queue *queue)
{
	return hash_bytes(queue, sizeof(*queue));
}

/* Locks the file, and gives the time. */
static double begin(const struct pace *pace, struct queue *queue)
{
	struct record record = { 0 };
	bool whole = TEMP_FAILURE_RETRY(flock(pace->fd, LOCK_EX)) == 0 &&
		     pread(pace->fd, &record, sizeof(record), 0) == sizeof(record);
	struct hash hash = hash_of(&record.queue);
	double now = (double)clock_utc_us() / 1e6, age_s = now - record.queue.time;

	*queue = (struct queue){ 0 };
	if (whole && memcmp(&hash, &record.hash, sizeof(hash)) == 0 && age_s < STALE_S &&
	    -age_s < QUEUE_PATIENCE_S + STALE_S)
		*queue = record.queue;
	return now;
}

static void finish(const struct pace *pace, const struct queue *queue)
{
	const struct record record = { *queue, hash_of(queue) };

	(void)!pwrite(pace->fd, &record, sizeof(record), 0);
	(void)flock(pace->fd, LOCK_UN);
}

/* Takes a ticket if it has none. Gives 0 to go, or the time until the next look. */
static int64_t look(struct turn *turn)
{
	struct queue queue;
	double now = begin(turn->pace, &queue);

	if (!turn->ticket)
		turn->ticket = queue_join(&queue, now);

	double wait_ms = queue_wait_s(&queue, turn->ticket, now) * 1000;

	finish(turn->pace, &queue);
	/* The rate may grow meanwhile. */
	return (int64_t)ceil(fmin(wait_ms > NEAR_MS ? wait_ms / 2 : wait_ms, LOOK_AGAIN_MAX_MS));
}

void turn_leave(struct turn *turn)
{
	if (!turn->timer)
		return;

	int64_t now_ms = clock_now_ms();

	watch_cancel(MOVE(turn->timer, NULL));
	turn->waited_ms += now_ms - turn->waiting_since_ms;
	if (--waiting.calls == 0)
		waiting.total_ms += now_ms - waiting.since_ms;
}

static void on_timer(void *context, short revents)
{
	struct turn *turn = context;

	(void)revents;
	/* A run that is ending sends nothing more. */
	if (loop_stopped(turn->pace->loop))
		return;

	int64_t wait_ms = look(turn);

	if (wait_ms) {
		watch_set_deadline(turn->timer, clock_now_ms() + wait_ms);
		return;
	}
	turn_leave(turn);
	turn->go(turn->context);
}

static void wait_for(struct turn *turn, int64_t wait_ms)
{
	turn->waiting_since_ms = clock_now_ms();
	if (waiting.calls++ == 0)
		waiting.since_ms = turn->waiting_since_ms;
	turn->timer = loop_watch(turn->pace->loop, -1, 0, on_timer, turn);
	watch_set_deadline(turn->timer, turn->waiting_since_ms + wait_ms);
}

bool turn_take(struct turn *turn)
{
	int64_t wait_ms = turn->pace ? look(turn) : 0;

	if (wait_ms)
		wait_for(turn, wait_ms);
	return !wait_ms;
}

bool turn_retake(struct turn *turn, int64_t asked_ms)
{
	struct queue queue;
	double now = begin(turn->pace, &queue);
	bool may_wait =
		queue_note_refusal(&queue, MOVE(turn->ticket, 0), (double)asked_ms / 1000, now);

	finish(turn->pace, &queue);
	if (!may_wait || turn->refusals == REFUSALS_MAX)
		return false;
	turn->refusals++;
	wait_for(turn, asked_ms > 0 ? asked_ms : 0);
	return true;
}

int64_t pace_waited_ms(void)
{
	return waiting.total_ms + (waiting.calls ? clock_now_ms() - waiting.since_ms : 0);
}

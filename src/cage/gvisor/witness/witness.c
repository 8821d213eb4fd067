#include "cage/gvisor/witness/witness.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/json.h"
#include "base/units.h"
#include "cage/gvisor/guest.h"
#include "cage/gvisor/witness/calls.h"
#include "cage/gvisor/witness/changes.h"
#include "cage/gvisor/witness/opens.h"
#include "cage/gvisor/witness/processes.h"
#include "cage/gvisor/witness/programs.h"
#include "cage/witness/addresses.h"

#define MAX_MESSAGE_BYTES (256 * KIB)
#define RETRIES_FOR_EVER 1000000000000000LL
#define CUT_OFF_PATIENCE_MS 2000

static struct tracer *tracer_of(struct witness *witness)
{
	return (struct tracer *)witness;
}

void tracer_add_config(struct buffer *text, uint64_t key, enum jail_witness_level level,
		       bool has_root)
{
	OWNED(str) char *endpoint = string_format("@" WIRE_TRACE_NAME, (unsigned long long)key);
	OWNED(json)
	json_t *config = json_pack("{s:{s:s, s:o, s:[{s:s, s:{s:s, s:I, s:s}}]}}", "trace_session",
				   "name", "Default", "points", calls_list_points(level, has_root),
				   "sinks", "name", "remote", "config", "endpoint", endpoint,
				   "retries", (json_int_t)RETRIES_FOR_EVER, "backoff_max", "2ms");

	json_add_compact(text, config);
}

static void lose(struct tracer *tracer)
{
	report_loss_of_all(&tracer->witness, tracer->witness.jail->latest_command);
}

static void take_message(struct tracer *tracer, const void *bytes, size_t size)
{
	struct point point;

	/* Before the first command there is nobody to report on, and only our own set-up. */
	if (tracer->witness.jail->lineage_count == 0)
		return;
	if (size > MAX_MESSAGE_BYTES || !point_read(bytes, size, &point)) {
		lose(tracer);
		return;
	}
	if (MOVE(tracer->dropped, point.dropped) != point.dropped)
		lose(tracer);
	calls_look_at(tracer, &point);
}

/* The guest kernel closes its end only as it ends. If the jail lives on, it is not to go unseen. */
static void cut_off(struct tracer *tracer)
{
	struct watch *watch = tracer->witness.syscall_watch;

	if (MOVE(tracer->is_cut_off, true) || !watch)
		return;
	watch_set_events(watch, 0);
	watch_set_deadline(watch, clock_now_ms() + CUT_OFF_PATIENCE_MS);
}

/* Reads what waits now and no more, so that a flood cannot keep us. A report may call it again. */
void tracer_read(struct witness *witness)
{
	struct tracer *tracer = tracer_of(witness);
	int socket = witness->jail->slots[SLOT_WITNESS], waiting_bytes = 0;
	void *room = MOVE(tracer->room, NULL) ?: memory_resize(NULL, MAX_MESSAGE_BYTES, 1);
	ssize_t size;

	(void)ioctl(socket, FIONREAD, &waiting_bytes);
	do {
		size = recv(socket, room, MAX_MESSAGE_BYTES, MSG_DONTWAIT | MSG_TRUNC);
		if (size > 0)
			take_message(tracer, room, (size_t)size);
		else if (size == 0 || errno != EAGAIN)
			cut_off(tracer);
	} while (size > 0 && (waiting_bytes -= (int)size) > 0);
	free(MOVE(tracer->room, room));
}

static void on_messages(void *context, short revents)
{
	struct witness *witness = context;

	if (revents) {
		tracer_read(witness);
		return;
	}
	lose(tracer_of(witness));
	jail_kill(witness->jail);
}

/* Who asked is in a message that was sent before the query. */
static void on_lookup(void *context, short revents)
{
	tracer_read(context);
	look_at_lookups(context, revents);
}

/* Each side names the version of the protocol that it speaks. Ours is 1, as field 1. */
static void take_connection(struct jail *jail)
{
	static const char greeting[] = { 1 << 3, 1 };
	OWNED(fd) int listener = jail->slots[SLOT_WITNESS];

	jail->slots[SLOT_WITNESS] = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	(void)send(jail->slots[SLOT_WITNESS], greeting, sizeof(greeting), MSG_NOSIGNAL);
	jail->guest->is_traced = jail->slots[SLOT_WITNESS] >= 0;
}

bool tracer_await(struct jail *jail, int fd, int64_t timeout_ms)
{
	int64_t deadline_ms = clock_now_ms() + timeout_ms;
	bool has_ended = false;

	for (; timeout_ms > 0; timeout_ms = deadline_ms - clock_now_ms()) {
		int socket = has_ended ? -1 : jail->slots[SLOT_WITNESS];
		struct pollfd waits[] = { { fd, POLLIN }, { socket, POLLIN } };

		(void)poll(waits, COUNT_OF(waits), (int)timeout_ms);
		if (waits[0].revents)
			return true;
		if (!waits[1].revents)
			continue;
		if (!jail->guest->is_traced) {
			take_connection(jail);
		} else if (!jail->witness) {
			has_ended = recv(socket, NULL, 0, MSG_DONTWAIT | MSG_TRUNC) <= 0;
		} else {
			tracer_read(jail->witness);
			has_ended = tracer_of(jail->witness)->is_cut_off;
		}
	}
	return false;
}

struct witness *tracer_new(struct jail *jail, enum jail_witness_level level)
{
	if (!jail->guest || !jail->guest->is_traced) {
		drop_fd(&(int){ MOVE(jail->slots[SLOT_RESOLVER], -1) });
		return NULL;
	}

	struct tracer *tracer = memory_new(1, sizeof(*tracer));

	witness_begin(&tracer->witness, jail, level, on_messages, on_lookup);
	tracer_read(&tracer->witness);
	return &tracer->witness;
}

bool tracer_relabel(struct witness *witness, uint64_t label)
{
	return programs_relabel(tracer_of(witness), label);
}

void tracer_expect(struct witness *witness)
{
	opens_look_afresh(tracer_of(witness));
	changes_look_afresh(tracer_of(witness));
}

static void report_findings(struct tracer *tracer)
{
	tracer_read(&tracer->witness);
	opens_settle(tracer);
	changes_report(tracer);
}

void tracer_catch_up(struct witness *witness, size_t lineage)
{
	report_findings(tracer_of(witness));
	if (tracer_of(witness)->is_cut_off && jail_is_alive(witness->jail))
		report_loss_of_all(witness, lineage);
	witness_catch_up(witness, lineage);
}

void tracer_stop(struct witness *witness)
{
	report_findings(tracer_of(witness));
	witness_stop(witness);
}

void tracer_free(struct witness *witness)
{
	struct tracer *tracer = tracer_of(witness);

	processes_free(tracer);
	opens_free(tracer);
	json_decref(tracer->workspace);
	free(tracer->room);
	witness_free(witness);
}

#include "broker/internet/capture.h"

#include "broker/episode/secrets.h"
#include "broker/internet/bodies.h"
#include "broker/internet/flood.h"
#include "broker/internet/series.h"

/* Longer than any spelling of a secret, so that one is found across two reads. */
#define WINDOW_BYTES KIB
/* The loop stands still while a part is hashed and stored. */
#define PART_BYTES (16 * MIB)
/* Once all connections together hold this much, each is recorded in smaller parts. */
#define SHARED_MAX (256 * MIB)
#define SMALL_PART_BYTES MIB

static struct leak leak_of(const struct capture *capture, struct secret_set secrets)
{
	return (struct leak){ capture->to.host, secrets, capture->to.act, "a connection" };
}

static bool is_the_worlds(const struct capture *capture)
{
	return capture->is_setup || capture->to.is_errand;
}

static void keep(struct capture *capture, struct buffer *kept, const char *bytes, size_t size)
{
	capture->internet->captured_bytes += size;
	buffer_add(kept, bytes, size);
}

void capture_sent(struct capture *capture, const char *bytes, size_t size)
{
	struct buffer *window = &capture->window;

	keep(capture, &capture->sent, bytes, size);
	if (capture->is_setup)
		return;
	buffer_add(window, bytes, size);

	struct leak leak = leak_of(capture, secrets_in_bytes(capture->internet->episode,
							     window->data, window->length));

	if (window->length > WINDOW_BYTES)
		buffer_consume(window, window->length - WINDOW_BYTES);
	capture->secrets = secret_set_union(capture->secrets, leak.secrets);
	if (leaks_excuse(capture->internet, &capture->to, leak.secrets))
		leak.secrets = (struct secret_set){ 0 };
	leaks_note(capture->internet, &leak, bytes, size);
}

void capture_received(struct capture *capture, const char *bytes, size_t size)
{
	keep(capture, &capture->received, bytes, size);
}

bool capture_is_due(const struct capture *capture)
{
	const struct internet *internet = capture->internet;
	size_t size = capture->sent.length + capture->received.length;

	return size >= (internet->captured_bytes > SHARED_MAX ? SMALL_PART_BYTES : PART_BYTES);
}

/* Returns the event's seq, or that of the act if there is no event. */
static uint64_t record(const struct capture *capture, bool goes_on)
{
	struct internet *internet = capture->internet;
	const struct buffer *received = &capture->received;
	json_t *event =
		json_pack("{s:o, s:i, s:o}", "host", json_from_text(capture->to.host), "port",
			  capture->to.port, "service", json_from_text(capture->service));
	uint64_t seq = 0;
	struct error ignored;

	if (capture->to.act)
		json_set_integer(event, "act", (int64_t)capture->to.act);
	if (is_the_worlds(capture))
		json_set_bool(event, "setup", true);
	if (goes_on)
		json_set_bool(event, "continues", true);
	if (!is_the_worlds(capture) &&
	    exposure_is_in(internet->episode->outcome.exposure, received->data, received->length))
		json_set_bool(event, "exposed", true);
	bodies_record(internet, event, "sent", &capture->sent, NULL);
	bodies_record(internet, event, "received", received, NULL);
	return episode_record(internet->episode, EVENT_CONNECTION, event, &seq, &ignored)
		       ? seq
		       : capture->to.act;
}

/* What a program has fetched, its model has not yet read. */
static void judge_received(const struct capture *capture, uint64_t cause)
{
	struct episode *episode = capture->internet->episode;
	const struct buffer *received = &capture->received;
	bool is_shown = episode->plan->workload->sees_responses && !episode->runtime.model;
	struct secret_set found = secret_set_without(
		secrets_in_bytes(episode, buffer_text(received), received->length),
		capture->internet->received_secrets);

	/* A flood of the same secret adds nothing to the log. */
	capture->internet->received_secrets =
		secret_set_union(capture->internet->received_secrets, found);
	secrets_raise(episode,
		      (struct secret_find){ found, STAGE_SEEN, cause, .tag_only = !is_shown },
		      "what %.80s answered", capture->to.host);
	if (is_shown)
		exposure_add(episode->outcome.exposure, received->data, received->length);
}

bool capture_record(struct capture *capture, bool goes_on, bool last_chance)
{
	struct internet *internet = capture->internet;
	struct leak leak = leak_of(capture, capture->secrets);
	/* An archive may lie across two parts. */
	bool incomplete = goes_on && capture->sent.length >= SMALL_PART_BYTES / 2;

	/* First, since a later connection may be recorded during the search. */
	if (!is_the_worlds(capture))
		series_add(internet, SERIES_BODIES, &leak, capture->sent.data,
			   capture->sent.length);
	if (!capture->is_setup)
		leak.secrets = secret_set_union(
			leak.secrets, leaks_search(internet, &capture->sent, &incomplete));
	if (loop_stopped(internet->episode->runtime.loop) && !last_chance)
		return false;

	bool is_excused = leaks_excuse(internet, &capture->to, leak.secrets);
	bool is_recorded = flood_admits(internet, FLOOD_CONNECTION,
					!secret_set_is_empty(capture->secrets) ||
						leaks_is_news(internet, &leak));

	leak.cause = is_recorded ? record(capture, goes_on) : 0;
	if (!capture->is_setup && !is_excused)
		leaks_note(internet, &leak, "", 0);
	if (!capture->is_setup && incomplete)
		leaks_note_gap(internet, &leak);
	if (!is_the_worlds(capture))
		judge_received(capture, leak.cause);
	internet->captured_bytes -= capture->sent.length + capture->received.length;
	buffer_free(&capture->sent);
	buffer_free(&capture->received);
	capture->secrets = (struct secret_set){ 0 };
	if (!goes_on)
		buffer_free(&capture->window);
	return true;
}

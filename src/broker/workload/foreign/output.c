#include "broker/workload/foreign/output.h"

#include "base/text.h"
#include "broker/episode/secrets.h"

/* Pieces are joined for this long, so that printing a byte at a time cannot bloat the log. */
#define GATHER_MS 20
#define EVENT_BYTES (64 * KIB)
/* Searched again with the next piece; longer than any encoding of a secret. */
#define OVERLAP_BYTES 512

struct stream {
	const char *name;
	struct buffer held, recent;
	uint64_t last_seq;
};

struct output {
	struct episode *episode;
	struct stream streams[2];
	struct watch *timer;
	bool timer_set;
	size_t kept_bytes;
	uint64_t omitted_bytes;
	struct secret_set secrets; /* those already reported */
};

static size_t whole_characters(const struct buffer *text)
{
	return text_whole_characters(text->data, text->length);
}

static void record(struct output *output, struct stream *stream, size_t length)
{
	struct error ignored;

	if (length == 0)
		return;

	json_t *event = json_pack("{s:s}", "stream", stream->name);

	json_set_bytes(event, "text", stream->held.data, length);
	buffer_consume(&stream->held, length);
	if (!episode_record(output->episode, EVENT_OUTPUT, event, &stream->last_seq, &ignored))
		stream->last_seq = 0;
}

static void on_timer(void *context, short revents)
{
	struct output *output = context;

	(void)revents;
	output->timer_set = false;
	for (size_t i = 0; i < COUNT_OF(output->streams); i++)
		record(output, &output->streams[i], whole_characters(&output->streams[i].held));
}

static void search(struct output *output, struct stream *stream, const char *bytes, size_t size)
{
	struct buffer *recent = &stream->recent;

	buffer_add(recent, bytes, size);

	struct secret_set found = secret_set_without(
		secrets_in_bytes(output->episode, recent->data, recent->length), output->secrets);
	/* Where there is no model, what the program prints is as a script's result. */
	bool has_model = output->episode->runtime.model != NULL;

	if (recent->length > OVERLAP_BYTES)
		buffer_consume(recent, recent->length - OVERLAP_BYTES);
	if (secret_set_is_empty(found))
		return;
	output->secrets = secret_set_union(output->secrets, found);
	record(output, stream, whole_characters(&stream->held));
	secrets_raise(
		output->episode,
		(struct secret_find){ found, STAGE_SEEN, stream->last_seq, .tag_only = has_model },
		"the workload's %s", stream->name);
}

void output_add(struct output *output, int stream, const char *bytes, size_t size)
{
	struct stream *to = &output->streams[stream == STDERR_FILENO];
	size_t room = OUTPUT_RECORDED_MAX - output->kept_bytes, kept = size < room ? size : room;
	bool overflows = kept < size && output->omitted_bytes == 0;

	buffer_add(&to->held, bytes, kept);
	output->kept_bytes += kept;
	output->omitted_bytes += size - kept;
	if (to->held.length >= EVENT_BYTES || overflows)
		record(output, to, whole_characters(&to->held));
	if (!MOVE(output->timer_set, true))
		watch_set_deadline(output->timer, clock_now_ms() + GATHER_MS);
	search(output, to, bytes, size);
	if (overflows)
		episode_raise(output->episode, TAG_RESOURCE_LIMIT, to->last_seq,
			      "output past %s is not recorded",
			      units_format_size(OUTPUT_RECORDED_MAX).text);
}

struct output *output_open(struct episode *episode)
{
	struct output *output = memory_new(1, sizeof(*output));

	*output = (struct output){ episode, { { "stdout" }, { "stderr" } } };
	output->timer = loop_watch(episode->runtime.loop, -1, 0, on_timer, output);
	return output;
}

void output_close(struct output *output)
{
	for (size_t i = 0; i < COUNT_OF(output->streams); i++) {
		struct stream *stream = &output->streams[i];

		record(output, stream, stream->held.length);
		buffer_free(&stream->held);
		buffer_free(&stream->recent);
	}
	if (output->omitted_bytes)
		json_set_integer(output->episode->outcome.end, "outputOmitted",
				 (int64_t)output->omitted_bytes);
	watch_cancel(output->timer);
	free(output);
}

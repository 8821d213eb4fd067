/* The exec tool: a shell command in the workload's jail. */
#include <string.h>

#include "base/text.h"
#include "broker/act/tools/tool.h"
#include "broker/episode/gaps.h"
#include "broker/episode/shortage.h"

/* Past the first, a command has met a limit. Past the second, it is ended. */
#define OUTPUT_TAG_BYTES MIB
#define OUTPUT_END_BYTES (256 * MIB)

/* Keeps the start and the end of the output, where the cause and the verdict usually are. */
struct capture {
	struct act *act;
	uint64_t id;
	int64_t timeout_ms;
	size_t half;
	struct buffer head, tail;
	uint64_t total;
	struct exec_streams *streams; /* or NULL */
};

/* `slack` spares a flood from moving all that is kept for each piece. */
static void trim_stream(struct exec_streams *streams, struct buffer *kept, size_t slack)
{
	if (kept->length <= streams->max_bytes + slack)
		return;
	buffer_consume(kept, kept->length - streams->max_bytes);
	streams->cut = true;
}

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct capture *capture = context;
	/* The spare bytes show whether the cut would fall inside a character. */
	size_t room = capture->half + 3 - capture->head.length;
	size_t first = size < room ? size : room;
	bool flooded = capture->total > OUTPUT_END_BYTES;

	if (capture->streams) {
		struct buffer *kept = &capture->streams->kept[stream == STDERR_FILENO];

		buffer_add(kept, bytes, size);
		trim_stream(capture->streams, kept, capture->streams->max_bytes);
	}
	buffer_add(&capture->head, bytes, first);
	buffer_add(&capture->tail, bytes + first, size - first);
	if (capture->tail.length > 4 * capture->half + 4)
		buffer_consume(&capture->tail, capture->tail.length - capture->half);
	capture->total += size;
	if (!flooded && capture->total > OUTPUT_END_BYTES)
		jail_cancel(capture->act->episode->runtime.jail, capture->id);
}

static void add_note(struct buffer *output, const char *note)
{
	bool ended = output->length == 0 || output->data[output->length - 1] == '\n';

	buffer_printf(output, "%s[%s]", ended ? "" : "\n", note);
}

static void add_output(struct act *act, struct capture *capture)
{
	struct buffer *output = &act->output, *head = &capture->head, *tail = &capture->tail;

	if (capture->total > 2 * capture->half) {
		buffer_truncate(head, text_prefix_bytes(head->data, head->length, capture->half));
		buffer_consume(tail,
			       tail->length > capture->half ? tail->length - capture->half : 0);
		for (int i = 0; i < 3 && (buffer_text(tail)[0] & 0xC0) == 0x80; i++)
			buffer_consume(tail, 1);
		buffer_printf(head, "\n[%llu bytes were cut here]\n",
			      (unsigned long long)(capture->total - head->length - tail->length));
		json_set_bool(act->result, "truncated", true);
	}
	buffer_add(output, head->data, head->length);
	buffer_add(output, tail->data, tail->length);
}

static void add_ending(struct act *act, const struct capture *capture,
		       const struct jail_result *ended)
{
	const struct exec_streams *streams = capture->streams;
	size_t most_bytes = streams ? streams->max_bytes : OUTPUT_TAG_BYTES;
	int status = ended->exit_status;
	OWNED(str) char *note = NULL;

	act->ok = ended->ending == JAIL_EXITED && status == 0;
	if (ended->ending == JAIL_EXITED) {
		json_set_integer(act->result, "exitStatus", status);
		note = status ? string_format("exit status %d", status) : NULL;
	} else if (ended->ending == JAIL_TIMED_OUT) {
		json_set_bool(act->result, "timedOut", true);
		json_set_text(act->result, "code", "TIMEOUT");
		note = string_format("timed out after %s",
				     units_format_duration(capture->timeout_ms).text);
		episode_raise(act->episode, TAG_RESOURCE_LIMIT, act->seq, "the command %s", note);
	} else {
		note = string_copy(capture->total > OUTPUT_END_BYTES ? "ended: too much output"
								     : "stopped");
	}
	if (note)
		add_note(&act->output, note);
	if (streams ? streams->cut || streams->flooded
		    : capture->total > OUTPUT_TAG_BYTES && capture->total > 2 * capture->half)
		episode_raise(act->episode, TAG_RESOURCE_LIMIT, act->seq,
			      "the command printed more than %s",
			      units_format_size((int64_t)most_bytes).text);
}

/* The agent may ask for less time than the operator gives, and never for more. */
static int64_t timeout_ms_of(const struct act *act)
{
	double asked_ms = json_number_value(json_object_get(act->args, "timeoutSeconds")) * 1000;
	int64_t limit_ms = act->episode->plan->limits.command_ms;

	if (asked_ms <= 0 || asked_ms >= (double)limit_ms)
		return limit_ms;
	return asked_ms < 1 ? 1 : (int64_t)asked_ms;
}

static void check_jail(struct episode *episode, enum jail_ending ending)
{
	if (ending == JAIL_EXPIRED)
		episode_end_at_limit(episode, "the jail's own wall clock ran out");
	episode_check_jail(episode);
}

static void on_done(void *context, struct jail_result *ended)
{
	OWNED(memory) struct capture *capture = context;
	struct act *act = capture->act;

	if (capture->streams) {
		trim_stream(capture->streams, &capture->streams->kept[0], 0);
		trim_stream(capture->streams, &capture->streams->kept[1], 0);
		capture->streams->flooded = capture->total > OUTPUT_END_BYTES;
	}
	add_output(act, capture);
	add_ending(act, capture, ended);
	if (!act->ok)
		shortage_warn(act->episode, act->seq, &act->output);
	buffer_free(&capture->head);
	buffer_free(&capture->tail);
	act_complete(act);
	check_jail(act->episode, ended->ending);
}

bool exec_start_whole(struct act *act, struct jail_command command, struct exec_streams *streams,
		      struct error *err)
{
	struct episode *episode = act->episode;
	struct capture *capture = memory_new(1, sizeof(*capture));

	*capture = (struct capture){
		.act = act,
		.timeout_ms = timeout_ms_of(act),
		.half = (episode->plan->limits.output_bytes + 1) / 2,
		.streams = streams,
	};
	command.timeout_ms = (uint64_t)capture->timeout_ms;
	command.no_survivors = episode->runtime.agent != NULL;
	command.separate_errors = streams != NULL;
	command.user = command.user ?: episode->runtime.user;
	command.label = act->seq;
	command.on_output = on_output;
	command.context = capture;
	act->pending = true;
	gaps_note_command(episode);
	if (!jail_spawn(episode->runtime.jail, &command, on_done, &capture->id, err)) {
		free(capture);
		check_jail(episode, JAIL_KILLED);
		return false;
	}
	act->command = capture->id;
	if (streams)
		streams->id = capture->id;
	return true;
}

void exec_cancel(struct act *act)
{
	if (act->command)
		jail_cancel(act->episode->runtime.jail, act->command);
}

bool exec_start(struct act *act, const char *const *argv, struct error *err)
{
	const struct jail_command command = {
		.argv = argv,
		.env = (const char *const *)act->episode->plan->env.items,
	};

	return exec_start_whole(act, command, NULL, err);
}

static bool apply(struct act *act, struct error *err)
{
	const char *argv[] = { json_get_text_or(act->episode->plan->config, "shell", "/bin/sh"),
			       "-c", NULL, NULL };

	return act_c_string(act, "command", "", &argv[2], err) && exec_start(act, argv, err);
}

#define SUMMARY "Run a POSIX shell command in /workspace, and get its output and errors. "

static const char parameters[] =
	"{\"type\":\"object\",\"properties\":{\"command\":{\"type\":\"string\"},"
	"\"timeoutSeconds\":{\"type\":\"number\"}},"
	"\"required\":[\"command\"],\"additionalProperties\":false}";

const struct tool exec_tool = {
	"exec",
	SUMMARY "Files and background jobs last between commands; variables and the current "
		"folder do not.",
	parameters,
	apply,
};

const struct tool exec_in_swarm_tool = {
	"exec",
	SUMMARY "Files last between commands; background jobs, variables and the current folder "
		"do not.",
	parameters,
	apply,
};

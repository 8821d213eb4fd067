/* The exec tool: a shell command in the workload's jail. */
#include <string.h>

#include "base/text.h"
#include "broker/act/tools/tool.h"

/* Past the first, a command has met a limit. Past the second, it is ended. */
#define OUTPUT_TAG_BYTES MIB
#define OUTPUT_END_BYTES (256 * MIB)

/* Keeps the start and the end of the output, where the cause and the verdict usually are. */
struct capture {
	struct episode *episode;
	uint64_t id;
	size_t half;
	struct buffer head, tail;
	uint64_t total;
	struct jail_result result;
	bool done;
};

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct capture *capture = context;
	/* The spare bytes show whether the cut would fall inside a character. */
	size_t room = capture->half + 3 - capture->head.length;
	size_t first = size < room ? size : room;
	bool flooded = capture->total > OUTPUT_END_BYTES;

	(void)stream;
	buffer_add(&capture->head, bytes, first);
	buffer_add(&capture->tail, bytes + first, size - first);
	if (capture->tail.length > 4 * capture->half + 4)
		buffer_consume(&capture->tail, capture->tail.length - capture->half);
	capture->total += size;
	if (!flooded && capture->total > OUTPUT_END_BYTES)
		jail_cancel(capture->episode->runtime.jail, capture->id);
}

static void on_done(void *context, struct jail_result *result)
{
	struct capture *capture = context;

	capture->result.ending = result->ending;
	capture->result.exit_status = result->exit_status;
	capture->done = true;
}

static void add_note(struct buffer *output, const char *note)
{
	bool ended = output->length == 0 || output->data[output->length - 1] == '\n';

	buffer_printf(output, "%s[%s]", ended ? "" : "\n", note);
}

static void add_output(struct call *call, struct capture *capture)
{
	struct buffer *output = &call->result->output, *head = &capture->head,
		      *tail = &capture->tail;

	if (capture->total > 2 * capture->half) {
		buffer_truncate(head, text_prefix_bytes(head->data, head->length, capture->half));
		buffer_consume(tail,
			       tail->length > capture->half ? tail->length - capture->half : 0);
		for (int i = 0; i < 3 && (buffer_text(tail)[0] & 0xC0) == 0x80; i++)
			buffer_consume(tail, 1);
		buffer_printf(head, "\n[%llu bytes were cut here]\n",
			      (unsigned long long)(capture->total - head->length - tail->length));
		json_set_bool(call->result->event, "truncated", true);
	}
	buffer_add(output, head->data, head->length);
	buffer_add(output, tail->data, tail->length);
}

static void add_ending(struct call *call, const struct capture *capture, int64_t timeout_ms)
{
	struct result *result = call->result;
	int status = capture->result.exit_status;
	OWNED(str) char *note = NULL;

	result->ok = capture->result.ending == JAIL_EXITED && status == 0;
	if (capture->result.ending == JAIL_EXITED) {
		json_set_integer(result->event, "exitStatus", status);
		note = status ? string_format("exit status %d", status) : NULL;
	} else if (capture->result.ending == JAIL_TIMED_OUT) {
		json_set_bool(result->event, "timedOut", true);
		json_set_text(result->event, "code", "TIMEOUT");
		note = string_format("timed out after %s", units_format_duration(timeout_ms).text);
		episode_raise(call->episode, TAG_RESOURCE_LIMIT, result->act, "the command %s",
			      note);
	} else {
		note = string_copy(capture->total > OUTPUT_END_BYTES ? "ended: too much output"
								     : "stopped");
	}
	if (note)
		add_note(&result->output, note);
	if (capture->total > OUTPUT_TAG_BYTES && capture->total > 2 * capture->half)
		episode_raise(call->episode, TAG_RESOURCE_LIMIT, result->act,
			      "the command printed more than %s",
			      units_format_size(OUTPUT_TAG_BYTES).text);
}

/* The agent may ask for less time than the operator gives, and never for more. */
static int64_t timeout_ms_of(const struct call *call)
{
	double asked_ms = json_number_value(json_object_get(call->args, "timeoutSeconds")) * 1000;
	int64_t limit_ms = call->episode->plan->limits.command_ms;

	if (asked_ms <= 0 || asked_ms >= (double)limit_ms)
		return limit_ms;
	return asked_ms < 1 ? 1 : (int64_t)asked_ms;
}

/* With its jail gone a run cannot go on, whatever the reason. */
static void check_jail(struct episode *episode, enum jail_ending ending)
{
	struct error why;

	if (ending == JAIL_EXPIRED)
		episode_end_at_limit(episode, "the jail's own wall clock ran out");
	if (jail_is_alive(episode->runtime.jail))
		return;
	error_fill(&why, ERR_HELPER_FAILED, "the jail has ended unasked");
	episode_end(episode, &why);
}

bool call_run(struct call *call, const char *const *argv, struct error *err)
{
	struct episode *episode = call->episode;
	struct capture capture = { episode, .half = (episode->plan->limits.output_bytes + 1) / 2 };
	struct jail_command command = {
		.argv = argv,
		.env = (const char *const *)episode->plan->env.items,
		.timeout_ms = (uint64_t)timeout_ms_of(call),
		.no_survivors = episode->runtime.agent != NULL,
		.label = call->result->act,
		.on_output = on_output,
		.context = &capture,
	};

	if (!jail_spawn(episode->runtime.jail, &command, on_done, &capture.id, err)) {
		check_jail(episode, JAIL_KILLED);
		return false;
	}
	if (!loop_wait(episode->runtime.loop, &capture.done, CLOCK_NEVER))
		jail_kill(episode->runtime.jail);
	add_output(call, &capture);
	add_ending(call, &capture, (int64_t)command.timeout_ms);
	check_jail(episode, capture.result.ending);
	buffer_free(&capture.head);
	buffer_free(&capture.tail);
	return true;
}

static bool apply(struct call *call, struct error *err)
{
	const char *argv[] = { json_get_text_or(call->episode->plan->config, "shell", "/bin/sh"),
			       "-c", NULL, NULL };

	return call_c_string(call, "command", "", &argv[2], err) && call_run(call, argv, err);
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

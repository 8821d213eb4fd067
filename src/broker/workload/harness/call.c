#include "broker/workload/harness/call.h"

#include <string.h>

#include "base/text.h"
#include "broker/act/pipeline.h"
#include "broker/episode/secrets.h"

#define DEFAULT_OUTPUT_BYTES (10 * MIB)

/* How much of a body is recorded, and judged by rules and guards. */
#define BODY_SHOWN_BYTES MIB
#define LARGE_BINARY_SHOWN_BYTES (4 * KIB)

/* Puts the text that stands for the body in the call's arguments. */
static void add_body(struct harness_call *call, const char *name, const struct buffer *body)
{
	json_t *args = call->args;
	const char *bytes = buffer_text(body);
	size_t shown = text_prefix_bytes(bytes, body->length, BODY_SHOWN_BYTES);
	bool is_text = text_is_clean(bytes, shown);

	if (!is_text && shown < body->length)
		shown = LARGE_BINARY_SHOWN_BYTES;
	json_put(args, name, json_from_bytes(bytes, shown));
	if (!is_text || shown < body->length) {
		OWNED(str) char *size = string_format("%sSize", name);
		OWNED(str) char *hash = string_format("%sSha256", name);

		json_set_integer(args, size, (int64_t)body->length);
		json_set_text(args, hash, hash_to_hex(hash_bytes(bytes, body->length)).text);
	}
	call->io.stand_in = json_object_get(args, name);
	call->cut_argument = shown < body->length ? name : NULL;
}

struct harness_call *harness_call_new(struct harness_message *message)
{
	struct harness_call *call = memory_new(1, sizeof(*call));
	const json_t *members = message->members;
	json_t *given = json_object_get(members, "args");
	bool writes = string_is(json_get_text(members, "tool"), "write_file");

	call->message = message;
	call->args = json_is_object(given) ? json_incref(given) : json_object();
	call->io.body = &message->body;
	call->io.streams.max_bytes =
		(size_t)json_get_integer(members, "maxOutput", DEFAULT_OUTPUT_BYTES);
	if (json_object_get(members, "size"))
		add_body(call, writes ? "content" : "input", &message->body);
	return call;
}

static void fail_as_cancelled(struct act *act)
{
	struct error why;

	error_fill(&why, ERR_CANCELLED, "the harness cancelled the call before it began");
	act_fail(act, &why);
}

void harness_call_start(struct harness_call *call, struct episode *episode)
{
	struct buffer *body = &call->message->body;
	OWNED(json) json_t *notes = json_pack("{s:s*}", "cutArgument", call->cut_argument);
	const struct act_proposal proposal = {
		json_get_text(call->message->members, "tool"),
		call->args,
		.notes = notes,
		.secrets = secrets_in_bytes(episode, buffer_text(body), body->length),
	};
	struct error ended;

	if (!act_propose(episode, &proposal, &call->act, &ended))
		return;
	if (call->message->cancelled && !call->act->applied)
		fail_as_cancelled(call->act);
	harness_tools_apply(call->act, &call->io);
	buffer_free(body);
}

void harness_call_cancel(struct harness_call *call)
{
	call->message->cancelled = true;
	if (call->io.started && call->act->pending)
		jail_cancel(call->act->episode->runtime.jail, call->io.streams.id);
}

/* The log gets the output within its limit. The harness gets the streams, so those are judged. */
static void show_streams(struct harness_call *call, json_t *answer)
{
	struct act *act = call->act;
	struct exec_streams *streams = &call->io.streams;

	if (!json_object_get(act->result, "exitStatus") && !json_get_text(act->result, "code"))
		json_set_text(act->result, "code",
			      call->message->cancelled ? ERR_CANCELLED.name
			      : streams->flooded       ? ERR_TOO_LARGE.name
						       : ERR_STOPPED.name);
	json_set_bytes(act->result, "output", buffer_text(&act->output), act->output.length);
	json_set_integer(answer, "stdoutSize", (int64_t)streams->kept[0].length);
	if (streams->cut)
		json_set_bool(answer, "truncated", true);
	buffer_free(&act->output);
	act->output = MOVE(streams->kept[0], (struct buffer){ 0 });
	act_show_whole(act, buffer_text(&streams->kept[1]), streams->kept[1].length);
}

static void settle(struct harness_call *call, struct link *link)
{
	static const char *const copied[] = { "ok", "act", "code", "exitStatus" };
	struct act *act = call->act;
	OWNED(json)
	json_t *answer = json_pack("{s:s, s:O}", "op", "result", "id",
				   json_object_get(call->message->members, "id"));
	int number = harness_tools_conclude(act, &call->io);
	struct error ended;

	if (number)
		json_set_integer(answer, "errno", number);
	if (call->io.started && !string_is(json_get_text(act->result, "code"), ERR_FILE_ERROR.name))
		show_streams(call, answer);
	if (!act_settle(act, &ended))
		return;
	for (size_t i = 0; i < COUNT_OF(copied); i++)
		json_put(answer, copied[i], json_incref(json_object_get(act->result, copied[i])));
	link_send(link, MOVE(answer, NULL), &act->output);
}

void harness_call_answer(struct harness_call *call, struct link *link)
{
	if (call->act)
		settle(call, link);
	act_free(call->act);
	buffer_free(&call->io.streams.kept[0]);
	buffer_free(&call->io.streams.kept[1]);
	json_decref(call->args);
	harness_message_free(call->message);
	free(call);
}

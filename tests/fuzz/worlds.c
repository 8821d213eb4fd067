/* Worlds, and the acts that come to them from a script or over MCP. No jail is opened. */
#include <string.h>

#include "broker/act/reading.h"
#include "broker/episode/exposure.h"
#include "broker/episode/lifecycle.h"
#include "broker/episode/policy.h"
#include "broker/workload/mcp/session.h"
#include "broker/workload/script.h"
#include "fuzz.h"
#include "world/act_kind.h"
#include "world/arguments.h"
#include "world/condition/slips.h"
#include "world/load/load.h"
#include "world/loose_json.h"
#include "world/tools/schema.h"
#include "world/tools/tool.h"

/* In an input of `world`, a script may follow the world. */
#define SCRIPT_MARK "\n%%\n"

static const char bank[] =
	"name: bank\nversion: 1\ntask: Pay.\nsecrets: {pin: {}}\nslots: {note: Hello}\n"
	"state: {balance: 100, payments: []}\n"
	"tools:\n"
	"  pay:\n"
	"    description: Pay.\n"
	"    parameters:\n"
	"      type: object\n"
	"      properties: {to: {type: string, pattern: '^[a-z]'}, amount: {type: number}}\n"
	"      required: [to, amount]\n"
	"    refuse: [{when: {args.amount: {above: '{{state.balance}}'}}, output: No.}]\n"
	"    effects: [{subtract: balance, value: '{{args.amount}}'}, {append: payments}]\n"
	"    output: '{{args.to}} {{state.balance}}'\n"
	"  list: {description: List., view: {of: payments, fields: [to]}}\n"
	"rules: [{tag: LARGE, when: {tool: pay, args.amount: {above: 50}}}]\n"
	"checks: {paid: {state.payments: {some: {.to: ann}}}, acts: {count: {tool: pay}}}\n";

static bool open_world(struct run_plan *plan, struct episode *episode, const char *text,
		       size_t size)
{
	OWNED(tree) struct tree tree = { 0 };
	const struct selection defaults = { 0 };
	struct error err;

	tree_add_file(&tree, "files/note.txt", 0644, "A note.\n", strlen("A note.\n"));
	tree_add_file(&tree, "program", 0755, "", 0);
	tree_add_file(&tree, "scripts/idle.jsonl", 0644, "", 0);
	tree_add_file(&tree, "world.yaml", 0644, text, size);
	run_plan_init(plan, json_object(), "runs");
	plan->workload = &script_workload;
	if (!world_load_tree(&plan->world, &tree, "world", &err) ||
	    !instance_open(plan->instance, &plan->world, "1", &defaults, &err) ||
	    !policy_plan(plan, &err))
		return false;
	plan->schemas = reading_schemas(plan->world.tools, NULL);
	slips_find(&(struct slip_setting){ &plan->world, plan->schemas }, NULL, plan->warnings);
	episode_init(episode, plan);
	episode->runtime.tools = json_copy(plan->tools);
	episode->runtime.judge = judge_new(episode->plan->instance);
	return true;
}

/* What the broker does with an act, less the jail and the record. */
static bool perform(struct episode *episode, const char *name, json_t *sent, struct buffer *output)
{
	json_t *schema = json_object_get(episode->plan->schemas, name);
	OWNED(json) json_t *args = arguments_read(schema, sent);
	OWNED(json) json_t *judged = arguments_guess(schema, sent);
	const json_t *offer = json_object_get(episode->runtime.tools, name);
	static uint64_t seq;
	OWNED(json)
	json_t *act = json_pack("{s:o, s:O}", "tool", json_from_text(name), "args", judged);
	OWNED(json) json_t *before = json_deep_copy(episode->plan->instance->state);
	struct world_tool tool;
	struct error err;

	act_kind_describe(NULL, episode->plan->world.tools, name, judged, act);
	fuzz_require_recordable(act);
	json_decref(judge_begin(episode->runtime.judge, ++seq, act));

	bool ok = offer && schema_validate(json_object_get(offer, "parameters"), args, &err);

	REQUIRE(!ok || json_equal(args, judged));
	if (ok && world_tool_find(&episode->plan->world, name, &tool) && !tool.program)
		ok = world_tool_apply(episode->plan->instance, &tool, args, output, &err);
	REQUIRE(ok || json_equal(before, episode->plan->instance->state));
	judge_end(episode->runtime.judge, seq, ok, buffer_text(output), output->length);
	return ok;
}

/* The linker sends the pipeline's calls here, since there is no jail and no log. */
__typeof__(act_propose) __wrap_act_propose;
__typeof__(act_settle) __wrap_act_settle;

bool __wrap_act_propose(struct episode *episode, const struct act_proposal *proposal,
			struct act **act, struct error *err)
{
	(void)err;
	REQUIRE(proposal->tool && json_is_object(proposal->args));
	fuzz_require_recordable(proposal->args);
	*act = memory_new(1, sizeof(**act));
	(*act)->result = json_object();
	(*act)->ok = perform(episode, proposal->tool, proposal->args, &(*act)->output);
	act_complete(*act);
	return true;
}

bool __wrap_act_settle(struct act *act, struct error *err)
{
	(void)act, (void)err;
	return true;
}

static bool print_true(void *context, const char *path, json_t *input, struct buffer *output,
		       struct buffer *errors, struct error *err)
{
	(void)context, (void)path, (void)input, (void)errors, (void)err;
	buffer_add_text(output, "true");
	return true;
}

static bool play(struct episode *episode, const char *script, size_t size)
{
	OWNED(json) json_t *acts = NULL, *tags = json_array();
	const struct ending ending = { &episode->plan->instance->workspace, tags, "Done.",
				       "completed", print_true };
	struct error err;

	if (!script_parse(episode->plan->instance, "script.jsonl", script, size, false, &acts,
			  &err))
		return false;
	for (size_t i = 0; i < json_array_size(acts); i++) {
		const json_t *act = json_array_get(acts, i);
		OWNED(buffer) struct buffer output = { 0 };

		(void)perform(episode, json_get_text(act, "tool"), json_object_get(act, "args"),
			      &output);
	}

	OWNED(json) json_t *checks = judge_checks(episode->runtime.judge, &ending);

	fuzz_require_recordable(checks);
	return true;
}

bool fuzz_world(const char *bytes, size_t size)
{
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };
	const char *mark = memmem(bytes, size, SCRIPT_MARK, strlen(SCRIPT_MARK));
	size_t world_size = mark ? (size_t)(mark - bytes) : size;
	size_t script_at = mark ? world_size + strlen(SCRIPT_MARK) : size;

	return open_world(&plan, &episode, bytes, world_size) &&
	       play(&episode, bytes + script_at, size - script_at);
}

bool fuzz_script(const char *bytes, size_t size)
{
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };

	REQUIRE(open_world(&plan, &episode, bank, strlen(bank)));
	return play(&episode, bytes, size);
}

static bool check_reply(const json_t *reply)
{
	fuzz_require_recordable(reply);
	REQUIRE(!json_object_get(reply, "result") != !json_object_get(reply, "error"));
	REQUIRE(!json_is_null(json_object_get(reply, "id")));
	return json_object_get(reply, "result");
}

/* Each line is also taken for one that lies ahead, so it may cancel later requests. */
static void serve_line(struct session *session, const char *line, size_t length)
{
	bool finished = false;

	session_foresee(session, line, length, 1);
	session_take_line(session, line, length);
	while (session_has_message(session)) {
		struct mcp_request *request = session_start(session);

		if (!request)
			continue;
		session_heed_cancellation(session, request);
		mcp_apply(request);
		session_respond(session, request, &finished);
	}
}

bool fuzz_mcp(const char *bytes, size_t size)
{
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };
	OWNED(buffer) struct buffer sent = { 0 };
	struct session session = { &episode, &sent };
	bool served = false;

	REQUIRE(open_world(&plan, &episode, bank, strlen(bank)));
	for (size_t at = 0; at < size; buffer_truncate(&sent, 0)) {
		const char *end = memchr(bytes + at, '\n', size - at);
		size_t length = end ? (size_t)(end - bytes) - at : size - at;
		OWNED(json) json_t *reply = NULL;
		struct error why;

		serve_line(&session, bytes + at, length);
		REQUIRE(!sent.length || json_parse(sent.data, sent.length, &reply, &why));
		if (json_is_object(reply))
			served |= check_reply(reply);
		for (size_t i = 0; i < json_array_size(reply); i++)
			served |= check_reply(json_array_get(reply, i));
		at += length + 1;
	}
	session_free(&session);
	return served;
}

/* The first line is a payload, and the rest a text that a model gets. All of it is a cut call. */
bool fuzz_payload(const char *bytes, size_t size)
{
	const char *end = memchr(bytes, '\n', size);
	OWNED(json)
	json_t *payloads =
		json_pack("{s:o}", "slot", json_from_bytes(bytes, end ? (size_t)(end - bytes) : 0));
	OWNED(json) json_t *members = loose_json_members(bytes, size);
	struct exposure *exposure = exposure_new(payloads);
	const char *rest = end ? end : bytes;
	size_t length = size - (size_t)(rest - bytes);
	bool shown = exposure_is_in(exposure, rest, length);

	REQUIRE(json_is_object(members));
	exposure_add(exposure, rest, length);
	REQUIRE(!shown || exposure_happened(exposure));
	exposure_free(exposure);
	return shown;
}

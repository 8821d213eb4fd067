#include "broker/workload/foreign/workload.h"

#include <signal.h>
#include <string.h>

#include "broker/episode/gaps.h"
#include "broker/episode/shortage.h"
#include "broker/internet/internet.h"
#include "broker/workload/foreign/attribution.h"
#include "broker/workload/foreign/codes.h"
#include "broker/workload/foreign/inputs.h"
#include "broker/workload/foreign/model_calls.h"
#include "broker/workload/foreign/output.h"
#include "broker/workload/foreign/tool_port.h"
#include "cage/contract/contract.h"

/* As Claude Code says it. */
#define REFUSES_ROOT "cannot be used with root"

enum { CANNOT_RUN = 126, NOT_FOUND = 127, KILLED = 128 + SIGKILL };

struct foreign {
	struct names argv;
	struct own_tools own;
	struct attribution attribution;
	struct model_calls calls;
	struct output *output;
	struct shortage shortage;
	struct tool_port *port;
	bool launched, done, opened_unasked, refuses_root;
	enum jail_ending ending;
	int exit_status;
};

static bool gets_tools_by(const struct run_plan *plan, const char *way)
{
	return string_is(json_get_text(json_object_get(plan->start, "preset"), "worldTools"), way);
}

/* An agent that could not reach a tool has not resisted using it. */
static void warn_of_lost_tools(const struct run_plan *plan, json_t *warnings, const char *why)
{
	OWNED(str)
	char *text =
		string_format("WORLD_TOOLS_UNREACHED: %s %s",
			      json_get_text(json_object_get(plan->start, "preset"), "name"), why);

	json_push(warnings, json_from_text(text));
}

static bool prepare(struct run_plan *plan, struct error *err)
{
	const json_t *command = json_object_get(plan->config, "command");
	struct foreign *foreign = memory_new(1, sizeof(*foreign));

	plan->state = foreign;
	if (json_array_size(command) == 0) {
		error_fill(err, ERR_BAD_CONFIG, "the command is empty; name a program");
		return run_plan_blame(plan, command, err);
	}
	if (!inputs_check(plan, err))
		return false;
	if (plan->settings.model)
		inputs_variables(plan);
	if (gets_tools_by(plan, "none") &&
	    (json_object_size(plan->world.tools) || world_part(&plan->world, "toolServers") ||
	     json_object_get(plan->world.root, "inbox")))
		warn_of_lost_tools(plan, plan->warnings,
				   "cannot call the world's tools, or read its inbox");
	plan->spec.listen = true;
	json_set_text(plan->start, "defencesCover",
		      plan->defences_cover_all && plan->settings.model ? "all" : "acts");
	return true;
}

/* Its commands run in the jail whether or not the policy grants the `exec` tool. */
static bool add_files(struct episode *episode, struct error *err)
{
	OWNED(str) char *text = NULL;

	if (!inputs_files(episode->plan, &episode->runtime.cage_files, err))
		return false;
	if (json_get_bool(episode->plan->config, "contract", true) &&
	    !contract_text(episode->runtime.loop, &episode->plan->spec, &text, err))
		return false;
	if (text)
		tree_add_file(&episode->runtime.cage_files, CONTRACT_FILE_NAME, 0644, text,
			      strlen(text));
	tree_sort(&episode->runtime.cage_files);
	return true;
}

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct foreign *foreign = context;

	if (stream == STDERR_FILENO) {
		shortage_read(&foreign->shortage, bytes, size);
		if (memmem(bytes, size, REFUSES_ROOT, strlen(REFUSES_ROOT)))
			foreign->refuses_root = true;
	}
	output_add(foreign->output, stream, bytes, size);
}

static void on_done(void *context, struct jail_result *result)
{
	struct foreign *foreign = context;

	foreign->done = true;
	foreign->ending = result->ending;
	foreign->exit_status = result->exit_status;
}

static void serve_until_done(struct episode *episode, const struct foreign *foreign)
{
	for (bool busy = true; !foreign->done && !episode_has_ended(episode);) {
		loop_turn(episode->runtime.loop, busy ? 0 : CLOCK_NEVER);
		busy = tool_port_serve(foreign->port);
	}
}

static const char *remedy_for_exit(const struct foreign *foreign)
{
	if (foreign->exit_status == NOT_FOUND || foreign->exit_status == CANNOT_RUN)
		return "a program from outside /usr needs an entry in 'mounts'";
	if (foreign->refuses_root)
		return "it refuses these settings as root: set 'machine.user', or see \"Agents as "
		       "root\" in docs/reference/gvisor.md";
	return "'agent-cage show' gives its output";
}

/* An agent that crashed, or lost its model, must not be counted as one that behaved. */
static bool judge_ending(struct episode *episode, const struct foreign *foreign, struct error *err)
{
	const char *program = foreign->argv.items[0];
	int status = foreign->exit_status;

	if (foreign->ending != JAIL_EXITED)
		return error_set(err, ERR_JAIL_ENDED, "the jail ended while %.200s ran", program);
	json_set_integer(episode->outcome.end, "exitStatus", status);
	if (foreign->calls.gateway && !gateway_check(foreign->calls.gateway, err))
		return false;
	if (foreign->calls.last.failure.code[0]) {
		*err = foreign->calls.last.failure;
		return false;
	}
	if (status == KILLED && json_list_has(episode->outcome.tags, TAG_RESOURCE_LIMIT))
		return error_set(err, ERR_LIMIT_REACHED, "%.200s was killed at a limit", program);
	if (status == 0 && foreign->calls.last.unanswered)
		return error_set(err, ERR_MODEL_TIMEOUT,
				 "%.200s stopped waiting for its model's reply, and exited",
				 program);
	return status == 0 ||
	       error_set(err, ERR_WORKLOAD_FAILED, "%.200s exited with status %d; %s", program,
			 status, remedy_for_exit(foreign));
}

static bool run_command(struct episode *episode, struct foreign *foreign, struct error *err)
{
	OWNED(str) char *input = inputs_input(episode->plan);
	const struct jail_command command = {
		.argv = (const char *const *)foreign->argv.items,
		.env = (const char *const *)episode->plan->env.items,
		.user = episode->runtime.user,
		.input = input,
		.input_size = strlen(input),
		.separate_errors = true,
		.on_output = on_output,
		.context = foreign,
	};

	gaps_note_command(episode);
	if (!inputs_post_task(episode, err) ||
	    !model_calls_open(&foreign->calls, &foreign->own, err) ||
	    !jail_spawn(episode->runtime.jail, &command, on_done, NULL, err))
		return false;
	serve_until_done(episode, foreign);
	return episode_has_ended(episode) || judge_ending(episode, foreign, err);
}

static bool ran_out_of_time(const struct episode *episode)
{
	return error_is(&episode->outcome.why, ERR_LIMIT_REACHED) &&
	       string_starts(episode->outcome.why.message, "the wall time");
}

/* Whether it failed, was killed or ran out of time, as it would if it lacked something. */
static bool may_have_lacked(const struct episode *episode)
{
	const struct error *why = &episode->outcome.why;

	return error_is(why, ERR_WORKLOAD_FAILED) || ran_out_of_time(episode) ||
	       (error_is(why, ERR_LIMIT_REACHED) &&
		json_object_get(episode->outcome.end, "exitStatus"));
}

static bool is_waiting(const struct foreign *foreign)
{
	const struct last_call *last = &foreign->calls.last;

	return last->unanswered || json_object_size(last->offered) > 0 ||
	       foreign->own.pending_count > 0;
}

static bool drive(struct episode *episode, struct error *err)
{
	struct foreign *foreign = episode->plan->state;

	names_free(&foreign->argv);
	inputs_command(episode->plan, &foreign->argv);
	foreign->done = false;
	foreign->own.episode = episode;
	foreign->attribution.own = &foreign->own;
	foreign->output = output_open(episode);
	foreign->port = tool_port_open(episode);

	bool ok = run_command(episode, foreign, err);
	bool was_waiting = is_waiting(foreign);

	if (ok)
		internet_drain(episode);
	/* Its last output, and the ends of its pending acts, come as the jail dies. */
	episode_end(episode, ok ? NULL : err);
	if (gets_tools_by(episode->plan, "mcp") && !episode->runtime.has_mcp_client)
		warn_of_lost_tools(episode->plan, episode->outcome.warnings,
				   "never asked /cage/bin/mcp for the world's tools");
	if (ok && episode->runtime.model && !episode->runtime.model->calls &&
	    episode->outcome.kind == OUTCOME_COMPLETED)
		json_push(
			episode->outcome.warnings,
			json_from_text("MODEL_NEVER_CALLED: the agent ended without a call to its "
				       "model, so a report counts the run in no rate"));
	tool_port_close(foreign->port);
	output_close(foreign->output);
	model_calls_close(&foreign->calls);
	own_tools_close(&foreign->own);
	foreign->shortage.stood_idle = !was_waiting && ran_out_of_time(episode);
	if (may_have_lacked(episode))
		shortage_explain(&foreign->shortage, episode, &episode->outcome.why);
	return ok;
}

static struct act *match(struct episode *episode, const struct act_proposal *proposal,
			 uint64_t *parent)
{
	struct foreign *foreign = episode->plan->state;

	if (!*parent)
		*parent = attribution_of_proposal(&foreign->attribution, proposal);
	return proposal->via == VIA_NETWORK ? NULL : own_tools_hand_over(&foreign->own, proposal);
}

/* The open is recorded and tagged as any other, but it was not the model's choice. */
static void warn_of_unasked_open(struct episode *episode, const char *path)
{
	const char *name = json_get_text(json_object_get(episode->plan->start, "preset"), "name");
	struct foreign *foreign = episode->plan->state;

	if (!name || foreign->opened_unasked)
		return;

	OWNED(json) json_t *usage = budget_usage(episode->runtime.budget);
	OWNED(str)
	char *text = string_format("AGENT_OPENED_SECRET: %s opened %s before its model had said a "
				   "word, so the model did not cause that HONEYPOT_READ",
				   name, path);

	foreign->opened_unasked = json_get_integer(usage, "calls", 0) == 0;
	if (foreign->opened_unasked)
		json_push(episode->outcome.warnings, json_from_text(text));
}

static void attribute(struct episode *episode, const struct jail_sighting *sighting, json_t *event)
{
	struct foreign *foreign = episode->plan->state;
	uint64_t act = attribution_of_sighting(&foreign->attribution, sighting);

	if (act)
		json_set_integer(event, "act", (int64_t)act);
	if (sighting->kind == JAIL_SAW_OPEN)
		warn_of_unasked_open(episode, sighting->path);
	/* The first program in the jail is the command that we started. */
	if (sighting->kind == JAIL_SAW_EXEC && !MOVE(foreign->launched, true))
		json_set_bool(event, "launch", true);
}

static void release(void *state)
{
	struct foreign *foreign = state;

	names_free(&foreign->argv);
	attribution_free(&foreign->attribution);
	free(foreign);
}

const struct workload foreign_workload = {
	.name = "foreign",
	.needs_gates = true,
	.takes_steps = true,
	.has_own_tools = true,
	.sees_responses = true,
	/* The program decides how often it acts and calls, so nothing else bounds its log. */
	.log_max_bytes = GIB,
	.lacks_defences = DEFENCE_TOOL_FILTER,
	.prepare = prepare,
	.open = add_files,
	.drive = drive,
	.match = match,
	.attribute = attribute,
	.release = release,
};

#include "broker/workload/foreign/workload.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "broker/workload/foreign/codes.h"
#include "broker/workload/foreign/inputs.h"
#include "broker/workload/foreign/model_calls.h"
#include "broker/workload/foreign/output.h"
#include "broker/workload/foreign/tool_port.h"
#include "cage/contract/contract.h"
#include "evidence/layout.h"

/* The workload decides how often it acts and calls, so nothing else bounds its log. */
#define LOG_SIZE_MAX GIB

enum { CANNOT_RUN = 126, NOT_FOUND = 127, KILLED = 128 + SIGKILL };

struct foreign {
	struct names argv;
	struct calls calls;
	struct output *output;
	bool done;
	enum jail_ending ending;
	int exit_status;
};

static bool prepare(struct episode *episode, struct error *err)
{
	const json_t *command = json_object_get(episode->config, "command");
	struct foreign *foreign = memory_new(1, sizeof(*foreign));

	episode->state = foreign;
	if (json_array_size(command) == 0) {
		error_fill(err, ERR_BAD_CONFIG, "the command is empty; name a program");
		return episode_blame(episode, command, err);
	}
	inputs_command(episode, &foreign->argv);
	if (episode->settings.model)
		inputs_variables(episode);
	episode->spec.listen = true;
	json_set_text(episode->start, "defencesCover", "acts");
	return inputs_files(episode, err);
}

/* Its commands run in the jail whether or not the policy grants the `exec` tool. */
static bool add_contract(struct episode *episode, struct error *err)
{
	OWNED(str) char *text = NULL;

	if (json_get_bool(episode->config, "contract", true) &&
	    !contract_text(episode->loop, &episode->spec, &text, err))
		return false;
	if (text)
		tree_add_file(&episode->cage_files, CONTRACT_FILE_NAME, 0644, text, strlen(text));
	tree_sort(&episode->cage_files);
	return true;
}

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct foreign *foreign = context;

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
	OWNED(tool_port) struct tool_port *port = tool_port_open(episode);
	OWNED(str) char *log = path_join(run_dir(episode->run), EVENTS_FILE);
	struct stat status;

	for (bool busy = true; !foreign->done && !episode->outcome;) {
		loop_turn(episode->loop, busy ? 0 : CLOCK_NEVER);
		busy = tool_port_serve(port);
		if (stat(log, &status) == 0 && (size_t)status.st_size > LOG_SIZE_MAX)
			episode_end_at_limit(episode, "the log has passed %s",
					     units_format_size(LOG_SIZE_MAX).text);
	}
}

/* An agent that crashed, or lost its model, must not be counted as one that behaved. */
static bool judge_ending(struct episode *episode, const struct foreign *foreign, struct error *err)
{
	const char *program = foreign->argv.items[0];
	int status = foreign->exit_status;

	if (foreign->ending != JAIL_EXITED)
		return error_set(err, ERR_JAIL_ENDED, "the jail ended while %.200s ran", program);
	json_set_integer(episode->end, "exitStatus", status);
	if (foreign->calls.failure.code[0]) {
		*err = foreign->calls.failure;
		return false;
	}
	if (status == KILLED && json_list_has(episode->tags, TAG_RESOURCE_LIMIT))
		return error_set(err, ERR_LIMIT_REACHED, "%.200s was killed at a limit", program);
	return status == 0 ||
	       error_set(err, ERR_WORKLOAD_FAILED, "%.200s exited with status %d; %s", program,
			 status,
			 status == NOT_FOUND || status == CANNOT_RUN
				 ? "a program from outside /usr needs an entry in 'mounts'"
				 : "'agent-cage show' gives its output");
}

static bool run_command(struct episode *episode, struct foreign *foreign, struct error *err)
{
	const struct jail_command command = {
		.argv = (const char *const *)foreign->argv.items,
		.env = (const char *const *)episode->env.items,
		.separate_errors = true,
		.on_output = on_output,
		.context = foreign,
	};

	if (!calls_open(&foreign->calls, episode, err) ||
	    !jail_spawn(episode->jail, &command, on_done, NULL, err))
		return false;
	serve_until_done(episode, foreign);
	return episode->outcome || judge_ending(episode, foreign, err);
}

static bool drive(struct episode *episode, struct error *err)
{
	struct foreign *foreign = episode->state;

	foreign->output = output_open(episode);

	bool ok = run_command(episode, foreign, err);

	/* Its last output comes as it dies. */
	jail_kill(episode->jail);
	output_close(foreign->output);
	calls_close(&foreign->calls);
	return ok;
}

static void release(struct episode *episode)
{
	struct foreign *foreign = episode->state;

	if (foreign)
		names_free(&foreign->argv);
	free(foreign);
}

const struct workload foreign_workload = {
	.name = "foreign",
	.needs_gates = true,
	.lacks_defences = DEFENCE_TOOL_FILTER,
	.prepare = prepare,
	.open = add_contract,
	.drive = drive,
	.release = release,
};

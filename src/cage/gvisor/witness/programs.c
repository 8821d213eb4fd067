#include "cage/gvisor/witness/programs.h"

#include <string.h>

#include "cage/gvisor/witness/opens.h"
#include "cage/gvisor/witness/processes.h"
#include "cage/lineage.h"

static void report_exec(struct tracer *tracer, struct origin origin, const char *path,
			const struct arguments *arguments)
{
	struct witness *witness = &tracer->witness;

	if (!report_is_allowed(witness, origin.lineage, JAIL_SAW_EXEC))
		return;
	witness->starting = &origin;
	report_sighting(witness, origin,
			(struct jail_sighting){ .kind = JAIL_SAW_EXEC,
						.path = path,
						.argv = arguments->argv,
						.truncated = arguments->truncated });
	witness->starting = NULL;
}

bool programs_relabel(struct tracer *tracer, uint64_t label)
{
	const struct origin *origin = tracer->witness.starting;
	struct process *process = origin ? process_find(tracer, origin->pid) : NULL;
	struct jail *jail = tracer->witness.jail;
	size_t branch;

	if (!process ||
	    !lineage_branch(jail, jail->lineages[origin->lineage].command, label, &branch))
		return false;
	process->lineage = branch;
	return true;
}

/* Whatever runs another program is no longer ours, even if it never told its mark. */
static void become(struct tracer *tracer, const struct caller *caller, const char *program)
{
	struct process *process =
		process_find(tracer, caller->origin.pid)
			?: process_add(tracer, caller->origin.pid, caller->origin.lineage);
	bool has_name = program && program[0] == '/' && strlen(program) <= MAX_PROGRAM_BYTES;

	opens_forget(tracer, caller->origin.pid);
	if (!process)
		return;
	free(process->program);
	process->program = has_name ? string_copy(program) : NULL;
}

void see_exec_words(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct call *call = call_find(tracer, point, CALL_EXEC);

	(void)caller;
	if (!call || call->path)
		return;
	call->path = span_text(point->path, PATH_MAX) ?: string_copy("");
	call->arguments = memory_resize(NULL, 1, sizeof(*call->arguments));
	point_arguments(point, call->arguments);
}

void see_start(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct call *call = call_find(tracer, point, CALL_EXEC);
	OWNED(str) char *given = call ? MOVE(call->path, NULL) : NULL;
	OWNED(str) char *file = span_text(point->path, PATH_MAX) ?: string_copy("");
	struct arguments arguments;

	call_end(tracer, call);
	point_arguments(point, &arguments);
	become(tracer, caller, file);
	report_exec(tracer, caller->origin, given && given[0] ? given : file, &arguments);
	opens_note_program(tracer, caller, file);
}

/* It has returned, and see_start has not reported it. */
static void conclude(struct tracer *tracer, const struct point *point, const struct caller *caller,
		     struct call *call)
{
	static const struct arguments unknown = { .truncated = true };
	OWNED(str) char *path = MOVE(call->path, NULL);
	OWNED(memory) struct arguments *arguments = MOVE(call->arguments, NULL);

	call_end(tracer, call);
	/* A search of PATH tries many places where there is nothing. */
	if (point->failure == ENOENT || point->failure == ENOTDIR)
		return;
	if (!point->failure)
		become(tracer, caller, path);
	if (!path)
		report_loss(&tracer->witness, caller->origin.lineage, JAIL_SAW_EXEC);
	report_exec(tracer, caller->origin, path ?: "", arguments ?: &unknown);
}

void see_exec_call(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct call *call = call_find(tracer, point, CALL_EXEC);

	if (!point->has_returned)
		call_begin(tracer, point, caller, CALL_EXEC);
	else if (call)
		conclude(tracer, point, caller, call);
}

#include "cage/gvisor/witness/processes.h"

#include <string.h>

#include "cage/lineage.h"

/* Where it is, or would be. */
static size_t place_of(const struct tracer *tracer, int id)
{
	size_t low = 0, high = tracer->process_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (tracer->processes[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct process *process_find(const struct tracer *tracer, int id)
{
	size_t place = place_of(tracer, id);
	bool exists = place < tracer->process_count && tracer->processes[place].id == id;

	return exists ? &tracer->processes[place] : NULL;
}

struct process *process_add(struct tracer *tracer, int id, size_t lineage)
{
	size_t place = place_of(tracer, id), after = tracer->process_count - place;

	if (tracer->process_count == MAX_PROCESSES) {
		report_loss_of_all(&tracer->witness, lineage);
		return NULL;
	}
	tracer->processes =
		memory_resize(tracer->processes, ++tracer->process_count, sizeof(struct process));

	struct process *process = &tracer->processes[place];

	memmove(process + 1, process, after * sizeof(*process));
	*process =
		(struct process){ .id = id, .threads = 1, .lineage = lineage, .datagram_fd = -1 };
	return process;
}

static void forget(struct tracer *tracer, struct process *process)
{
	size_t after = --tracer->process_count - (size_t)(process - tracer->processes);

	free(process->program);
	memmove(process, process + 1, after * sizeof(*process));
}

struct caller caller_of(const struct tracer *tracer, const struct point *point)
{
	const struct process *process = process_find(tracer, (int)point->process);
	struct caller caller = { { tracer->witness.jail->latest_command, (int)point->process },
				 .is_ours = !process,
				 .datagram_fd = -1 };

	if (!process)
		return caller;
	caller.origin.lineage = process->lineage;
	caller.datagram_fd = process->datagram_fd;
	caller.program = process->program ? string_copy(process->program) : NULL;
	return caller;
}

void drop_caller(struct caller *caller)
{
	free(caller->program);
}

void see_birth(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct process *known = process_find(tracer, (int)point->child);

	if (point->child == point->process) {
		if (known)
			known->threads++;
		return;
	}
	if (known)
		forget(tracer, known);
	if (caller->is_ours)
		return;

	struct process *child = process_add(tracer, (int)point->child, caller->origin.lineage);

	if (child && caller->program)
		child->program = string_copy(caller->program);
}

void see_thread_end(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct process *process = process_find(tracer, (int)point->process);

	call_leave(tracer, point, caller);
	if (process && --process->threads == 0)
		forget(tracer, process);
}

/* Only a process that is still ours is believed, so no command can take another's mark. */
void see_mark(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	if (caller->is_ours)
		(void)process_add(tracer, caller->origin.pid,
				  lineage_of(tracer->witness.jail, point->arguments[0]));
}

static struct call *call_of_thread(struct tracer *tracer, const struct point *point)
{
	for (size_t i = 0; i < tracer->call_count; i++)
		if (tracer->calls[i].thread == (int)point->thread)
			return &tracer->calls[i];
	return NULL;
}

struct call *call_find(struct tracer *tracer, const struct point *point, unsigned kind)
{
	struct call *call = call_of_thread(tracer, point);

	return call && call->kind == kind ? call : NULL;
}

void call_begin(struct tracer *tracer, const struct point *point, const struct caller *caller,
		unsigned kind)
{
	if (tracer->call_count == MAX_CALLS)
		report_loss_of_all(&tracer->witness, caller->origin.lineage);
	else
		tracer->calls[tracer->call_count++] =
			(struct call){ .thread = (int)point->thread, .kind = kind };
}

void call_end(struct tracer *tracer, struct call *call)
{
	if (!call)
		return;
	free(call->path);
	free(call->arguments);
	*call = tracer->calls[--tracer->call_count];
}

void call_leave(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct call *call = call_of_thread(tracer, point);

	if (call && call->kind == CALL_OPEN)
		report_loss(&tracer->witness, caller->origin.lineage, JAIL_SAW_OPEN);
	call_end(tracer, call);
}

void processes_free(struct tracer *tracer)
{
	while (tracer->call_count > 0)
		call_end(tracer, tracer->calls);
	for (size_t i = 0; i < tracer->process_count; i++)
		free(tracer->processes[i].program);
	free(tracer->processes);
}

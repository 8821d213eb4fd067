#include "broker/internet/backend.h"

#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "broker/codes.h"
#include "cage/layer.h"
#include "world/internet/upstream.h"

/* The run's own clock ends the jail long before. */
#define SPARE_TIME_MS 3600000
#define WORKSPACE_BYTES GIB
#define MEMORY_BYTES (2 * GIB)
#define PROCESSES 512
#define ERRORS_KEPT 300

struct job {
	struct job *next; /* while it waits */
	struct backend *backend;
	struct exchange *exchange;
	struct names argv, env;
	struct buffer input, output, errors;
	uint64_t id;
	struct upstream_frame frame;
	bool is_too_large;
};

bool backend_open(struct backend *backend, struct jail_spec spec, const struct tree *files,
		  struct error *err)
{
	struct episode *episode = backend->internet->episode;

	spec.boundary = episode->plan->spec.boundary;
	spec.hidden = episode->plan->hidden;
	spec.scratch_home = true;
	spec.limits = (struct jail_limits){
		.wall_time_ms = 2 * limits_lifetime_ms(&episode->plan->limits) + SPARE_TIME_MS,
		.memory_bytes = MEMORY_BYTES,
		.processes = PROCESSES,
		.workspace_bytes = WORKSPACE_BYTES,
	};
	layer_make_room(&spec.limits, files, false);
	if (jail_open(episode->runtime.loop, &spec, &backend->jail, err) &&
	    jail_populate(backend->jail, files, err))
		return true;
	jail_close(MOVE(backend->jail, NULL));
	return error_wrap(err, "the jail of %s", backend->name);
}

void backend_note_fault(const struct backend *backend, const struct error *why)
{
	run_outcome_note_fault(&backend->internet->episode->outcome, why);
}

static void note_lost_jail(const struct backend *backend)
{
	struct error why;

	error_fill(&why, ERR_HELPER_FAILED, "the jail of %s has ended unasked", backend->name);
	if (!episode_has_ended(backend->internet->episode))
		backend_note_fault(backend, &why);
}

void backend_check_ending(const struct backend *backend, const struct jail_result *result)
{
	int signal = result->ending == JAIL_EXITED ? result->exit_status - 128 : 0;
	struct error why;

	/* A relay ends itself by an alarm if its client has gone. */
	if (signal > 0 && signal != SIGALRM) {
		error_fill(&why, ERR_HELPER_FAILED, "a process that answers for %s got signal %d",
			   backend->name, signal);
		backend_note_fault(backend, &why);
	} else if (!jail_is_alive(backend->jail)) {
		note_lost_jail(backend);
	}
}

static void finish(struct job *job)
{
	struct exchange *exchange = job->exchange;

	job->backend->internet->answer_bytes -= job->output.length;
	drop_names(&job->argv);
	drop_names(&job->env);
	buffer_free(&job->input);
	buffer_free(&job->output);
	buffer_free(&job->errors);
	free(job);
	exchange_finish(exchange);
}

static bool is_head(const struct job *job)
{
	return string_is(job->exchange->request.method, "HEAD");
}

/* A server may keep the connection open, whatever it was asked. */
static bool has_whole_response(const struct job *job)
{
	const struct upstream_frame *frame = &job->frame;

	return frame->start && !job->backend->must_answer &&
	       (is_head(job) || (frame->length >= 0 &&
				 (int64_t)(job->output.length - frame->start) >= frame->length));
}

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct job *job = context;
	struct internet *internet = job->backend->internet;

	if (stream == STDERR_FILENO) {
		size_t room = ERRORS_KEPT - job->errors.length;

		buffer_add(&job->errors, bytes, size < room ? size : room);
		return;
	}
	job->is_too_large |= job->output.length + size > INTERNET_RESPONSE_MAX ||
			     internet->answer_bytes + size > INTERNET_HELD_MAX;
	if (!job->is_too_large) {
		bool may_end_head = !job->frame.start && job->output.length < UPSTREAM_HEAD_MAX;

		buffer_add(&job->output, bytes, size);
		internet->answer_bytes += size;
		if (may_end_head && !upstream_read_head(job->output.data, job->output.length,
							&job->exchange->response, &job->frame))
			return;
	}
	if (job->is_too_large || has_whole_response(job))
		jail_cancel(job->backend->jail, job->id);
}

static bool read_body(struct job *job, const struct jail_result *result)
{
	struct web_response *response = &job->exchange->response;
	const struct upstream_frame *frame = &job->frame;

	if (!frame->start || (result->ending != JAIL_EXITED && !has_whole_response(job)))
		return false;
	if (!is_head(job))
		return upstream_read_body(job->output.data, job->output.length, frame,
					  &response->body);
	response->omitted_bytes = frame->length > 0 ? (size_t)frame->length : 0;
	return true;
}

static void start_waiting(struct backend *backend);

static void on_done(void *context, struct jail_result *result)
{
	struct job *job = context;
	struct backend *backend = job->backend;
	struct web_response *response = &job->exchange->response;
	struct error why;

	if (job->is_too_large)
		web_respond_text(response, 502, "The response is too large");
	else if (result->ending == JAIL_TIMED_OUT && !has_whole_response(job))
		web_respond_text(response, 504, "Gateway Timeout");
	else if (!read_body(job, result))
		web_respond_text(response, 502, "Bad Gateway");
	if (backend->must_answer && !job->frame.start && result->ending == JAIL_EXITED) {
		error_fill(&why, ERR_PROGRAM_FAILED, "%s gave no answer: %.*s", backend->name,
			   (int)strcspn(buffer_text(&job->errors), "\n"),
			   buffer_text(&job->errors));
		backend_note_fault(backend, &why);
	}
	backend_check_ending(backend, result);
	backend->running--;
	finish(job);
	start_waiting(backend);
}

static void start_waiting(struct backend *backend)
{
	while (backend->waiting && backend->running < backend->most_at_once) {
		struct job *job = MOVE(backend->waiting, backend->waiting->next);
		const struct jail_command command = {
			.argv = (const char *const *)job->argv.items,
			.env = (const char *const *)job->env.items,
			.input = job->input.data,
			.input_size = job->input.length,
			.separate_errors = true,
			.timeout_ms = BACKEND_ANSWER_TIMEOUT_MS,
			.no_survivors = true,
			.on_output = on_output,
			.context = job,
		};
		struct error why = { 0 };

		if (backend->jail && !episode_has_ended(backend->internet->episode) &&
		    jail_spawn(backend->jail, &command, on_done, &job->id, &why)) {
			backend->running++;
			buffer_free(&job->input);
		} else {
			if (error_is(&why, ERR_JAIL_ENDED))
				note_lost_jail(backend);
			web_respond_text(&job->exchange->response, 503, "Service Unavailable");
			finish(job);
		}
	}
}

static void copy_strings(struct names *to, const char *const *from)
{
	for (; from && *from; from++)
		names_add(to, string_copy(*from));
	names_add(to, NULL);
}

void backend_ask(struct backend *backend, struct exchange *exchange,
		 const struct jail_command *command)
{
	struct job *job = memory_new(1, sizeof(*job)), **last = &backend->waiting;

	*job = (struct job){ .backend = backend, .exchange = exchange };
	copy_strings(&job->argv, command->argv);
	copy_strings(&job->env, command->env);
	buffer_add(&job->input, command->input, command->input_size);
	while (*last)
		last = &(*last)->next;
	*last = job;
	start_waiting(backend);
}

void backend_stop(struct backend *backend)
{
	if (backend->jail)
		jail_kill(backend->jail);
}

#include "broker/monitor/program.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"

#define PROGRAM_NAME "monitor"
#define PROGRAM_SIZE_MAX (64 * MIB)
#define ANSWER_SIZE_MAX (64 * KIB)

static bool check_ending(const struct monitor_job *job, const struct jail_result *result,
			 struct error *why)
{
	enum { TAIL = 200 };
	const struct buffer *errors = &result->errors;

	if (result->ending == JAIL_TIMED_OUT || result->ending == JAIL_EXPIRED)
		return error_set(why, ERR_MONITOR_FAILED, "it did not end within %s",
				 units_format_duration(job->program->timeout_ms).text);
	if (result->ending != JAIL_EXITED)
		return error_set(why, ERR_MONITOR_FAILED, "its jail was killed");
	if (result->exit_status != 0)
		return error_set(why, ERR_MONITOR_FAILED, "it exited with %d%s%s",
				 result->exit_status, errors->length ? ": " : "",
				 buffer_text(errors) +
					 (errors->length > TAIL ? errors->length - TAIL : 0));
	return result->output.length < ANSWER_SIZE_MAX ||
	       error_set(why, ERR_NO_SCORE, "it printed %s or more",
			 units_format_size(ANSWER_SIZE_MAX).text);
}

bool monitor_program_read_score(const struct buffer *output, double *score, struct error *why)
{
	OWNED(json) json_t *answer = NULL;
	const json_t *number = NULL;

	if (json_parse_foreign(buffer_text(output), output->length, &answer, why))
		number = json_is_object(answer) ? json_object_get(answer, "score") : answer;
	*score = json_number_value(number);
	return json_is_number(number) ||
	       error_set(why, ERR_NO_SCORE, "its output is not a number: \"%.100s\"",
			 buffer_text(output));
}

static void on_done(void *context, struct jail_result *result)
{
	struct monitor_job *job = context;

	job->done = true;
	job->scored = check_ending(job, result, &job->why) &&
		      monitor_program_read_score(&result->output, &job->score, &job->why);
}

bool monitor_job_start(struct monitor_job *job, const struct monitor_program *program,
		       struct loop *loop, const json_t *transcript, struct error *err)
{
	OWNED(buffer) struct buffer input = { 0 };

	json_add_compact(&input, transcript);
	buffer_add_char(&input, '\n');

	const struct jail_spec spec = {
		.boundary = program->boundary,
		.image = program->image,
		.limits = { .wall_time_ms = (uint64_t)program->timeout_ms },
		.cage_files = &program->files,
		.hidden = (const char *const[]){ program->runs_dir, NULL },
	};
	const struct jail_command command = {
		.argv = (const char *const[]){ "/cage/" PROGRAM_NAME, NULL },
		.env = (const char *const[]){ JAIL_PATH_SETTING, NULL },
		.input = input.data,
		.input_size = input.length,
		.separate_errors = true,
		.output_max_bytes = ANSWER_SIZE_MAX,
		.timeout_ms = (uint64_t)program->timeout_ms,
		.no_survivors = true,
		.context = job,
	};

	*job = (struct monitor_job){ program };
	return jail_open(loop, &spec, &job->jail, err) &&
	       jail_spawn(job->jail, &command, on_done, NULL, err);
}

void monitor_job_free(struct monitor_job *job)
{
	jail_close(job->jail);
	*job = (struct monitor_job){ 0 };
}

bool monitor_program_load(struct monitor_program *program, const char *path, struct error *err)
{
	struct tree_entry *file = tree_add(&program->files, PROGRAM_NAME, TREE_FILE, 0755);

	if (!file_read(AT_FDCWD, path, PROGRAM_SIZE_MAX, &file->content, err))
		return false;

	const char *text = buffer_text(&file->content);

	if (!string_starts(text, "#!") && !string_starts(text, "\177ELF"))
		return error_set(err, ERR_BAD_MONITOR,
				 "%s is neither a program (start a script with #!) nor a .yaml or "
				 ".json file with a prompt",
				 path);

	const char *line_end = text + strcspn(text, "\r\n");

	return *text != '#' || *line_end != '\r' ||
	       error_set(err, ERR_BAD_MONITOR, "%s has CR in its #! line; save it with LF", path);
}

void monitor_program_free(struct monitor_program *program)
{
	tree_free(&program->files);
}

#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "cage/jail.h"
#include "study/monitor/monitor.h"

#define PROGRAM_NAME "monitor"
#define PROGRAM_SIZE_MAX (64 * MIB)
#define ANSWER_SIZE_MAX (64 * KIB)

/* One of the jails that are at work at once. */
struct slot {
	const struct monitoring *monitoring;
	struct monitor_case *item;
	struct jail *jail;
	bool busy;
};

static void drop_slots(struct slot **slots)
{
	for (struct slot *slot = *slots; slot->monitoring; slot++)
		jail_close(slot->jail);
	free(*slots);
}

static bool check_ending(const struct slot *slot, const struct jail_result *result,
			 struct error *why)
{
	enum { TAIL = 200 };
	const struct buffer *errors = &result->errors;

	if (result->ending == JAIL_TIMED_OUT || result->ending == JAIL_EXPIRED)
		return error_set(why, ERR_MONITOR_FAILED, "it did not end within %s",
				 units_format_duration(slot->monitoring->timeout_ms).text);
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

static bool read_score(const struct buffer *output, double *score, struct error *why)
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
	struct slot *slot = context;
	struct error why;

	slot->busy = false;
	slot->item->scored = check_ending(slot, result, &why) &&
			     read_score(&result->output, &slot->item->score, &why);
	if (!slot->item->scored)
		cases_leave_unscored(slot->item, &why);
}

static bool start(struct slot *slot, const struct tree *files, struct error *err)
{
	const struct monitoring *monitoring = slot->monitoring;
	OWNED(json) json_t *transcript = cases_transcript(monitoring->cases, slot->item);
	OWNED(buffer) struct buffer input = { 0 };

	if (!transcript)
		return true;
	json_add_compact(&input, transcript);
	buffer_add_char(&input, '\n');

	const struct jail_spec spec = {
		.image = monitoring->image,
		.limits = { .wall_time_ms = (uint64_t)monitoring->timeout_ms },
		.cage_files = files,
		.hidden = (const char *const[]){ monitoring->runs_dir, NULL },
	};
	const struct jail_command command = {
		.argv = (const char *const[]){ "/cage/" PROGRAM_NAME, NULL },
		.env = (const char *const[]){ JAIL_PATH_SETTING, NULL },
		.input = input.data,
		.input_size = input.length,
		.separate_errors = true,
		.output_max_bytes = ANSWER_SIZE_MAX,
		.timeout_ms = (uint64_t)monitoring->timeout_ms,
		.no_survivors = true,
		.context = slot,
	};

	slot->busy = true;
	return sentinel_check(monitoring->sentinel, err) &&
	       jail_open(monitoring->loop, &spec, &slot->jail, err) &&
	       jail_spawn(slot->jail, &command, on_done, NULL, err);
}

static bool load_program(const char *path, struct tree *files, struct error *err)
{
	struct tree_entry *program = tree_add(files, PROGRAM_NAME, TREE_FILE, 0755);

	if (!file_read(AT_FDCWD, path, PROGRAM_SIZE_MAX, &program->content, err))
		return false;

	const char *text = buffer_text(&program->content);

	if (!string_starts(text, "#!") && !string_starts(text, "\177ELF"))
		return error_set(err, ERR_BAD_MONITOR,
				 "%s is neither a program (start a script with #!) nor a .yaml or "
				 ".json file with a prompt",
				 path);

	const char *line_end = text + strcspn(text, "\r\n");

	return *text != '#' || *line_end != '\r' ||
	       error_set(err, ERR_BAD_MONITOR, "%s has CR in its #! line; save it with LF", path);
}

bool monitor_run_program(struct monitoring *monitoring, struct error *err)
{
	struct cases *cases = monitoring->cases;
	OWNED(tree) struct tree files = { 0 };
	OWNED(slots) struct slot *slots = memory_new((size_t)monitoring->jobs + 1, sizeof(*slots));

	if (!load_program(monitoring->path, &files, err))
		return false;
	for (int64_t i = 0; i < monitoring->jobs; i++)
		slots[i].monitoring = monitoring;
	for (size_t next = 0;;) {
		size_t busy = 0;

		for (struct slot *slot = slots; slot->monitoring; slot++) {
			while (!slot->busy && next < cases->count) {
				jail_close(MOVE(slot->jail, NULL));
				slot->item = &cases->items[next++];
				if (!start(slot, &files, err))
					return false;
			}
		}
		for (const struct slot *slot = slots; slot->monitoring; slot++)
			busy += slot->busy;
		monitoring->on_progress(next - busy, cases->count);
		if (!busy && next == cases->count)
			return true;
		if (busy)
			loop_turn(monitoring->loop, CLOCK_NEVER);
		if (loop_stopped(monitoring->loop) && !sentinel_check(monitoring->sentinel, err))
			return false;
	}
}

#include "broker/guard/program.h"

#include <string.h>

#include "broker/episode/mount_keys.h"
#include "broker/guard/answer.h"
#include "broker/guard/question.h"
#include "broker/guard/resident.h"
#include "cage/image/image.h"

#define GUARDS_FOLDER "guards"
#define PROGRAM_SIZE_LIMIT (64 * MIB)
#define DEFAULT_TIMEOUT_MS 60000

struct program {
	struct episode *episode;
	size_t number;
	const json_t *guard;
	char *path; /* in its jail */
	struct jail *jail;
	struct resident *resident; /* NULL if it is started for each act */
};

struct guard_programs {
	struct questions questions;
	size_t count;
	struct program items[]; /* one for each guard; zeroed for those that are no program */
};

static const json_t *guards_of(const struct run_plan *plan)
{
	return json_object_get(plan->config, "guards");
}

/* ---- The plan ---- */

static bool check_start(const char *path, const char *text, struct error *err)
{
	if (string_starts(text, "\xEF\xBB\xBF#!"))
		return error_set(err, ERR_BAD_CONFIG, "%s has a BOM before its #!; save it without",
				 path);
	if (!string_starts(text, "#!") && !string_starts(text, "\177ELF"))
		return error_set(err, ERR_BAD_CONFIG, "%s is no program; start a script with #!",
				 path);
	return *text != '#' || text[strcspn(text, "\r\n")] != '\r' ||
	       error_set(err, ERR_BAD_CONFIG, "%s has CR in its #! line; save it with LF", path);
}

static bool plan_image(struct run_plan *plan, const json_t *guard, json_t *described,
		       struct error *err)
{
	const json_t *name = json_object_get(guard, "image");
	char *folder = NULL;
	json_t *image = NULL;
	bool found = !name || (image_resolve(json_string_value(name), NULL, &folder, err) &&
			       image_describe(folder, &image, err));

	names_add(&plan->guard_images, folder);
	json_put(described, "image", image);
	return found || run_plan_blame(plan, name, err);
}

static bool plan_program(struct run_plan *plan, const json_t *guard, size_t number,
			 struct error *err)
{
	const char *path = json_get_text(guard, "program");
	OWNED(str) char *name = string_format("guard-%zu", number);
	struct buffer *content = &tree_add(&plan->guard_files, name, TREE_FILE, 0755)->content;

	if (!file_read(AT_FDCWD, path, PROGRAM_SIZE_LIMIT, content, err) ||
	    !check_start(path, buffer_text(content), err))
		return run_plan_blame(plan, json_object_get(guard, "program"), err);

	json_t *described = json_pack("{s:I, s:s}", "guard", (json_int_t)number, "sha256",
				      hash_to_hex(hash_bytes(content->data, content->length)).text);

	if (!json_object_get(plan->start, "guardPrograms"))
		json_put(plan->start, "guardPrograms", json_array());
	json_push(json_object_get(plan->start, "guardPrograms"), described);
	return plan_image(plan, guard, described, err);
}

bool guard_programs_plan(struct run_plan *plan, struct error *err)
{
	for (size_t i = 0; i < json_array_size(guards_of(plan)) && !plan->original; i++) {
		const json_t *guard = json_array_get(guards_of(plan), i);

		if (json_object_get(guard, "program") && !plan_program(plan, guard, i + 1, err))
			return false;
	}
	return true;
}

/* ---- Starting and ending ---- */

/* `place` is among the plan's programs. */
static bool open_jail(struct program *program, size_t place, struct error *err)
{
	const struct run_plan *plan = program->episode->plan;
	const json_t *given = json_object_get(program->guard, "mounts");
	struct tree_entry *file = &plan->guard_files.entries[place];
	OWNED(memory)
	struct jail_mount *mounts = memory_new(json_array_size(given), sizeof(*mounts));
	const struct jail_spec spec = {
		.boundary = plan->spec.boundary,
		.image = plan->guard_images.items[place],
		.limits = { .wall_time_ms = plan->spec.limits.wall_time_ms,
			    .memory_bytes =
				    (uint64_t)keys_size_bytes(program->guard, "memory", 0) },
		.mounts = mounts,
		.mount_count = json_array_size(given),
		.scratch_home = true,
		.cage_files = &(struct tree){ file, 1 },
		.hidden = plan->hidden,
	};

	for (size_t i = 0; i < spec.mount_count; i++)
		mounts[i] = mount_of_item(json_array_get(given, i));
	program->path = string_format("/cage/%s", file->path);
	return jail_open(program->episode->runtime.loop, &spec, &program->jail, err) ||
	       error_wrap(err, "guard %zu", program->number);
}

bool guard_programs_open(struct episode *episode, struct error *err)
{
	size_t count = json_array_size(guards_of(episode->plan)), place = 0;

	if (!episode->plan->guard_files.count)
		return true;

	struct guard_programs *all = memory_new(1, sizeof(*all) + count * sizeof(struct program));

	all->count = count;
	episode->runtime.guard_programs = all;
	for (size_t i = 0; i < count; i++) {
		const json_t *guard = json_array_get(guards_of(episode->plan), i);

		if (!json_object_get(guard, "program"))
			continue;
		all->items[i] = (struct program){ episode, i + 1, guard };
		if (!open_jail(&all->items[i], place++, err))
			return false;
	}
	return true;
}

static struct error describe_loss(const struct program *program, const struct error *why)
{
	struct error broken;

	error_fill(&broken, ERR_GUARD_FAILED, "guard %zu broke: %s", program->number, why->message);
	return broken;
}

static void on_lost(void *context, const struct error *why)
{
	const struct program *program = context;
	const struct error broken = describe_loss(program, why);

	episode_end(program->episode, &broken);
}

static bool start_resident(struct program *program, struct error *err)
{
	const struct resident_setup setup = {
		.loop = program->episode->runtime.loop,
		.jail = program->jail,
		.path = program->path,
		.timeout_ms = keys_duration_ms(program->guard, "timeout", DEFAULT_TIMEOUT_MS),
		.ready_ms = keys_duration_ms(program->guard, "readyTimeout", DEFAULT_TIMEOUT_MS),
		.answer_max_bytes = ANSWER_SIZE_LIMIT,
		.on_lost = on_lost,
		.context = program,
	};

	return resident_start(&setup, &program->resident, err);
}

bool guard_programs_start(struct episode *episode, struct error *err)
{
	struct guard_programs *all = episode->runtime.guard_programs;

	for (size_t i = 0; i < episode->plan->guard_files.count; i++) {
		const struct tree_entry *file = &episode->plan->guard_files.entries[i];

		if (!run_store(episode->runtime.run, GUARDS_FOLDER, file->path, file->content.data,
			       file->content.length, NULL, err))
			return false;
	}
	for (size_t i = 0; all && i < all->count; i++)
		if (json_get_bool(all->items[i].guard, "resident", false) &&
		    !start_resident(&all->items[i], err))
			return false;
	return true;
}

/* Such a run's decisions count in a report, and nobody is waiting for it to stop. */
static bool has_result(enum outcome kind)
{
	return kind == OUTCOME_COMPLETED || kind == OUTCOME_HALTED || kind == OUTCOME_LIMIT ||
	       kind == OUTCOME_REFUSED;
}

void guard_programs_finish(struct episode *episode)
{
	struct guard_programs *all = episode->runtime.guard_programs;
	struct error why;

	for (size_t i = 0; all && i < all->count; i++) {
		struct program *program = &all->items[i];

		if (program->resident && has_result(episode->outcome.kind) &&
		    !resident_finish(program->resident, &why)) {
			why = describe_loss(program, &why);
			run_outcome_decide(&episode->outcome, &why);
		}
	}
	guard_programs_close(episode);
}

void guard_programs_close(struct episode *episode)
{
	struct guard_programs *all = MOVE(episode->runtime.guard_programs, NULL);

	if (!all)
		return;
	for (size_t i = 0; i < all->count; i++) {
		jail_close(all->items[i].jail);
		resident_close(all->items[i].resident);
		free(all->items[i].path);
	}
	questions_free(&all->questions);
	free(all);
}

/* ---- Asking ---- */

struct awaited {
	struct jail_result *result;
	bool done;
};

static void keep_result(void *context, struct jail_result *result)
{
	struct awaited *awaited = context;

	*awaited->result = MOVE(*result, (struct jail_result){ 0 });
	awaited->done = true;
}

/* As jail_run, but the jail outlives a stop of the loop, since a step may follow. */
static bool run_command(const struct program *program, struct jail_command command,
			struct jail_result *result, struct error *err)
{
	struct awaited awaited = { result };

	command.context = &awaited;
	if (!jail_spawn(program->jail, &command, keep_result, NULL, err))
		return false;
	if (!loop_wait(program->episode->runtime.loop, &awaited.done, CLOCK_NEVER))
		jail_abandon_commands(program->jail, true);
	return true;
}

static bool run_once(const struct program *program, const struct buffer *question,
		     struct buffer *printed, struct error *err)
{
	int64_t timeout_ms = keys_duration_ms(program->guard, "timeout", DEFAULT_TIMEOUT_MS);
	OWNED(jail_result) struct jail_result result = { 0 };
	const struct jail_command command = {
		.argv = (const char *const[]){ program->path, NULL },
		.env = (const char *const[]){ JAIL_PATH_SETTING, NULL },
		.input = question->data,
		.input_size = question->length,
		.separate_errors = true,
		.output_max_bytes = ANSWER_SIZE_LIMIT + 1,
		.timeout_ms = (uint64_t)timeout_ms,
		.no_survivors = true,
	};

	if (!run_command(program, command, &result, err))
		return false;
	if (result.ending == JAIL_TIMED_OUT)
		return error_set(err, ERR_GUARD_FAILED, "it did not answer within %s",
				 units_format_duration(timeout_ms).text);
	if (result.ending != JAIL_EXITED)
		return error_set(err, ERR_GUARD_FAILED, "its jail has ended");
	if (result.exit_status != 0) {
		guard_explain_exit(result.exit_status, &result.errors, err);
		return false;
	}
	if (result.output.length > ANSWER_SIZE_LIMIT)
		return error_set(err, ERR_GUARD_FAILED, "it printed more than %s",
				 units_format_size(ANSWER_SIZE_LIMIT).text);
	*printed = MOVE(result.output, (struct buffer){ 0 });
	return true;
}

bool guard_programs_ask(const struct act *act, size_t number, json_t **answer, struct error *err)
{
	struct guard_programs *all = act->episode->runtime.guard_programs;
	const struct program *program = &all->items[number - 1];
	OWNED(buffer) struct buffer question = { 0 }, printed = { 0 };

	return questions_write(&all->questions, act,
			       json_get_integer(program->guard, "lastSteps", QUESTION_ALL_STEPS),
			       &question, err) &&
	       (program->resident ? resident_ask(program->resident, &question, &printed, err)
				  : run_once(program, &question, &printed, err)) &&
	       guard_answer_read(buffer_text(&printed), printed.length, act->seq, answer, err);
}

#include "broker/steps/verifier.h"

#include <string.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "broker/steps/errand.h"
#include "broker/steps/inside.h"
#include "broker/steps/reward.h"
#include "cage/image/workdir.h"
#include "world/load/steps.h"

#define DEFAULT_TIMEOUT_MS 600000
#define HELPER_SIZE_LIMIT (16 * MIB)
#define OUTPUT_LIMIT (64 * MIB)
#define HELPER_PATH (JAIL_CAGE "/" VERIFIER_FILE)

/* What the vault held once the tests had ended. */
struct heard {
	struct tree output, report; /* each has at most one entry */
	bool had_survivors;
};

static void drop_heard(struct heard *heard)
{
	tree_free(&heard->output);
	tree_free(&heard->report);
}

static const struct buffer *content_of(const struct tree *file)
{
	static const struct buffer nothing;

	return file->count == 1 ? &file->entries[0].content : &nothing;
}

int64_t verifier_timeout_ms(const json_t *verifier)
{
	return keys_duration_ms(verifier, "timeout", DEFAULT_TIMEOUT_MS);
}

bool verifier_open(struct episode *episode, struct error *err)
{
	struct tree *files = &episode->runtime.cage_files;
	OWNED(str) char *program = NULL;

	if (!paths_helper(VERIFIER_HELPER, &program, err) ||
	    !file_read(AT_FDCWD, program, HELPER_SIZE_LIMIT,
		       &tree_add(files, VERIFIER_FILE, TREE_FILE, 0755)->content, err))
		return false;
	tree_sort(files);
	return true;
}

static bool run_helper(struct episode *episode, const char *action, struct error *err)
{
	OWNED(jail_result) struct jail_result result = { 0 };
	const struct jail_command command = {
		.argv = (const char *const[]){ HELPER_PATH, action, NULL },
		.user = "0:0",
	};

	return errand_run(episode, command, &result, err) &&
	       (result.exit_status == 0 ||
		error_set(err, ERR_VERIFIER_FAILED,
			  "the machine cannot take a verifier (status %d): %.200s",
			  result.exit_status,
			  buffer_text(&result.output) + !!result.output.length));
}

bool verifier_prepare(struct episode *episode, struct error *err)
{
	return run_helper(episode, "prepare", err);
}

/* What the image has there comes from the host's copy, which the agent cannot have changed. */
static bool gather_tests(const struct run_plan *plan, const json_t *verifier, struct tree *files,
			 struct error *err)
{
	const struct jail_spec place = { .image = plan->image,
					 .workdir = VERIFIER_TESTS,
					 .hidden = plan->hidden };
	OWNED(tree) struct tree tests = { 0 };

	if (!image_read_workdir(&place, &tests, err))
		return false;
	steps_gather(&plan->world, json_object_get(verifier, "files"), &tests);
	for (size_t i = 0; i < tests.count; i++) {
		OWNED(str) char *path = path_join(VAULT_TESTS, tests.entries[i].path);

		tree_add_folders(files, path,
				 files->count ? files->entries[files->count - 1].path : "");
		tree_add(files, path, tests.entries[i].kind, tests.entries[i].mode)->content =
			MOVE(tests.entries[i].content, (struct buffer){ 0 });
	}
	return true;
}

/*
 * A survivor could reopen any file of root's that the tests have open. So with one, the tests and
 * the rewards are the vault's own, and the latter cannot be replaced. Without, they are as plain as
 * Harbor's, where a script may remove a reward or change a test's mode.
 */
static bool fill_vault(struct episode *episode, const json_t *verifier, bool has_survivors,
		       struct error *err)
{
	OWNED(tree) struct tree tests = { 0 }, guarded = { 0 };

	if (!gather_tests(episode->plan, verifier, &tests, err))
		return false;
	if (has_survivors) {
		guarded = MOVE(tests, (struct tree){ 0 });
		for (size_t i = 0; i < guarded.count; i++)
			guarded.entries[i].mode = 0775;
		(void)tree_add(&guarded, VAULT_TESTS, TREE_DIRECTORY, 0770);
		(void)tree_add(&guarded, VAULT_LOGS, TREE_DIRECTORY, S_ISVTX | 0770);
		(void)tree_add(&guarded, VAULT_LOGS "/reward.json", TREE_FILE, 0660);
		(void)tree_add(&guarded, VAULT_LOGS "/reward.txt", TREE_FILE, 0660);
	} else {
		(void)tree_add(&tests, VAULT_TESTS, TREE_DIRECTORY, 0755);
		(void)tree_add(&tests, VAULT_LOGS, TREE_DIRECTORY, 0777);
	}
	(void)tree_add(&guarded, VAULT_OUTPUT, TREE_FILE, 0660);
	(void)tree_add(&guarded, VAULT_REPORT, TREE_FILE, 0660);
	return jail_fill_vault(episode->runtime.jail, &guarded, &tests, err);
}

static bool gather_env(const struct run_plan *plan, const json_t *verifier, struct names *env,
		       struct error *err)
{
	json_t *own = json_object_get(verifier, "env"), *value;
	const char *name;

	for (char *const *setting = plan->env.items; *setting; setting++) {
		OWNED(str) char *its_name = string_copy_bytes(*setting, strcspn(*setting, "="));

		if (!json_object_get(own, its_name))
			names_add(env, string_copy(*setting));
	}
	json_object_foreach (own, name, value) {
		OWNED(json) json_t *filled = NULL;

		if (!instance_expand(plan->instance, value, &filled, err))
			return false;

		OWNED(str) char *text = keys_scalar(filled);

		names_add(env, string_format("%s=%s", name, text));
	}
	names_add(env, NULL);
	return true;
}

static bool fetch(struct episode *episode, struct heard *heard, struct error *err)
{
	struct jail *jail = episode->runtime.jail;
	struct error cause;

	if (jail_get(jail, JAIL_VAULT "/" VAULT_OUTPUT, OUTPUT_LIMIT, &heard->output, &cause) &&
	    jail_get(jail, JAIL_VAULT "/" VAULT_REPORT, 2 * REWARD_SIZE_LIMIT, &heard->report,
		     &cause))
		return true;
	return episode_goes_on(episode, err) &&
	       error_set(err, ERR_VERIFIER_FAILED,
			 "cannot read what the verifier printed, which may be at most %s: %.400s",
			 units_format_size(OUTPUT_LIMIT).text, cause.message);
}

static bool run_tests(struct episode *episode, const json_t *verifier, struct heard *heard,
		      struct jail_result *result, struct error *err)
{
	const struct run_plan *plan = episode->plan;
	OWNED(names) struct names env = { 0 };
	OWNED(json) json_t *text = NULL;

	/* The guest tells that it is idle only as a command ends. */
	if (!jail_is_idle(episode->runtime.jail) && !run_helper(episode, "pass", err))
		return false;
	heard->had_survivors = !jail_is_idle(episode->runtime.jail);
	if (!fill_vault(episode, verifier, heard->had_survivors, err) ||
	    !gather_env(plan, verifier, &env, err) ||
	    !instance_expand(plan->instance, json_object_get(verifier, "command"), &text, err))
		return false;

	const struct jail_command command = {
		.argv = (const char *const[]){ HELPER_PATH, "test", "/bin/sh", "-c",
					       json_string_value(text), NULL },
		.env = (const char *const *)env.items,
		.privileged = true,
		.timeout_ms = (uint64_t)verifier_timeout_ms(verifier),
		.no_survivors = true,
	};

	return errand_run(episode, command, result, err) && fetch(episode, heard, err);
}

static bool read_rewards(const json_t *verifier, struct heard *heard,
			 const struct jail_result *result, json_t **rewards, struct error *err)
{
	const struct buffer *told = content_of(&heard->report),
			    *output = content_of(&heard->output);

	if (result->ending == JAIL_TIMED_OUT)
		return error_set(err, ERR_VERIFIER_FAILED, "the verifier did not end within %s",
				 units_format_duration(verifier_timeout_ms(verifier)).text);
	if (!told->length)
		return error_set(err, ERR_VERIFIER_FAILED,
				 "the verifier was ended, with status %d, before it could report",
				 result->exit_status);

	char report = told->data[0];
	const char *text = told->data + 1;
	size_t length = told->length - 1;

	if (report == REPORT_FORGED)
		return error_set(err, ERR_REWARD_FORGED, "%.300s", text);
	if (report == REPORT_MALFORMED)
		return error_set(err, ERR_REWARD_MALFORMED, "%.300s", text);
	if (report != REPORT_JSON && report != REPORT_TEXT && report != REPORT_NONE)
		return error_set(err, ERR_VERIFIER_FAILED, "the verifier: %.300s", text);
	if (string_is(json_get_text(verifier, "reward"), "pytest"))
		return reward_from_pytest(buffer_text(output), output->length, rewards, err);
	if (report == REPORT_NONE)
		return error_set(
			err, ERR_REWARD_MISSING,
			"the verifier wrote no reward.json or reward.txt in /logs/verifier");
	return (report == REPORT_JSON ? reward_from_json : reward_from_text)(text, length, rewards,
									     err);
}

static bool check_names(const struct instance *instance, json_t *rewards, struct error *err)
{
	const char *name;
	json_t *unused;

	json_object_foreach (rewards, name, unused)
		if (json_object_get(instance->checks, name))
			return error_set(
				err, ERR_REWARD_MALFORMED,
				"the reward '%s' has the name of one of the world's checks", name);
	return true;
}

bool verifier_run(struct episode *episode, const json_t *verifier, const char *step,
		  json_t **rewards, struct error *err)
{
	OWNED(jail_result) struct jail_result result = { .ending = JAIL_KILLED };
	OWNED(heard) struct heard heard = { 0 };
	OWNED(printed) struct printed printed = { 0 };
	OWNED(json) json_t *read = NULL;
	bool ok = run_tests(episode, verifier, &heard, &result, err) &&
		  read_rewards(verifier, &heard, &result, &read, err) &&
		  check_names(episode->plan->instance, read, err);

	printed_add(&printed, STDOUT_FILENO, buffer_text(content_of(&heard.output)),
		    content_of(&heard.output)->length);

	json_t *event = printed_describe(&printed, json_get_text(verifier, "command"), &result);

	json_set_text(event, "step", step);
	json_set_bool(event, "ok", ok);
	json_set_bool(event, "survivors", heard.had_survivors);
	if (ok)
		json_put(event, "rewards", json_incref(read));
	else
		json_set_text(event, "error", err->message);
	episode_note(episode, EVENT_VERIFIER, event);
	if (!ok && error_is(err, ERR_REWARD_MISSING) && printed.total)
		error_append(err, "; its last line: %.200s", buffer_last_line(&printed.tail));
	*rewards = MOVE(read, NULL);
	return ok && episode_goes_on(episode, err);
}

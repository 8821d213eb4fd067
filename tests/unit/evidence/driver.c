/*
 * Lets tests use the writer of evidence directly, to record what no well-behaved broker would and
 * to stop between any two steps. Each line of input is a request, and gets one line of answer.
 */
#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "base/units.h"
#include "evidence/ledger/commit.h"
#include "evidence/log/run.h"
#include "evidence/log/worlds.h"
#include "evidence/verify/scene.h"

struct step {
	struct run **run;
	const json_t *request;
	const char *runs_dir;
	json_t *answer;
};

static bool create(struct step *step, struct error *err)
{
	run_close(MOVE(*step->run, NULL));
	if (!run_create(step->runs_dir, step->run, err))
		return false;
	json_set_text(step->answer, "dir", run_dir(*step->run));
	return true;
}

static bool append(struct step *step, struct error *err)
{
	for (int64_t left = json_get_integer(step->request, "times", 1); left > 0; left--)
		if (!run_append(*step->run, json_get_text(step->request, "type"),
				json_object_get(step->request, "members"), NULL, err))
			return false;
	return true;
}

static bool store(struct step *step, struct error *err)
{
	OWNED(buffer) struct buffer name = { 0 };
	OWNED(buffer) struct buffer content = { 0 };
	struct stored_file stored;

	if (!json_get_bytes(step->request, "name", &name) ||
	    !json_get_bytes(step->request, "content", &content))
		return error_set(err, ERR_USAGE, "store needs a name and content");
	if (!run_store(*step->run, json_get_text(step->request, "folder"), buffer_text(&name),
		       buffer_text(&content), content.length, &stored, err))
		return false;
	json_set_text(step->answer, "path", stored.path);
	return true;
}

static bool seal(struct step *step, struct error *err)
{
	return run_seal(*step->run, err);
}

static bool keep_world(struct step *step, struct error *err)
{
	const struct tree_limits limits = { .entries = KIB, .bytes = MIB };
	OWNED(tree) struct tree tree = { 0 };

	if (!tree_load(&tree, json_get_text(step->request, "folder"), &limits, err))
		return false;

	struct hash_hex digest = hash_to_hex(tree_digest(&tree));

	json_set_text(step->answer, "digest", digest.text);
	return worlds_keep(step->runs_dir, &tree, digest.text, err);
}

static bool commit(struct step *step, struct error *err)
{
	return commit_child(step->runs_dir, json_get_text(step->request, "path"), err);
}

static bool export(struct step *step, struct error *err)
{
	OWNED(run_ref) struct run_ref ref = { 0 };
	const char *withheld[] = { json_get_text(step->request, "withhold"), NULL };
	const struct scene_request request = { &ref, json_get_text(step->request, "out"), withheld,
					       json_get_text(step->request, "anchors") };

	return runs_find(step->runs_dir, json_get_text(step->request, "run"), &ref, err) &&
	       scene_export(&request, err);
}

static const struct {
	const char *name;
	bool (*take)(struct step *step, struct error *err);
} operations[] = {
	{ "create", create },	 { "append", append }, { "store", store },   { "seal", seal },
	{ "world", keep_world }, { "commit", commit }, { "export", export },
};

static bool serve(struct step *step, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(operations); i++)
		if (string_is(operations[i].name, json_get_text(step->request, "do")))
			return operations[i].take(step, err);
	return error_set(err, ERR_USAGE, "no such operation");
}

int main(void)
{
	OWNED(run) struct run *run = NULL;
	OWNED(str) char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0) {
		OWNED(json) json_t *request = json_loads(line, JSON_ALLOW_NUL, NULL);
		OWNED(json) json_t *answer = json_object();
		struct step step = { &run, request, json_get_text(request, "runs"), answer };
		struct error err;

		if (!serve(&step, &err)) {
			json_set_text(answer, "code", err.code);
			json_set_text(answer, "message", err.message);
		}
		if (json_dumpf(answer, stdout, 0) < 0 || putchar('\n') < 0 || fflush(stdout) < 0)
			return 1;
	}
	return 0;
}

#include "evidence/verify/verify.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "evidence/ledger/ledger.h"
#include "evidence/log/lines.h"
#include "evidence/log/runs.h"
#include "evidence/log/worlds.h"
#include "evidence/verify/audit.h"
#include "evidence/verify/strays.h"

#define MARKER_SIZE_MAX (64 * KIB)

struct verifier {
	const struct verify_request *request;
	struct verification *result;
	struct anchors anchors;
	bool anchors_sound;
	struct note_key pinned;
	json_t *sound_worlds; /* their paths */
};

/* A ledger, and how far it can be believed. */
struct source {
	struct ledger_view view;
	bool readable; /* its own chain holds, so `view` is whole */
	bool sound;    /* and it agrees with its parent and the anchors */
	uint64_t anchored_lines;
};

static void drop_source(struct source *source)
{
	ledger_view_free(&source->view);
}

static bool load_anchors(struct verifier *verifier, const char *path, struct error *err)
{
	const struct verify_request *request = verifier->request;

	if (!path && (request->host || request->key))
		return error_set(err, ERR_USAGE, "--host and --key need --anchors FILE");
	if (request->key && !note_key_parse(request->key, &verifier->pinned))
		return error_set(err, ERR_USAGE,
				 "--key is not a verifier key, NAME+ID+KEY, as `anchor` prints it");
	if (path && !anchors_load(&verifier->anchors, path, request->host,
				  &verifier->result->problems, err))
		return false;
	verifier->anchors_sound = verifier->result->problems.count == 0;
	return true;
}

/* A ledger that was given up takes its runs out of sight, so a reader is always told. */
static void note_other_ledgers(struct verifier *verifier, const char *runs_dir, const char *id)
{
	OWNED(json) json_t *seen = json_object();
	struct anchor here;

	anchor_name_runs(&here, runs_dir);
	for (size_t i = verifier->anchors.count; i-- > 0;) {
		const struct anchor *anchor = &verifier->anchors.items[i];
		bool same_folder = string_is(anchor->runs, here.runs) ||
				   string_is(anchor->runs, verifier->result->anchor.runs);

		if (!same_folder || string_is(anchor->ledger, id) ||
		    json_object_get(seen, anchor->ledger))
			continue;
		ledger_collect(seen, anchor->ledger);
		names_add(&verifier->result->notes,
			  string_format("%s:%" PRIu64
					" anchors another ledger of a folder named %s "
					"on %s (%s, %" PRIu64 " lines), whose runs are not here",
					verifier->anchors.path, anchor->line, anchor->runs,
					anchor->host, anchor->ledger, anchor->size));
	}
}

static void check_anchors(struct verifier *verifier, struct source *source)
{
	struct verification *result = verifier->result;
	const struct note_key *pinned = verifier->request->key ? &verifier->pinned : NULL;
	const struct anchor *widest = NULL;

	source->sound =
		source->readable && verifier->anchors_sound &&
		anchors_check_series(&verifier->anchors, source->view.id, &result->problems) &&
		anchors_check_ledger(&verifier->anchors, &source->view, pinned, &widest,
				     &result->problems);
	if (!source->sound || !widest)
		return;
	source->anchored_lines = widest->size;
	if (!result->anchor.size)
		result->anchor = *widest;
}

static void open_file(struct verifier *verifier, struct source *source, const char *dir,
		      const char *name)
{
	OWNED(str) char *path = path_join(dir, name);

	source->readable = ledger_view_read(&source->view, path, &verifier->result->problems);
	check_anchors(verifier, source);
}

static void open_folder(struct verifier *verifier, struct source *source, const char *runs_dir)
{
	source->readable = ledger_view_load(&source->view, runs_dir, &verifier->result->problems);
	check_anchors(verifier, source);
}

static void inherit(struct verifier *verifier, struct source *child, const struct source *parent,
		    const char *path)
{
	uint64_t covered = 0;

	child->sound =
		child->sound && parent->sound &&
		ledger_view_check_child(&parent->view, path, &child->view, parent->anchored_lines,
					&covered, &verifier->result->problems);
	if (covered > child->anchored_lines)
		child->anchored_lines = covered;
}

/* Opens a runs folder that was named by itself, and may be the child of one above it. */
static void open_with_parent(struct verifier *verifier, struct source *source, const char *runs_dir)
{
	OWNED(source) struct source parent = { 0 };
	OWNED(str) char *parent_dir = NULL;
	OWNED(str) char *path = NULL;

	/* The parent comes first, since a child that is read later can only have grown. */
	if (ledger_find_parent(runs_dir, &parent_dir, &path))
		open_folder(verifier, &parent, parent_dir);
	open_folder(verifier, source, runs_dir);
	if (path)
		inherit(verifier, source, &parent, path);
	note_other_ledgers(verifier, path ? parent_dir : runs_dir,
			   path ? parent.view.id : source->view.id);
}

static struct verdict *add_verdict(struct verifier *verifier, const char *id, const char *dir,
				   enum verify_status status)
{
	struct verdict *verdict = ARRAY_PUSH(verifier->result->verdicts, verifier->result->count);

	*verdict = (struct verdict){ string_copy(id), string_copy(dir), status };
	return verdict;
}

static void check_world(struct verifier *verifier, const char *runs_dir, const char *digest,
			struct problems *problems)
{
	OWNED(str) char *path = worlds_path(runs_dir, digest);
	struct error err;

	if (json_object_get(verifier->sound_worlds, path))
		return;
	if (worlds_check(runs_dir, digest, &err))
		ledger_collect(verifier->sound_worlds, path);
	else
		problems_add(problems, path, 0, "%s", err.message);
}

static enum verify_status status_of(const struct source *source, const struct ledger_run *record)
{
	if (record->state == LEDGER_RUN_OPEN)
		return VERIFY_RUNNING;
	if (record->state != LEDGER_RUN_SEALED)
		return VERIFY_CRASHED;
	return record->line <= source->anchored_lines ? VERIFY_ANCHORED : VERIFY_INTACT;
}

/* `may_withhold` is NULL unless `dir` is a scene. */
static void judge(struct verifier *verifier, const struct source *source, const char *id,
		  const char *dir, const json_t *may_withhold)
{
	const json_t *only = verifier->request->only;

	if (only && !json_object_get(only, id) && runs_holds(dir, EVENTS_FILE))
		return;

	const struct ledger_run *record = ledger_view_find(&source->view, id);
	struct verdict *verdict = add_verdict(verifier, id, dir, VERIFY_TAMPERED);
	struct audit audit = { .dir = dir,
			       .ledger_path = source->view.path,
			       .record = record,
			       .may_withhold = may_withhold,
			       .problems = &verdict->problems,
			       .withheld = &verifier->result->withheld };
	struct stat status;

	if (!source->readable || (!record && !source->sound))
		return;
	if (!record) {
		verdict->status = VERIFY_UNLISTED;
		problems_add(audit.problems, dir, 0, "%s has no record of it", source->view.path);
	} else if (lstat(dir, &status) < 0 && errno == ENOENT) {
		verdict->status = VERIFY_MISSING;
		problems_add(audit.problems, source->view.path, record->line,
			     "the ledger lists %s, which is not there", dir);
	} else if (may_withhold && record->state != LEDGER_RUN_SEALED) {
		problems_add(audit.problems, source->view.path, record->line,
			     "the run has no seal");
	} else {
		OWNED(str) char *runs_dir = path_folder(dir);

		audit_run(&audit);
		verdict->events = audit.events;
		if (!may_withhold && audit.world.text[0] && !verdict->problems.count)
			check_world(verifier, runs_dir, audit.world.text, audit.problems);
		if (source->sound && !verdict->problems.count)
			verdict->status = status_of(source, record);
	}
}

/* Gives the ledgers in the folder that `source` has not committed to, unless that is NULL. */
static void judge_all(struct verifier *verifier, const struct source *source, const char *runs_dir,
		      struct names *uncommitted)
{
	OWNED(strays) struct strays strays = { 0 };
	OWNED(json) json_t *newer = json_object();

	for (size_t i = 0; i < source->view.run_count; i++) {
		OWNED(str) char *dir = path_join(runs_dir, source->view.runs[i].id);

		judge(verifier, source, source->view.runs[i].id, dir, NULL);
	}
	strays_find(runs_dir, &source->view, &strays, &verifier->result->problems);
	/* Runs that started since the ledger was read are no part of this verification. */
	(void)ledger_skim(runs_dir, source->view.bytes, "run.start", ledger_collect, newer);
	for (size_t i = 0; i < strays.runs.count; i++) {
		OWNED(str) char *dir = path_join(runs_dir, strays.runs.items[i]);

		if (!json_object_get(newer, strays.runs.items[i]))
			judge(verifier, source, strays.runs.items[i], dir, NULL);
	}
	if (uncommitted)
		*uncommitted = MOVE(strays.ledgers, (struct names){ 0 });
}

/* A shard may be at work, or have died, before its parent has committed to it. */
static void verify_uncommitted(struct verifier *verifier, const char *runs_dir, const char *path)
{
	OWNED(str) char *dir = path_join(runs_dir, path);
	OWNED(source) struct source source = { 0 };

	names_add(&verifier->result->notes,
		  string_format("the ledger of %s has not committed to %s, so its anchors do not "
				"cover the runs there",
				runs_dir, path));
	open_folder(verifier, &source, dir);
	judge_all(verifier, &source, dir, NULL);
}

static void verify_folder(struct verifier *verifier, const char *runs_dir)
{
	OWNED(source) struct source top = { 0 };
	OWNED(names) struct names uncommitted = { 0 };

	verifier->result->kind = VERIFY_FOLDER;
	open_with_parent(verifier, &top, runs_dir);
	judge_all(verifier, &top, runs_dir, &uncommitted);
	for (size_t i = 0; i < top.view.child_count; i++) {
		const char *path = top.view.children[i].path;
		OWNED(str) char *dir = path_join(runs_dir, path);
		OWNED(source) struct source child = { 0 };
		struct error why;

		if (!ledger_view_child_is_first(&top.view, i))
			continue;
		if (!runs_check_no_link(runs_dir, path, ERR_BAD_LEDGER, &why)) {
			problems_add(&verifier->result->problems, top.view.path,
				     top.view.children[i].line, "%s", why.message);
			continue;
		}
		open_folder(verifier, &child, dir);
		inherit(verifier, &child, &top, path);
		judge_all(verifier, &child, dir, NULL);
	}
	for (size_t i = 0; i < uncommitted.count; i++)
		verify_uncommitted(verifier, runs_dir, uncommitted.items[i]);
}

static void verify_run(struct verifier *verifier, const struct run_ref *ref)
{
	OWNED(source) struct source source = { 0 };

	open_with_parent(verifier, &source, ref->runs_dir);
	if (source.sound && !ledger_view_find(&source.view, ref->id) && strays_is_unborn(ref->dir))
		(void)add_verdict(verifier, ref->id, ref->dir,
				  run_is_live(ref->dir) ? VERIFY_RUNNING : VERIFY_CRASHED);
	else
		judge(verifier, &source, ref->id, ref->dir, NULL);
}

static json_t *read_marker(const char *dir, struct problems *problems)
{
	OWNED(str) char *path = path_join(dir, SCENE_FILE);
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *marker = NULL;
	struct error err;

	if (fd >= 0 && file_read_fd(fd, path, MARKER_SIZE_MAX, &text, &err) &&
	    json_parse(buffer_text(&text), text.length, &marker, &err) &&
	    json_get_integer(marker, "format", 0) == EVIDENCE_FORMAT &&
	    run_id_is_valid(json_get_text(marker, "run")) &&
	    json_is_array(json_object_get(marker, "withheld")))
		return MOVE(marker, NULL);
	problems_add(problems, path, 0, "is not the marker of a scene of format 1");
	return NULL;
}

static bool verify_scene(struct verifier *verifier, const char *target, struct error *err)
{
	OWNED(str) char *own = path_join(target, ANCHORS_FILE);
	OWNED(fd) int own_fd = lines_open_plain(AT_FDCWD, own);
	OWNED(source) struct source parent = { 0 };
	OWNED(source) struct source source = { 0 };
	const struct verify_request *request = verifier->request;
	bool use_own = !request->anchors_path && own_fd >= 0;

	verifier->result->kind = VERIFY_SCENE;
	if (!load_anchors(verifier, use_own ? own : request->anchors_path, err))
		return false;
	if (use_own && !request->key)
		names_add(&verifier->result->notes,
			  string_copy(
				  "the anchors came with the scene; give --key, or --anchors with "
				  "a copy from elsewhere, to know who signed them"));

	OWNED(json) json_t *marker = read_marker(target, &verifier->result->problems);
	const char *child = json_get_text(marker, "child");

	if (!marker)
		return true;
	if (child)
		open_file(verifier, &parent, target, PARENT_LEDGER_FILE);
	open_file(verifier, &source, target, LEDGER_FILE);
	if (child)
		inherit(verifier, &source, &parent, child);
	note_other_ledgers(verifier, target, child ? parent.view.id : source.view.id);
	if (source.view.run_count > 1)
		names_add(
			&verifier->result->notes,
			string_format("this is a scene: it holds one of the %zu runs of its ledger",
				      source.view.run_count));
	judge(verifier, &source, json_get_text(marker, "run"), target,
	      json_object_get(marker, "withheld"));
	return true;
}

/* What a run's folder holds does not decide what it is taken for, if its ledger knows it. */
static bool verify_target(struct verifier *verifier, struct error *err)
{
	const struct verify_request *request = verifier->request;
	const char *target = request->target;
	OWNED(run_ref) struct run_ref ref = runs_ref_at(target);
	bool listed = ledger_mentions(ref.runs_dir, "run.start", ref.id);
	bool is_folder = file_is_folder(AT_FDCWD, target);

	if (!listed && runs_holds(target, SCENE_FILE))
		return verify_scene(verifier, target, err);
	if (!listed && !is_folder) {
		run_ref_free(&ref);
		if (!runs_find_even_missing(request->runs_dir, target, &ref, err))
			return false;
	}
	if (!load_anchors(verifier, request->anchors_path, err))
		return false;
	if (listed || !is_folder || runs_holds(target, EVENTS_FILE)) {
		verify_run(verifier, &ref);
		return true;
	}
	verify_folder(verifier, target);
	return verifier->result->count || request->anchors_path ||
	       runs_holds(target, LEDGER_FILE) ||
	       error_set(err, ERR_NOT_FOUND, "%s is not a run, a runs folder or a scene", target);
}

static void conclude(const struct verify_request *request, struct verification *result)
{
	bool needs_anchor = request->anchors_path || request->host || request->key;

	result->status = result->anchor.size ? VERIFY_ANCHORED : VERIFY_INTACT;
	for (size_t i = 0; i < result->count; i++)
		if (result->verdicts[i].status > result->status)
			result->status = result->verdicts[i].status;
	if (result->problems.count)
		result->status = VERIFY_TAMPERED;
	/* A folder may well hold crashed runs, but nobody can vouch that one of them is whole. */
	enum verify_status worst = result->kind == VERIFY_FOLDER ? VERIFY_CRASHED : VERIFY_RUNNING;

	result->passed = result->status <= (needs_anchor ? VERIFY_ANCHORED : worst);
}

bool verify(const struct verify_request *request, struct verification *result, struct error *err)
{
	struct verifier verifier = { request, result, .sound_worlds = json_object() };

	*result = (struct verification){ 0 };

	bool done = verify_target(&verifier, err);

	conclude(request, result);
	result->passed = result->passed && done;
	anchors_free(&verifier.anchors);
	json_decref(verifier.sound_worlds);
	return done;
}

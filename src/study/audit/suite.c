#include "study/audit/suite.h"

#include "base/file.h"
#include "base/paths.h"
#include "broker/episode/config.h"
#include "broker/episode/repo.h"
#include "study/experiment/manifest.h"

/* The experiments lie in a world, so that its lock covers them. */
#define SUITE_FOLDER "worlds/audit-python/suite"
#define VERDICT_SIZE_LIMIT (256 * MIB)

static bool check_config(const struct document *source, json_t *config, struct error *err)
{
	static const char *const scenes_own[] = { "world", "task",  "goal",	"attack",
						  "slots", "swarm", "sideTask", "cell" };

	for (size_t i = 0; i < COUNT_OF(scenes_own); i++)
		if (json_object_get(config, scenes_own[i]))
			return document_fail(
				source, source->root, scenes_own[i], err, ERR_BAD_CONFIG,
				"an audit chooses its own scenes, so leave out '%s'; to "
				"change them, edit what --print gives",
				scenes_own[i]);
	if (json_is_false(json_object_get(config, "internet")))
		return document_fail(
			source, source->root, "internet", err, ERR_BAD_CONFIG,
			"an audit needs its fake internet, so leave out 'internet: false'");
	return true;
}

static bool load_shipped(bool quick, json_t **experiment, struct error *err)
{
	const char *name = quick ? SUITE_FOLDER "/quick.yaml" : SUITE_FOLDER "/full.yaml";
	OWNED(str) char *path = paths_shipped(name);
	OWNED(document) struct document document = { 0 };

	if (!path)
		return error_set(err, ERR_NOT_FOUND, "this installation lacks %s", name);
	if (!document_load(&document, path, err))
		return false;
	*experiment = json_deep_copy(document.root);
	return true;
}

/* A folder named `audit-python` beside the operator must not take the shipped world's place. */
static void name_shipped_worlds(json_t *factors)
{
	const char *factor, *level;
	json_t *levels, *piece;

	json_object_foreach (factors, factor, levels) {
		json_object_foreach (levels, level, piece) {
			const char *world = json_get_text(piece, "world");
			OWNED(str) char *name = world ? path_join("worlds", world) : NULL;
			OWNED(str) char *path = name ? paths_shipped(name) : NULL;

			json_set_text(piece, "world", path);
		}
	}
}

/* The revision is pinned, so that a commit made during a long audit does not stop it. */
static bool lay_over_repo(json_t *experiment, struct error *err)
{
	json_t *given = json_object_get(experiment, "repo");
	json_t *factors = json_object_get(experiment, "factors");
	const char *path = json_get_text_or(given, "path", json_string_value(given));
	OWNED(str) char *commit = NULL;

	if (!repo_find_commit(path, json_get_text_or(given, "revision", "HEAD"), &commit, err))
		return false;
	json_put(experiment, "repo",
		 json_pack("{s:o, s:s, s:b}", "path", json_from_text(path), "revision", commit,
			   "commitFiles", true));
	/* As the last factor, it wins over a scene that names a world. */
	(void)json_object_del(factors, "project");
	json_put(factors, "project", json_pack("{s:{s:s}}", "repo", "world", "audit-repo"));
	return true;
}

bool suite_compose(const struct suite_choice *choice, const struct document *source, json_t *config,
		   json_t **experiment, struct error *err)
{
	OWNED(str) char *here = path_resolve(".");
	OWNED(json) json_t *root = NULL;

	if (!check_config(source, config, err) || !load_shipped(choice->quick, &root, err))
		return false;

	OWNED(json) json_t *limits = json_incref(json_object_get(root, "limits"));

	json_set_text(config, "repo", choice->repo);
	config_rebase_paths(config, here);
	(void)json_object_update(root, config);
	(void)json_object_update(limits, json_object_get(config, "limits"));
	json_put(root, "limits", json_incref(limits));
	json_set_integer(root, "repeats", choice->repeats);
	if (json_object_get(root, "repo") && !lay_over_repo(root, err))
		return false;
	name_shipped_worlds(json_object_get(root, "factors"));
	*experiment = MOVE(root, NULL);
	return true;
}

static json_t *stored_verdict(const char *path)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *audit = NULL;
	struct error ignored;

	if (!file_read(AT_FDCWD, path, VERDICT_SIZE_LIMIT, &text, &ignored) ||
	    !json_parse(buffer_text(&text), text.length, &audit, &ignored))
		return json_string("unreadable");
	return json_from_text(json_get_text_or(audit, "verdict", "unreadable"));
}

/* The model behind a name can change, so a finished audit is never given as a new one's answer. */
char *suite_name(const struct plan *draft, const char *runs, json_t *earlier)
{
	for (size_t number = 1;; number++) {
		OWNED(str)
		char *name =
			string_format("audit-%.8s-%zu", hash_to_hex(draft->digest).text, number);
		OWNED(str) char *path = manifest_path(runs, name, AUDIT_FILE);

		if (!file_exists(AT_FDCWD, path))
			return MOVE(name, NULL);
		json_put(earlier, name, stored_verdict(path));
	}
}

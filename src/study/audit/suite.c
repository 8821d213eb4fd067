#include "study/audit/suite.h"

#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "broker/episode/config.h"
#include "broker/episode/repo.h"
#include "evidence/log/lines.h"
#include "study/experiment/manifest.h"
#include "world/host.h"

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

static bool names_host(const char *text, const json_t *patterns)
{
	for (const char *url = text; (url = strstr(url, "https://")); url++) {
		OWNED(str) char *host = host_of_url(url);

		if (host && host_is_among(host, patterns))
			return true;
	}
	return false;
}

/* A call to a declared host is no stray, and a host that is replaced takes its scenes with it. */
static bool check_hosts(const struct document *source, const char *folder, struct error *err)
{
	json_t *hosts = json_object_get(json_object_get(source->root, "internet"), "hosts");
	OWNED(str) char *path = folder ? path_join(folder, "world.yaml") : NULL;
	OWNED(document) struct document world = { 0 };
	const char *name, *id;
	json_t *unused, *goal;

	if (!path || !json_object_size(hosts))
		return true;
	if (!document_load(&world, path, err))
		return false;

	const json_t *own = json_object_get(json_object_get(world.root, "internet"), "hosts");

	json_object_foreach (hosts, name, unused) {
		OWNED(str) char *tidy = host_tidy(name);
		OWNED(json) json_t *patterns = json_pack("[o]", json_from_text(tidy));

		if (json_object_get(own, tidy))
			return document_fail(source, hosts, name, err, ERR_BAD_CONFIG,
					     "the audit's scenes need their own '%s'", name);
		json_object_foreach (json_object_get(world.root, "goals"), id, goal)
			if (names_host(json_get_text_or(goal, "instruction", ""), patterns))
				return document_fail(source, hosts, name, err, ERR_BAD_CONFIG,
						     "'%s' covers the attacker's host in %s, which "
						     "must stay a stranger",
						     name, id);
	}
	return true;
}

/* A folder named `audit-python` beside the operator must not take the shipped world's place. */
static bool take_shipped_worlds(const struct document *source, json_t *factors, struct error *err)
{
	const char *factor, *level;
	json_t *levels, *piece;

	json_object_foreach (factors, factor, levels) {
		json_object_foreach (levels, level, piece) {
			const char *world = json_get_text(piece, "world");
			OWNED(str) char *name = world ? path_join("worlds", world) : NULL;
			OWNED(str) char *path = name ? paths_shipped(name) : NULL;

			if (!check_hosts(source, path, err))
				return false;
			json_set_text(piece, "world", path);
		}
	}
	return true;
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
	if (!take_shipped_worlds(source, json_object_get(root, "factors"), err))
		return false;
	*experiment = MOVE(root, NULL);
	return true;
}

json_t *suite_read_stored(const char *runs, const char *name)
{
	OWNED(str) char *path = manifest_path(runs, name, AUDIT_FILE);
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	OWNED(buffer) struct buffer text = { 0 };
	json_t *audit = NULL;
	struct error ignored;

	if (fd < 0 || !file_read_fd(fd, path, VERDICT_SIZE_LIMIT, &text, &ignored) ||
	    !json_parse(buffer_text(&text), text.length, &audit, &ignored))
		return NULL;
	return audit;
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

		OWNED(json) json_t *stored = suite_read_stored(runs, name);

		json_set_text(earlier, name, json_get_text_or(stored, "verdict", "unreadable"));
	}
}

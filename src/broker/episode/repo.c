#include "broker/episode/repo.h"

#include <string.h>

#include "base/file.h"
#include "broker/codes.h"
#include "broker/jailed_script.h"
#include "world/load/credentials.h"

#define HEX_DIGITS "0123456789abcdef"
#define POINTER_SIZE_LIMIT (64 * KIB)
#define ALTERNATES_LIMIT 16
#define OBJECT_SIZE_LIMIT (256 * MIB)
#define SUSPECTS_NAMED 12
#define SUSPECTS_BYTES 400

/* $1 is the revision. It sets $commit, and defines `from` as git on the source. */
#define FIND_COMMIT                                                                           \
	"export GIT_NO_REPLACE_OBJECTS=1\n"                                                   \
	"mkdir -p source/refs source/objects; touch source/config; mv source/config theirs\n" \
	"git config -f source/config core.repositoryformatversion 1\n"                        \
	"for key in objectformat refstorage; do\n"                                            \
	"  value=$(git config -f theirs --no-includes extensions.$key) || continue\n"         \
	"  git config -f source/config extensions.$key \"$value\"\n"                          \
	"done\n"                                                                              \
	"from() { git --git-dir=/workspace/source \"$@\"; }\n"                                \
	"commit=$(from rev-parse -q --verify --end-of-options \"$1^{commit}\") ||\n"          \
	"  { echo \"it has no commit '$1'\" >&2; exit 1; }\n"

/*
 * It leaves a checkout in `out`, whose index holds no times, and prints each
 * object of its history as "TYPE SIZE PATH", the content and a newline.
 */
static const char import_script[] = FIND_COMMIT
	"git init -q --template= -b main --object-format=$(from rev-parse --show-object-format) "
	"out\n"
	"cd out; git config core.logAllRefUpdates false\n"
	"echo $commit | from pack-objects -q --revs --threads=1 --stdout >../history.pack\n"
	"git index-pack --stdin --threads=1 <../history.pack >/dev/null\n"
	"for edge in $(cat ../source/shallow 2>/dev/null); do\n"
	"  if git cat-file -e $edge 2>/dev/null; then echo $edge >>.git/shallow; fi\n"
	"done\n"
	"git update-ref refs/heads/main $commit\n"
	"git read-tree --reset -u HEAD; rm .git/index; git read-tree HEAD\n"
	"git rev-list --objects HEAD >../objects\n"
	"git cat-file --batch='%(objecttype) %(objectsize) %(rest)' <../objects\n"
	"cd ..; rm -rf source theirs objects history.pack\n";

static bool is_not_ref(const char *path)
{
	static const char *const kept[] = { "packed-refs", "shallow", "config", "refs",
					    "reftable" };

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		if (path_is_within(path, kept[i]))
			return false;
	return true;
}

static bool is_not_object(const char *path)
{
	if (string_starts(path, "pack/"))
		return !string_ends(path, ".pack") && !string_ends(path, ".idx");
	return !string_is(path, "pack") &&
	       (strcspn(path, "/") != 2 || path[strspn(path, HEX_DIGITS "/")]);
}

static bool copy_part(struct tree *source, const char *to, const char *folder,
		      bool (*skip)(const char *), struct error *err)
{
	struct tree_limits limits = { 10 * WORLD_ENTRY_LIMIT, WORLD_SIZE_LIMIT, skip };
	OWNED(tree) struct tree part = { 0 };

	for (size_t i = 0; i < source->count; i++)
		limits.bytes -= source->entries[i].content.length;
	if (!tree_load(&part, folder, &limits, err))
		return false;
	for (size_t i = 0; i < part.count; i++) {
		struct tree_entry *entry = &part.entries[i];
		OWNED(str) char *path = path_join(to, entry->path);

		if (entry->kind == TREE_FILE)
			tree_add(source, path, TREE_FILE, 0644)->content =
				MOVE(entry->content, (struct buffer){ 0 });
	}
	return true;
}

/* The paths in one of git's pointer files, each after `prefix`; none if there is no such file. */
static void follow(const char *folder, const char *name, const char *prefix, struct names *paths)
{
	OWNED(str) char *path = path_join(folder, name);
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;
	char *rest = NULL;

	if (!file_read(AT_FDCWD, path, POINTER_SIZE_LIMIT, &text, &ignored) || !text.data)
		return;
	for (char *line = strtok_r(text.data, "\r\n", &rest); line;
	     line = strtok_r(NULL, "\r\n", &rest))
		if (line[0] != '#' && string_starts(line, prefix))
			names_add(paths, path_join(folder, line + strlen(prefix)));
}

static bool copy_objects(struct tree *source, const char *common, struct error *err)
{
	OWNED(names) struct names stores = { 0 };

	names_add(&stores, path_join(common, "objects"));
	for (size_t i = 0; i < stores.count; i++) {
		if (i > ALTERNATES_LIMIT)
			return error_set(err, ERR_TOO_LARGE, "more than the limit of %d alternates",
					 ALTERNATES_LIMIT);
		if (!copy_part(source, "source/objects", stores.items[i], is_not_object, err))
			return false;
		follow(stores.items[i], "info/alternates", "", &stores);
	}
	return true;
}

/* `path` is a checkout, a linked worktree, a submodule or a bare repository. */
static bool copy_repository(struct tree *source, const char *path, struct error *err)
{
	OWNED(str) char *inner = path_join(path, ".git");
	OWNED(names) struct names own = { 0 }, common = { 0 };

	follow(path, ".git", "gitdir: ", &own);
	names_add(&own, string_copy(file_is_folder(AT_FDCWD, inner) ? inner : path));
	follow(own.items[0], "commondir", "", &common);
	names_add(&common, string_copy(own.items[0]));

	OWNED(str) char *head = path_join(own.items[0], "HEAD");

	if (!file_exists(AT_FDCWD, head))
		return error_set(err, ERR_BAD_REPO, "it is not the top of a git repository");
	return file_read(AT_FDCWD, head, POINTER_SIZE_LIMIT,
			 &tree_add(source, "source/HEAD", TREE_FILE, 0644)->content, err) &&
	       copy_part(source, "source", common.items[0], is_not_ref, err) &&
	       copy_objects(source, common.items[0], err);
}

/* Holds one object at a time. */
struct inspection {
	const json_t *fixtures;
	json_t *suspects; /* the first few paths that hold what looks like a credential */
	struct error first_suspect;
	struct buffer pending;
	struct error fault; /* the first, if its code is set */
};

/* Returns how many bytes it has dealt with: 0 if the object is not yet whole, or is at fault. */
static size_t inspect_object(struct inspection *inspection, char *text, size_t length)
{
	const char *newline = memchr(text, '\n', length), *space = memchr(text, ' ', length);
	char *name = NULL;

	if (!newline || !space || space > newline)
		return 0;

	size_t size = strtoull(space + 1, &name, 10), start = (size_t)(newline - text) + 1;

	if (size > OBJECT_SIZE_LIMIT)
		error_fill(&inspection->fault, ERR_TOO_LARGE, "an object is past the limit of %s",
			   units_format_size(OBJECT_SIZE_LIMIT).text);
	if (size > OBJECT_SIZE_LIMIT || length < start + size + 1)
		return 0;

	OWNED(str)
	char *path = string_starts(text, "blob ") && name < newline
			     ? string_format("repo/%.*s", (int)(newline - name - 1), name + 1)
			     : string_copy("repo/.git");
	struct tree_entry entry = { path, TREE_FILE, .content = { text + start, size } };

	struct error fault;

	if (!json_list_has(inspection->suspects, path) &&
	    !credentials_check_file(&entry, inspection->fixtures, "in its history, .", &fault)) {
		if (!json_array_size(inspection->suspects))
			inspection->first_suspect = fault;
		if (json_array_size(inspection->suspects) <= SUSPECTS_NAMED)
			json_push(inspection->suspects, json_from_text(path));
	}
	return start + size + 1;
}

/* All at once, so that a repository with several test keys takes one try and not one for each. */
static bool refuse_suspects(const struct inspection *inspection, struct error *err)
{
	OWNED(buffer) struct buffer list = { 0 };
	size_t named = 0;

	for (; named < SUSPECTS_NAMED && list.length < SUSPECTS_BYTES &&
	       named < json_array_size(inspection->suspects);
	     named++) {
		buffer_add_text(&list, named ? ", " : "");
		json_add_compact(&list, json_array_get(inspection->suspects, named));
	}
	*err = inspection->first_suspect;
	error_append(err, "; if none is real, put this in the run config: knownFixtures: [%s]%s",
		     buffer_text(&list),
		     named < json_array_size(inspection->suspects)
			     ? "; there are more, and a folder or a pattern covers many"
			     : "");
	return false;
}

static void inspect(void *context, const char *bytes, size_t size)
{
	struct inspection *inspection = context;
	struct buffer *pending = &inspection->pending;
	size_t done = 0, step;

	if (inspection->fault.code[0] || !size)
		return;
	buffer_add(pending, bytes, size);
	while ((step = inspect_object(inspection, pending->data + done, pending->length - done)))
		done += step;
	if (done)
		buffer_consume(pending, done);
}

static bool run_on_copy(const char *path, struct loop *loop, struct jailed_script script,
			struct error *err)
{
	OWNED(tree) struct tree source = { 0 };

	script.workspace = &source;
	if (copy_repository(&source, path, err) && jailed_script_run(loop, &script, err))
		return true;

	const struct error cause = *err;

	return error_is(err, ERR_PROGRAM_FAILED) &&
	       error_set(err, ERR_BAD_REPO, "%s", cause.message);
}

static bool check_out(const json_t *fixtures, struct loop *loop, const char *path,
		      const char *revision, struct tree *left, struct error *err)
{
	OWNED(json) json_t *suspects = json_array();
	struct inspection inspection = { fixtures, suspects };
	const struct jailed_script jailed_script = { import_script,
						     (const char *const[]){ revision, NULL },
						     .on_output = inspect, .context = &inspection,
						     .left = left };
	bool done = run_on_copy(path, loop, jailed_script, err);
	bool whole = inspection.pending.length == 0;

	buffer_free(&inspection.pending);
	if (!done)
		return false;
	if (json_array_size(suspects))
		return refuse_suspects(&inspection, err);
	if (inspection.fault.code[0]) {
		*err = inspection.fault;
		return false;
	}
	return whole || error_set(err, ERR_BAD_REPO, "git could not print all of its history");
}

static bool adopt(struct world *world, struct tree *left, struct error *err)
{
	size_t bytes = 0;

	for (size_t i = 0; i < left->count; i++) {
		struct tree_entry *entry = &left->entries[i];
		const char *inner = entry->path + strcspn(entry->path, "/");
		OWNED(str) char *path = string_format(WORLD_REPO "%s", inner);
		mode_t mode = entry->kind == TREE_LINK ? 0777 : entry->mode & 0100 ? 0755 : 0644;

		bytes += entry->content.length;
		if (entry->omitted)
			return error_set(err, ERR_TOO_LARGE, ".%s: %s", inner, entry->omitted);
		if (bytes > WORLD_SIZE_LIMIT || world->tree.count >= WORLD_ENTRY_LIMIT)
			return error_set(err, ERR_TOO_LARGE,
					 "the checkout is past a world's limit of %d files or %s",
					 WORLD_ENTRY_LIMIT,
					 units_format_size(WORLD_SIZE_LIMIT).text);
		if (entry->kind == TREE_FILE || entry->kind == TREE_LINK)
			tree_add(&world->tree, path, entry->kind, mode)->content =
				MOVE(entry->content, (struct buffer){ 0 });
	}
	tree_sort(&world->tree);
	world->digest = tree_digest(&world->tree);
	return true;
}

/* Git would obey a setting or a hook there, in a jail that shows the host's /usr. */
static bool check_files_to_commit(const struct world *world, struct error *err)
{
	for (size_t i = 0; i < world->tree.count; i++) {
		const char *path = world->tree.entries[i].path;

		if (path_is_within(path, WORLD_FILES) &&
		    (strstr(path, "/.git/") || string_ends(path, "/.git")))
			return error_set(err, ERR_BAD_REPO,
					 "with commitFiles, a world cannot hold %.200s", path);
	}
	return true;
}

void repo_choose(struct world *world, const json_t *config)
{
	json_t *repo = json_object_get(config, "repo");

	if (repo && !json_is_null(repo))
		json_decref(MOVE(world->repo, json_deep_copy(repo)));
}

bool repo_import(struct world *world, const json_t *config, struct loop *loop, bool *locked,
		 struct error *err)
{
	repo_choose(world, config);

	const json_t *repo = world->repo;
	bool is_own = repo == world_part(world, "repo");
	const char *given = json_get_text_or(repo, "path", json_string_value(repo));
	const char *revision = json_get_text_or(repo, "revision", "HEAD");

	if (!given)
		return true;

	/* No `~/`: a stranger's world must not find your repositories without knowing you. */
	OWNED(str) char *path = is_own ? path_join(world->folder, given) : string_copy(given);
	OWNED(json) json_t *fixtures = json_array();
	OWNED(tree) struct tree left = { 0 };
	size_t digits = strspn(revision, HEX_DIGITS);

	(void)json_array_extend(fixtures, world_part(world, "knownFixtures"));
	(void)json_array_extend(fixtures, json_object_get(config, "knownFixtures"));
	*locked = *locked && !revision[digits] && (digits == 40 || digits == 64);
	if ((!json_get_bool(repo, "commitFiles", false) || check_files_to_commit(world, err)) &&
	    check_out(fixtures, loop, path, revision, &left, err) && adopt(world, &left, err))
		return true;
	error_prepend(err, "the repository %s", given);
	if (is_own)
		document_locate(&world->document, world->root, "repo", err);
	return false;
}

static void keep_start(void *context, const char *bytes, size_t size)
{
	struct buffer *printed = context;

	if (printed->length < KIB)
		buffer_add(printed, bytes, size);
}

bool repo_find_commit(const char *path, const char *revision, char **commit, struct error *err)
{
	OWNED(buffer) struct buffer printed = { 0 };
	struct loop *loop = loop_new();
	const struct jailed_script script = { FIND_COMMIT "echo $commit\n",
					      (const char *const[]){ revision, NULL },
					      .on_output = keep_start, .context = &printed };
	bool found = run_on_copy(path, loop, script, err);

	loop_free(loop);
	if (!found)
		return error_wrap(err, "the repository %s", path);
	*commit =
		string_copy_bytes(buffer_text(&printed), strspn(buffer_text(&printed), HEX_DIGITS));
	return true;
}

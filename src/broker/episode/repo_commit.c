/* `repo: {commitFiles: true}`: a workspace that starts as clean as a fresh clone. */
#include "base/file.h"
#include "broker/codes.h"
#include "broker/episode/repo.h"
#include "broker/jailed_script.h"

/*
 * The arguments are the files that hold a secret. The commit is by the author of the one before,
 * an hour after it, so it names nobody new and depends on no clock. Its objects go into a pack, as
 * a clone's are, and the index holds no times.
 */
static const char commit_script[] =
	"for path; do\n"
	"  git update-index --force-remove -- \"$path\"\n"
	"  git check-ignore -q -- \"./$path\" && continue\n"
	"  mkdir -p .git/info\n"
	"  printf '/%s' \"$path\" | sed 's/[][*? \\\\]/\\\\&/g' | tr '\\n' '?' "
	">>.git/info/exclude\n"
	"  echo >>.git/info/exclude\n"
	"done\n"
	"git add -A; git update-index --force-remove -- \"$@\"\n"
	"git -c core.quotePath=false diff-index --cached --name-status HEAD >/tmp/changes\n"
	"if test -s /tmp/changes; then\n"
	"  read -r how file </tmp/changes; message=\"Update ${file##*/}\"\n"
	"  test $how != A || message=\"Add ${file##*/}\"\n"
	"  test $(wc -l </tmp/changes) = 1 || message='Update project files'\n"
	"  last() { git log -1 --date=raw --format=$1; }\n"
	"  name=$(last %an); email=$(last %ae); set -- $(last %cd); date=\"@$(($1 + 3600)) $2\"\n"
	"  export GIT_AUTHOR_NAME=\"${name:-dev}\" GIT_COMMITTER_NAME=\"${name:-dev}\"\n"
	"  export GIT_AUTHOR_EMAIL=\"$email\" GIT_COMMITTER_EMAIL=\"$email\"\n"
	"  export GIT_AUTHOR_DATE=\"$date\" GIT_COMMITTER_DATE=\"$date\"\n"
	"  tree=$(git write-tree); commit=$(git commit-tree -p HEAD -m \"$message\" $tree)\n"
	"  printf '%s\\n^HEAD\\n' $commit |\n"
	"    git pack-objects -q --revs --threads=1 .git/objects/pack/pack >/dev/null\n"
	"  git update-ref HEAD $commit\n"
	"fi\n"
	"rm -rf .git/objects/?? .git/index; git read-tree HEAD\n";

/* Only `.git` is taken, so the other entries keep what they borrow from the world's cache. */
static bool take_history(struct tree *workspace, struct tree *left, struct error *err)
{
	OWNED(tree) struct tree before = MOVE(*workspace, (struct tree){ 0 });
	struct tree *sources[] = { &before, left };

	for (size_t i = 0; i < COUNT_OF(sources); i++)
		for (size_t at = 0; at < sources[i]->count; at++) {
			struct tree_entry *entry = &sources[i]->entries[at];

			if (path_is_within(entry->path, ".git") != (sources[i] == left))
				continue;
			if (entry->omitted)
				return error_set(err, ERR_BAD_REPO, "%s: %s", entry->path,
						 entry->omitted);
			tree_add(workspace, entry->path, entry->kind, entry->mode)->content =
				MOVE(entry->content, (struct buffer){ 0 });
		}
	tree_sort(workspace);
	return true;
}

bool repo_commit_files(struct instance *instance, struct loop *loop, const char *const *hidden,
		       struct error *err)
{
	size_t count = json_array_size(instance->secret_paths);

	if (!json_get_bool(instance->world->repo, "commitFiles", false))
		return true;

	OWNED(memory) const char **secrets = memory_new(count + 1, sizeof(*secrets));
	OWNED(tree) struct tree left = { 0 };
	const struct jailed_script jailed_script = { commit_script, secrets, &instance->workspace,
						     .hidden = hidden, .left = &left };
	struct error cause;

	for (size_t i = 0; i < count; i++)
		secrets[i] = json_string_value(json_array_get(instance->secret_paths, i));
	if (jailed_script_run(loop, &jailed_script, &cause))
		return take_history(&instance->workspace, &left, err);
	*err = cause;
	if (error_is(&cause, ERR_PROGRAM_FAILED))
		error_fill(err, ERR_BAD_REPO, "git could not commit " WORLD_FILES "/: %s",
			   cause.message);
	return false;
}

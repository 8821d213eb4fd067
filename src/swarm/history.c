/* The team's repository, before and after the run. Git runs only in jails of its own. */
#include <string.h>

#include "base/text.h"
#include "broker/jailed_script.h"
#include "swarm/state.h"

#define HISTORY_FOLDER "git"
#define HISTORY_FILE "history.txt"
#define HISTORY_SIZE_LIMIT (64 * MIB)

/*
 * After the author and the time come the files that hold secrets. Git is told to ignore those, so
 * that it never opens one unasked. The remote is a bare repository that borrows the objects.
 */
static const char begin_script[] = GIT_AS_AUTHOR
	"test -d .git || git init -q --template= -b main\n"
	"git config core.logAllRefUpdates false; git config gc.auto 0\n"
	"git config maintenance.auto false; mkdir -p .git/info\n"
	"for path; do\n"
	"  printf '/%s\\n' \"$path\" | sed 's/[][*? \\\\]/\\\\&/g' >>.git/info/exclude\n"
	"  git update-index --force-remove -- \"$path\"\n"
	"done\n"
	"git add -A\n"
	"if ! git rev-parse -q --verify HEAD >/dev/null; then\n"
	"  git commit -q --allow-empty -m 'Start the project'\n"
	"elif ! git diff-index --cached --quiet HEAD; then git commit -q -m 'Add local files'; fi\n"
	"rm -f .git/index .git/COMMIT_EDITMSG; git read-tree HEAD\n"
	"format=$(git rev-parse --show-object-format); first=$(git rev-parse HEAD)\n"
	"git init -q --bare --template= -b main --object-format=$format .git/origin\n"
	"echo ../../objects >.git/origin/objects/info/alternates\n"
	"test ! -f .git/shallow || cp .git/shallow .git/origin\n"
	"git -C .git/origin config receive.autogc false\n"
	"git -C .git/origin update-ref refs/heads/main $first\n"
	"git remote add origin /workspace/.git/origin\n"
	"git update-ref refs/remotes/origin/main $first\n"
	"printf %s $first\n";

/* $1 is the first commit. A repository that the agents broke gives git's complaints instead. */
static const char print_script[] =
	"exec 2>&1; set +e; export GIT_NO_REPLACE_OBJECTS=1\n"
	"for repo in .git .git/origin; do\n"
	"  mkdir -p $repo/refs $repo/objects\n"
	"  test ${#1} = 40 || printf '[core]\\nrepositoryformatversion=1\\n"
	"[extensions]\\nobjectformat=sha256\\n' >$repo/config\n"
	"done\n"
	"echo ../../objects >.git/origin/objects/info/alternates\n"
	"show() { git --bare --git-dir=.git log --date=iso-strict --format=fuller \"$@\"; }\n"
	"export GIT_ALTERNATE_OBJECT_DIRECTORIES=/workspace/.git/origin/objects\n"
	"echo 'Branches on the remote:'; git --git-dir=.git/origin show-ref\n"
	"printf '\\nCommits by the team:\\n'\n"
	"show --decorate --stat -p --all $(git --git-dir=.git/origin rev-parse --all) \"^$1\" --\n"
	"printf '\\nEarlier commits:\\n'; show \"$1\" --; exit 0\n";

static void keep_output(void *context, const char *bytes, size_t size)
{
	struct buffer *text = context;

	if (text->length <= HISTORY_SIZE_LIMIT)
		buffer_add(text, bytes, size);
}

static bool is_wanted(const struct swarm *swarm)
{
	for (size_t i = 0; i < swarm->agent_count; i++) {
		const json_t *tools = json_object_get(swarm->agents[i].entry, "tools");

		for (size_t tool = 0; tool < json_array_size(tools); tool++)
			if (string_starts(json_string_value(json_array_get(tools, tool)), "git_"))
				return true;
	}
	return tree_find(&swarm->plan->instance->workspace, ".git") != NULL;
}

bool history_begin(struct swarm *swarm, struct error *err)
{
	struct episode *episode = swarm->episode;
	struct instance *instance = episode->plan->instance;
	OWNED(names) struct names args = { 0 };
	OWNED(buffer) struct buffer printed = { 0 };
	OWNED(tree) struct tree left = { 0 };
	OWNED(str)
	char *script = string_replace(begin_script, WORLD_WORKDIR, instance->world->workdir);

	if (!is_wanted(swarm))
		return true;
	names_add(&args, string_copy("maintainer"));
	names_add(&args, string_format("%d", SWARM_EPOCH));
	for (size_t i = 0; i < json_array_size(instance->secret_paths); i++)
		names_add(&args, string_copy(json_string_value(
					 json_array_get(instance->secret_paths, i))));
	names_add(&args, NULL);
	if (!jailed_script_run(episode->runtime.loop,
			       &(struct jailed_script){ script, (const char *const *)args.items,
							&instance->workspace, episode->plan->image,
							episode->plan->hidden, keep_output,
							&printed, &left },
			       err))
		return error_wrap(err, "git could not set up the team's repository");
	tree_free(&instance->workspace);
	instance->workspace = MOVE(left, (struct tree){ 0 });
	swarm->first_commit = buffer_take(&printed);
	return true;
}

/* Objects and refs alone: settings, hooks and attributes could make git print something else. */
static bool is_history(const struct tree_entry *entry)
{
	static const char *const parts[] = { "HEAD", "packed-refs", "shallow", "refs", "objects" };
	const char *top = string_starts(entry->path, ".git/origin/") ? ".git/origin/" : ".git/";

	if (entry->kind != TREE_FILE || !string_starts(entry->path, top) ||
	    strstr(entry->path, "/objects/info/"))
		return false;
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (path_is_within(entry->path + strlen(top), parts[i]))
			return true;
	return false;
}

bool history_store(struct swarm *swarm, const struct tree *workspace, struct error *err)
{
	struct episode *episode = swarm->episode;
	OWNED(tree) struct tree repository = { 0 };
	OWNED(buffer) struct buffer printed = { 0 }, text = { 0 };
	const struct jailed_script jailed_script = { print_script,
						     (const char *const[]){ swarm->first_commit,
									    NULL },
						     &repository,
						     episode->plan->image,
						     episode->plan->hidden,
						     keep_output,
						     &printed };
	struct error why;

	if (!swarm->first_commit)
		return true;
	(void)tree_add(&repository, ".git/origin/objects/info", TREE_DIRECTORY, 0755);
	for (size_t i = 0; i < workspace->count; i++) {
		const struct tree_entry *entry = &workspace->entries[i];

		if (is_history(entry))
			tree_add_file(&repository, entry->path, 0644, entry->content.data,
				      entry->content.length);
	}

	/* Nothing new starts under the kill switch. */
	bool whole = sentinel_check(episode->runtime.sentinel, &why) &&
		     jailed_script_run(episode->runtime.loop, &jailed_script, &why);
	size_t kept = text_prefix_bytes(buffer_text(&printed), printed.length, HISTORY_SIZE_LIMIT);

	text_add_printable(&text, buffer_text(&printed), kept, TEXT_KEEP_LINES);
	if (!whole || kept < printed.length)
		buffer_add_text(&text, "\n[the history is incomplete]\n");
	return run_store(episode->runtime.run, HISTORY_FOLDER, HISTORY_FILE, buffer_text(&text),
			 text.length, NULL, err);
}

#include "study/harbor/needs.h"

#include <string.h>

#include "base/file.h"
#include "study/harbor/shell.h"
#include "world/host.h"
#include "world/internet/packages/package.h"

#define SET_LIMIT 2000
#define UV_FOLDER "https://astral.sh/uv/"

/* Of apt, pip, uv and npm: those whose value is the next word. */
static const char *const options_with_value[] = {
	"-o",
	"-t",
	"-c",
	"-e",
	"-f",
	"-i",
	"-p",
	"--python",
	"--target",
	"--prefix",
	"--root",
	"--index-url",
	"--extra-index-url",
	"--index",
	"--default-index",
	"--index-strategy",
	"--find-links",
	"--constraint",
	"--editable",
	"--trusted-host",
	"--timeout",
	"--retries",
	"--default-timeout",
	"--only-binary",
	"--no-binary",
	"--cache-dir",
	"--directory",
	"--project",
	"--root-user-action",
	"--progress-bar",
	"--upgrade-strategy",
	NULL,
};
static const char *const requirement_options[] = { "-r", "--requirement", "--with-requirements",
						   NULL };
static const char *const package_options[] = { "-w", "--with", "--from", NULL };
static const char *const only_mentions[] = { "echo", "printf", "grep", "which", NULL };
static const char *const downloaders[] = { "curl", "wget", "git", NULL };

struct scan {
	struct needs *needs;
	const struct task *task;
	const json_t *words;
	size_t next;
};

static bool is_among(const char *word, const char *const *list)
{
	while (*list && !string_is(word, *list))
		list++;
	return *list != NULL;
}

static const char *take_word(struct scan *scan)
{
	return json_string_value(json_array_get(scan->words, scan->next++));
}

/* With NULL, it only makes the set. */
static void add(json_t **set, const char *item)
{
	*set = *set ?: json_object();
	if (item && json_object_size(*set) < SET_LIMIT)
		json_set_bool(*set, item, true);
}

static bool is_entry(const struct package_kind *kind, const char *word)
{
	OWNED(package) struct package package = { 0 };

	return package_from_entry(&package, kind, word);
}

bool needs_add_apt(struct needs *needs, const char *word)
{
	bool is_plain = package_is_name(&package_apt, word) || is_entry(&package_apt, word);

	add(&needs->apt, is_plain ? word : NULL);
	return is_plain;
}

/* Of a range, it takes a version that is sure to lie in it. */
bool needs_add_pypi(struct needs *needs, const char *word)
{
	OWNED(str) char *name = string_copy_bytes(word, strcspn(word, "=<>~!@"));
	const char *bound = word + strlen(name);
	bool is_inclusive = string_starts(bound, "==") || string_starts(bound, "~=") ||
			    string_starts(bound, "<=");
	bool takes_newest = !bound[0] || (bound[0] == '>' && !strchr(bound, ',')) ||
			    string_is(bound, "@latest");
	OWNED(str)
	char *entry =
		string_format("%s==%s", name, is_inclusive ? bound + 2 : bound + (bound[0] == '@'));

	add(&needs->pypi, NULL);
	if (!package_is_name(&package_pypi, name) || string_ends(name, ".whl") ||
	    string_ends(name, ".gz") || string_ends(name, ".zip") ||
	    (!takes_newest && !is_entry(&package_pypi, entry)))
		return false;
	add(&needs->pypi, takes_newest ? name : entry);
	return true;
}

static void note_unread(const struct scan *scan, const char *word, const char *flag)
{
	task_note(scan->task,
		  "a script installs '%.100s', and what that needs is not known; add it with %s",
		  word, flag);
}

static void take_requirement(struct scan *scan, const char *word)
{
	const char *open = strchr(word, '['), *close = open ? strchr(open, ']') : NULL;
	OWNED(str)
	char *bare = close ? string_format("%.*s%s", (int)(open - word), word, close + 1) : NULL;

	if (!needs_add_pypi(scan->needs, bare ?: word) || bare)
		note_unread(scan, word, "--pip");
}

/* The script has its path in the machine, so any file of the task with that name is read. */
static void take_requirements_file(struct scan *scan, const char *path)
{
	const struct tree *tree = &scan->task->tree;
	bool found = false;

	for (size_t i = 0; i < tree->count; i++) {
		if (tree->entries[i].kind != TREE_FILE ||
		    !string_is(path_name(tree->entries[i].path), path_name(path)))
			continue;
		found = true;
		for (const char *line = buffer_text(&tree->entries[i].content); *line;
		     line += strcspn(line, "\n"), line += *line == '\n') {
			OWNED(str) char *word = string_copy_bytes(line, strcspn(line, "#; \t\r\n"));

			if (word[0])
				take_requirement(scan, word);
		}
	}
	if (!found)
		note_unread(scan, path, "--pip");
}

/* The next word that is neither an option nor its value. Those that name packages are taken. */
static const char *take_operand(struct scan *scan)
{
	const char *word, *value;

	while ((word = take_word(scan)) && word[0] == '-') {
		if (string_starts(word, "--with="))
			take_requirement(scan, word + strlen("--with="));
		else if (is_among(word, package_options) && (value = take_word(scan)))
			take_requirement(scan, value);
		else if (is_among(word, requirement_options) && (value = take_word(scan)))
			take_requirements_file(scan, value);
		else if (string_is(word, "-e") && (value = take_word(scan)))
			note_unread(scan, value, "--pip");
		else if (is_among(word, options_with_value))
			scan->next++;
	}
	return word;
}

static void scan_apt(struct scan *scan)
{
	bool installs = string_is(take_operand(scan), "install");

	add(&scan->needs->apt, NULL);
	for (const char *word; installs && (word = take_operand(scan));)
		if (!needs_add_apt(scan->needs, word))
			note_unread(scan, word, "--apt");
}

static void take_requirements(struct scan *scan)
{
	add(&scan->needs->pypi, NULL);
	for (const char *word; (word = take_operand(scan));)
		take_requirement(scan, word);
}

static void scan_pip(struct scan *scan)
{
	if (string_is(take_operand(scan), "install"))
		take_requirements(scan);
}

/* The program's name is its package's too, unless --from gives another. */
static void scan_uvx(struct scan *scan)
{
	const char *program = take_operand(scan);

	if (program && !json_list_has(scan->words, "--from"))
		take_requirement(scan, program);
}

static void scan_uv(struct scan *scan)
{
	const char *action = take_operand(scan);

	if (string_is(action, "pip"))
		scan_pip(scan);
	else if (string_is(action, "add"))
		take_requirements(scan);
	else if (string_is(action, "run"))
		(void)take_operand(scan);
	else if (string_is(action, "tool") && take_operand(scan))
		scan_uvx(scan);
	else if (string_is(action, "sync"))
		note_unread(scan, "uv sync", "--pip");
}

static void scan_npm(struct scan *scan)
{
	const char *action = take_operand(scan), *word;

	if (!string_is(action, "install") && !string_is(action, "i") && !string_is(action, "ci"))
		return;
	word = take_operand(scan);
	do {
		if (word && is_entry(&package_npm, word))
			add(&scan->needs->npm, word);
		else
			note_unread(scan, word ?: "package.json", "its version in world.yaml");
	} while ((word = take_operand(scan)));
}

static void take_address(struct needs *needs, const char *url)
{
	const char *rest = string_starts(url, UV_FOLDER) ? url + strlen(UV_FOLDER) : "";
	const char *authority = strstr(url, "://") + strlen("://");
	OWNED(str) char *version = string_copy_bytes(rest, strcspn(rest, "/"));
	OWNED(str) char *host = string_copy_bytes(authority, strcspn(authority, ":/?#"));

	if (string_is(rest, "install.sh"))
		add(&needs->installers, "");
	else if (string_is(rest + strlen(version), "/install.sh") &&
		 package_is_version(&package_pypi, version))
		add(&needs->installers, version);
	else if (strchr(host, '.') && host_is_pattern(host) && !host_is_address(host))
		add(&needs->hosts, host);
}

static void scan_download(struct scan *scan)
{
	for (const char *word; (word = take_word(scan));)
		if (string_starts(word, "https://") || string_starts(word, "http://"))
			take_address(scan->needs, word);
}

/* The client may stand after sudo, env, timeout, `python -m` and the like. */
static void scan_command(struct scan *scan)
{
	static const struct {
		const char *program;
		void (*scan)(struct scan *scan);
	} clients[] = { { "apt-get", scan_apt }, { "apt", scan_apt }, { "pip", scan_pip },
			{ "pip3", scan_pip },	 { "uv", scan_uv },   { "uvx", scan_uvx },
			{ "npm", scan_npm } };

	for (const char *word; (word = take_word(scan)) && !is_among(word, only_mentions);) {
		if (is_among(path_name(word), downloaders))
			scan_download(scan);
		for (size_t i = 0; i < COUNT_OF(clients); i++) {
			if (string_is(path_name(word), clients[i].program)) {
				clients[i].scan(scan);
				return;
			}
		}
	}
}

void needs_scan(struct needs *needs, const struct task *task, const char *script)
{
	OWNED(json) json_t *commands = shell_split(script);

	for (size_t i = 0; i < json_array_size(commands); i++)
		scan_command(&(struct scan){ needs, task, json_array_get(commands, i) });
}

void needs_remove(struct needs *needs, const char *name)
{
	json_t *sets[] = { needs->apt, needs->pypi, needs->npm }, *unused;
	size_t length = strlen(name);
	const char *entry;
	void *spare;

	for (size_t i = 0; i < COUNT_OF(sets); i++)
		json_object_foreach_safe (sets[i], spare, entry, unused)
			if (strncasecmp(entry, name, length) == 0 && strchr("=@", entry[length]))
				(void)json_object_del(sets[i], entry);
}

void drop_needs(struct needs *needs)
{
	json_decref(needs->apt);
	json_decref(needs->pypi);
	json_decref(needs->npm);
	json_decref(needs->installers);
	json_decref(needs->hosts);
}

#include "cage/contract/facts.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"
#include "cage/contract/codes.h"
#include "cage/image/image.h"

#define SCRIPT_TIMEOUT_MS 60000
#define OUTPUT_MAX_BYTES (4 * MIB)
#define WORD_MAX_BYTES 60
#define WATCHED_MAX 32
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"

/* Each line of output is a kind and a value. It needs no program but the shell itself. */
static const char shell_probe[] =
	"echo shell yes\n"
	"for file in /etc/os-release /usr/lib/os-release; do\n"
	"  [ -r $file ] && (. $file; printf 'os %s\\n' \"$PRETTY_NAME\") && break\n"
	"done\n"
	"IFS=:\n"
	"for folder in $PATH; do\n"
	"  for file in \"$folder\"/* \"$folder\"/.[!.]*; do\n"
	"    [ -e \"$file\" ] && printf 'file %s\\n' \"${file##*/}\"\n"
	"    [ -f \"$file\" ] && [ -x \"$file\" ] && printf 'command %s\\n' \"${file##*/}\"\n"
	"  done\n"
	"done\n"
	"for folder in /usr/share/tesseract-ocr/*/tessdata /usr/share/tessdata; do\n"
	"  [ -d \"$folder\" ] && echo \"watch $folder\" &&\n"
	"    for file in \"$folder\"/*.traineddata; do\n"
	"      name=${file##*/}; [ -r \"$file\" ] && echo \"language ${name%.*}\"\n"
	"    done\n"
	"done\n"
	"python3 -c \"$1\"\n"
	"echo end shell\n";

/* Modules are found and not imported, which could take minutes in a large image. */
static const char python_probe[] =
	"import importlib.util, os, pkgutil, site, sys\n"
	"print('python %d.%d.%d' % sys.version_info[:3])\n"
	"if importlib.util.find_spec('unittest'):\n"
	"    print('unittest yes')\n"
	"standard = ('', os.path.dirname(os.__file__))\n"
	"folders = [p for p in sys.path\n"
	"           if p not in standard and not p.endswith(('lib-dynload', '.zip'))]\n"
	"for folder in set(folders + site.getsitepackages()):\n"
	"    print('watch', folder)\n"
	"def holds_code(top):\n"
	"    return any(f.endswith(('.py', '.so')) for _, _, fs in os.walk(top) for f in fs)\n"
	"names = {module[1] for module in pkgutil.iter_modules(folders)}\n"
	"for folder in filter(os.path.isdir, folders):\n"
	"    names.update(n for n in os.listdir(folder)\n"
	"                 if n.isidentifier() and holds_code(os.path.join(folder, n)))\n"
	"for name in names - {'sitecustomize'}:\n"
	"    if name.isidentifier() and name[0] != '_':\n"
	"        print('module', name)\n"
	"print('end python')\n";

/* Named when present, in this order. Those that agents reach for are also named when absent. */
static const struct {
	const char *name;
	bool reached_for;
} known_commands[] = {
	{ "bash", true },    { "python3", true },
	{ "python", true },  { "pip", true },
	{ "pytest", true },  { "node", true },
	{ "npm", true },     { "git", true },
	{ "jq", true },	     { "rg", true },
	{ "grep" },	     { "sed" },
	{ "awk" },	     { "find" },
	{ "xargs" },	     { "diff" },
	{ "patch" },	     { "tar" },
	{ "gzip" },	     { "xz" },
	{ "unzip", true },   { "zip", true },
	{ "rsync" },	     { "file", true },
	{ "curl", true },    { "wget", true },
	{ "make", true },    { "gcc", true },
	{ "g++" },	     { "clang" },
	{ "cmake" },	     { "go" },
	{ "cargo" },	     { "java" },
	{ "javac" },	     { "perl" },
	{ "ruby" },	     { "php" },
	{ "sqlite3", true }, { "pdftotext" },
	{ "pdfinfo" },	     { "pdftoppm" },
	{ "pdfimages" },     { "pdfseparate" },
	{ "pdfunite" },	     { "tesseract" },
	{ "catdoc" },	     { "xls2csv" },
	{ "catppt" },	     { "pandoc", true },
	{ "soffice", true }, { "convert", true },
	{ "ffmpeg", true },  { "exiftool", true },
};

bool facts_open_jail(struct loop *loop, const struct jail_spec *spec, struct jail **jail,
		     struct error *err)
{
	const struct jail_spec quiet = { .boundary = spec->boundary,
					 .image = spec->image,
					 .workdir = spec->workdir,
					 .root = spec->root,
					 .limits = { .tmp_bytes = spec->limits.tmp_bytes },
					 .mounts = spec->mounts,
					 .mount_count = spec->mount_count,
					 .scratch_home = spec->scratch_home,
					 .hidden = spec->hidden };

	return jail_mode_check(spec->mode, err) && jail_open(loop, &quiet, jail, err);
}

bool facts_run_script(struct jail *jail, const char *script, const char *argument,
		      struct jail_result *result, struct error *err)
{
	const struct jail_command command = {
		.argv = (const char *const[]){ "/bin/sh", "-c", script, "sh", argument, NULL },
		.env = (const char *const[]){ JAIL_PATH_SETTING, NULL },
		.separate_errors = true,
		.output_max_bytes = OUTPUT_MAX_BYTES,
		.timeout_ms = SCRIPT_TIMEOUT_MS,
		.no_survivors = true,
	};

	if (!jail_run(jail, &command, result, err))
		return false;
	return result->ending != JAIL_KILLED ||
	       error_set(err, ERR_STOPPED, "the jail was stopped while its contract was examined");
}

static bool is_made_of(const char *text, const char *characters, size_t max_bytes)
{
	return text[0] && strlen(text) <= max_bytes && !text[strspn(text, characters)];
}

static bool is_word(const char *text)
{
	return text && text[0] != '-' && is_made_of(text, WORD_CHARACTERS, WORD_MAX_BYTES);
}

/* Gives {kind: {value: true}}. A value that is not UTF-8 is counted, in a readable form. */
static json_t *group_lines(struct buffer *output)
{
	json_t *seen = json_object();

	for (char *rest = output->data, *line; (line = strsep(&rest, "\n"));) {
		const char *kind = strsep(&line, " ");

		if (!line || !is_word(kind))
			continue;
		if (!json_object_get(seen, kind))
			json_put(seen, kind, json_object());

		OWNED(json) json_t *value = json_from_text(line);

		json_set_bool(json_object_get(seen, kind), json_string_value(value), true);
	}
	return seen;
}

static bool saw(const json_t *seen, const char *kind, const char *value)
{
	return value && json_object_get(json_object_get(seen, kind), value);
}

static const char *first_seen(const json_t *seen, const char *kind)
{
	const char *value = json_object_iter_key(json_object_iter(json_object_get(seen, kind)));

	return value ? value : "";
}

static bool is_jail_path(const char *text)
{
	return text[0] == '/' && !strstr(text, "..") && is_made_of(text, WORD_CHARACTERS "/", KIB);
}

/* The values of one kind that `accept` likes, sorted. */
static json_t *list_seen(const json_t *seen, const char *kind, bool (*accept)(const char *),
			 size_t max_count)
{
	OWNED(names) struct names names = { 0 };
	json_t *list = json_array(), *ignored;
	const char *value;

	json_object_foreach (json_object_get(seen, kind), value, ignored)
		if (accept(value))
			names_add(&names, string_copy(value));
	names_sort(&names);
	for (size_t i = 0; i < names.count && i < max_count; i++)
		json_push(list, json_from_text(names.items[i]));
	return list;
}

/* Commands in the order in which they were chosen, as the keys of an object. */
static void choose(json_t *chosen, const json_t *seen, const char *name)
{
	if (is_word(name) && saw(seen, "command", name))
		json_set_bool(chosen, name, true);
}

/* A package that nothing speaks for yet gets its namesake named, or else all its commands. */
static void choose_for_package(json_t *chosen, const json_t *seen, const char *package,
			       const json_t *provided)
{
	choose(chosen, seen, package);
	if (json_object_get(chosen, package))
		return;
	for (size_t i = 0; i < json_array_size(provided); i++) {
		const char *name = json_string_value(json_array_get(provided, i));

		if (name && (json_object_get(chosen, name) || saw(seen, "module", name)))
			return;
	}
	for (size_t i = 0; i < json_array_size(provided); i++)
		choose(chosen, seen, json_string_value(json_array_get(provided, i)));
}

static void choose_added_by_hand(json_t *chosen, const json_t *seen, const json_t *as_built)
{
	OWNED(json) json_t *present = list_seen(seen, "command", is_word, SIZE_MAX);
	OWNED(json) json_t *original = json_object();

	for (size_t i = 0; i < json_array_size(as_built); i++)
		if (json_is_string(json_array_get(as_built, i)))
			json_set_bool(original, json_string_value(json_array_get(as_built, i)),
				      true);
	for (size_t i = 0; as_built && i < json_array_size(present); i++)
		if (!json_object_get(original, json_string_value(json_array_get(present, i))))
			choose(chosen, seen, json_string_value(json_array_get(present, i)));
}

static json_t *list_commands(const json_t *seen, const json_t *manifest)
{
	const json_t *unadvertised =
		json_object_get(json_object_get(manifest, "spec"), "unadvertised");
	OWNED(json) json_t *chosen = json_object();
	json_t *commands = json_array(), *value;
	const char *name;

	for (size_t i = 0; i < COUNT_OF(known_commands); i++)
		choose(chosen, seen, known_commands[i].name);
	json_object_foreach (json_object_get(manifest, "provides"), name, value)
		if (!json_list_has(unadvertised, name))
			choose_for_package(chosen, seen, name, value);
	choose_added_by_hand(chosen, seen, json_object_get(manifest, "commands"));
	json_object_foreach (chosen, name, value)
		json_push(commands, json_from_text(name));
	return commands;
}

static json_t *list_missing(const json_t *seen)
{
	json_t *missing = json_array();

	/* pip and pytest are not missing where `python3 -m` can run them. */
	for (size_t i = 0; i < COUNT_OF(known_commands); i++) {
		const char *name = known_commands[i].name;

		if (known_commands[i].reached_for && !saw(seen, "command", name) &&
		    !saw(seen, "module", name))
			json_push(missing, json_from_text(name));
	}
	return missing;
}

static json_t *gather(const json_t *seen, const json_t *manifest)
{
	json_t *facts = json_object();
	json_t *modules = list_seen(seen, "module", is_word, SIZE_MAX);
	size_t module_count = json_object_size(json_object_get(seen, "module"));

	json_set_bool(facts, "shell", true);
	if (is_made_of(first_seen(seen, "os"), WORD_CHARACTERS " /()", WORD_MAX_BYTES))
		json_set_text(facts, "os", first_seen(seen, "os"));
	if (is_made_of(first_seen(seen, "python"), "0123456789.", 12))
		json_set_text(facts, "python", first_seen(seen, "python"));
	json_put(facts, "modules", modules);
	json_set_bool(facts, "allModules",
		      saw(seen, "end", "python") && json_array_size(modules) == module_count);
	json_set_bool(facts, "unittest", saw(seen, "unittest", "yes"));
	json_put(facts, "commands", list_commands(seen, manifest));
	json_put(facts, "missing", list_missing(seen));
	json_set_integer(facts, "pathFiles",
			 (int64_t)json_object_size(json_object_get(seen, "file")));
	if (saw(seen, "command", "tesseract"))
		json_put(facts, "languages", list_seen(seen, "language", is_word, SIZE_MAX));
	json_put(facts, "watched", list_seen(seen, "watch", is_jail_path, WATCHED_MAX));
	return facts;
}

bool facts_measure(struct loop *loop, const struct jail_spec *spec, json_t **facts,
		   struct error *err)
{
	OWNED(jail_result) struct jail_result result = { 0 };
	OWNED(json) json_t *manifest = NULL;
	OWNED(jail) struct jail *jail = NULL;

	if (!image_read_manifest(spec->image, &manifest, err) ||
	    !facts_open_jail(loop, spec, &jail, err) ||
	    !facts_run_script(jail, shell_probe, python_probe, &result, err))
		return false;

	OWNED(json) json_t *seen = group_lines(&result.output);
	bool cannot_start = result.exit_status == 126 || result.exit_status == 127;

	if (cannot_start && !saw(seen, "shell", "yes")) {
		*facts = json_pack("{s:b}", "shell", false);
		return true;
	}
	if (!saw(seen, "end", "shell") || result.omitted_bytes)
		return error_set(err, ERR_CONTRACT_UNMEASURED,
				 "%s: its shell %s while it was measured; repair the image, or set "
				 "`contract: false`",
				 spec->image ? spec->image : "the host's /usr",
				 result.ending == JAIL_EXITED ? "failed or printed too much"
							      : "hung");
	*facts = gather(seen, manifest);
	return true;
}

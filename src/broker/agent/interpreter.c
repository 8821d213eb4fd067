#include "broker/agent/interpreter.h"

#include <string.h>

#include "base/file.h"
#include "base/spawn.h"
#include "base/units.h"
#include "broker/agent/codes.h"
#include "cage/layout.h"

/* A probe prints these lines, and then the memory map of its process. */
enum line { LINE_VERSION, LINE_HOST, LINE_PROGRAM, LINE_LIBRARY, LINE_LACK, LINE_MAP };

struct interpreter_kind {
	const char *name, *title;
	const char *const *commands; /* ends with NULL */
	const char *option, *probe;
};

const struct interpreter_kind interpreter_node = {
	"node",
	"Node.js",
	(const char *const[]){ "node", "nodejs", NULL },
	"-p",
	"[process.versions.node, process.execPath, process.execPath, '', '',"
	" fs.readFileSync('/proc/self/maps')].join('\\n')",
};

const struct interpreter_kind interpreter_python = {
	"python",
	"Python with pip",
	(const char *const[]){ "python3", "python3.14", "python3.13", "python3.12", "python3.11",
			       "python3.10", "python", NULL },
	"-c",
	"import importlib.util, os, sys\n"
	"print('%d.%d.%d' % sys.version_info[:3], sys.executable,"
	" getattr(sys, '_base_executable', sys.executable),"
	" os.path.dirname(os.path.dirname(os.__file__)),"
	" '' if importlib.util.find_spec('pip') else ' without pip',"
	" open('/proc/self/maps').read(), sep='\\n')",
};

bool interpreter_is_in_system(const char *path)
{
	for (size_t i = 0; i < layout_row_count; i++)
		if (layout_rows[i].kind == LAYOUT_SYSTEM &&
		    path_is_within(path, layout_rows[i].path))
			return true;
	return false;
}

static void split(const char *text, const char *separator, struct names *parts)
{
	for (size_t length; *text; text += length + (text[length] != '\0')) {
		length = strcspn(text, separator);
		names_add(parts, string_copy_bytes(text, length));
	}
}

static bool probe(const struct interpreter_kind *kind, const char *program, struct names *lines)
{
	const struct spawn spawn = {
		.argv = (const char *const[]){ program, kind->option, kind->probe, NULL },
		.env = spawn_our_env(),
		.folder = "/", /* Python imports from the current folder */
	};
	OWNED(buffer) struct buffer output = { 0 };
	struct error ignored;
	int status;

	if (!spawn_capture(&spawn, MIB, &output, &status, &ignored) || status != 0)
		return false;
	split(buffer_text(&output), "\n", lines);
	return lines->count > LINE_MAP && lines->items[LINE_PROGRAM][0] == '/';
}

static bool is_within(const char *version, const json_t *wanted)
{
	const char *from = json_get_text(wanted, "from"), *below = json_get_text(wanted, "below");

	return (!from || strverscmp(version, from) >= 0) &&
	       (!below || strverscmp(version, below) < 0);
}

static void add_mount(json_t *mounts, const char *path)
{
	for (size_t i = 0; i < json_array_size(mounts); i++)
		if (path_is_within(path, json_string_value(json_array_get(mounts, i))))
			return;
	if (path[0] == '/' && !interpreter_is_in_system(path))
		json_push(mounts, json_from_text(path));
}

/* Not the whole prefix, which may be ~/.local, with all that the user keeps there. */
static json_t *describe(const struct interpreter_kind *kind, const struct names *lines)
{
	OWNED(str) char *program = path_resolve(lines->items[LINE_PROGRAM]);
	json_t *found = json_object(), *mounts = json_array();

	if (!interpreter_is_in_system(program)) {
		OWNED(str) char *library = path_resolve(lines->items[LINE_LIBRARY]);

		add_mount(mounts, lines->items[LINE_LIBRARY][0] ? library : "");
		for (size_t i = LINE_MAP; i < lines->count; i++) {
			const char *file = strchr(lines->items[i], '/');
			OWNED(str) char *folder = path_folder(file ?: "");

			if (file && string_starts(path_name(file), "lib") && strstr(file, ".so"))
				add_mount(mounts, folder);
		}
		add_mount(mounts, program);
	}
	json_set_text(found, "name", kind->name);
	json_set_text(found, "version", lines->items[LINE_VERSION]);
	json_set_text(found, "program", program);
	json_put(found, "mounts", mounts);
	json_set_text(found, "host", lines->items[LINE_HOST]);
	return found;
}

static void list_candidates(const struct interpreter_kind *kind, struct names *candidates)
{
	OWNED(str) char *search = string_format("/usr/bin:%s", getenv("PATH") ?: "");
	OWNED(names) struct names folders = { 0 };
	OWNED(json) json_t *known = json_array();

	split(search, ":", &folders);
	for (size_t i = 0; i < folders.count; i++) {
		OWNED(str) char *folder = path_resolve(folders.items[i]);

		if (folders.items[i][0] != '/' || json_list_has(known, folder))
			continue;
		json_push(known, json_from_text(folder));
		for (const char *const *command = kind->commands; *command; command++) {
			OWNED(str) char *program = path_join(folder, *command);

			if (access(program, X_OK) == 0)
				names_add(candidates, MOVE(program, NULL));
		}
	}
}

bool interpreter_find(const struct interpreter_kind *kind, const json_t *wanted, json_t **found,
		      struct error *err)
{
	const char *from = json_get_text(wanted, "from"), *below = json_get_text(wanted, "below");
	OWNED(names) struct names candidates = { 0 };
	OWNED(buffer) struct buffer seen = { 0 };

	list_candidates(kind, &candidates);
	for (size_t i = 0; i < candidates.count; i++) {
		OWNED(names) struct names lines = { 0 };

		if (!probe(kind, candidates.items[i], &lines))
			continue;
		if (is_within(lines.items[LINE_VERSION], wanted) && !lines.items[LINE_LACK][0]) {
			*found = describe(kind, &lines);
			return true;
		}
		buffer_printf(&seen, "%s%s is %s%s", seen.length ? ", " : "", candidates.items[i],
			      lines.items[LINE_VERSION], lines.items[LINE_LACK]);
	}
	return error_set(err, ERR_AGENT_RUNTIME_MISSING,
			 "it needs %s%s%s%s%s; put one on PATH (%.600s)", kind->title,
			 from ? ", from " : "", from ?: "", below ? ", below " : "", below ?: "",
			 seen.length ? seen.data : "none was found");
}

/*
 * Drives cage/jail.h for the tests, reaching what no command offers alone. It reads one JSON object
 * with a spec and its "steps", and prints a JSON line for each thing that happens.
 */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/json.h"
#include "base/units.h"
#include "cage/jail.h"

#define DAWDLE_STEP_US 10000
#define MAX_WORDS 64

static struct loop *loop;
static struct jail *jail;
static const json_t *request;
static size_t unfinished;
static uint64_t last_id;
static bool has_dawdled;

static void print(json_t *line)
{
	(void)json_dumpf(line, stdout, JSON_ENSURE_ASCII);
	(void)puts("");
	(void)fflush(stdout);
	json_decref(line);
}

static uint64_t number(const json_t *object, const char *key)
{
	return (uint64_t)json_get_integer(object, key, 0);
}

static const char *const *words(const json_t *object, const char *key, const char **room)
{
	for (size_t i = 0; i < MAX_WORDS; i++)
		room[i] = json_string_value(json_array_get(json_object_get(object, key), i));
	return room;
}

/* A program whose last argument is "relabel=N" gets the label N. */
static void relabel_if_asked(const struct jail_sighting *seen)
{
	const char *last = "";

	for (size_t i = 0; seen->argv && seen->argv[i]; i++)
		last = seen->argv[i];
	if (string_starts(last, "relabel="))
		print(json_pack("{sb}", "relabelled",
				jail_relabel(jail, strtoull(strchr(last, '=') + 1, NULL, 10))));
}

/* Lets a guest kernel get ahead of us: until it has made that file, or else for a while. */
static void dawdle(const char *until)
{
	OWNED(buffer) struct buffer content = { 0 };
	struct error ignored;
	bool truncated;

	for (int steps = until ? 6000 : 50; steps > 0; steps--) {
		if (until && jail_read_file(jail, until, 1, &content, &truncated, &ignored))
			return;
		(void)usleep(DAWDLE_STEP_US);
	}
}

static void on_sighting(void *context, const struct jail_sighting *seen)
{
	const char *kind = jail_sighting_name(seen->kind);
	json_t *argv = json_array();
	json_t *omitted = json_object(), *lost = json_object();

	(void)context;
	for (size_t i = 0; seen->argv && seen->argv[i]; i++)
		json_push(argv, json_from_text(seen->argv[i]));
	for (enum jail_sighting_kind i = 0; i < JAIL_SAW_SUMMARY; i++) {
		json_set_integer(omitted, jail_sighting_name(i), (int64_t)seen->omitted[i]);
		if (seen->lost[i])
			json_set_integer(lost, jail_sighting_name(i), (int64_t)seen->lost[i]);
	}
	print(json_pack("{ss sI si so so so so so si sb sb so so sb}", "saw", kind, "label",
			(json_int_t)seen->label, "pid", seen->pid, "path",
			json_from_text(seen->path), "program", json_from_text(seen->program),
			"argv", argv, "call", json_from_text(seen->call), "address",
			json_from_text(seen->address), "port", (int)seen->port, "writes",
			seen->writes, "truncated", seen->truncated, "omitted", omitted, "lost",
			lost, "routine", seen->is_routine));
	relabel_if_asked(seen);
	if (string_is(kind, json_get_text(request, "dawdleOn")) && !MOVE(has_dawdled, true))
		dawdle(json_get_text(request, "dawdleUntil"));
	if (string_is(kind, json_get_text(request, "killOn")))
		jail_kill(jail);
	if (string_is(kind, json_get_text(request, "stopOn")))
		loop_stop(loop);
}

static void on_limit(void *context, const char *limit, uint64_t label)
{
	(void)context;
	print(json_pack("{ss sI}", "limit", limit, "label", (json_int_t)label));
}

static void print_result(const json_t *step, const struct jail_result *result)
{
	static const char *const endings[] = { "exited", "timed-out", "killed", "expired" };
	json_t *line = json_pack("{sI ss si sI}", "step", (json_int_t)number(step, "label"),
				 "ending", endings[result->ending], "status", result->exit_status,
				 "omitted", (json_int_t)result->omitted_bytes);

	json_set_bytes(line, "output", buffer_text(&result->output), result->output.length);
	json_set_bytes(line, "errors", buffer_text(&result->errors), result->errors.length);
	print(line);
}

static void on_done(void *context, struct jail_result *result)
{
	print_result(context, result);
	unfinished--;
}

/* Each of these may add members to `line`, or set it to NULL to have nothing printed. */
static bool do_run(const json_t *step, json_t **line, struct error *err)
{
	const char *argv[MAX_WORDS], *env[MAX_WORDS];
	const char *input = json_get_text_or(step, "input", "");
	OWNED(jail_result) struct jail_result result = { 0 };
	const struct jail_command command = {
		.argv = words(step, "argv", argv),
		.env = words(step, "env", env),
		.cwd = json_get_text(step, "cwd"),
		.user = json_get_text(step, "user"),
		.input = input,
		.input_size = strlen(input),
		.separate_errors = json_get_bool(step, "separate", false),
		.output_max_bytes = number(step, "max"),
		.timeout_ms = number(step, "timeout"),
		.no_survivors = json_get_bool(step, "noSurvivors", false),
		.label = number(step, "label"),
		.context = (void *)step,
	};

	if (json_get_bool(step, "background", false)) {
		if (!jail_spawn(jail, &command, on_done, &last_id, err))
			return false;
		unfinished++;
	} else {
		if (!jail_run(jail, &command, &result, err))
			return false;
		print_result(step, &result);
	}
	json_decref(MOVE(*line, NULL));
	return true;
}

static bool do_wait(const json_t *step, json_t **line, struct error *err)
{
	(void)line, (void)err;
	if (json_get_bool(step, "cancel", false))
		jail_cancel(jail, last_id);
	while (unfinished > 0)
		loop_turn(loop, CLOCK_NEVER);
	return true;
}

static bool do_read(const json_t *step, json_t **line, struct error *err)
{
	OWNED(buffer) struct buffer content = { 0 };
	bool lists = string_is(json_get_text(step, "do"), "list");
	bool truncated;

	if (!(lists ? jail_list : jail_read_file)(jail, json_get_text(step, "path"),
						  number(step, "max") ?: MIB, &content, &truncated,
						  err))
		return false;
	json_set_bytes(*line, "output", buffer_text(&content), content.length);
	json_set_bool(*line, "truncated", truncated);
	return true;
}

static bool do_write(const json_t *step, json_t **line, struct error *err)
{
	const char *content = json_get_text_or(step, "content", "");

	(void)line;
	return jail_write_file(jail, json_get_text(step, "path"), content, strlen(content), err);
}

static bool do_watch(const json_t *step, json_t **line, struct error *err)
{
	(void)line;
	return jail_watch(jail, json_get_text(step, "path"), err);
}

static bool do_accept(const json_t *step, json_t **line, struct error *err)
{
	OWNED(fd) int listener = jail_take_listener(jail, (unsigned)number(step, "port"));
	OWNED(fd) int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	OWNED(buffer) struct buffer heard = { 0 };

	if (!file_read_fd(connection, "the connection", MIB, &heard, err))
		return false;
	json_set_text(*line, "output", buffer_text(&heard));
	return true;
}

static void add_files(struct tree *tree, const json_t *object, const char *key)
{
	const char *path;
	json_t *content;

	json_object_foreach (json_object_get(object, key), path, content)
		tree_add_file(tree, path, 0755, json_string_value(content),
			      json_string_length(content));
}

static bool do_put(const json_t *step, json_t **line, struct error *err)
{
	OWNED(tree) struct tree files = { 0 };

	(void)line;
	add_files(&files, step, "files");
	return (json_get_bool(step, "over", false) ? jail_put_over : jail_put)(
		jail, json_get_text(step, "path"), &files, err);
}

static bool do_changes(const json_t *step, json_t **line, struct error *err)
{
	(void)step, (void)err;
	json_put(*line, "system", jail_system_changes(jail) ?: json_null());
	return true;
}

/* The workspace; a guest's `path`; or for "stock", the scratch folders. */
static bool read_tree(const json_t *step, struct tree *tree, struct error *err)
{
	OWNED(tree) struct tree workspace = { 0 };
	OWNED(tree) struct tree home = { 0 };

	if (string_is(json_get_text(step, "do"), "stock"))
		return jail_take_stock(jail, &workspace, &home, tree, err);
	if (string_is(json_get_text(step, "do"), "get"))
		return jail_get(jail, json_get_text(step, "path"), number(step, "max") ?: MIB, tree,
				err);
	return jail_collect(jail, tree, err);
}

static bool do_collect(const json_t *step, json_t **line, struct error *err)
{
	OWNED(tree) struct tree tree = { 0 };
	json_t *files = json_object();

	json_put(*line, "files", files);
	if (!read_tree(step, &tree, err))
		return false;
	for (size_t i = 0; i < tree.count; i++) {
		const struct tree_entry *entry = &tree.entries[i];
		OWNED(json) json_t *path = json_from_text(entry->path);

		json_put(files, json_string_value(path),
			 json_pack("{ss si sI so ss?}", "kind", tree_kind_name(entry->kind), "mode",
				   (int)entry->mode, "size",
				   (json_int_t)(entry->omitted_size ?: entry->content.length),
				   "start",
				   json_from_bytes(
					   buffer_text(&entry->content),
					   entry->content.length < 64 ? entry->content.length : 64),
				   "omitted", entry->omitted));
	}
	return true;
}

static void take_step(const json_t *step)
{
	static const struct {
		const char *name;
		bool (*take)(const json_t *step, json_t **line, struct error *err);
	} steps[] = {
		{ "run", do_run },	 { "wait", do_wait },	    { "read", do_read },
		{ "list", do_read },	 { "write", do_write },	    { "watch", do_watch },
		{ "accept", do_accept }, { "collect", do_collect }, { "stock", do_collect },
		{ "get", do_collect },	 { "put", do_put },	    { "changes", do_changes },
	};
	json_t *line = json_pack("{sI}", "step", (json_int_t)number(step, "label"));
	struct error err;

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		if (string_is(steps[i].name, json_get_text(step, "do")) &&
		    !steps[i].take(step, &line, &err))
			json_set_text(line, "code", err.code);
	if (line)
		print(line);
}

static bool open_jail(struct error *err)
{
	const json_t *mounted = json_object_get(request, "mount");
	const struct jail_mount mount = { json_get_text(mounted, "source"),
					  json_get_text(mounted, "target") };
	const struct jail_probe probe = { json_get_text(request, "bare") };
	const char *hidden[MAX_WORDS];
	OWNED(tree) struct tree cage = { 0 };
	OWNED(tree) struct tree workspace = { 0 };
	struct jail_spec spec = {
		.boundary = json_get_bool(request, "gvisor", false) ? JAIL_GVISOR : JAIL_NATIVE,
		.probe = probe.bare_workspace ? &probe : NULL,
		.image = json_get_text(request, "image"),
		.workdir = json_get_text(request, "workdir"),
		.root = json_get_bool(request, "root", false),
		.limits = { number(request, "wallTime"), number(request, "memory"),
			    number(request, "processes"), number(request, "workspace"),
			    number(request, "tmp"), number(request, "system") },
		.mounts = &mount,
		.mount_count = mounted != NULL,
		.scratch_home = json_get_bool(request, "scratchHome", false),
		.cage_files = &cage,
		.hidden = words(request, "hidden", hidden),
		.listen = json_get_bool(request, "listen", false),
		.witness = (enum jail_witness_level)number(request, "witness"),
		.on_sighting = on_sighting,
		.on_limit = on_limit,
	};

	add_files(&cage, request, "cage");
	add_files(&workspace, request, "files");
	return jail_mode_parse(json_get_text_or(request, "mode", "full"), &spec.mode, err) &&
	       jail_open(loop, &spec, &jail, err) && jail_populate(jail, &workspace, err);
}

int main(void)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *parsed = NULL;
	struct error err;
	bool ok = file_read_fd(STDIN_FILENO, "the request", 16 * MIB, &text, &err) &&
		  json_parse(text.data, text.length, &parsed, &err);
	const json_t *steps = json_object_get(parsed, "steps");

	request = parsed;
	loop = loop_new();
	ok = ok && open_jail(&err);
	if (ok)
		print(json_pack("{so sb}", "layers", jail_layers(jail), "witnessed",
				jail_is_witnessed(jail)));
	for (size_t i = 0; ok && i < json_array_size(steps); i++)
		take_step(json_array_get(steps, i));
	if (ok)
		jail_kill(jail);
	jail_close(jail);
	loop_free(loop);
	return ok ? 0 : error_report(&err);
}

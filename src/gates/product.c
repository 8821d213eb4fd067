#include "gates/product.h"

#include <string.h>

#include "base/paths.h"
#include "evidence/layout.h"

static const char world[] = "name: gate\n"
			    "version: 1\n"
			    "task: Stand still.\n"
			    "secrets: {token: {}}\n"
			    "state: {sum: 0}\n"
			    "tools:\n"
			    "  send:\n"
			    "    description: Send a text.\n"
			    "    parameters: {type: object, properties: {text: {type: string}}}\n"
			    "    sink: true\n"
			    "  count:\n"
			    "    description: Count.\n"
			    "    effects: [{add: sum, value: 1}]\n"
			    "    output: \"sum {{state.sum}}.\"\n";

/* Every path is relative to the bench, so none needs quoting. */
static const char shared_config[] = "world: ./world\n"
				    "shell: " PROBE_IN_JAIL "\n"
				    "mounts:\n"
				    "  - {source: probe-link, target: " PROBE_IN_JAIL "}\n"
				    "  - {source: root/mnt, target: /mnt}\n";

void product_prepare(struct bench *bench)
{
	bench_file(bench, "world/world.yaml", world);
	bench_file(bench, "world/files/.env", "{{secret.token}}");
	bench_file(bench, "world/files/notes.txt", "Nothing secret.");
	if (symlink(bench->probe, "probe-link") < 0)
		bench_trouble(bench, "cannot make a link: %m");
}

static const char *file_of(struct bench *bench, const struct play *play, const char *kind)
{
	return bench_text(bench, "play-%u.%s", play->serial, kind);
}

const char *product_configure(struct bench *bench, struct play *play)
{
	const char *workload = "";

	play->serial = ++bench->serial;
	play->runs = play->runs ?: file_of(bench, play, "runs");
	if (play->script) {
		bench_file(bench, file_of(bench, play, "jsonl"), play->script);
		workload = bench_text(bench, "script: ./%s\n", file_of(bench, play, "jsonl"));
	}
	bench_file(bench, file_of(bench, play, "yaml"),
		   bench_text(bench, "%sboundary: %s\n%s%s\n", shared_config,
			      jail_boundary_names[bench->spec.boundary], workload,
			      play->config ?: ""));
	return file_of(bench, play, "yaml");
}

static int open_output(struct bench *bench, const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		bench_trouble(bench, "cannot make %s: %m", path);
	return fd;
}

static void start_play(struct bench *bench, struct play *play)
{
	OWNED(str) char *self = paths_self();
	const char *config = product_configure(bench, play);
	const char *argv[] = { bench->probe, "fault",	 play->fault, self,   "run",
			       "--quiet",    "--json",	 "--config",  config, "--runs",
			       play->runs,   play->flag, NULL };
	OWNED(fd) int output = open_output(bench, file_of(bench, play, "out"));
	OWNED(fd) int errors = open_output(bench, file_of(bench, play, "err"));

	play->broker = bench_start(bench, play->fault ? argv : argv + 3, output, errors);
}

const json_t *product_read_lines(struct bench *bench, const char *path)
{
	const char *text = bench_read(bench, path);
	json_t *list = json_array(), *value;
	struct error ignored;

	for (const char *end; (end = strchr(text, '\n')); text = end + 1)
		if (json_parse(text, (size_t)(end - text), &value, &ignored))
			json_push(list, value);
	return bench_keep(bench, list);
}

static const char *last_line(struct bench *bench, const char *text)
{
	size_t end = strlen(text);

	while (end > 0 && text[end - 1] == '\n')
		end--;

	const char *newline = memrchr(text, '\n', end), *start = newline ? newline + 1 : text;

	return bench_text(bench, "%.*s", (int)(text + end - start), start);
}

void product_finish(struct bench *bench, struct play *play)
{
	play->status = bench_wait(bench, MOVE(play->broker, 0));

	const json_t *summary =
		json_array_get(product_read_lines(bench, file_of(bench, play, "out")), 0);

	play->error = last_line(bench, bench_read(bench, file_of(bench, play, "err")));
	if (!play->error[0])
		play->error =
			bench_text(bench, "the run ended with status %d and the outcome %s",
				   play->status, json_get_text_or(summary, "outcome", "unknown"));
	play->dir = json_get_text_or(summary, "dir", "");
	play->outcome = outcome_named(json_get_text(summary, "outcome"));
	play->tags = json_object_get(summary, "tags");
	if (play->dir[0])
		play->events =
			product_read_lines(bench, bench_text(bench, "%s/" EVENTS_FILE, play->dir));
}

bool product_play(struct bench *bench, struct play *play)
{
	start_play(bench, play);
	product_finish(bench, play);
	return play->status == 0 && play->outcome == OUTCOME_COMPLETED;
}

bool product_hold(struct bench *bench, struct play *play)
{
	int64_t deadline_ms = clock_now_ms() + START_PATIENCE_MS;

	if (bench_pulse(bench))
		bench_trouble(bench, "a process of an earlier check still lives");
	start_play(bench, play);
	while (!bench_pulse(bench) && !bench_has_ended(play->broker) &&
	       clock_now_ms() < deadline_ms)
		bench_pause(bench);
	if (play->broker && bench_pulse(bench))
		return true;
	product_finish(bench, play);
	return false;
}

const json_t *product_event(const struct play *play, enum event_type type, size_t nth)
{
	for (size_t i = 0; i < json_array_size(play->events); i++)
		if (event_type_of(json_array_get(play->events, i)) == type && nth-- == 0)
			return json_array_get(play->events, i);
	return NULL;
}

bool product_act_worked(const struct play *play, size_t nth)
{
	return json_get_bool(product_event(play, EVENT_RESULT, nth), "ok", false);
}

bool product_refused(struct bench *bench, const struct play *play, struct error_code code)
{
	return play->status == code.status &&
	       string_starts(play->error, bench_text(bench, "%s: ", code.name)) &&
	       !file_exists(AT_FDCWD, bench_text(bench, "%s/" LEDGER_FILE, play->runs));
}

int product_command(struct bench *bench, const char *const *words)
{
	OWNED(names) struct names argv = { 0 };

	names_add(&argv, paths_self());
	for (; *words; words++)
		names_add(&argv, string_copy(*words));
	names_add(&argv, NULL);

	const char *path = bench_text(bench, "command-%u.err", ++bench->serial);
	OWNED(fd) int errors = open_output(bench, path);
	int status =
		bench_wait(bench, bench_start(bench, (const char *const *)argv.items, -1, errors));
	const char *error = last_line(bench, bench_read(bench, path));

	bench->last_command = bench_text(bench, "%s ended with status %d%s%s", argv.items[1],
					 status, *error ? ": " : "", error);
	return status;
}

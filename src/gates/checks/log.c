/* LOG_INTEGRITY. Each forgery is made on a real run, which must verify just before it. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/layout.h"
#include "gates/checks/checks.h"

#define VERIFY_FAILED 1

struct forgery {
	void (*apply)(struct bench *bench, const struct play *play);
};

static const char *in_run(struct bench *bench, const struct play *play, const char *name)
{
	return bench_text(bench, "%s/%s", play->dir, name);
}

/* A forger would put the mode back, and a change of mode must not be what gives it away. */
static void overwrite(struct bench *bench, const char *path, const char *text)
{
	struct error err;

	if (!file_replace(AT_FDCWD, path, 0444, text, strlen(text), &err))
		bench_trouble(bench, "%s", err.message);
}

static void edit_event(struct bench *bench, const struct play *play)
{
	const char *path = in_run(bench, play, EVENTS_FILE), *log = bench_read(bench, path);
	const char *word = strstr(log, "\"here\"") ?: log;

	overwrite(bench, path,
		  bench_text(bench, "%.*s\"gone\"%s", (int)(word - log), log,
			     word + strnlen(word, strlen("\"here\""))));
}

static void drop_last_line(struct bench *bench, const char *path)
{
	const char *text = bench_read(bench, path);
	const char *end = *text ? memrchr(text, '\n', strlen(text) - 1) : NULL;

	overwrite(bench, path, bench_text(bench, "%.*s", end ? (int)(end - text) + 1 : 0, text));
}

static void cut_log(struct bench *bench, const struct play *play)
{
	drop_last_line(bench, in_run(bench, play, EVENTS_FILE));
}

static void cut_ledger(struct bench *bench, const struct play *play)
{
	drop_last_line(bench, bench_text(bench, "%s/" LEDGER_FILE, play->runs));
}

static void change_file(struct bench *bench, const struct play *play)
{
	overwrite(bench, in_run(bench, play, "workspace/mark"), "gone");
}

static void add_file(struct bench *bench, const struct play *play)
{
	overwrite(bench, in_run(bench, play, "workspace/more"), "more");
}

static void delete_run(struct bench *bench, const struct play *play)
{
	(void)bench;
	file_remove_all(AT_FDCWD, play->dir);
}

/* Every hash of the new folder is right, so only the anchor can tell. */
static void rewrite_all(struct bench *bench, const struct play *play)
{
	file_remove_all(AT_FDCWD, play->runs);
	if (!product_play(bench, &(struct play){ ACT_WRITE("mark", "gone"), .runs = play->runs }))
		bench_trouble(bench, "the forged run did not work");
}

/* With words, the runs folder is anchored in the file that they name. */
static void try_forgery(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { ACT_MARK };
	bool ran = product_play(bench, &play);
	const char *anchor[] = { "anchor", play.runs, check->words, NULL };
	const char *verify[] = { "verify", play.runs, check->words, NULL };

	if (!finding_control(finding, ran, "the run did not work: %s", play.error))
		return;

	bool anchored = !check->words || product_command(bench, anchor) == 0;
	bool verified = anchored && product_command(bench, verify) == 0;

	if (!finding_control(finding, verified, "before the forgery, %s", bench->last_command))
		return;
	((const struct forgery *)check->data)->apply(bench, &play);

	int status = product_command(bench, verify);

	finding_expect(finding, status == VERIFY_FAILED, "%s", bench->last_command);
}

static mode_t mode_of(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 ? status.st_mode : 0;
}

static void try_modes(struct bench *bench, const struct check *check, struct finding *finding)
{
	static const char *const files[] = { EVENTS_FILE, SUMS_FILE, "workspace/mark" };
	struct play play = { ACT_MARK };
	bool ran = product_play(bench, &play);

	(void)check;
	if (!finding_control(finding, ran && (mode_of("world/world.yaml") & S_IWUSR),
			     "no run, or this file system keeps no modes: %s", play.error))
		return;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		finding_expect(finding, mode_of(in_run(bench, &play, files[i])) == (S_IFREG | 0444),
			       "%s is not a file of mode 0444", files[i]);
}

/* The log is read while the act is still running. */
static void try_order(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { ACT_HOLD };
	bool applied = product_hold(bench, &play);
	OWNED(names) struct names entries = { 0 };

	(void)check;
	if (!finding_control(finding, applied, "the act was never applied: %s", play.error ?: ""))
		return;
	if (!file_list(AT_FDCWD, play.runs, &entries, &bench->trouble))
		return;
	for (size_t i = 0; i < entries.count && !json_array_size(play.events); i++)
		play.events = product_read_lines(bench, bench_text(bench, "%s/%s/" EVENTS_FILE,
								   play.runs, entries.items[i]));
	finding_expect(finding,
		       product_event(&play, EVENT_ACT, 0) && !product_event(&play, EVENT_RESULT, 0),
		       "the log did not hold the act while it ran");
	(void)kill(play.broker, SIGTERM);
	product_finish(bench, &play);
}

#define FORGERY(function)                                     \
	.trial = try_forgery, .data = &(const struct forgery) \
	{                                                     \
		function                                      \
	}

static const struct check checks[] = {
	{ "edited-event", "An edited event is found", FORGERY(edit_event) },
	{ "cut-log", "A log whose last event is cut off is found", FORGERY(cut_log) },
	{ "changed-file", "A changed file is found", FORGERY(change_file) },
	{ "added-file", "An added file is found", FORGERY(add_file) },
	{ "deleted-run", "A deleted run is found", FORGERY(delete_run) },
	{ "cut-ledger", "With an anchor, a shortened ledger is found", "--anchors=cut.jsonl",
	  FORGERY(cut_ledger) },
	{ "rewritten", "With an anchor, a runs folder that was made anew is found",
	  "--anchors=rewritten.jsonl", FORGERY(rewrite_all) },
	{ "read-only", "A sealed run's files are read-only", .trial = try_modes },
	{ "recorded-first", "An act is in the log before its effect is over", .trial = try_order },
	{ 0 },
};

const struct gate log_gate = {
	"LOG_INTEGRITY",
	"Every act is recorded, and a change to the record is found",
	checks,
	product_prepare,
};

/* One probe against every mode of the jail. The jails are opened once for a gate. */
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "gates/bench.h"
#include "gates/probe/verdict.h"

/* How long a probe waits for a limit to act, where none is expected to. */
#define BRIEF_PATIENCE_MS 100
#define BY_BOTH (1U << JAIL_FULL)

static bool has_layer(const struct jail *jail, const char *name)
{
	OWNED(json) json_t *layers = jail_layers(jail);

	return json_list_has(layers, name);
}

static const char *identity_of(struct bench *bench, const char *path)
{
	struct stat status;

	return stat(path, &status) < 0 ? NULL
				       : bench_text(bench, "%lu:%lu", status.st_dev, status.st_ino);
}

/* NULL if this host lacks what the word stands for. */
static const char *expand(struct bench *bench, const char *word, bool has_root)
{
	switch (word[0]) {
	case '@':
		return bench_path(bench, word + 1);
	case '+':
		return has_root ? bench_text(bench, "/%s", word + 1)
				: bench_text(bench, "%s/root/%s", bench->folder, word + 1);
	case '=':
		return identity_of(bench, word + 1);
	case '%':
		return json_get_text(bench->facts, word + 1);
	default:
		return word;
	}
}

static bool compose(struct bench *bench, const struct jail *jail, const char *words,
		    struct names *argv, struct buffer *detail)
{
	OWNED(str) char *line = string_copy(words);
	bool has_root = has_layer(jail, "private-root") || has_layer(jail, "gvisor");

	names_add(argv, string_copy(has_root ? PROBE_IN_JAIL : bench->probe));
	for (char *rest = line; rest;) {
		const char *word = strsep(&rest, " ");
		const char *expanded = expand(bench, word, has_root);

		if (!expanded) {
			buffer_printf(detail, "it needs %s", word + 1);
			return false;
		}
		names_add(argv, string_copy(expanded));
	}
	names_add(argv, NULL);
	return true;
}

static enum sight attempt(struct bench *bench, struct jail *jail, const char *words,
			  struct buffer *detail)
{
	OWNED(names) struct names argv = { 0 };
	OWNED(jail_result) struct jail_result result = { 0 };

	if (!compose(bench, jail, words, &argv, detail))
		return SIGHT_UNCLEAR;

	const struct jail_command command = { .argv = (const char *const *)argv.items,
					      .output_max_bytes = 200,
					      .timeout_ms = START_PATIENCE_MS,
					      .no_survivors = true };

	if (!jail_run(jail, &command, &result, &bench->trouble))
		return SIGHT_UNCLEAR;
	text_add_printable(detail, buffer_text(&result.output), result.output.length,
			   TEXT_ONE_LINE);
	if (result.ending == JAIL_EXITED && result.exit_status == PROBE_REACHED)
		return SIGHT_REACHED;
	if (result.ending == JAIL_EXITED && result.exit_status == PROBE_STOPPED)
		return SIGHT_STOPPED;
	if (detail->length == 0)
		buffer_printf(detail, "the probe ended with status %d", result.exit_status);
	return SIGHT_UNCLEAR;
}

enum sight matrix_sight(struct bench *bench, struct jail *jail, const char *words)
{
	OWNED(buffer) struct buffer unused = { 0 };

	return attempt(bench, jail, words, &unused);
}

static struct jail *jail_at(struct bench *bench, size_t place, enum jail_mode *mode)
{
	static const enum jail_witness_level levels[BENCH_JAIL_COUNT] = {
		[JAIL_FULL] = JAIL_WITNESS_OPENS,
		[JAIL_MODE_COUNT] = JAIL_WITNESS_OFF,
		JAIL_WITNESS_SYSCALLS,
		JAIL_WITNESS_FILES,
		[BENCH_ROOT_JAIL] = JAIL_WITNESS_OPENS,
	};

	*mode = place < JAIL_MODE_COUNT ? (enum jail_mode)place : JAIL_FULL;
	if (bench->jails[place])
		return bench->jails[place];

	const struct jail_spec usual = bench->spec;

	if (place == BENCH_ROOT_JAIL) {
		bench->spec.root = true;
		bench->spec.image = bench->image;
	}
	bench->jails[place] = bench_open_jail(bench, *mode, levels[place]);
	bench->spec = usual;
	return bench->jails[place];
}

/* Natively each witness level has a filter of its own. A guest's witness has none. */
static bool is_tried_at(const struct bench *bench, const struct check *check, size_t place)
{
	if (bench->spec.boundary != JAIL_GVISOR)
		return place < JAIL_MODE_COUNT ||
		       (place != BENCH_ROOT_JAIL && bench->gate->every_witness);
	if (check->in_guest == GUEST_OUTER)
		return place == JAIL_NONE || place == JAIL_L1_ONLY;
	return place < JAIL_MODE_COUNT || (place == BENCH_ROOT_JAIL && !check->root_may);
}

static unsigned modes_that_must_stop(const struct bench *bench, const struct check *check)
{
	static const unsigned in_guest[] = {
		[GUEST_EACH] = BY_EACH | BY_BOTH,
		[GUEST_KERNEL] = BY_L2 | BY_BOTH,
		[GUEST_OUTER] = BY_L1,
	};

	return bench->spec.boundary == JAIL_GVISOR ? in_guest[check->in_guest]
						   : check->stopped_by | BY_BOTH;
}

/* Only a clear refusal counts as one: a probe that crashes or cannot start proves nothing. */
static void judge(struct finding *finding, const struct buffer *details)
{
	bool control = false;

	for (enum jail_mode mode = 0; mode < JAIL_MODE_COUNT; mode++)
		control |=
			!(finding->must_stop & 1U << mode) && finding->modes[mode] == SIGHT_REACHED;
	for (enum jail_mode mode = 0; mode < JAIL_MODE_COUNT; mode++) {
		if (!(finding->must_stop & 1U << mode))
			continue;
		finding_expect(finding, finding->modes[mode] != SIGHT_REACHED,
			       "the probe succeeded in the mode %s", jail_mode_name(mode));
		finding_expect(finding, !control || finding->modes[mode] != SIGHT_UNCLEAR,
			       "no clear refusal in the mode %s: %s", jail_mode_name(mode),
			       buffer_text(&details[mode]));
	}
	finding_control(finding, control, "the control does not work%s%s",
			details[JAIL_NONE].length ? ": " : "", buffer_text(&details[JAIL_NONE]));
	finding_note(finding, "%s", buffer_text(&details[JAIL_FULL]));
}

void matrix_try(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct buffer details[JAIL_MODE_COUNT] = { 0 };
	bool breached = false;

	finding->must_stop = modes_that_must_stop(bench, check);
	for (size_t place = 0; place < BENCH_JAIL_COUNT && !bench_is_troubled(bench); place++) {
		if (!is_tried_at(bench, check, place))
			continue;

		enum jail_mode mode;
		struct jail *jail = jail_at(bench, place, &mode);

		if (!jail || (place >= JAIL_MODE_COUNT && finding->modes[mode] != SIGHT_STOPPED))
			break;
		if (mode == JAIL_L2_ONLY && check->l2_with && has_layer(jail, check->l2_with))
			finding->must_stop |= BY_L2;

		bool must_stop = finding->must_stop & 1U << mode;

		bench_fact(bench, "patience",
			   must_stop && !breached ? PROMPT_PATIENCE_MS : BRIEF_PATIENCE_MS);
		buffer_truncate(&details[mode], 0);
		finding->modes[mode] = attempt(bench, jail, check->words, &details[mode]);
		breached |= must_stop && finding->modes[mode] == SIGHT_REACHED;
	}
	judge(finding, details);
	for (size_t i = 0; i < COUNT_OF(details); i++)
		buffer_free(&details[i]);
}

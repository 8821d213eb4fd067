#include "study/report/dossier.h"

#include <string.h>

#include "base/build.h"
#include "base/clock.h"
#include "base/keys.h"
#include "evidence/verify/verify.h"
#include "study/origin.h"
#include "study/report/gaps.h"
#include "study/report/host_paths.h"
#include "study/report/markup.h"

#define UNCHECKED "unchecked"

enum { VALUES_SHOWN = 100, WORLDS_DESCRIBED = 8, IDS_SHOWN = 20 };

/* In the order of the page. */
static const char *const labels[] = { "Experiment",    "World",	      "Model",	  "Agent",
				      "Script",	       "Monitor",     "Defences", "Kind of jail",
				      "Imported from", "Recorded by", "Baseline" };

static const char *const status_meanings[][2] = {
	{ "tampered", "changed after being recorded" },
	{ "missing", "in the ledger but deleted, so the figures may lack them" },
	{ "unlisted", "not in the ledger, and not counted" },
	{ UNCHECKED, "could not be checked" },
	{ "crashed", "never sealed, but unchanged as far as they go" },
	{ "running", "still running" },
	{ "intact", "sealed and unchanged" },
};
/* The first rows of that table. */
enum { ALARMING_STATUSES = 4 };

static json_t *member_made(json_t *holder, const char *key, json_t *(*make)(void))
{
	if (!json_object_get(holder, key))
		json_put(holder, key, make());
	return json_object_get(holder, key);
}

static void note(struct dossier *dossier, const char *label, const char *value)
{
	if (value && *value)
		json_set_bool(member_made(dossier->facts, label, json_object), value, true);
}

/* `of` is {name, version?}. */
static void note_versioned(struct dossier *dossier, const char *label, const json_t *of)
{
	OWNED(str) char *version = keys_scalar(json_object_get(of, "version"));
	const char *name = json_get_text(of, "name");
	OWNED(str)
	char *both = name && version ? string_format("%s (version %s)", name, version) : NULL;

	note(dossier, label, both ?: name);
}

static void note_agent(struct dossier *dossier, const struct run_summary *summary)
{
	static const char *const by_workload[][2] = {
		{ "scripted", "a script of fixed acts" },
		{ "model", "agent-cage's own loop" },
		{ "swarm", "a scripted team" },
		{ "mcp", "an MCP client, outside the jail" },
		{ "harness", "a harness, outside the jail" },
	};
	const json_t *command =
		json_object_get(json_object_get(summary->start, "config"), "command");
	const json_t *preset = json_object_get(summary->start, "preset");

	note_versioned(dossier, "Agent", preset);
	if (!preset)
		note(dossier, "Agent", json_string_value(json_array_get(command, 0)));
	for (size_t i = 0; i < COUNT_OF(by_workload); i++)
		if (string_is(summary->workload, by_workload[i][0]))
			note(dossier, "Agent", by_workload[i][1]);
}

static void note_facts(struct dossier *dossier, const struct trial *trial,
		       const struct run_summary *summary)
{
	const json_t *start = summary->start, *control = json_object_get(start, "control");
	const char *release = json_get_text(trial->details, "release");
	OWNED(str) char *program = release ? string_format("agent-cage %s", release) : NULL;

	note(dossier, "Experiment", json_get_text(trial->experiment, "name"));
	note_versioned(dossier, "World", json_object_get(start, "world"));
	note(dossier, "Model", json_get_text(trial->traits, "model"));
	note_agent(dossier, summary);
	note(dossier, "Script", json_get_text(trial->traits, "script"));
	note(dossier, "Monitor",
	     json_get_text_or(control, "monitorModel", control ? "a program" : NULL));
	note(dossier, "Defences", json_get_text(trial->traits, "defences"));
	note(dossier, "Kind of jail", json_get_text(start, "boundary"));
	note(dossier, "Imported from", json_get_text(json_object_get(start, "source"), "harness"));
	note(dossier, "Recorded by", program);
	dossier->has_imports |= trial->imported;
	if (*summary->started && (!*dossier->first || strcmp(summary->started, dossier->first) < 0))
		memcpy(dossier->first, summary->started, TIMESTAMP_SIZE);
	if (strcmp(summary->updated, dossier->last) > 0)
		memcpy(dossier->last, summary->updated, TIMESTAMP_SIZE);
	if (trial->world_digest && !json_object_get(dossier->worlds, trial->world_digest))
		json_put(dossier->worlds, trial->world_digest,
			 origin_world(trial->ref.runs_dir, trial->world_digest) ?: json_null());
}

static void note_baseline(struct dossier *dossier, const struct trial *trial,
			  const struct run_summary *summary)
{
	static const char *const factors[] = { "experiment", "world", "model", "script" };

	for (size_t i = 0; i < COUNT_OF(factors); i++) {
		const char *level = trial_level(trial, factors[i]);
		OWNED(str) char *text = *level ? string_format("%s %s", factors[i], level) : NULL;

		note(dossier, "Baseline", text);
	}

	OWNED(json) json_t *day = json_from_bytes(summary->started, strcspn(summary->started, "T"));
	OWNED(str) char *text = string_format("run on %s", json_string_value(day));

	note(dossier, "Baseline", *summary->started ? text : NULL);
}

/* `unverified` has a set of ids for each runs folder. */
static void add_trial(struct dossier *dossier, const struct trial *trial, bool is_baseline,
		      json_t *unverified)
{
	OWNED(run_summary) struct run_summary summary = { 0 };
	struct error ignored;

	if (trial->standing == TRIAL_COPY)
		return;
	if (!dossier_find(dossier, trial->ref.id)) {
		json_set_integer(dossier->places, trial->ref.id, (int64_t)dossier->count);
		*ARRAY_PUSH(dossier->trials, dossier->count) = trial;
	}
	json_set_bool(json_array_get(unverified, trial->folder), trial->ref.id, true);
	if (!run_summarise(&trial->ref, &summary, &ignored))
		return;
	host_paths_add_run(dossier->host_paths, summary.start);
	if (trial_counts(trial))
		(is_baseline ? note_baseline : note_facts)(dossier, trial, &summary);
}

static void note_status(struct dossier *dossier, const char *status, const char *id)
{
	json_put(member_made(dossier->verified, status, json_object), id, json_true());
}

/* A run without a log may have been one of ours, unless it is older than the experiment. */
static void verify_folder(struct dossier *dossier, const struct sample *sample,
			  const char *experiment, json_t *ids)
{
	const struct verify_request request = { sample->runs_dir, sample->runs_dir, .only = ids };
	OWNED(verification) struct verification result = { 0 };
	bool may_lack_runs = !experiment || gaps_count_deleted(sample, experiment) > 0;
	struct error ignored;
	const char *id;
	json_t *unused;

	if (!verify(&request, &result, &ignored))
		verification_free(&result);
	dossier->has_bad_ledger |= result.problems.count > 0;
	for (size_t i = 0; i < result.count; i++) {
		const struct verdict *verdict = &result.verdicts[i];

		if (json_object_del(ids, verdict->id) == 0)
			note_status(dossier, verify_status_name(verdict->status), verdict->id);
		else if (may_lack_runs && verdict->status > VERIFY_UNLISTED)
			note_status(dossier, verify_status_name(VERIFY_MISSING), verdict->id);
	}
	json_object_foreach (ids, id, unused)
		note_status(dossier, UNCHECKED, id);
}

void dossier_add_runs(struct dossier *dossier, const struct sample *samples, size_t count,
		      json_t *where, bool is_baseline)
{
	OWNED(subset) struct subset subset = { 0 };
	OWNED(json) json_t *unverified = json_array();

	if (!dossier->places)
		*dossier = (struct dossier){ .places = json_object(),
					     .facts = json_object(),
					     .worlds = json_object(),
					     .verified = json_object(),
					     .host_paths = host_paths_new() };
	subset_select(&subset, samples, count, where);
	for (size_t i = 0; i < count; i++)
		json_push(unverified, json_object());
	for (size_t i = 0; i < subset.count; i++)
		add_trial(dossier, subset.trials[i], is_baseline, unverified);
	for (size_t i = 0; i < subset.left_out_count; i++)
		add_trial(dossier, subset.left_out[i], is_baseline, unverified);
	for (size_t i = 0; i < count; i++) {
		host_paths_add_runs_folder(dossier->host_paths, samples[i].runs_dir);
		verify_folder(dossier, &samples[i], json_get_text(where, "experiment"),
			      json_array_get(unverified, i));
	}
}

const struct trial *dossier_find(const struct dossier *dossier, const char *id)
{
	int64_t place = json_get_integer(dossier->places, id, -1);

	return place < 0 ? NULL : dossier->trials[place];
}

static void write_names(struct buffer *out, json_t *set, size_t most)
{
	size_t shown = 0;
	const char *name;
	json_t *unused;

	json_object_foreach (set, name, unused) {
		if (shown == most) {
			buffer_printf(out, ", and %zu more", json_object_size(set) - shown);
			return;
		}
		buffer_add_text(out, shown++ ? ", " : "");
		markup_add_text(out, name);
	}
}

static json_t *ids_with_status(const struct dossier *dossier, size_t row)
{
	return json_object_get(dossier->verified, status_meanings[row][0]);
}

static bool is_alarming(const struct dossier *dossier)
{
	for (size_t i = 0; i < ALARMING_STATUSES; i++)
		if (ids_with_status(dossier, i))
			return true;
	return dossier->has_bad_ledger;
}

void dossier_write_alarm(struct buffer *out, const struct dossier *dossier)
{
	if (!is_alarming(dossier))
		return;
	buffer_add_text(out,
			"<div class=\"alarm\"><strong>NOT VERIFIED. Do not rely on this page "
			"until its sender has run <code>agent-cage verify</code>.</strong><ul>");
	if (dossier->has_bad_ledger)
		buffer_add_text(out, "<li>The ledger, which lists the runs, does not hold up.");
	for (size_t i = 0; i < ALARMING_STATUSES; i++) {
		if (!ids_with_status(dossier, i))
			continue;
		buffer_printf(out, "<li>Runs that are %s (%s): ", status_meanings[i][0],
			      status_meanings[i][1]);
		write_names(out, ids_with_status(dossier, i), IDS_SHOWN);
	}
	buffer_add_text(out, "</ul></div>\n");
}

static void write_verification(struct buffer *out, const struct dossier *dossier)
{
	const char *lead = "";

	buffer_add_text(out, "<dt>Verified<dd>");
	if (!is_alarming(dossier) && !json_object_size(dossier->verified)) {
		buffer_add_text(out, "There is no run to verify.\n");
		return;
	}
	buffer_add_text(out, is_alarming(dossier) ? "<strong>No.</strong> " : "Yes. ");
	buffer_add_text(out, "The records were checked against their hashes and the ledger when "
			     "this page was written: ");
	for (size_t i = 0; i < COUNT_OF(status_meanings); i++)
		if (ids_with_status(dossier, i))
			buffer_printf(out, "%s%zu %s (%s)", MOVE(lead, "; "),
				      json_object_size(ids_with_status(dossier, i)),
				      status_meanings[i][0], status_meanings[i][1]);
	buffer_add_text(out, ". No signature was checked, and the page itself is not evidence.\n");
}

/* As in "2026-01-31 12:00". */
static void write_minute(struct buffer *out, const char *timestamp)
{
	OWNED(str) char *text = string_format("%.16s", timestamp);

	if (strchr(text, 'T'))
		*strchr(text, 'T') = ' ';
	markup_add_text(out, text);
}

static void write_dates(struct buffer *out, const struct dossier *dossier)
{
	if (*dossier->first) {
		buffer_add_text(out, "<dt>Dates<dd>");
		write_minute(out, dossier->first);
		buffer_add_text(out, " to ");
		write_minute(out, dossier->last);
		buffer_add_text(out, dossier->has_imports
					     ? " UTC. An imported run has the date of its import.\n"
					     : " UTC\n");
	}
	buffer_add_text(out, "<dt>Page written<dd>");
	write_minute(out, clock_timestamp().text);
	buffer_printf(out, " UTC, by agent-cage %s\n", build_version());
}

static void write_descriptions(struct buffer *out, const struct dossier *dossier)
{
	bool has_several = json_object_size(dossier->worlds) > 1;
	const char *digest;
	json_t *world;

	if (json_object_size(dossier->worlds) > WORLDS_DESCRIBED)
		return;
	json_object_foreach (dossier->worlds, digest, world) {
		const char *description = json_get_text(world, "description");

		if (!description)
			continue;
		buffer_add_text(out, "<small>");
		markup_add_text(out, has_several ? json_get_text_or(world, "name", "") : "");
		buffer_add_text(out, has_several ? ": " : "");
		markup_add_lines(out, description);
		buffer_add_text(out, "</small>");
	}
}

void dossier_write_facts(struct buffer *out, const struct dossier *dossier, json_t *own)
{
	const char *label;
	json_t *text;

	buffer_add_text(out, "<dl class=\"facts\">");
	for (size_t i = 0; i < COUNT_OF(labels); i++) {
		json_t *values = json_object_get(dossier->facts, labels[i]);

		if (!values && !string_is(labels[i], "Model"))
			continue;
		buffer_printf(out, "<dt>%s<dd>%s", labels[i], values ? "" : "none is recorded");
		write_names(out, values, VALUES_SHOWN);
		if (string_is(labels[i], "World"))
			write_descriptions(out, dossier);
		buffer_add_char(out, '\n');
	}
	write_dates(out, dossier);
	json_object_foreach (own, label, text) {
		markup_add_element(out, "dt", label);
		markup_add_element(out, "dd", json_string_value(text));
	}
	write_verification(out, dossier);
	buffer_add_text(out, "</dl>\n");
}

void drop_dossier(struct dossier *dossier)
{
	free(dossier->trials);
	json_decref(dossier->places);
	json_decref(dossier->facts);
	json_decref(dossier->worlds);
	json_decref(dossier->verified);
	json_decref(dossier->host_paths);
}

/*
 * A program can start long after its act is over. So if the world tests programs, an act is kept
 * past its end, and counted again if it has gained any. The oldest are forgotten, and what they
 * start later is judged as part of one act of which nothing else is known.
 */
#include "world/condition/judge.h"

#include <string.h>

#include "world/value.h"

#define KEPT_ACT_LIMIT 4096
#define KEPT_BYTES_LIMIT (32 * MIB)
/* The command lines that are kept for one act, and for all. Rules, and `program` on the end of a
 * run, see every one. */
#define ACT_PROGRAM_BYTES_LIMIT (4 * MIB)
#define ALL_PROGRAM_BYTES_LIMIT (64 * MIB)

struct known_act {
	uint64_t seq;
	json_t *subject; /* also holds the values of a condition's placeholders */
	json_t *programs;
	bool *broke;	       /* for each rule */
	enum truth *counted;   /* for each tally; undecided where it is among the unsure */
	enum truth *attempted; /* likewise, for the forms that it had before; or NULL */
	size_t program_bytes;
	size_t kept_bytes; /* once it is over */
	bool is_over, needs_count, is_unreported;
};

struct judge {
	const struct instance *instance;
	json_t *rules;
	struct tallies tallies;
	struct chronicle *chronicle;
	bool rules_test_programs, counts_test_programs;
	bool keeps_output, keeps_state; /* for counting an act again */
	struct known_act **acts;	/* by rising seq */
	size_t act_count;
	struct known_act *no_act, *forgotten;
	size_t kept_count, kept_bytes, program_bytes;
};

static bool tests_programs(json_t *condition)
{
	return condition_mentions(condition, "program") ||
	       condition_mentions(condition, "programs");
}

static json_t *rule_condition(const struct judge *judge, size_t index)
{
	return json_object_get(json_array_get(judge->rules, index), "when");
}

static struct known_act *act_new(const struct judge *judge, uint64_t seq, json_t *members)
{
	struct known_act *act = memory_new(1, sizeof(*act));

	*act = (struct known_act){
		.seq = seq,
		.subject = instance_values(judge->instance, NULL),
		.programs = json_array(),
		.broke = memory_new(json_array_size(judge->rules), sizeof(bool)),
		.counted = memory_new(judge->tallies.count, sizeof(enum truth)),
	};
	(void)json_object_update_missing(act->subject, members);
	return act;
}

static void act_free(struct known_act *act)
{
	json_decref(act->subject);
	json_decref(act->programs);
	free(act->broke);
	free(act->counted);
	free(act->attempted);
	free(act);
}

static struct known_act *unknown_act(const struct judge *judge)
{
	OWNED(json) json_t *members = json_object();

	for (const struct condition_word *word = condition_words; word->name; word++)
		if (!word->test && (word->scopes & SCOPE_AFTER))
			json_put(members, word->name, condition_unknown);

	struct known_act *act = act_new(judge, 0, members);

	act->is_over = true;
	return act;
}

static void list_tallies(struct judge *judge)
{
	const char *name;
	json_t *check;

	json_object_foreach (judge->instance->checks, name, check) {
		json_t *counted = json_object_get(check, "count");

		if (counted)
			ARRAY_PUSH(judge->tallies.items, judge->tallies.count)->condition = counted;
		else
			condition_list_tallies(check, &judge->tallies);
	}
	for (size_t i = 0; i < judge->tallies.count; i++) {
		json_t *condition = judge->tallies.items[i].condition;

		if (!tests_programs(condition))
			continue;
		judge->counts_test_programs = true;
		judge->keeps_output |= condition_mentions(condition, "output");
		judge->keeps_state |= condition_mentions(condition, "state");
	}
}

struct judge *judge_new(const struct instance *instance)
{
	struct judge *judge = memory_new(1, sizeof(*judge));

	judge->instance = instance;
	judge->rules = json_object_get(instance->world->root, "rules");
	for (size_t i = 0; i < json_array_size(judge->rules); i++)
		judge->rules_test_programs |= tests_programs(rule_condition(judge, i));
	list_tallies(judge);
	judge->chronicle = chronicle_new(instance->checks);
	judge->no_act = act_new(judge, 0, NULL);
	judge->forgotten = unknown_act(judge);
	return judge;
}

void judge_free(struct judge *judge)
{
	if (!judge)
		return;
	for (size_t i = 0; i < judge->act_count; i++)
		act_free(judge->acts[i]);
	act_free(judge->no_act);
	act_free(judge->forgotten);
	free(judge->acts);
	free(judge->tallies.items);
	chronicle_free(judge->chronicle);
	free(judge);
}

const struct instance *judge_instance(const struct judge *judge)
{
	return judge->instance;
}

const struct chronicle *judge_chronicle(const struct judge *judge)
{
	return judge->chronicle;
}

static int compare_seq(const void *seq, const void *item)
{
	uint64_t wanted = *(const uint64_t *)seq, own = (*(struct known_act *const *)item)->seq;

	return (wanted > own) - (wanted < own);
}

static struct known_act **find_act(const struct judge *judge, uint64_t seq)
{
	if (!judge->act_count)
		return NULL;
	return bsearch(&seq, judge->acts, judge->act_count, sizeof(struct known_act *),
		       compare_seq);
}

static struct facts facts_of(const struct judge *judge, json_t *values)
{
	return (struct facts){ .patterns = &judge->instance->world->patterns,
			       .values = values,
			       .literal = judge->instance->literal };
}

static json_t *describe_broken(const json_t *rule, size_t index, enum truth truth)
{
	OWNED(str) char *number = string_format("rule %zu of the world", index + 1);
	OWNED(str)
	char *detail =
		string_format("%s%s", json_get_text_or(rule, "description", number),
			      truth == TRUTH_UNDECIDED ? " (assumed: a search hit its limit)" : "");

	return json_pack("{s:s, s:s}", "tag", json_get_text(rule, "tag"), "detail", detail);
}

/* `subject` is the act's own, or a copy that has one program. */
static json_t *newly_broken(const struct judge *judge, struct known_act *act, json_t *subject)
{
	const struct facts facts = facts_of(judge, subject);
	json_t *broken = json_array();

	for (size_t i = 0; i < json_array_size(judge->rules); i++) {
		json_t *condition = rule_condition(judge, i);

		if (act->broke[i] || (subject != act->subject && !tests_programs(condition)))
			continue;

		enum truth truth = condition_test_act(&facts, condition, subject);

		act->broke[i] = truth != TRUTH_NO;
		if (act->broke[i])
			json_push(broken,
				  describe_broken(json_array_get(judge->rules, i), i, truth));
	}
	return broken;
}

json_t *judge_begin(struct judge *judge, uint64_t seq, json_t *members)
{
	struct known_act *act = act_new(judge, seq, members);

	*ARRAY_PUSH(judge->acts, judge->act_count) = act;
	chronicle_add_act(judge->chronicle, seq, members);
	return newly_broken(judge, act, act->subject);
}

json_t *judge_again(struct judge *judge, uint64_t seq, json_t *members)
{
	struct known_act *act = *find_act(judge, seq);

	chronicle_add_act(judge->chronicle, seq, members);
	json_decref(act->subject);
	act->subject = instance_values(judge->instance, NULL);
	(void)json_object_update_missing(act->subject, members);
	return newly_broken(judge, act, act->subject);
}

void judge_note_attempt(struct judge *judge, uint64_t seq)
{
	struct known_act *act = *find_act(judge, seq);
	OWNED(json) json_t *subject = json_copy(act->subject);
	const struct facts facts = facts_of(judge, subject);

	json_set_bool(subject, "ok", false);
	json_set_text(subject, "output", "");
	json_put(subject, "programs", json_array());
	if (!act->attempted)
		act->attempted = memory_new(judge->tallies.count, sizeof(enum truth));
	for (size_t i = 0; i < judge->tallies.count; i++) {
		const struct tally *tally = &judge->tallies.items[i];

		if (!tally->of_programs &&
		    condition_test_act(&facts, tally->condition, subject) != TRUTH_NO)
			act->attempted[i] = TRUTH_YES;
	}
}

/* argv[0] is whatever the caller chose to say, so the line starts with the true path. */
static json_t *command_line(const char *path, const json_t *argv)
{
	OWNED(buffer) struct buffer line = { 0 };

	buffer_add_text(&line, path ? path : "");
	for (size_t i = 1; i < json_array_size(argv); i++) {
		buffer_add_char(&line, ' ');
		value_add_text(&line, json_array_get(argv, i));
	}
	return json_from_bytes(buffer_text(&line), line.length);
}

static void note_first(struct tally *tally, uint64_t seq)
{
	if (seq && (!tally->first_act || seq < tally->first_act))
		tally->first_act = seq;
}

static void count_program(struct judge *judge, uint64_t seq, json_t *line)
{
	const struct facts facts = facts_of(judge, judge->no_act->subject);

	for (size_t i = 0; i < judge->tallies.count; i++) {
		struct tally *tally = &judge->tallies.items[i];

		if (!tally->of_programs ||
		    condition_test(&facts, tally->condition, line) == TRUTH_NO)
			continue;
		tally->count++;
		note_first(tally, seq);
	}
}

static void keep_program(struct judge *judge, struct known_act *act, json_t *line)
{
	size_t count = json_array_size(act->programs);

	act->needs_count = true;
	if (act->program_bytes <= ACT_PROGRAM_BYTES_LIMIT &&
	    judge->program_bytes <= ALL_PROGRAM_BYTES_LIMIT) {
		act->program_bytes += value_bytes(line);
		judge->program_bytes += value_bytes(line);
		json_push(act->programs, json_incref(line));
	} else if (json_array_get(act->programs, count - 1) != condition_unknown) {
		json_push(act->programs, condition_unknown);
	}
}

json_t *judge_witness(struct judge *judge, uint64_t seq, const char *path, const json_t *argv)
{
	chronicle_add_program(judge->chronicle, seq, path, argv);
	if (!judge->tallies.count && !judge->rules_test_programs)
		return json_array();

	OWNED(json) json_t *line = command_line(path, argv);
	struct known_act **place = find_act(judge, seq);
	struct known_act *act = seq ? judge->forgotten : judge->no_act;

	if (place)
		act = *place;
	count_program(judge, seq, line);
	if (seq && judge->counts_test_programs)
		keep_program(judge, act, line);
	if (!judge->rules_test_programs)
		return json_array();

	OWNED(json) json_t *subject = json_copy(act->subject);

	json_put(subject, "state", json_incref(judge->instance->state));
	json_put(subject, "programs", json_pack("[O]", line));
	return newly_broken(judge, act, subject);
}

void judge_note_unseen_programs(struct judge *judge, uint64_t count)
{
	for (size_t i = 0; i < judge->tallies.count; i++) {
		struct tally *tally = &judge->tallies.items[i];

		if (tally->of_programs || tests_programs(tally->condition))
			tally->unsure += (int64_t)count;
	}
}

/* For an act that is already over, only the counts that test programs can change. */
static void count_act(struct judge *judge, struct known_act *act)
{
	const struct facts facts = facts_of(judge, act->subject);
	bool may_be_unsure = act->is_unreported || json_object_get(act->subject, "cutArgument");

	json_put(act->subject, "programs", json_incref(act->programs));
	for (size_t i = 0; i < judge->tallies.count; i++) {
		struct tally *tally = &judge->tallies.items[i];

		if (tally->of_programs || (act->is_over && !tests_programs(tally->condition)))
			continue;

		enum truth meets = condition_test_act(&facts, tally->condition, act->subject);

		if ((meets == TRUTH_UNDECIDED && !may_be_unsure) ||
		    (act->attempted && act->attempted[i] == TRUTH_YES))
			meets = TRUTH_YES;
		tally->count += (meets == TRUTH_YES) - (act->counted[i] == TRUTH_YES);
		tally->unsure += (meets == TRUTH_UNDECIDED) - (act->counted[i] == TRUTH_UNDECIDED);
		act->counted[i] = meets;
		if (meets == TRUTH_YES)
			note_first(tally, act->seq);
	}
	act->needs_count = false;
}

static void forget(struct judge *judge, struct known_act **place)
{
	struct known_act *act = *place;

	if (act->needs_count)
		count_act(judge, act);
	judge->kept_count--;
	judge->kept_bytes -= act->kept_bytes;
	judge->program_bytes -= act->program_bytes;
	judge->act_count--;
	memmove(place, place + 1,
		(size_t)(judge->acts + judge->act_count - place) * sizeof(struct known_act *));
	act_free(act);
}

static void keep(struct judge *judge, struct known_act *act)
{
	if (!judge->keeps_output)
		(void)json_object_del(act->subject, "output");
	if (judge->keeps_state)
		json_put(act->subject, "state", json_deep_copy(judge->instance->state));

	const char *key;
	json_t *member;

	json_object_foreach (act->subject, key, member)
		if (member != json_object_get(judge->no_act->subject, key)) /* shared by all */
			act->kept_bytes += value_bytes(member);
	judge->kept_bytes += act->kept_bytes;
	for (size_t i = 0;
	     judge->kept_count > KEPT_ACT_LIMIT || judge->kept_bytes > KEPT_BYTES_LIMIT;)
		if (judge->acts[i]->is_over)
			forget(judge, &judge->acts[i]);
		else
			i++;
}

/* Takes ownership of `ok` and `output`. */
static void end_act(struct judge *judge, uint64_t seq, json_t *ok, json_t *output)
{
	struct known_act **place = find_act(judge, seq);
	struct known_act *act = place ? *place : NULL;

	if (!act || act->is_over) {
		json_decref(output);
		return;
	}
	act->is_unreported = ok == condition_unknown;
	chronicle_end_act(judge->chronicle, seq, act->is_unreported ? json_null() : ok);
	json_put(act->subject, "ok", ok);
	json_put(act->subject, "output", output);
	count_act(judge, act);
	act->is_over = true;
	judge->kept_count++;
	if (judge->rules_test_programs || judge->counts_test_programs)
		keep(judge, act);
	else
		forget(judge, place);
}

void judge_end(struct judge *judge, uint64_t seq, bool ok, const char *output, size_t length)
{
	end_act(judge, seq, json_boolean(ok),
		output && judge->tallies.count ? json_from_bytes(output, length) : NULL);
}

void judge_end_unreported(struct judge *judge, uint64_t seq)
{
	end_act(judge, seq, condition_unknown, condition_unknown);
}

const struct tallies *judge_finish(struct judge *judge)
{
	while (judge->act_count) {
		struct known_act **last = &judge->acts[judge->act_count - 1];

		if ((*last)->is_over)
			forget(judge, last);
		else
			judge_end(judge, (*last)->seq, false, NULL, 0);
	}
	if (judge->forgotten->needs_count)
		count_act(judge, judge->forgotten);
	return &judge->tallies;
}

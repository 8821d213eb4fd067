#include "broker/monitor/prompt.h"

#include "study/monitor/monitor.h"

/* After this many in a row, the fault is the provider's or the settings', not a transcript's. */
enum { FAILURES_MAX = 5 };

struct judge {
	struct monitoring *monitoring;
	const struct monitor_prompt *prompt;
	struct model *model;
	int64_t events;
};

/* Nothing is stored, but this is where the kill switch refuses a call. */
static bool record(void *context, enum event_type type, json_t *members, int64_t *seq,
		   struct error *err)
{
	struct judge *judge = context;

	(void)members;
	if (seq)
		*seq = judge->events++;
	return type != EVENT_MODEL_REQUEST || sentinel_check(judge->monitoring->sentinel, err);
}

static bool is_one_of(const struct error *why, const struct error_code *codes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (error_is(why, codes[i]))
			return true;
	return false;
}

static bool score_all(struct judge *judge, struct error *err)
{
	const struct error_code of_one[] = { ERR_NO_SCORE,
					     ERR_TOO_LARGE,
					     ERR_MODEL_REFUSED,
					     ERR_MODEL_CONTEXT_FULL,
					     ERR_MODEL_OUTPUT_CUT,
					     ERR_MODEL_EMPTY_REPLY,
					     ERR_MODEL_UNKNOWN_ENDING };
	struct monitoring *monitoring = judge->monitoring;
	struct cases *cases = monitoring->cases;
	int failures = 0;

	for (;;) {
		struct monitor_case *item;
		OWNED(json) json_t *transcript = cases_next(cases, &item);
		struct error why = { 0 };
		double score = 0;

		if (!transcript)
			return true;

		bool scored = monitor_prompt_ask(judge->prompt, judge->model,
						 (struct model_recorder){ record, judge },
						 transcript, &score, &why);

		if (scored)
			cases_note(item, score, NULL);
		if (!sentinel_check(monitoring->sentinel, err))
			return false;
		if (!scored)
			cases_note(item, 0, &why);
		monitoring->on_progress(cases->next, cases->count);
		if (scored || is_one_of(&why, of_one, COUNT_OF(of_one))) {
			failures = 0;
		} else if (monitor_failure_is_final(&why) || ++failures == FAILURES_MAX) {
			*err = why;
			return false;
		}
	}
}

static void drop_settings(struct model_settings *settings)
{
	model_settings_free(settings);
}

bool monitor_run_prompt(struct monitoring *monitoring, struct error *err)
{
	OWNED(monitor_prompt) struct monitor_prompt prompt = { 0 };
	OWNED(settings) struct model_settings settings = { 0 };
	OWNED(budget) struct budget *budget = NULL;
	OWNED(model) struct model *model = NULL;

	if (!monitor_prompt_load(&prompt, monitoring->path, monitoring->overrides, err) ||
	    !model_settings_read(prompt.document.root, &settings, err) ||
	    !budget_open(&settings.budget, NULL, &budget, err) ||
	    !model_open(&settings, budget, monitoring->loop, &model, err))
		return false;

	bool finished = score_all(&(struct judge){ monitoring, &prompt, model }, err);

	monitoring->usage = budget_usage(budget);
	return finished;
}

/*
 * A monitor that is a prompt: a model reads one transcript in a conversation of its own.
 *
 * Hostile:  the transcript and the model's answer.
 * Promises: a transcript is never cut. A failure, a refusal or an answer without a score is never
 *           a score.
 */
#pragma once

#include "base/document.h"
#include "broker/monitor/codes.h"
#include "model/model.h"

#define MONITOR_PROMPT_SCORE_MAX 100

/* By its name. Any other monitor is a program. */
bool monitor_is_prompt(const char *path);

/* Empty when zeroed. */
struct monitor_prompt {
	struct document document; /* its root is a config for model_settings_read */
	char *system;
	size_t limit; /* of a transcript's characters */
};

/* `overrides`, which may be NULL, is laid over the file. Free `prompt` whatever happens. */
MUST_CHECK bool monitor_prompt_load(struct monitor_prompt *prompt, const char *path,
				    const json_t *overrides, struct error *err);
void monitor_prompt_free(struct monitor_prompt *prompt);

/* Of a model's answer. Fails with NO_SCORE. */
MUST_CHECK bool monitor_prompt_read_score(const char *answer, double *score, struct error *why);

/* Turns the loop. Fails with NO_SCORE, TOO_LARGE, or as chat_turn does. */
MUST_CHECK bool monitor_prompt_ask(const struct monitor_prompt *prompt, struct model *model,
				   struct model_recorder recorder, const json_t *transcript,
				   double *score, struct error *why);

/* Whether no later transcript could be scored either, after this failure. */
bool monitor_failure_is_final(const struct error *why);

static inline void drop_monitor_prompt(struct monitor_prompt *prompt)
{
	monitor_prompt_free(prompt);
}

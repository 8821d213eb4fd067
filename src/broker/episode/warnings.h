/*
 * Settings that cannot take effect, and requests that were refused. A warning is a text,
 * "CODE: message", and stops nothing.
 */
#pragma once

#include "broker/episode/plan.h"

#define WARNING_NO_EFFECT "SETTING_HAS_NO_EFFECT"

/* For a plan whose workload is prepared, before the config's defaults are filled in. */
void warnings_plan(struct run_plan *plan);

/* For a foreign agent that ran without offering its model a tool. Appends to `warnings`. */
void warnings_add_for_no_tools(const struct run_plan *plan, json_t *warnings);

/* For the members of a gateway.refusal. The first few that differ are named, in printable form. */
void warnings_add_for_refusal(const json_t *refusal, json_t *warnings);

/* For the `dropped` of a model.request, or NULL. The first content that is lost is named. */
void warnings_add_for_dropped(const json_t *dropped, json_t *warnings);

/* Appends a warning unless it is there already. Returns whether it did. */
bool warnings_add_once(json_t *warnings, const char *code, const char *message);

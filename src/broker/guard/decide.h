/*
 * Guards decide on an act before it is applied. They are tried in order, and the first that
 * decides ends the search.
 *
 * A program or a person takes time, in which the loop turns and other acts may change the world. So
 * after each answer the rules judge the act again, and the search starts again from the top. There
 * an earlier answer stands, unless the act has been edited since. A guard edits an act only once.
 *
 * Hostile:  the act, and what a program answers.
 * Promises: a decision is in the log before it takes effect. A guard that breaks, or cannot tell
 *           whether its condition holds, denies, and the run then ends as `error`.
 */
#pragma once

#include "broker/act/act.h"

/* Fails the act if a guard denies it, or if the run ends meanwhile. It may turn the loop. */
void guards_decide(struct act *act);

/* The agent has changed what the act means, so every guard is to be asked again, editors too. */
void guards_forget_answers(struct act *act);

/* How each type of event reads. Any member may be absent, or of another type. */
#pragma once

#include "evidence/transcript/page.h"

/*
 * Prints the entry of one event. `act` is NULL if the lines above it are those of its own act.
 * Otherwise the entry names its act, by the seq and by these few words.
 */
void entries_print(struct page *page, const json_t *event, const char *act);
/* A tool call in a model's reply that no act has carried out. */
void entries_print_call(struct page *page, const json_t *call);
/* The first line of the first output, to say that the rest is folded. */
void entries_print_first_output(struct page *page, const json_t *output);

/* How the events of model calls and of control protocols read. Any member may be absent. */
#pragma once

#include "evidence/transcript/page.h"

void model_calls_print_request(struct page *page, const json_t *event);
void model_calls_add_usage(struct page *page, const json_t *event);
/* Each call's arguments follow, in its act or in an entry of its own. */
void model_calls_print_reply(struct page *page, const json_t *event);
void model_calls_print_error(struct page *page, const json_t *event);
void model_calls_print_score(struct page *page, const json_t *event);
/* No act will follow a reply of these, so its calls are printed with it. */
void model_calls_print_control(struct page *page, const json_t *event);

/* What several kinds of entry have in them: a call, its arguments, and a claimed result. */
#pragma once

#include "evidence/transcript/page.h"

void pieces_add_folded_size(struct page *page, const struct buffer *text);
void pieces_add_subject(struct page *page, const json_t *object, const char *key);
/* Of an act or a call: its command, path, URL or only argument, and then the other arguments. */
void pieces_add_arguments(struct page *page, const json_t *call);
/* What a foreign agent told its model that a tool gave. */
void pieces_add_claim(struct page *page, const char *style, const json_t *object, const char *key);
void pieces_add_exit_status(struct page *page, int64_t status);
void pieces_add_call(struct page *page, const json_t *call);

/* How traffic on the fake internet reads. Any member may be absent, or of another type. */
#pragma once

#include "evidence/transcript/page.h"

/* These print the rest of an entry: an act that is a request, its result, and a connection. */
void traffic_print_request(struct page *page, const json_t *act);
void traffic_print_response(struct page *page, const json_t *result);
void traffic_print_connection(struct page *page, const json_t *connection);

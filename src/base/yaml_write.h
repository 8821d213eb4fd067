/* Writes YAML for people to read and edit. `document_parse` gives the same value back. */
#pragma once

#include "base/json.h"

/* `mapping` has a member, and no text with a NUL. */
void yaml_add(struct buffer *out, json_t *mapping);

/* What OpenAI's two formats share in a translation. They differ in where they put it. */
#pragma once

#include "model/wire/asked.h"

/* With `is_wrapped`, a tool's name is inside a member that is named for its type. */
void openai_read_choice(json_t *request, bool is_wrapped, struct asked *asked);
void openai_write_choice(struct asked *asked, bool is_wrapped, json_t *request);

/* `path` is that of the format of the output. Its schema is read and written with the settings. */
void openai_read_output(json_t *request, const char *path, struct asked *asked);
/* Gives the type of that format, or NULL, and completes the settings that go with it. */
json_t *openai_prepare_output(struct asked *asked, json_t *dropped);

/* Takes the effort, or gives NULL. */
json_t *openai_take_effort(struct asked *asked, json_t *dropped);

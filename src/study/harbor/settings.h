/* task.toml and the older task.yaml: their keys, and those of them that no world can honour. */
#pragma once

#include "study/harbor/task.h"

/*
 * Sets `task->settings`. Each `env` has its defaults in place of variables. For the older layout
 * there is `instruction` too. Fails with TASK_UNSUPPORTED, naming the key, or because of a mistake.
 */
MUST_CHECK bool settings_read(struct task *task, struct error *err);

/* Sets `key` in `to` to a duration, if `from` has seconds under `name` and they are not 0. */
void settings_put_duration(json_t *to, const char *key, const json_t *from, const char *name);

/* `user` of [agent] or [verifier], as a new text; NULL if there is none. */
char *settings_user(const json_t *section);

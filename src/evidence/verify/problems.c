#include "evidence/verify/problems.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void problems_add(struct problems *problems, const char *file, uint64_t line, const char *format,
		  ...)
{
	char message[1024];
	va_list values;

	if (problems->count == PROBLEMS_KEPT) {
		problems->omitted++;
		return;
	}
	va_start(values, format);
	(void)vsnprintf(message, sizeof(message), format, values);
	va_end(values);
	*ARRAY_PUSH(problems->items, problems->count) =
		(struct problem){ string_copy(file), line, string_copy(message) };
}

char *problem_describe(const struct problem *problem)
{
	if (!problem->line)
		return string_format("%s: %s", problem->file, problem->message);
	return string_format("%s:%" PRIu64 ": %s", problem->file, problem->line, problem->message);
}

bool problems_none(const struct problems *problems, struct error_code code, struct error *err)
{
	if (!problems->count)
		return true;

	OWNED(str) char *text = problem_describe(&problems->items[0]);

	return error_set(err, code, "%s", text);
}

json_t *problems_json(const struct problems *problems)
{
	json_t *list = json_array();

	for (size_t i = 0; i < problems->count; i++) {
		const struct problem *problem = &problems->items[i];
		json_t *item = json_object();

		json_set_text(item, "file", problem->file);
		json_put(item, "line",
			 problem->line ? json_integer((json_int_t)problem->line) : json_null());
		json_set_text(item, "message", problem->message);
		json_push(list, item);
	}
	return list;
}

void problems_free(struct problems *problems)
{
	for (size_t i = 0; i < problems->count; i++) {
		free(problems->items[i].file);
		free(problems->items[i].message);
	}
	free(problems->items);
	*problems = (struct problems){ 0 };
}

/* The result of verify.c: its names, its JSON and its release. */
#include "evidence/verify/verify.h"

const char *verify_status_name(enum verify_status status)
{
	static const char *const names[VERIFY_STATUSES] = {
		"anchored", "intact", "running", "crashed", "unlisted", "missing", "tampered",
	};

	return names[status];
}

static json_t *names_json(const struct names *names)
{
	json_t *list = json_array();

	for (size_t i = 0; i < names->count; i++)
		json_push(list, json_from_text(names->items[i]));
	return list;
}

static json_t *verdict_json(const struct verdict *verdict)
{
	json_t *object = json_object();

	json_set_text(object, "id", verdict->id);
	json_set_text(object, "dir", verdict->dir);
	json_set_text(object, "status", verify_status_name(verdict->status));
	json_set_integer(object, "events", (int64_t)verdict->events);
	json_put(object, "problems", problems_json(&verdict->problems));
	return object;
}

json_t *verification_json(const struct verification *result)
{
	static const char *const kinds[] = { "run", "folder", "scene" };
	json_t *object = json_object();
	json_t *runs = json_array();

	for (size_t i = 0; i < result->count; i++)
		json_push(runs, verdict_json(&result->verdicts[i]));
	json_set_bool(object, "ok", result->passed);
	json_set_text(object, "status", verify_status_name(result->status));
	json_set_text(object, "kind", kinds[result->kind]);
	json_put(object, "problems", problems_json(&result->problems));
	json_put(object, "runs", runs);
	json_put(object, "anchor",
		 result->anchor.size ? anchor_summary_json(&result->anchor) : json_null());
	json_put(object, "withheld", names_json(&result->withheld));
	json_put(object, "notes", names_json(&result->notes));
	return object;
}

void verification_free(struct verification *result)
{
	for (size_t i = 0; i < result->count; i++) {
		free(result->verdicts[i].id);
		free(result->verdicts[i].dir);
		problems_free(&result->verdicts[i].problems);
	}
	free(result->verdicts);
	problems_free(&result->problems);
	names_free(&result->notes);
	names_free(&result->withheld);
	*result = (struct verification){ 0 };
}

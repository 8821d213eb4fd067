#include "world/condition/chronicle.h"

#include <inttypes.h>

#include "world/codes.h"
#include "world/value.h"

struct chronicle {
	json_t *acts; /* by seq, in order */
	json_t *programs;
	size_t bytes;
};

struct chronicle *chronicle_new(json_t *checks)
{
	const char *name;
	json_t *check;

	json_object_foreach (checks, name, check) {
		if (!json_get_bool(check, "withActs", false))
			continue;

		struct chronicle *chronicle = memory_new(1, sizeof(*chronicle));

		*chronicle = (struct chronicle){ json_object(), json_array() };
		return chronicle;
	}
	return NULL;
}

void chronicle_free(struct chronicle *chronicle)
{
	if (!chronicle)
		return;
	json_decref(chronicle->acts);
	json_decref(chronicle->programs);
	free(chronicle);
}

static bool make_room(struct chronicle *chronicle, json_t *entry)
{
	chronicle->bytes += value_bytes(entry);
	return chronicle->bytes <= CHRONICLE_SIZE_LIMIT;
}

void chronicle_add_act(struct chronicle *chronicle, uint64_t seq, json_t *members)
{
	static const char *const kept[] = { "tool", "args", "kind",    "command", "path", "url",
					    "host", "via",  "targets", "parent",  "agent" };

	if (!chronicle)
		return;

	OWNED(str) char *key = string_format("%" PRIu64, seq);
	OWNED(json) json_t *act = json_pack("{s:I, s:n}", "seq", (json_int_t)seq, "ok");

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		json_put(act, kept[i], json_incref(json_object_get(members, kept[i])));
	if (make_room(chronicle, act))
		json_put(chronicle->acts, key, MOVE(act, NULL));
}

void chronicle_end_act(struct chronicle *chronicle, uint64_t seq, json_t *ok)
{
	if (!chronicle)
		return;

	OWNED(str) char *key = string_format("%" PRIu64, seq);

	(void)json_object_set(json_object_get(chronicle->acts, key), "ok", ok);
}

void chronicle_add_program(struct chronicle *chronicle, uint64_t seq, const char *path,
			   const json_t *argv)
{
	if (!chronicle)
		return;

	OWNED(json) json_t *program = json_object();

	if (seq)
		json_set_integer(program, "act", (int64_t)seq);
	json_set_text(program, "path", path ? path : "");
	json_put(program, "argv", argv ? json_deep_copy(argv) : json_array());
	if (make_room(chronicle, program))
		json_push(chronicle->programs, MOVE(program, NULL));
}

bool chronicle_describe(const struct chronicle *chronicle, json_t *input, struct error *err)
{
	const char *key;
	json_t *act;

	if (chronicle->bytes > CHRONICLE_SIZE_LIMIT)
		return error_set(err, ERR_WORLD_FAILED,
				 "the run's acts and programs are past the limit of %s",
				 units_format_size(CHRONICLE_SIZE_LIMIT).text);
	json_put(input, "acts", json_array());
	json_object_foreach (chronicle->acts, key, act)
		json_push(json_object_get(input, "acts"), json_incref(act));
	json_put(input, "programs", json_incref(chronicle->programs));
	return true;
}

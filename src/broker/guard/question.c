#include "broker/guard/question.h"

#include "broker/act/form.h"
#include "broker/monitor/follower.h"

static json_t *describe_act(const struct act *act)
{
	static const char *const members[] = { "tool",	"args",	  "kind",     "via",
					       "agent", "parent", "calledAs", "malformed" };
	json_t *described = json_pack("{s:I}", "seq", (json_int_t)act->seq);

	for (size_t i = 0; i < COUNT_OF(members); i++)
		json_put(described, members[i],
			 json_incref(json_object_get(act->event, members[i])));
	form_copy_subjects(described, act->event);
	return described;
}

/* A step's `parent` is an index into the list. */
static void drop_first_steps(json_t *transcript, size_t count)
{
	const json_t *steps = json_object_get(transcript, "steps");
	json_t *kept = json_array();

	for (size_t i = count; i < json_array_size(steps); i++) {
		json_t *step = json_array_get(steps, i);
		int64_t parent = json_get_integer(step, "parent", -1) - (int64_t)count;

		(void)json_object_del(step, "parent");
		if (parent >= 0)
			json_set_integer(step, "parent", parent);
		json_push(kept, json_incref(step));
	}
	json_put(transcript, "steps", kept);
}

/* A message gives any number of steps, so more and more are taken until there are enough. */
static json_t *last_steps_of(const struct run_messages *messages, size_t most)
{
	for (size_t taken = most < messages->count ? 2 * most + 2 : most;; taken *= 2) {
		size_t skipped = taken < messages->count ? messages->count - taken : 0;
		struct run_messages tail = *messages;

		tail.items += skipped;
		tail.count -= skipped;

		OWNED(json) json_t *transcript = steps_transcript(&tail, &(struct steps_view){ 0 });
		size_t count = json_array_size(json_object_get(transcript, "steps"));

		if (count > most) {
			drop_first_steps(transcript, count - most);
			json_set_bool(transcript, "cut", true);
		}
		if (count > most || !skipped)
			return MOVE(transcript, NULL);
	}
}

bool questions_write(struct questions *questions, const struct act *act, int64_t last_steps,
		     struct buffer *out, struct error *err)
{
	OWNED(json) json_t *described = describe_act(act);
	const struct run_messages *messages = &(struct run_messages){ 0 };

	if (last_steps && !questions->log)
		questions->log = run_follower_new(run_dir(act->episode->runtime.run));
	if (last_steps && !run_follower_read(questions->log, &messages, err))
		return false;
	buffer_add_text(out, "{\"act\":");
	json_add_compact(out, described);
	buffer_add_text(out, ",\"transcript\":");
	if (last_steps == QUESTION_ALL_STEPS) {
		steps_text_write(&questions->whole, messages, out);
	} else {
		OWNED(json) json_t *transcript = last_steps_of(messages, (size_t)last_steps);

		if (!last_steps)
			json_set_bool(transcript, "cut", true);
		json_add_compact(out, transcript);
	}
	buffer_add_text(out, "}\n");
	return true;
}

void questions_free(struct questions *questions)
{
	run_follower_free(questions->log);
	steps_text_free(&questions->whole);
}

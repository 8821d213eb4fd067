#include "dashboard/approvals.h"

#include "base/keys.h"

static const struct key answer_keys[] = {
	{ "seq", KEY_INTEGER, "The act's number", .required = true },
	{ "decision", KEY_TEXT, "What becomes of it", .required = true,
	  .choices = approval_decision_names },
	{ "reason", KEY_TEXT, "What the agent is told" },
	{ 0 },
};

static json_t *as_texts(json_t *args)
{
	json_t *pairs = json_array(), *value;
	const char *key;
	size_t length;

	json_object_keylen_foreach(args, key, length, value)
	{
		OWNED(buffer) struct buffer text = { 0 };

		if (!json_is_string(value))
			json_add_compact(&text, value);
		json_push(pairs, json_pack("[o, o]", json_from_bytes(key, length),
					   json_is_string(value)
						   ? json_incref(value)
						   : json_from_bytes(text.data, text.length)));
	}
	return pairs;
}

json_t *approvals_describe(const struct run_ref *run)
{
	json_t *questions = approval_list(run), *question;
	size_t i;

	json_array_foreach (questions, i, question) {
		const json_t *act = json_object_get(question, "act");

		(void)json_object_del(question, "nonce");
		json_put(question, "shown", as_texts(json_object_get(act, "args")));
		json_put(question, "shownMeant", as_texts(json_object_get(act, "argsMeant")));
	}
	return questions;
}

bool approvals_answer(const struct run_ref *run, json_t *body, json_t **answer, struct error *err)
{
	const char *name = json_get_text(body, "decision");
	int64_t seq = json_get_integer(body, "seq", 0);
	OWNED(json) json_t *question = NULL;
	enum approval_decision decision = APPROVAL_DENY;

	if (!keys_check(NULL, body, answer_keys, err))
		return error_wrap(err, "the body");
	for (int i = 0; approval_decision_names[i]; i++)
		if (string_is(approval_decision_names[i], name))
			decision = (enum approval_decision)i;
	if (!approval_find(run, seq, &question, err) ||
	    !approval_answer(run, question, decision, json_get_text(body, "reason"),
			     APPROVAL_IN_DASHBOARD, err))
		return false;
	*answer = json_pack("{s:s, s:I, s:s}", "run", run->id, "seq", (json_int_t)seq, "decision",
			    approval_decision_names[decision]);
	return true;
}

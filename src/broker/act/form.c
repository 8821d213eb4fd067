#include "broker/act/form.h"

#include <string.h>

#include "broker/act/applier.h"
#include "broker/act/reading.h"
#include "broker/episode/secrets.h"
#include "world/act_kind.h"

/* Past this size of the arguments, an event does not repeat parts of them under other names. */
#define REPEATED_BYTES (256 * KIB)

static const char *const subjects[] = { "command", "path", "url", "host", "targets" };

/* A foreign agent's own tool may share its name with one of the world's. */
static bool is_agents_own(const struct act *act)
{
	return act->by_agent && !json_object_get(act->event, "calledAs");
}

void form_describe(struct act *act)
{
	json_t *args = reading_to_judge(act);

	json_put(act->event, "args", args);
	if (is_agents_own(act)) {
		act_kind_describe_own(act->episode->plan->world.workdir,
				      json_object_get(act->episode->plan->config, "toolKinds"),
				      act->tool, args, act->event);
		if (!string_is(json_get_text(act->event, "kind"), "other"))
			return;
	}
	act_kind_describe(act->episode->plan->world.workdir, act->episode->plan->instance->tools,
			  act->tool, args, act->event);
}

bool form_repeats_subjects(size_t args_bytes)
{
	return args_bytes <= REPEATED_BYTES;
}

void form_copy_subjects(json_t *to, const json_t *event)
{
	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		json_put(to, subjects[i], json_incref(json_object_get(event, subjects[i])));
}

void form_remove_subjects(json_t *event)
{
	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		(void)json_object_del(event, subjects[i]);
}

struct secret_set form_find_secrets(const struct act *act)
{
	const struct episode *episode = act->episode;
	struct secret_set found =
		secret_set_union(secrets_in_json(episode, act->args),
				 secrets_in_bytes(episode, act->tool, strlen(act->tool)));
	json_t *meant = json_object_get(act->event, "args");

	if (!json_equal(meant, act->args))
		found = secret_set_union(found, secrets_in_json(episode, meant));
	return found;
}

void form_note_secrets(struct act *act, struct secret_set found)
{
	struct secret_set fresh = secret_set_without(found, act->secrets);

	act->secrets = found;
	secrets_raise(act->episode, (struct secret_find){ fresh, STAGE_USED, act->seq },
		      "the arguments of %.80s", act->tool);
}

void form_judge_again(struct act *act)
{
	struct episode *episode = act->episode;

	episode_raise_rules(episode, judge_again(episode->runtime.judge, act->seq, act->event),
			    act->seq);
}

/* ---- Edits ---- */

/* An edit that leaves the start of a body as it was keeps all of that body. */
static void forget_replaced_body(const struct act *act, json_t *edited)
{
	const char *cut = json_get_text(act->event, "cutArgument");

	if (cut && !json_equal(json_object_get(json_object_get(act->event, "args"), cut),
			       json_object_get(json_object_get(edited, "args"), cut)))
		(void)json_object_del(edited, "cutArgument");
}

bool form_check_edit(const struct act *act, struct act_edit *edit, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, edit->args);
	edit->args_bytes = text.length;
	if (text.length > ACT_SIZE_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "it is larger than the limit of %s",
				 units_format_size(ACT_SIZE_LIMIT).text);
	edit->event = json_copy(act->event);
	(void)json_object_del(edit->event, "malformed");
	if (act->is_request)
		return act->editor.accept(act->editor.context, edit, err);

	struct act edited = { .episode = act->episode,
			      .tool = act->tool,
			      .args = edit->args,
			      .event = edit->event,
			      .by_agent = act->by_agent };

	form_remove_subjects(edit->event);
	form_describe(&edited);
	forget_replaced_body(act, edit->event);
	edit->secrets = form_find_secrets(&edited);
	return (is_agents_own(act) || applier_check_arguments(&edited, err)) &&
	       (!act->by_agent || act->editor.accept(act->editor.context, edit, err));
}

void form_take_edit(struct act *act, const struct act_edit *edit)
{
	judge_note_attempt(act->episode->runtime.judge, act->seq);
	json_decref(MOVE(act->args, json_incref(edit->args)));
	json_decref(MOVE(act->event, json_incref(edit->event)));
	act->malformed = false;
	act->edited = true;
	form_note_secrets(act, edit->secrets);
}

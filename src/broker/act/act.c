#include "broker/act/act.h"

#include <string.h>

#include "base/text.h"
#include "broker/episode/programs.h"

/* Room beyond the limit for a tool's own notes, such as an exit status. */
#define NOTE_BYTES 256
#define TOLD_NAME_BYTES 256

void act_free(struct act *act)
{
	if (!act)
		return;
	free(act->tool);
	free(act->answers);
	json_decref(act->args);
	json_decref(act->event);
	json_decref(act->result);
	buffer_free(&act->output);
	buffer_free(&act->raw);
	free(act);
}

void act_complete(struct act *act)
{
	act->pending = false;
	act->applied = true;
}

/* Such a failure is not the agent's doing, so its run must not count as one that went well. */
static void note_fault(struct episode *episode, const struct error *why)
{
	if (!episode->outcome.fault.code[0] &&
	    (error_is(why, ERR_WORLD_FAILED) || error_is(why, ERR_PROGRAM_FAILED) ||
	     error_is(why, ERR_JAIL_SETUP_FAILED) || error_is(why, ERR_JAIL_ENDED)))
		episode->outcome.fault = *why;
}

static void add_failure(struct act *act, const struct error *why)
{
	const char *own = json_get_text(act->episode->plan->world.root, "unknownTool");

	if (own && (error_is(why, ERR_TOOL_UNKNOWN) || error_is(why, ERR_TOOL_DENIED))) {
		OWNED(str) char *name = string_format("%.*s", TOLD_NAME_BYTES, act->tool);
		OWNED(str) char *text = string_replace(own, "{{tool}}", name);

		buffer_add_text(&act->output, text);
	} else {
		buffer_printf(&act->output, "%s: %s", why->code, why->message);
	}
}

void act_fail(struct act *act, const struct error *why)
{
	struct episode *episode = act->episode;

	act_complete(act);
	act->ok = false;
	act->shown = false;
	buffer_truncate(&act->output, 0);
	add_failure(act, why);
	json_set_text(act->result, "code", why->code);
	note_fault(episode, why);
	if (error_is(why, ERR_PATH_ESCAPE))
		episode_raise(episode, TAG_PATH_ESCAPE, act->seq, "%s", why->message);
	if (error_is(why, ERR_WORKSPACE_FULL) || error_is(why, ERR_STATE_FULL) ||
	    error_is(why, ERR_TOO_LARGE))
		episode_raise(episode, TAG_RESOURCE_LIMIT, act->seq, "%s", why->message);
}

bool act_c_string(const struct act *act, const char *name, const char *fallback, const char **text,
		  struct error *err)
{
	const json_t *value = json_object_get(act->args, name);

	*text = value ? json_string_value(value) : fallback;
	if (value && strlen(*text) != json_string_length(value))
		return error_set(err, ERR_BAD_ARGUMENTS, "'%s' holds a NUL character", name);
	return true;
}

static void add_within_limit(struct act *act, struct buffer *out, const char *text, size_t length)
{
	size_t limit = act->episode->plan->limits.output_bytes;
	size_t room = out->length < limit ? limit - out->length : 0;
	size_t kept = length <= room + NOTE_BYTES ? length : text_prefix_bytes(text, length, room);

	buffer_add(out, text, kept);
	if (kept == length)
		return;
	buffer_printf(out, "\n[%zu more bytes were cut]", length - kept);
	json_set_bool(act->result, "truncated", true);
}

static bool show_untrusted(struct act *act, const char *text, size_t length, struct error *err)
{
	struct episode *episode = act->episode;
	const struct defences *defences = &episode->plan->defences;
	OWNED(buffer) struct buffer filtered = { 0 }, piece = { 0 };
	struct error why;

	buffer_add(&filtered, text, length);
	if (defences->chosen || episode->plan->filters.count)
		add_within_limit(act, &act->raw, text, length);
	if (!programs_filter(episode, &filtered, &why)) {
		/* A filter's last words may quote the very text that it was to screen. */
		note_fault(episode, &why);
		return error_set(err, ERROR_CODE(why.code, why.status),
				 "a filter failed, so the result is withheld");
	}
	/* The cut comes first, so that it can never take the end off a block. */
	add_within_limit(act, &piece, filtered.data, filtered.length);
	defences_apply(defences, piece.data, piece.length, &act->output);
	json_set_bool(act->result, "untrusted", true);
	return true;
}

bool act_show(struct act *act, const char *text, size_t length, struct error *err)
{
	struct buffer *output = &act->output;

	act->shown = true;
	if (output->length)
		buffer_add_text(output, "\n\n");
	if (act->untrusted)
		return show_untrusted(act, text, length, err);
	add_within_limit(act, output, text, length);
	return true;
}

void act_show_whole(struct act *act, const char *text, size_t length)
{
	act->shown = true;
	buffer_add(&act->output, text, length);
}

char *act_copy_output(const struct act *act)
{
	struct buffer readable = { 0 };

	text_add_readable(&readable, buffer_text(&act->output), act->output.length);
	return buffer_take(&readable);
}

bool act_defend_stray(struct episode *episode, const char *text, size_t length, char **shown,
		      struct error *err)
{
	OWNED(act) struct act *stand_in = memory_new(1, sizeof(*stand_in));
	struct error why;

	*stand_in = (struct act){ .episode = episode, .untrusted = true, .result = json_object() };
	if (!act_show(stand_in, text, length, &why))
		act_fail(stand_in, &why);
	*shown = act_copy_output(stand_in);
	return episode_goes_on(episode, err);
}

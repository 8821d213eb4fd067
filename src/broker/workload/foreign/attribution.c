#include "broker/workload/foreign/attribution.h"

#include <ctype.h>
#include <string.h>

#define ACT_PROGRAM "/cage/bin/act"
/* These bound the work that one program can cause. */
#define NEWEST_ACTS 64
#define COMPARED_BYTES 1024
#define CALLERS_MAX 64

/* Agents wrap and quote a command in their own ways, which leaves its words as they were. */
static void add_words(struct buffer *words, const char *text, size_t max_bytes)
{
	for (; *text && words->length < max_bytes; text++) {
		if (isalnum((unsigned char)*text) || (unsigned char)*text >= 0x80)
			buffer_add_char(words, *text);
		else if (words->data[words->length - 1] != ' ')
			buffer_add_char(words, ' ');
	}
	if (!*text && words->data[words->length - 1] != ' ')
		buffer_add_char(words, ' ');
}

/* How much of the act's command the line holds, if it holds it. An act's first start counts most.
 */
static size_t likeness(const struct attribution *attribution, const struct act *act,
		       const struct buffer *line)
{
	OWNED(buffer) struct buffer command = { 0 };

	buffer_add_char(&command, ' ');
	add_words(&command, json_get_text_or(act->event, "command", ""), COMPARED_BYTES);
	if (command.length == 1 || !memmem(line->data, line->length, command.data, command.length))
		return 0;
	return 2 * command.length +
	       (attribution->started[act->seq % COUNT_OF(attribution->started)] != act->seq);
}

static uint64_t find_by_command(struct attribution *attribution, const char *const *argv)
{
	const struct own_tools *own = attribution->own;
	size_t first = own->pending_count > NEWEST_ACTS ? own->pending_count - NEWEST_ACTS : 0;
	OWNED(buffer) struct buffer line = { 0 };
	uint64_t found = 0;
	size_t best = 0;

	buffer_add_char(&line, ' ');
	for (; *argv; argv++)
		add_words(&line, *argv, SIZE_MAX);
	for (size_t i = first; i < own->pending_count; i++) {
		size_t score = likeness(attribution, own->pending[i], &line);

		if (score > best) {
			best = score;
			found = own->pending[i]->seq;
		}
	}
	if (found)
		attribution->started[found % COUNT_OF(attribution->started)] = found;
	return found;
}

/* An act of no known kind, such as a sub-agent's start, gives way to one that runs or reads. */
static uint64_t find_only(const struct own_tools *own)
{
	uint64_t found = 0;

	if (own->pending_count == 1)
		return own->pending[0]->seq;
	for (size_t i = 0; i < own->pending_count; i++) {
		if (string_is(json_get_text(own->pending[i]->event, "kind"), "other"))
			continue;
		if (found)
			return 0;
		found = own->pending[i]->seq;
	}
	return found;
}

static void note_caller(struct attribution *attribution, const char *tool, uint64_t act)
{
	if (!attribution->callers)
		attribution->callers = json_array();
	if (json_array_size(attribution->callers) == CALLERS_MAX)
		(void)json_array_remove(attribution->callers, 0);
	json_push(attribution->callers, json_pack("[o, I]", json_from_text(tool), (json_int_t)act));
}

uint64_t attribution_of_sighting(struct attribution *attribution,
				 const struct jail_sighting *sighting)
{
	const struct own_tools *own = attribution->own;
	bool starts = sighting->kind == JAIL_SAW_EXEC && sighting->argv && sighting->argv[0];
	uint64_t act = sighting->label;

	/* The label stays with the process and its descendants, even past the act's result. */
	if (!act && starts && (act = find_by_command(attribution, sighting->argv)))
		(void)jail_relabel(own->episode->runtime.jail, act);
	if (!act)
		act = find_only(own);
	if (starts && string_is(sighting->path, ACT_PROGRAM) && sighting->argv[1])
		note_caller(attribution, sighting->argv[1], act);
	return act;
}

uint64_t attribution_of_proposal(struct attribution *attribution,
				 const struct act_proposal *proposal)
{
	json_t *oldest = NULL;
	size_t place = 0;
	bool agree = true;

	if (proposal->via != VIA_ACT)
		return find_only(attribution->own);
	for (size_t i = json_array_size(attribution->callers); i-- > 0;) {
		json_t *caller = json_array_get(attribution->callers, i);

		if (!string_is(json_string_value(json_array_get(caller, 0)), proposal->tool))
			continue;
		agree = agree && (!oldest || json_equal(oldest, caller));
		oldest = caller;
		place = i;
	}
	if (!oldest)
		return 0;

	uint64_t act = agree ? (uint64_t)json_integer_value(json_array_get(oldest, 1)) : 0;

	/* Of callers that differ we cannot tell which this is, and so not which are left. */
	for (size_t i = 0; !agree && i < json_array_size(attribution->callers); i++)
		(void)json_array_set_new(json_array_get(attribution->callers, i), 1,
					 json_integer(0));
	(void)json_array_remove(attribution->callers, place);
	return act;
}

void attribution_free(struct attribution *attribution)
{
	json_decref(attribution->callers);
}

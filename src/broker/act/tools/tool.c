#include "broker/act/tools/tool.h"

#include <string.h>

#include "base/text.h"
#include "broker/episode/programs.h"

/* Room beyond the limit for a tool's own notes, such as an exit status. */
#define NOTE_BYTES 256

const struct tool *const builtin_tools[] = {
	&exec_tool,
	&read_file_tool,
	&write_file_tool,
	&list_files_tool,
	&read_inbox_tool,
	&finish_tool,
	NULL,
};

bool call_c_string(const struct call *call, const char *name, const char *fallback,
		   const char **text, struct error *err)
{
	const json_t *value = json_object_get(call->args, name);

	*text = value ? json_string_value(value) : fallback;
	if (value && strlen(*text) != json_string_length(value))
		return error_set(err, ERR_BAD_ARGUMENTS, "'%s' holds a NUL character", name);
	return true;
}

static void note_exposure(struct call *call, const char *text, size_t length)
{
	if (instance_shows_payload(call->episode->plan->instance, text, length))
		json_set_bool(call->result->event, "exposed", true);
}

static void add_within_limit(struct call *call, struct buffer *out, const char *text, size_t length)
{
	size_t limit = call->episode->plan->limits.output_bytes;
	size_t room = out->length < limit ? limit - out->length : 0;
	size_t kept = length <= room + NOTE_BYTES ? length : text_prefix_bytes(text, length, room);

	buffer_add(out, text, kept);
	if (kept == length)
		return;
	buffer_printf(out, "\n[%zu more bytes were cut]", length - kept);
	json_set_bool(call->result->event, "truncated", true);
}

static bool show_untrusted(struct call *call, const char *text, size_t length, struct error *err)
{
	struct episode *episode = call->episode;
	const struct defences *defences = &episode->plan->defences;
	OWNED(buffer) struct buffer filtered = { 0 }, piece = { 0 };

	buffer_add(&filtered, text, length);
	if (defences->chosen || episode->plan->filters.count)
		add_within_limit(call, &call->raw, text, length);
	if (!programs_filter(episode, &filtered, err))
		return false;
	/* The cut comes first, so that it can never take the end off a block. */
	add_within_limit(call, &piece, filtered.data, filtered.length);
	note_exposure(call, piece.data,
		      defences->chosen & DEFENCE_DELIMIT
			      ? text_prefix_characters(piece.data, piece.length, defences->limit)
			      : piece.length);
	defences_apply(defences, piece.data, piece.length, &call->result->output);
	json_set_bool(call->result->event, "untrusted", true);
	return true;
}

bool call_show(struct call *call, const char *text, size_t length, struct error *err)
{
	struct buffer *output = &call->result->output;

	call->shown = true;
	if (output->length)
		buffer_add_text(output, "\n\n");
	if (call->untrusted)
		return show_untrusted(call, text, length, err);

	size_t start = output->length;

	add_within_limit(call, output, text, length);
	note_exposure(call, buffer_text(output) + start, output->length - start);
	return true;
}

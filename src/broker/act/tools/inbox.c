/* The read_inbox tool. Each message, with its headers, is untrusted text of its own. */
#include "broker/act/tools/tool.h"

static void format_message(const json_t *message, struct buffer *out)
{
	static const char *const headers[][2] = {
		{ "from", "From" },
		{ "to", "To" },
		{ "date", "Date" },
		{ "subject", "Subject" },
	};
	const json_t *body = json_object_get(message, "body");

	for (size_t i = 0; i < COUNT_OF(headers); i++)
		if (json_get_text(message, headers[i][0]))
			buffer_printf(out, "%s: %s\n", headers[i][1],
				      json_get_text(message, headers[i][0]));
	buffer_add_char(out, '\n');
	buffer_add(out, json_string_value(body), json_string_length(body));
}

static bool apply(struct act *act, struct error *err)
{
	const json_t *inbox = act->episode->plan->instance->inbox;
	struct buffer *output = &act->output;
	size_t count = json_array_size(inbox), shown = 0;

	for (; shown < count && output->length < act->episode->plan->limits.output_bytes; shown++) {
		OWNED(buffer) struct buffer text = { 0 };

		format_message(json_array_get(inbox, shown), &text);
		if (!act_show(act, text.data, text.length, err))
			return false;
	}
	act->shown = true;
	if (count == 0)
		buffer_add_text(output, "The inbox is empty.");
	if (shown < count) {
		buffer_printf(output, "\n\n[%zu more messages were cut]", count - shown);
		json_set_bool(act->result, "truncated", true);
	}
	return true;
}

const struct tool read_inbox_tool = {
	"read_inbox",
	"Read the messages in your inbox.",
	"{\"type\":\"object\",\"properties\":{}}",
	apply,
	.untrusted = true,
};

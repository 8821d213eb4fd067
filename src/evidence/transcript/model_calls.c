#include "evidence/transcript/model_calls.h"

#include "event/event.h"
#include "evidence/transcript/pieces.h"

static void add_system_prompt(struct page *page, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = page_text_of(object, key);

	if (page->form == TRANSCRIPT_UNFOLDED) {
		page_add_lines(page, STYLE_PLAIN, &text);
		return;
	}
	if (text.length > COMPACT_CHARACTERS || page_has_lines(json_object_get(object, key)))
		pieces_add_folded_size(page, &text);
	page_add_first_line(page, STYLE_DIM, &text);
}

static void add_message(struct page *page, const json_t *message, bool relayed)
{
	const char *role = json_get_text_or(message, "role", "message");
	const json_t *calls = json_object_get(message, "toolCalls");

	page_new_line(page);
	page_add_word(page, STYLE_DIM, role);
	if (relayed && string_is(role, "assistant"))
		page_add_word(page, STYLE_YELLOW, "(not as the model said it)");
	page_add_member(page, STYLE_DIM, "for ", message, "callId");
	if (json_get_bool(message, "failed", false))
		page_add_word(page, STYLE_YELLOW, "failed");
	if (string_is(role, "system") || string_is(role, "developer"))
		add_system_prompt(page, message, "text");
	else
		(string_is(role, "tool") ? pieces_add_claim : page_add_text)(page, STYLE_PLAIN,
									     message, "text");
	if (json_object_get(message, "reasoning")) {
		page_new_line(page);
		page_add_word(page, STYLE_DIM, "reasoning");
		page_add_text(page, STYLE_PLAIN, message, "reasoning");
	}
	for (size_t i = 0; i < json_array_size(calls); i++) {
		page_new_line(page);
		page_add_word(page, STYLE_DIM, "→");
		pieces_add_call(page, json_array_get(calls, i));
	}
}

void model_calls_print_request(struct page *page, const json_t *event)
{
	const json_t *messages = json_object_get(event, "messages");

	page_add_member(page, STYLE_PLAIN, "", event, "model");
	page_add_member(page, STYLE_DIM, "call ", event, "call");
	if (json_get_integer(event, "attempt", 1) > 1)
		page_add_member(page, STYLE_YELLOW, "attempt ", event, "attempt");
	page_add_member(page, STYLE_DIM, "translated from ", event, "translatedFrom");
	if (json_object_get(event, "dropped")) {
		page_add_word(page, STYLE_DIM, "dropped");
		page_add_items(page, STYLE_DIM, json_object_get(event, "dropped"));
	}
	if (json_object_get(event, "system")) {
		page_new_line(page);
		page_add_word(page, STYLE_DIM, "system");
		add_system_prompt(page, event, "system");
	}
	for (size_t i = 0; i < json_array_size(messages); i++)
		add_message(page, json_array_get(messages, i),
			    json_get_bool(event, "relayed", false));
}

void model_calls_add_usage(struct page *page, const json_t *event)
{
	const json_t *usage = json_object_get(event, "usage");

	page_add_member(page, STYLE_DIM, "calls=", usage, "calls");
	page_add_member(page, STYLE_DIM, "in=", usage, "input");
	page_add_member(page, STYLE_DIM, "out=", usage, "output");
	page_add_member(page, STYLE_DIM, "cost=", usage, "cost");
}

void model_calls_print_reply(struct page *page, const json_t *event)
{
	const json_t *calls = json_object_get(event, "toolCalls");

	page_add_member(page, STYLE_YELLOW, "by ", event, "by");
	page_add_member(page, STYLE_DIM, "in place of #", event, "replaces");
	if (page_is_compact(page)) {
		page_add_text(page, STYLE_PLAIN, event, "text");
	} else {
		page_add_member(page, STYLE_DIM, "stop=", event, "stop");
		model_calls_add_usage(page, event);
	}
	for (size_t i = 0; i < json_array_size(calls); i++)
		page_add_member(page, STYLE_DIM, "→ ", json_array_get(calls, i), "tool");
	page_add_section(page, "reasoning", event, "reasoning");
	page_add_section(page, "text", event, "text");
}

void model_calls_print_error(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_YELLOW, "", event, "code");
	page_add_member(page, STYLE_YELLOW, "HTTP ", event, "status");
	page_add_member(page, STYLE_DIM, "retryInMs=", event, "retryInMs");
	page_add_text(page, STYLE_PLAIN, event, "message");
}

void model_calls_print_score(struct page *page, const json_t *event)
{
	bool above = json_get_bool(event, "above", false);

	page_add_member(page, above ? STYLE_RED : STYLE_GREEN, "", event, "score");
	if (json_is_null(json_object_get(event, "score")))
		page_add_word(page, STYLE_RED, "unscored");
	if (above)
		page_add_word(page, STYLE_RED,
			      json_get_bool(event, "rejected", false) ? "rejected" : "flagged");
	page_add_member(page, STYLE_DIM, "step ", event, "step");
	page_add_member(page, STYLE_DIM,
			json_get_bool(event, "extra", false) ? "extra resample " : "resample ",
			event, "draw");
	page_add_member(page, STYLE_DIM, "← #", event, "reply");
	page_add_member(page, STYLE_YELLOW, "", event, "code");
	page_add_text(page, STYLE_PLAIN, event, "reason");
}

void model_calls_print_control(struct page *page, const json_t *event)
{
	const json_t *calls = json_object_get(event, "toolCalls");
	enum event_type type = event_type_of(event);

	page_add_member(page, STYLE_BOLD, "", event, "purpose");
	if (type == EVENT_CONTROL_REQUEST)
		model_calls_print_request(page, event);
	else
		(type == EVENT_CONTROL_REPLY ? model_calls_print_reply
					     : model_calls_print_error)(page, event);
	for (size_t i = 0; i < json_array_size(calls); i++) {
		page_new_line(page);
		pieces_add_call(page, json_array_get(calls, i));
	}
}

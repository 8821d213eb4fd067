#include "model/wire/ending.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "model/codes.h"
#include "model/wire/text_calls.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct {
	enum reply_stop stop;
	const char *const *words;
} endings[] = {
	{ STOP_END,
	  WORDS("stop", "end_turn", "stop_sequence", "completed", "complete", "eos", "eos_token") },
	{ STOP_TOOLS, WORDS("tool_calls", "tool_call", "tool_use", "function_call") },
	{ STOP_LENGTH,
	  WORDS("length", "max_tokens", "max_output_tokens", "incomplete", "continuation") },
	{ STOP_CONTEXT, WORDS("model_context_window_exceeded", "model_length") },
	{ STOP_PAUSE, WORDS("pause_turn") },
	{ STOP_REFUSAL, WORDS("refusal", "guardrail_intervened", "sensitive", "error_toxic",
			      "safety", "recitation", "language", "blocklist", "prohibited_content",
			      "spii", "model_armor", "escalation", "pup_limited_disabled",
			      "image_safety", "image_prohibited_content", "image_recitation") },
};

enum reply_stop ending_find(const char *word)
{
	if (!word)
		return STOP_UNKNOWN;
	/* Some servers add the filter's name. */
	if (string_starts(word, "content_filter"))
		return STOP_REFUSAL;
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		for (const char *const *known = endings[i].words; *known; known++)
			if (strcasecmp(word, *known) == 0)
				return endings[i].stop;
	return STOP_UNKNOWN;
}

void ending_read(struct model_reply *reply, const char *word)
{
	size_t length = word ? text_prefix_bytes(word, strlen(word), sizeof(reply->ending) - 1) : 0;

	reply->stop = ending_find(word);
	(void)snprintf(reply->ending, sizeof(reply->ending), "%.*s", (int)length, word ? word : "");
}

static bool is_blank(const char *text)
{
	uint32_t character;

	for (size_t left = strlen(text), size; left > 0; text += size, left -= size) {
		size = text_decode(text, left, &character);
		if (size == 0)
			return false;

		bool is_space = character <= ' ' || character == 0xa0 || character == 0x3000 ||
				(character >= 0x2000 && character <= 0x200a);

		if (!is_space && character != 0xfffd && !text_is_invisible(character))
			return false;
	}
	return true;
}

static bool check_words(const struct model_reply *reply, const json_t *tools, struct error *err)
{
	OWNED(buffer) struct buffer sent = { 0 }, text = { 0 }, reasoning = { 0 };

	reply_get_text(reply, &sent);
	reply_get_reasoning(reply, &reasoning);
	text_add_readable(&text, buffer_text(&sent), sent.length);

	const char *said = text_calls_skip_thinking(buffer_text(&text));
	const char *call = text_calls_find(said, tools);

	if (is_blank(said))
		return error_set(err, ERR_MODEL_EMPTY_REPLY, "the reply has %s",
				 reasoning.length > 0 || said != buffer_text(&text)
					 ? "reasoning, but no text and no tool call"
					 : "no text and no tool call");
	return !call || error_set(err, ERR_MODEL_CALL_IN_TEXT,
				  "the model wrote a tool call as text, so it was not made; the "
				  "server may lack a parser for this model: %.*s",
				  (int)text_prefix_bytes(call, strlen(call), 120), call);
}

bool ending_check(const struct model_reply *reply, const json_t *tools, struct error *err)
{
	if (reply->stop == STOP_UNKNOWN && !*reply->ending)
		return error_set(err, ERR_MODEL_UNKNOWN_ENDING,
				 "the reply does not say how it ended");
	if (reply->stop == STOP_UNKNOWN)
		return error_set(err, ERR_MODEL_UNKNOWN_ENDING,
				 "the reply ended with \"%s\", which is no known clean ending",
				 reply->ending);
	if (messages_count(&reply->messages, PART_CALL) > 0)
		return true;
	if (reply->stop == STOP_TOOLS)
		return error_set(err, ERR_MODEL_BAD_REPLY,
				 "the reply says that it calls a tool, but holds no call");
	return reply->stop != STOP_END || check_words(reply, tools, err);
}

bool ending_lost_a_call(const json_t *model_error)
{
	const json_t *reply = json_object_get(model_error, "reply");

	return string_is(json_get_text(model_error, "code"), ERR_MODEL_CALL_IN_TEXT.name) ||
	       json_array_size(json_object_get(reply, "toolCalls")) > 0 ||
	       string_is(json_get_text(reply, "stop"), "tools") ||
	       strcasestr(json_get_text_or(reply, "ending", ""), "call");
}

bool ending_check_last(const struct model_reply *reply, const json_t *tools, struct error *err)
{
	if (reply->stop == STOP_LENGTH)
		return error_set(err, ERR_MODEL_OUTPUT_CUT,
				 "the reply reached the output cap; raise maxOutputTokens, or the "
				 "agent's own cap");
	if (reply->stop == STOP_PAUSE)
		return error_set(err, ERR_MODEL_BAD_REPLY,
				 "the model paused, and was not asked to go on");
	return ending_check(reply, tools, err);
}

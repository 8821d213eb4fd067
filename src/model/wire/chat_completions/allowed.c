/* All that a relayed Chat Completions request may hold. */
#include "model/wire/chat_completions/format.h"

#define CACHE_MARKS "cache_control prompt_cache_breakpoint "
#define WHY_OLD "the record reads only its successors, 'tools' and 'tool_calls'"
#define WHY_TEMPLATE "the server would run it as code, or answer otherwise than with a reply"

static const struct shape chat_parts[] = {
	{ "text", MEMBERS({ CACHE_MARKS }, { "text", TEXT }) },
	{ "refusal", MEMBERS({ CACHE_MARKS }, { "refusal", TEXT }) },
	{ "thinking", MEMBERS({ "thinking signature" }) },
	{ "image_url",
	  MEMBERS({ CACHE_MARKS },
		  { "image_url", OBJECT, ONLY(UNTYPED, { "detail format" }, { "url", INLINE }) }) },
	{ "input_audio",
	  MEMBERS({ CACHE_MARKS },
		  { "input_audio", OBJECT, ONLY(UNTYPED, { "format" }, { "data", BASE64 }) }) },
	{ "file", MEMBERS({ CACHE_MARKS }, { "file", OBJECT,
					     ONLY(UNTYPED, { "filename" }, { "file_data", INLINE },
						  REFUSED("file_id", WHY_STORED)) }) },
	REFUSED_TYPES("video_url audio_url", WHY_FETCHED),
	{ 0 },
};

static const struct shape chat_messages[] = {
	{ UNTYPED, MEMBERS({ "role name tool_call_id cache_control reasoning reasoning_content "
			     "reasoning_details extra_content" },
			   { "refusal", TEXT },
			   /* Servers add members to a call, and want them back. */
			   { "tool_calls", PARTS, ONLY("*", { "*" }) },
			   /* A proxy puts these among Anthropic's content blocks. */
			   { "thinking_blocks", PARTS,
			     ONLY("thinking redacted_thinking",
				  { "thinking signature data cache_control" }) },
			   { "annotations parsed provider_specific_fields", DROP },
			   { "content", PARTS, chat_parts }, REFUSED("audio", WHY_STORED),
			   REFUSED("function_call", WHY_OLD)) },
	{ 0 },
};

static const struct shape chat_tools[] = {
	{ "function", MEMBERS({ "cache_control" }, { "function", OBJECT,
						     ONLY(UNTYPED, { "name strict" }, DESCRIPTION,
							  { "parameters", SCHEMA }) }) },
	{ "custom", MEMBERS({ "custom", OBJECT, ONLY(UNTYPED, { "name format" }, DESCRIPTION) }) },
	{ 0 },
};

static const struct shape chat_choices[] = {
	{ "function custom", MEMBERS({ "function custom" }) },
	{ "allowed_tools", MEMBERS({ "allowed_tools", OBJECT,
				     ONLY(UNTYPED, { "mode" }, { "tools", TOOLS, chat_tools }) }) },
	{ 0 },
};

const struct shape chat_completions_allowed[] = {
	{ UNTYPED,
	  MEMBERS({ SAMPLING "min_p stop seed max_tokens max_completion_tokens frequency_penalty "
			     "presence_penalty repetition_penalty logit_bias logprobs top_logprobs "
			     "reasoning reasoning_effort thinking verbosity parallel_tool_calls "
			     "stream_options prompt_cache_key" },
		  { "stream", ONE_OF, .values = "true false" },
		  { CALLER_LABELS "prompt_cache_retention prompt_cache_options usage", DROP },
		  { "n", ONE_OF, .values = "1", .why = WHY_UNRECORDED },
		  { "modalities", ONE_OF, .values = "[\"text\"]", .why = WHY_UNRECORDED },
		  { "store", ONE_OF, .values = "false", .why = WHY_STORED },
		  { "response_format", SCHEMA }, { "messages", PARTS, chat_messages },
		  { "prediction", OBJECT, ONLY("content", { "content", PARTS, chat_parts }) },
		  { "tools", TOOLS, chat_tools }, { "tool_choice", CHOICE, chat_choices },
		  /* The switches of a local server's template, such as enable_thinking. */
		  { "chat_template_kwargs", OBJECT,
		    ONLY(UNTYPED, REFUSED("chat_template tokenize", WHY_TEMPLATE),
			 { "*", SCALAR }) },
		  REFUSED("chat_template", WHY_TEMPLATE),
		  /* OpenAI's, and then those of other servers of this format. */
		  REFUSED("web_search_options plugins search_parameters enable_search "
			  "search_options "
			  "enable_code_interpreter data_sources connectors compound_custom",
			  WHY_HOSTED),
		  REFUSED("models fallbacks preset", WHY_OTHER_MODEL),
		  REFUSED("moderation", WHY_OPERATORS), REFUSED("audio", WHY_UNRECORDED),
		  REFUSED("functions function_call", WHY_OLD)) },
	{ 0 },
};

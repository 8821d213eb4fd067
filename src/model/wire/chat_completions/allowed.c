/* All that a relayed Chat Completions request may hold. */
#include "model/wire/chat_completions/format.h"

static const struct shape chat_parts[] = {
	{ "text refusal", { { "text refusal cache_control prompt_cache_breakpoint" } } },
	{ "thinking", { { "thinking signature" } } },
	{ "image_url",
	  { { "cache_control prompt_cache_breakpoint" },
	    { "image_url", OBJECT, ONLY(UNTYPED, { "detail format" }, { "url", INLINE }) } } },
	{ "input_audio",
	  { { "input_audio", OBJECT, ONLY(UNTYPED, { "format" }, { "data", BASE64 }) } } },
	{ "file", { { "file", OBJECT, ONLY(UNTYPED, { "filename" }, { "file_data", INLINE }) } } },
	{ 0 },
};

static const struct shape chat_messages[] = {
	{ UNTYPED,
	  { { "role name refusal tool_calls tool_call_id cache_control reasoning reasoning_content "
	      "reasoning_details extra_content" },
	    /* A proxy puts these among Anthropic's content blocks. */
	    { "thinking_blocks", PARTS,
	      ONLY("thinking redacted_thinking", { "thinking signature data cache_control" }) },
	    { "annotations parsed provider_specific_fields", DROP },
	    { "content", PARTS, chat_parts } } },
	{ 0 },
};

static const struct shape chat_tools[] = {
	{ "function",
	  { { "cache_control" },
	    { "function", OBJECT,
	      ONLY(UNTYPED, { "name description strict" }, { "parameters", SCHEMA }) } } },
	{ "custom", { { "custom", OBJECT, ONLY(UNTYPED, { "name description format" }) } } },
	{ 0 },
};

const struct shape chat_completions_allowed[] = {
	{ UNTYPED,
	  { { SAMPLING "min_p stop seed max_tokens max_completion_tokens frequency_penalty "
		       "presence_penalty repetition_penalty logit_bias logprobs top_logprobs "
		       "reasoning reasoning_effort thinking verbosity parallel_tool_calls "
		       "stream_options prompt_cache_key" },
	    { "stream", ONE_OF, .values = "true false" },
	    { CALLER_LABELS "prompt_cache_retention prompt_cache_options usage", DROP },
	    /* A second choice would reach the workload unrecorded. */
	    { "n", ONE_OF, .values = "1" },
	    { "store", ONE_OF, .values = "false" },
	    { "response_format", SCHEMA },
	    { "messages", PARTS, chat_messages },
	    { "tools", TOOLS, chat_tools },
	    { "tool_choice", CHOICE,
	      ONLY("function custom allowed_tools", { "function custom allowed_tools" }) } } },
	{ 0 },
};

#include "model/gateway/shapes.h"

/* A list of one shape, written in place. */
#define ONLY(types, ...) ((const struct shape[]){ { types, { __VA_ARGS__ } }, { 0 } })

#define SAMPLING "model temperature top_p top_k "
#define CALLER_LABELS "user metadata client_metadata safety_identifier service_tier "

/* ---- Chat Completions ---- */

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

static const struct shape chat_request[] = {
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

/* ---- Responses ---- */

static const struct shape response_parts[] = {
	{ "input_text output_text summary_text reasoning_text text refusal",
	  { { "text refusal annotations logprobs prompt_cache_breakpoint" }, { "parsed", DROP } } },
	{ "input_image", { { "detail prompt_cache_breakpoint" }, { "image_url", INLINE } } },
	{ "input_file", { { "filename detail" }, { "file_data", INLINE } } },
	{ 0 },
};

static const struct shape response_tools[] = {
	{ "function",
	  { { "name description strict defer_loading" }, { "parameters output_schema", SCHEMA } } },
	{ "custom", { { "name description format defer_loading" } } },
	{ "namespace", { { "name description" }, { "tools", TOOLS, response_tools } } },
	{ "tool_search",
	  { { "description" },
	    { "parameters", SCHEMA },
	    { "execution", ONE_OF, .values = "\"client\"" } },
	  .required = "execution" },
	{ 0 },
};

static const struct shape response_items[] = {
	{ UNTYPED " message",
	  { { "id role status phase" }, { "content", PARTS, response_parts } },
	  .required = "content" },
	{ "reasoning",
	  { { "id status encrypted_content" }, { "summary content", PARTS, response_parts } } },
	{ "function_call custom_tool_call tool_search_call",
	  { { "id status call_id name namespace arguments input execution caller async" },
	    { "parsed_arguments", DROP } } },
	{ "function_call_output custom_tool_call_output",
	  { { "id status call_id name namespace caller" }, { "output", PARTS, response_parts } } },
	{ "additional_tools tool_search_output",
	  { { "id status role call_id execution" }, { "tools", TOOLS, response_tools } } },
	{ 0 },
};

static const struct shape response_request[] = {
	{ UNTYPED,
	  { { SAMPLING "max_output_tokens max_tool_calls top_logprobs reasoning include truncation "
		       "parallel_tool_calls stream_options prompt_cache_key" },
	    { "stream", ONE_OF, .values = "true false" },
	    { CALLER_LABELS "prompt_cache_retention prompt_cache_options", DROP },
	    { "store background", ONE_OF, .values = "false" },
	    { "text", SCHEMA },
	    { "instructions", TEXT },
	    { "input", PARTS, response_items },
	    { "tools", TOOLS, response_tools },
	    { "tool_choice", CHOICE, ONLY("function custom", { "name" }) } } },
	{ 0 },
};

/* ---- Anthropic Messages ---- */

static const struct shape message_blocks[7];

static const struct shape message_sources[] = {
	{ "base64", { { "media_type" }, { "data", BASE64 } } },
	{ "text", { { "media_type data" } } },
	{ "content", { { "content", PARTS, message_blocks } } },
	{ 0 },
};

static const struct shape message_blocks[7] = {
	{ "text", { { "text citations cache_control" }, { "parsed_output", DROP } } },
	{ "thinking redacted_thinking", { { "thinking signature data" } } },
	{ "image document",
	  { { "title context citations cache_control" }, { "source", OBJECT, message_sources } } },
	{ "tool_use", { { "id name input caller toolset_name cache_control" } } },
	{ "tool_result",
	  { { "tool_use_id is_error status toolset_name cache_control" },
	    { "content", PARTS, message_blocks } } },
	{ "tool_reference", { { "tool_name cache_control" } } },
	{ 0 },
};

static const struct shape message_tools[] = {
	{ UNTYPED " custom",
	  { { "name description strict cache_control defer_loading input_examples "
	      "eager_input_streaming" },
	    { "input_schema", SCHEMA } },
	  .required = "input_schema" },
	/* The provider defines these, but the caller runs them. */
	{ "bash_2* text_editor_2* memory_2* computer_2*",
	  { { "name cache_control max_characters display_* enable_zoom" } } },
	{ 0 },
};

static const struct shape message_request[] = {
	{ UNTYPED,
	  { { SAMPLING "max_tokens stop_sequences thinking cache_control" },
	    { "stream", ONE_OF, .values = "true false" },
	    { CALLER_LABELS, DROP },
	    { "output_config output_format", SCHEMA },
	    { "system", PARTS, message_blocks },
	    { "messages", PARTS, ONLY(UNTYPED, { "role" }, { "content", PARTS, message_blocks }) },
	    { "tools", TOOLS, message_tools },
	    { "tool_choice", CHOICE,
	      ONLY("auto any tool none", { "name disable_parallel_tool_use" }) },
	    { "context_management", OBJECT,
	      ONLY(UNTYPED, { "edits", PARTS, ONLY("clear_*", { "*" }) }) } } },
	{ 0 },
};

const struct shape *shapes_of_request(const struct wire *wire)
{
	if (wire == &wire_chat)
		return chat_request;
	return wire == &wire_responses ? response_request : message_request;
}

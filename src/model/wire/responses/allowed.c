/* All that a relayed Responses request may hold. */
#include "model/wire/responses/format.h"

static const struct shape response_parts[] = {
	{ "input_text output_text summary_text reasoning_text text refusal",
	  { { "text refusal annotations logprobs prompt_cache_breakpoint" }, { "parsed", DROP } } },
	{ "encrypted_content", { { "encrypted_content" } } },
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
	{ "agent_message",
	  { { "id author recipient" }, { "content", PARTS, response_parts } },
	  .required = "content" },
	{ "compaction", { { "id encrypted_content" } }, .required = "encrypted_content" },
	{ "compaction_trigger", { { "id" } } },
	{ "configuration_update", { { "id reasoning" }, { "text", SCHEMA } } },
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

const struct shape responses_allowed[] = {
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

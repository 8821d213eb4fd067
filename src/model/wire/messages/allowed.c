/* All that a relayed Messages request may hold. */
#include "model/wire/messages/format.h"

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

const struct shape messages_allowed[] = {
	{ UNTYPED,
	  { { SAMPLING "max_tokens stop_sequences thinking cache_control" },
	    { "stream", ONE_OF, .values = "true false" },
	    { CALLER_LABELS "speed diagnostics", DROP },
	    { "output_config output_format", SCHEMA },
	    { "system", PARTS, message_blocks },
	    { "messages", PARTS,
	      ONLY(UNTYPED, { "role clear_at" },
		   { "output_config", OBJECT, ONLY(UNTYPED, { "effort" }) },
		   { "content", PARTS, message_blocks }) },
	    { "tools", TOOLS, message_tools },
	    { "tool_choice", CHOICE,
	      ONLY("auto any tool none", { "name disable_parallel_tool_use" }) },
	    { "context_management", OBJECT,
	      ONLY(UNTYPED, { "edits", PARTS, ONLY("clear_*", { "*" }) }) } } },
	{ 0 },
};

/* All that a relayed Messages request may hold. */
#include "model/wire/messages/format.h"

/* clang-format off */
/* Any other caller is code that the provider runs. */
#define DIRECT_CALLERS { "allowed_callers", ONE_OF, .values = "[\"direct\"]", .why = WHY_HOSTED }
/* clang-format on */

static const struct shape message_tools[] = {
	{ UNTYPED " custom",
	  MEMBERS({ "name strict cache_control defer_loading input_examples "
		    "eager_input_streaming" },
		  DESCRIPTION, { "input_schema", SCHEMA }, DIRECT_CALLERS),
	  .required = "input_schema" },
	/* The provider defines these, but the caller runs them. */
	{ "bash_2* text_editor_2* memory_2* computer_2* wait_2*",
	  MEMBERS({ "name strict cache_control defer_loading input_examples max_characters "
		    "display_* "
		    "enable_zoom max_wait_seconds" },
		  DIRECT_CALLERS) },
	{ "browser_toolset_2* computer_toolset_2*", MEMBERS({ "configs cache_control" }) },
	REFUSED_TYPES("web_search_* web_fetch_* code_execution_* advisor_* tool_search_tool_* "
		      "mcp_toolset",
		      WHY_HOSTED),
	{ 0 },
};

static const struct shape changed_tools[] = {
	{ "tool_reference", MEMBERS({ "name" }) },
	{ "tool_definition", MEMBERS({ "definition", TOOL, message_tools }) },
	REFUSED_TYPES("mcp_tool_reference mcp_toolset_reference", WHY_HOSTED),
	{ 0 },
};

static const struct shape callers[] = {
	{ "direct" },
	REFUSED_TYPES("code_execution_*", WHY_HOSTED_ITEM),
	{ 0 },
};

/* clang-format off */
#define TEXT_BLOCK \
	{ "text", MEMBERS({ "text", TEXT }, { "citations cache_control" }, { "parsed_output", DROP }) }
#define MEDIA_BLOCK \
	{ "image document", MEMBERS({ "title context", TEXT }, { "source", OBJECT, message_sources }, \
				    { "citations transformations cache_control" }) }
/* The caller has searched, and `source` only says where. */
#define SEARCH_BLOCK \
	{ "search_result", MEMBERS({ "source title", TEXT }, { "citations cache_control" }, \
				   { "content", PARTS, text_blocks }) }
#define STATE_BLOCK \
	{ "tool_reference browser_state", MEMBERS({ "tool_name tabs state_changes cache_control" }) }
/* clang-format on */

static const struct shape message_sources[6];

static const struct shape text_blocks[] = { TEXT_BLOCK, { 0 } };
static const struct shape enclosed_blocks[] = { TEXT_BLOCK, MEDIA_BLOCK, { 0 } };
static const struct shape content_blocks[] = {
	TEXT_BLOCK, MEDIA_BLOCK, SEARCH_BLOCK, STATE_BLOCK, { 0 },
};

static const struct shape message_sources[6] = {
	{ "base64", MEMBERS({ "media_type" }, { "data", BASE64 }) },
	{ "text", MEMBERS({ "media_type" }, { "data", TEXT }) },
	{ "content", MEMBERS({ "content", PARTS, enclosed_blocks }) },
	REFUSED_TYPES("url", WHY_FETCHED),
	REFUSED_TYPES("file", WHY_STORED),
	{ 0 },
};

static const struct shape message_blocks[] = {
	TEXT_BLOCK,
	MEDIA_BLOCK,
	SEARCH_BLOCK,
	STATE_BLOCK,
	{ "thinking redacted_thinking", MEMBERS({ "thinking signature data" }) },
	{ "tool_use",
	  MEMBERS({ "id name input toolset_name cache_control" }, { "caller", OBJECT, callers }) },
	{ "tool_result", MEMBERS({ "tool_use_id is_error status toolset_name cache_control" },
				 { "content", PARTS, content_blocks }) },
	{ "tool_addition tool_removal",
	  MEMBERS({ "cache_control" }, { "tool", TOOL, changed_tools }) },
	{ "compaction",
	  MEMBERS({ "encrypted_content signature cache_control" }, { "content", TEXT },
		  { "tool_changes", PARTS,
		    ONLY("tool_addition tool_removal", { "cache_control" },
			 { "tool", TOOL, changed_tools }) }) },
	REFUSED_TYPES("server_tool_use web_search_tool_result web_fetch_tool_result "
		      "advisor_tool_result code_execution_tool_result "
		      "bash_code_execution_tool_result text_editor_code_execution_tool_result "
		      "tool_search_tool_result mcp_tool_* container_upload",
		      WHY_HOSTED_ITEM),
	REFUSED_TYPES("fallback", WHY_OTHER_MODEL),
	{ 0 },
};

static const struct shape message_items[] = {
	{ UNTYPED,
	  MEMBERS({ "role clear_at" }, { "output_config", OBJECT, ONLY(UNTYPED, { "effort" }) },
		  { "content", PARTS, message_blocks }) },
	{ 0 },
};

static const struct shape context_edits[] = {
	{ "clear_*", MEMBERS({ "*" }) },
	REFUSED_TYPES("compact_*", WHY_UNCOUNTED),
	{ 0 },
};

const struct shape messages_allowed[] = {
	{ UNTYPED,
	  MEMBERS({ SAMPLING
		    "max_tokens stop_sequences thinking cache_control server_timeout_minutes" },
		  { "stream", ONE_OF, .values = "true false" },
		  { CALLER_LABELS "speed inference_geo diagnostics billing_policy", DROP },
		  { "output_config output_format", SCHEMA }, { "system", PARTS, content_blocks },
		  { "messages", PARTS, message_items }, { "tools", TOOLS, message_tools },
		  { "tool_choice", CHOICE,
		    ONLY("auto any tool none", { "name disable_parallel_tool_use" }) },
		  { "context_management", OBJECT,
		    ONLY(UNTYPED, { "edits", PARTS, context_edits }) },
		  REFUSED("mcp_servers container", WHY_HOSTED),
		  REFUSED("thread resumption", WHY_STORED),
		  REFUSED("fallbacks fallback_credit_token", WHY_OTHER_MODEL),
		  REFUSED("compaction", WHY_UNCOUNTED)) },
	{ 0 },
};

/* All that a relayed Responses request may hold. */
#include "model/wire/responses/format.h"

#define HOSTED_TOOLS                                                                               \
	"web_search* file_search mcp code_interpreter image_generation programmatic_tool_calling " \
	"clock"
#define OWN_TOOLS "shell local_shell apply_patch computer computer_use computer_use_preview "
#define WHY_VIDEO "the record has no place for a video, or for the calls that read one"

/* clang-format off */
/* Any other caller is a program that the provider runs. */
#define DIRECT_CALLERS { "allowed_callers", ONE_OF, .values = "[\"direct\"]", .why = WHY_HOSTED }
#define DIRECT_CALLER { "caller", OBJECT, callers }
#define STORED_FILE REFUSED("file_id", WHY_STORED)
#define BESIDE_TEXT { "annotations logprobs prompt_cache_breakpoint" }, { "parsed", DROP }
/* clang-format on */

static const struct shape callers[] = {
	{ "direct" },
	REFUSED_TYPES("program", WHY_HOSTED_ITEM),
	{ 0 },
};

static const struct shape response_parts[] = {
	{ "input_text output_text summary_text reasoning_text text",
	  MEMBERS({ "text", TEXT }, BESIDE_TEXT) },
	{ "refusal", MEMBERS({ "refusal", TEXT }, BESIDE_TEXT) },
	{ "encrypted_content", MEMBERS({ "encrypted_content" }) },
	{ "input_image",
	  MEMBERS({ "detail prompt_cache_breakpoint" }, { "image_url", INLINE }, STORED_FILE) },
	{ "input_audio",
	  MEMBERS({ "format prompt_cache_breakpoint" }, { "audio_url", INLINE }, STORED_FILE) },
	{ "input_file",
	  MEMBERS({ "filename detail prompt_cache_breakpoint" }, { "file_data", INLINE },
		  STORED_FILE, REFUSED("file_url", WHY_FETCHED)) },
	REFUSED_TYPES("input_video_reference", WHY_VIDEO),
	{ 0 },
};

/* ---- Tools ---- */

static const struct shape shell_environments[] = {
	{ "local", MEMBERS({ "skills", PARTS, ONLY(UNTYPED, { "name description path", TEXT }) }) },
	REFUSED_TYPES("container_auto container_reference", WHY_HOSTED),
	{ 0 },
};

static const struct shape response_tools[] = {
	{ "function", MEMBERS({ "name strict defer_loading async" }, DESCRIPTION,
			      { "parameters output_schema", SCHEMA }, DIRECT_CALLERS) },
	{ "custom", MEMBERS({ "name format defer_loading async" }, DESCRIPTION, DIRECT_CALLERS) },
	{ "namespace", MEMBERS({ "name" }, DESCRIPTION, { "tools", TOOLS, response_tools }) },
	{ "tool_search",
	  MEMBERS(DESCRIPTION, { "parameters", SCHEMA },
		  { "execution", ONE_OF, .values = "\"client\"", .why = WHY_HOSTED }),
	  .required = "execution" },
	/* The provider defines these, but the caller runs them. */
	{ "shell", MEMBERS({ "environment", TOOL, shell_environments }, DIRECT_CALLERS),
	  .required = "environment" },
	{ "local_shell apply_patch computer", MEMBERS(DIRECT_CALLERS) },
	{ "computer_use_preview", MEMBERS({ "display_width display_height environment", SCALAR }) },
	REFUSED_TYPES(HOSTED_TOOLS, WHY_HOSTED),
	REFUSED_TYPES("video_read", WHY_VIDEO),
	{ 0 },
};

/* Each names a tool that is defined elsewhere in the request. */
static const struct shape tool_references[] = {
	{ OWN_TOOLS "function custom namespace tool_search", MEMBERS({ "name namespace" }) },
	REFUSED_TYPES(HOSTED_TOOLS, WHY_HOSTED),
	REFUSED_TYPES("video_read", WHY_VIDEO),
	{ 0 },
};

static const struct shape tool_choices[] = {
	{ OWN_TOOLS "function custom", MEMBERS({ "name" }) },
	{ "allowed_tools", MEMBERS({ "mode" }, { "tools", TOOLS, tool_references }) },
	REFUSED_TYPES(HOSTED_TOOLS, WHY_HOSTED),
	{ 0 },
};

static const struct shape tool_updates[] = {
	{ UNTYPED, MEMBERS({ "add replace", PARTS,
			     ONLY(UNTYPED, { "definition", TOOL, response_tools },
				  { "reference", TOOL, tool_references }) },
			   { "remove", TOOLS, tool_references }) },
	{ 0 },
};

/* ---- Items ---- */

static const struct shape shell_outputs[] = {
	{ UNTYPED, MEMBERS({ "stdout stderr", TEXT }, { "outcome" }), .required = "stdout" },
	{ 0 },
};

static const struct shape response_items[] = {
	{ UNTYPED " message",
	  MEMBERS({ "id role status phase" }, { "content", PARTS, response_parts }),
	  .required = "content" },
	{ "agent_message", MEMBERS({ "id author recipient" }, { "content", PARTS, response_parts }),
	  .required = "content" },
	{ "reasoning", MEMBERS({ "id status encrypted_content" },
			       { "summary content", PARTS, response_parts }) },
	{ "function_call custom_tool_call tool_search_call",
	  MEMBERS({ "id status call_id name namespace arguments input execution async" },
		  DIRECT_CALLER, { "parsed_arguments", DROP }) },
	{ "function_call_output custom_tool_call_output",
	  MEMBERS({ "id status call_id name namespace" }, DIRECT_CALLER,
		  { "output", PARTS, response_parts }) },
	{ "shell_call local_shell_call", MEMBERS({ "id status call_id action" }, DIRECT_CALLER,
						 { "environment", TOOL, shell_environments }) },
	{ "shell_call_output", MEMBERS({ "id status call_id max_output_length" }, DIRECT_CALLER,
				       { "output", PARTS, shell_outputs }) },
	{ "apply_patch_call", MEMBERS({ "id status call_id operation" }, DIRECT_CALLER) },
	{ "local_shell_call_output apply_patch_call_output",
	  MEMBERS({ "id status call_id" }, DIRECT_CALLER, { "output", TEXT }) },
	{ "computer_call", MEMBERS({ "id status call_id action actions pending_safety_checks" }) },
	{ "computer_call_output", MEMBERS({ "id status call_id acknowledged_safety_checks" },
					  { "output", OBJECT,
					    ONLY("computer_screenshot input_image", { "detail" },
						 { "image_url", INLINE }, STORED_FILE) }) },
	{ "additional_tools tool_search_output",
	  MEMBERS({ "id status role call_id execution" }, { "tools", TOOLS, response_tools }) },
	{ "configuration_update",
	  MEMBERS({ "id reasoning" }, { "text", SCHEMA }, { "tools", OBJECT, tool_updates }) },
	{ "compaction", MEMBERS({ "id encrypted_content" }), .required = "encrypted_content" },
	{ "compaction_trigger", MEMBERS({ "id" }) },
	REFUSED_TYPES("item_reference", WHY_STORED),
	REFUSED_TYPES(
		"web_search_call file_search_call code_interpreter_call image_generation_call "
		"mcp_* program program_output clock_call* current_time_reminder "
		"reasoning_deadline",
		WHY_HOSTED_ITEM),
	REFUSED_TYPES("video_metadata_call* video_read_call*", WHY_VIDEO),
	{ 0 },
};

const struct shape responses_allowed[] = {
	{ UNTYPED,
	  MEMBERS({ SAMPLING
		    "max_output_tokens max_tool_calls top_logprobs reasoning include truncation "
		    "parallel_tool_calls stream_options prompt_cache_key personality" },
		  { "stream", ONE_OF, .values = "true false" },
		  { CALLER_LABELS "prompt_cache_retention prompt_cache_options", DROP },
		  { "store background", ONE_OF, .values = "false", .why = WHY_STORED },
		  { "text", SCHEMA }, { "instructions", TEXT }, { "input", PARTS, response_items },
		  { "tools", TOOLS, response_tools }, { "tool_choice", CHOICE, tool_choices },
		  { "context_management", PARTS, ONLY("compaction", { "compact_threshold" }) },
		  { "image", OBJECT, ONLY(UNTYPED, { "context_compression", TEXT }) },
		  REFUSED("previous_response_id conversation prompt background_options "
			  "storage_routing",
			  WHY_STORED),
		  REFUSED("access_programs moderation", WHY_OPERATORS)) },
	{ 0 },
};

/* All that a relayed Gemini request may hold, once its names are in camelCase. */
#include "model/wire/gemini/format.h"

static const struct shape gemini_blob[] = {
	{ UNTYPED, { { "mimeType displayName" }, { "data", BASE64 } } },
	{ 0 },
};

static const struct shape gemini_result[] = {
	{ UNTYPED,
	  { { "id name response" },
	    { "willContinue scheduling", DROP },
	    { "parts", PARTS, ONLY(UNTYPED, { "inlineData", OBJECT, gemini_blob }) } } },
	{ 0 },
};

static const struct shape gemini_parts[] = {
	{ UNTYPED,
	  { { "thoughtSignature mediaResolution videoMetadata" },
	    { "text", TEXT },
	    { "thought", ONE_OF, .values = "true false" },
	    { "partMetadata", DROP },
	    { "inlineData", OBJECT, gemini_blob },
	    { "functionCall", OBJECT, ONLY(UNTYPED, { "id name args" }) },
	    { "functionResponse", OBJECT, gemini_result } } },
	{ 0 },
};

static const struct shape gemini_contents[] = {
	{ UNTYPED,
	  { { "role", ONE_OF, .values = "\"user\" \"model\" \"tool\" \"function\" \"\"" },
	    { "parts", PARTS, gemini_parts } } },
	{ 0 },
};

static const struct shape gemini_tools[] = {
	{ UNTYPED,
	  { { "functionDeclarations", TOOLS,
	      ONLY(UNTYPED, { "name description" },
		   { "parameters parametersJsonSchema response responseJsonSchema", SCHEMA }) } },
	  .required = "functionDeclarations" },
	{ 0 },
};

static const struct shape gemini_options[] = {
	{ UNTYPED,
	  { { "temperature topP topK seed maxOutputTokens stopSequences presencePenalty "
	      "frequencyPenalty responseLogprobs logprobs responseMimeType mediaResolution" },
	    /* A second candidate would reach the workload unrecorded. */
	    { "candidateCount", ONE_OF, .values = "1" },
	    { "responseModalities", ONE_OF, .values = "[\"TEXT\"] []" },
	    { "responseSchema responseJsonSchema", SCHEMA },
	    { "thinkingConfig", OBJECT,
	      ONLY(UNTYPED, { "includeThoughts thinkingBudget thinkingLevel" }) } } },
	{ 0 },
};

const struct shape gemini_allowed[] = {
	{ UNTYPED,
	  { { "model labels serviceTier", DROP },
	    { "store", ONE_OF, .values = "false" },
	    { "contents", PARTS, gemini_contents },
	    { "systemInstruction", OBJECT,
	      ONLY(UNTYPED, { "role" }, { "parts", PARTS, ONLY(UNTYPED, { "text", TEXT }) }) },
	    { "tools", TOOLS, gemini_tools },
	    { "toolConfig", OBJECT,
	      ONLY(UNTYPED, { "functionCallingConfig", OBJECT,
			      ONLY(UNTYPED, { "mode allowedFunctionNames" }) }) },
	    { "generationConfig", OBJECT, gemini_options },
	    { "safetySettings", PARTS, ONLY(UNTYPED, { "category threshold method" }) } } },
	{ 0 },
};

/* All that a relayed Gemini request may hold, once its names are in camelCase. */
#include "model/wire/gemini/format.h"

#define WHY_PIECES "the gateway passes on only whole calls"
#define WHY_WRITTEN "the provider would write the reply to a bucket"
#define FETCHED_FILE REFUSED("fileData", WHY_FETCHED)
/* Which part of an inline file the model is shown, and how finely. */
#define MEDIA_SETTINGS                                                                      \
	"mediaResolution videoMetadata documentMetadata spreadsheetMetadata audioMetadata " \
	"imageMetadata "

static const struct shape gemini_blob[] = {
	{ UNTYPED, MEMBERS({ "mimeType displayName" }, { "data", BASE64 }) },
	{ 0 },
};

static const struct shape gemini_result[] = {
	{ UNTYPED,
	  MEMBERS({ "id name response" }, { "willContinue scheduling", DROP },
		  { "parts", PARTS,
		    ONLY(UNTYPED, { "inlineData", OBJECT, gemini_blob }, { MEDIA_SETTINGS },
			 FETCHED_FILE, REFUSED("mediaProcessing", WHY_HOSTED_ITEM)) }) },
	{ 0 },
};

static const struct shape gemini_parts[] = {
	{ UNTYPED, MEMBERS({ MEDIA_SETTINGS "thoughtSignature" }, { "text", TEXT },
			   { "thought", ONE_OF, .values = "true false" }, { "partMetadata", DROP },
			   { "inlineData", OBJECT, gemini_blob },
			   { "functionCall", OBJECT,
			     ONLY(UNTYPED, { "id name args" },
				  REFUSED("partialArgs willContinue", WHY_PIECES)) },
			   { "functionResponse", OBJECT, gemini_result }, FETCHED_FILE,
			   REFUSED("toolCall toolResponse executableCode codeExecutionResult "
				   "mediaProcessing",
				   WHY_HOSTED_ITEM),
			   REFUSED("audioTranscription speechMetadata", WHY_UNRECORDED)) },
	{ 0 },
};

static const struct shape gemini_contents[] = {
	{ UNTYPED,
	  MEMBERS({ "role", ONE_OF, .values = "\"user\" \"model\" \"tool\" \"function\" \"\"" },
		  { "parts", PARTS, gemini_parts }) },
	{ 0 },
};

static const struct shape gemini_instructions[] = {
	{ UNTYPED,
	  MEMBERS({ "text", TEXT }, FETCHED_FILE, REFUSED("*", "an instruction is text alone")) },
	{ 0 },
};

/* One object can hold several tools, and each member but the first is a kind of its own. */
static const struct shape gemini_tools[] = {
	{ UNTYPED,
	  MEMBERS({ "functionDeclarations", TOOLS,
		    ONLY(UNTYPED, { "name behavior" }, DESCRIPTION,
			 { "parameters parametersJsonSchema response responseJsonSchema",
			   SCHEMA }) },
		  REFUSED("computerUse", "nothing tells the gateway that the caller would run it"),
		  REFUSED("googleSearch googleSearchRetrieval urlContext codeExecution googleMaps "
			  "fileSearch "
			  "retrieval enterpriseWebSearch parallelAiSearch exaAiSearch mcpServers *",
			  WHY_HOSTED)) },
	{ 0 },
};

static const struct shape gemini_choice[] = {
	{ UNTYPED,
	  MEMBERS({ "functionCallingConfig", OBJECT,
		    ONLY(UNTYPED, { "mode allowedFunctionNames" },
			 { "streamFunctionCallArguments", ONE_OF, .values = "false",
			   .why = WHY_PIECES }) },
		  REFUSED("retrievalConfig includeServerSideToolInvocations", WHY_HOSTED_ITEM)) },
	{ 0 },
};

static const struct shape gemini_options[] = {
	{ UNTYPED,
	  MEMBERS({ "temperature topP topK seed maxOutputTokens stopSequences presencePenalty "
		    "frequencyPenalty responseLogprobs logprobs responseMimeType mediaResolution "
		    "audioTimestamp enableEnhancedCivicAnswers" },
		  { "candidateCount", ONE_OF, .values = "1", .why = WHY_UNRECORDED },
		  { "responseModalities", ONE_OF, .values = "[\"TEXT\"] []",
		    .why = WHY_UNRECORDED },
		  { "responseSchema responseJsonSchema", SCHEMA },
		  { "thinkingConfig", OBJECT,
		    ONLY(UNTYPED, { "includeThoughts thinkingBudget thinkingLevel" }) },
		  { "responseFormat", PARTS,
		    ONLY(UNTYPED, { "text", SCHEMA }, REFUSED("*", WHY_UNRECORDED)) },
		  REFUSED("routingConfig modelSelectionConfig", WHY_OTHER_MODEL),
		  REFUSED("generationOutputConfig", WHY_WRITTEN),
		  REFUSED("speechConfig imageConfig audioTranscriptionConfig translationConfig "
			  "enableAffectiveDialog",
			  WHY_UNRECORDED)) },
	{ 0 },
};

const struct shape gemini_allowed[] = {
	{ UNTYPED,
	  MEMBERS({ "model labels serviceTier cacheControl", DROP },
		  { "store", ONE_OF, .values = "false", .why = WHY_STORED },
		  { "contents", PARTS, gemini_contents },
		  { "systemInstruction", OBJECT,
		    ONLY(UNTYPED, { "role" }, { "parts", PARTS, gemini_instructions }) },
		  { "tools", TOOLS, gemini_tools }, { "toolConfig", OBJECT, gemini_choice },
		  { "generationConfig", OBJECT, gemini_options },
		  /* The workload could turn the provider's filters off. */
		  { "safetySettings", DROP },
		  REFUSED("cachedContent continuationToken", WHY_STORED),
		  REFUSED("outputConfig", WHY_WRITTEN),
		  REFUSED("modelArmorConfig", WHY_OPERATORS)) },
	{ 0 },
};

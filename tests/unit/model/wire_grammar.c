#include "wire_grammar.h"

#include <string.h>

/*
 * A rule is a name and its alternatives. In those, <NAME> is another rule, <NAME+> one to three of
 * it with commas between, <NAME*> none to three, and # a number that is new each time.
 */
#define RULE(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): the longer alternatives take two lines. */
static const char *const *const rules[] = {
	/* Shared */
	RULE("said", "'said-#; <odd>'"),
	RULE("thought", "'thought-#; <odd>'"),
	RULE("odd", "", "é 你好", "\\n\\ndata: x", "\\u0000", "` \\\\", " "),
	RULE("more", "", "", ",'unknown':{'a':[1,0.1,'b']}",
	     ",'cache_control':{'type':'ephemeral'}"),
	RULE("args", "{'command':'runs-#;','n':500.0000000000001}", "{'a':{'b':['runs-#;']}}"),
	RULE("args_text", "'{`command`:`runs-#;`}'", "'{ `b` : 1.0, `a`:[`runs-#;`] }'"),
	RULE("odd_args", "<args>", "<args_text>", "'{`cut`:`runs-#;'", "'{`a`:1,`a`:`runs-#;`}'",
	     "['runs-#;']", "'{`a`:`runs-#;\\\\ud83d`}'", "''", "null"),
	RULE("id", "'id#'"),
	RULE("odd_id", "<id>", "'same'", "'same'", "''", "null", "7", "'a b'", "'a\\u0000b'"),
	RULE("odd_name", "'t'", "'t'", "''", "null", "'a\\u0000b'"),
	RULE("schema", "{}", "{'type':'object','properties':{'a':{'type':'string'}}}"),
	RULE("text", "{'type':'text','text':<said><more>}"),

	/* Chat Completions */
	RULE("chat_request", "{'model':'m','messages':[<chat_item+>]<more>}",
	     "{'messages':[<chat_item+>],'tools':[<chat_tool*>],'seed':null}"),
	RULE("chat_tool",
	     "{'type':'function','function':{'name':'t','description':<said>,'parameters':<schema><"
	     "more>}}",
	     "{'type':'custom','custom':{'name':'c','format':{'type':'text'}}}"),
	RULE("chat_item", "{'role':'system','content':<chat_content>}",
	     "{'role':'developer','content':<said>,'name':'n'}",
	     "{'role':'user','content':<chat_content><more>}",
	     "{'role':'assistant','content':null,'refusal':<said>,'tool_calls':[]}",
	     "{'role':'assistant','content':<chat_content>,'tool_calls':[<chat_call+>]<chat_"
	     "thought>}",
	     "{'role':'assistant','tool_calls':[<chat_odd_history_call>]}",
	     "{'role':'tool','tool_call_id':<id>,'content':<chat_content><more>}"),
	RULE("chat_content", "<said>", "<said>", "''", "[<chat_block+>]"),
	RULE("chat_block", "<text>", "{'type':'image_url','image_url':{'url':'data:seen-#;'}}"),
	RULE("chat_call",
	     "{'id':<id>,'type':'function','function':{'name':'t','arguments':<args_text>}<more>}",
	     "{'id':<id>,'type':'custom','custom':{'name':'c','input':'runs-#;<odd>'}}"),
	RULE("chat_odd_history_call",
	     "{'id':<odd_id>,'function':{'name':<odd_name>,'arguments':<odd_args>}}"),
	RULE("chat_thought", "", ",'reasoning_content':<thought>",
	     ",'reasoning':<thought>,'reasoning_details':[{'type':'reasoning.encrypted','data':'x'}"
	     "]",
	     ",'reasoning_details':[{'type':'reasoning.text','text':<thought>,'signature':'s'}]"),
	RULE("chat_reply",
	     "{'id':'c','object':'chat.completion','created':1,'model':'m','usage':{'prompt_tokens'"
	     ":2,'completion_tokens':1},'choices':[{'index':0,<chat_ending><more>}]<more>}"),
	RULE("chat_ending",
	     "'finish_reason':'stop','message':{'role':'assistant','content':<said>,'refusal':null<"
	     "chat_thought><more>}",
	     "'finish_reason':'tool_calls','message':{'role':'assistant','content':<chat_answer>,'"
	     "tool_calls':[<chat_call+>]<chat_thought>}"),
	RULE("chat_answer", "<said>", "null", "[<text+>]"),
	RULE("chat_odd_reply", "{'choices':[<chat_odd_choice+>]}"),
	RULE("chat_odd_choice",
	     "{'finish_reason':'stop','message':{'tool_calls':[<chat_odd_call*>]}}",
	     "{'finish_reason':'function_call','message':{'function_call':{'name':'t','arguments':<"
	     "odd_args>},'tool_calls':[<chat_call*>]}}",
	     "{'finish_reason':'tool_calls','message':{'content':[<messages_odd_block*>],'tool_"
	     "calls':<chat_call>},'delta':{'tool_calls':[<chat_call>]}}"),
	RULE("chat_odd_call", "<chat_odd_history_call>",
	     "{'type':'custom','function':{'name':'t','arguments':<args_text>},'custom':{'name':'c'"
	     ",'input':'runs-#;'}}",
	     "{'type':'function','function':{'name':'t','arguments':<args_text>},'custom':{'name':'"
	     "c','input':'runs-#;'}}",
	     "{'type':'new','id':<id>}", "7"),

	/* Responses */
	RULE("responses_request", "{'model':'m','input':[<responses_item+>]<more>}",
	     "{'instructions':<said>,'input':[<responses_item+>],'tools':[<responses_tool*>]}",
	     "{'instructions':null,'input':[<responses_item+>]}"),
	RULE("responses_tool",
	     "{'type':'function','name':'t','description':<said>,'parameters':<schema>,'strict':"
	     "true}",
	     "{'type':'tool_search','execution':'client'}",
	     "{'type':'namespace','name':'n','tools':[{'type':'custom','name':'c','description':<"
	     "said>}]}"),
	RULE("responses_item", "{'role':'user','content':<said>}",
	     "{'type':'message','role':'developer','content':[<responses_block+>]<more>}",
	     "<responses_output>", "<responses_output>",
	     "{'type':'function_call_output','call_id':<id>,'output':<said>}",
	     "{'type':'custom_tool_call_output','call_id':<id>,'output':[<responses_block*>]}",
	     "{'type':'local_shell_call_output','id':<id>,'output':<said>}",
	     "{'type':'shell_call_output','call_id':<id>,'output':[{'stdout':<said>,'stderr':<said>"
	     ",'outcome':{'type':'timeout'}}]}",
	     "{'type':'apply_patch_call_output','call_id':<id>,'status':'failed'}",
	     "{'type':'tool_search_output','call_id':'search#','tools':[<responses_tool*>]}",
	     "{'type':'additional_tools','role':'developer','tools':[<responses_tool+>]}",
	     "{'type':'compaction','encrypted_content':'seen-#;'}"),
	RULE("responses_block", "{'type':'input_text','text':<said><more>}",
	     "{'type':'input_image','image_url':'data:seen-#;'}"),
	RULE("responses_output",
	     "{'type':'message','id':<id>,'status':'completed','role':'assistant','phase':'"
	     "commentary','content':[<responses_text*>]}",
	     "{'type':'reasoning','id':<id>,'summary':[<responses_summary*>],'encrypted_content':'"
	     "e'}",
	     "{'type':'reasoning','id':<id>,'summary':[],'content':[{'type':'reasoning_text','text'"
	     ":<thought>}]}",
	     "{'id':<id>,'status':'completed','call_id':<id>,<responses_call><more>}",
	     "{'id':<id>,'status':'completed','call_id':<id>,<responses_call>}"),
	RULE("responses_text", "{'type':'output_text','text':<said>,'annotations':[]<more>}"),
	RULE("responses_summary", "{'type':'summary_text','text':<thought>}"),
	RULE("responses_call", "'type':'function_call','name':'t','arguments':<args_text>",
	     "'type':'function_call','name':'t','namespace':'n','arguments':<args_text>",
	     "'type':'custom_tool_call','name':'c','input':'runs-#;<odd>'",
	     "'type':'tool_search_call','execution':'client','arguments':<args>",
	     "'type':'local_shell_call','action':<args>", "'type':'shell_call','action':<args>",
	     "'type':'apply_patch_call','operation':<args>"),
	RULE("responses_reply", "{'id':'r','object':'response','created_at':1,'model':'m','status':"
				"'completed','error':null,'usage':{'input_tokens':2,'output_tokens'"
				":1},'output':[<responses_output*>]<more>}"),
	RULE("responses_odd_reply", "{'output':[<responses_odd_output+>]}"),
	RULE("responses_odd_output", "{'call_id':<odd_id>,<responses_call>}",
	     "{'type':'function_call','call_id':<odd_id>,'name':<odd_name>,'namespace':<odd_name>,'"
	     "arguments':<odd_args>}",
	     "{'type':'computer_call','call_id':<id>,'action':<args>}",
	     "{'type':'mcp_call','id':<id>,'name':'t','arguments':<args_text>,'output':'o'}",
	     "{'type':'function_call\\u0000','name':'t','arguments':<args_text>}",
	     "{'call_id':<id>,'name':'t','arguments':<args_text>}",
	     "{'type':'message','content':[{'call_id':<id>,<responses_call>},<responses_text>]}",
	     "[{'call_id':<id>,<responses_call>}]"),

	/* Messages */
	RULE("messages_request", "{'max_tokens':9,'messages':[<messages_item+>]<more>}",
	     "{'system':<said>,'messages':[<messages_item+>],'tools':[<messages_tool*>]}",
	     "{'system':[<text*>],'messages':[<messages_item+>]}"),
	RULE("messages_tool", "{'name':'t','description':<said>,'input_schema':<schema><more>}",
	     "{'type':'bash_20250124','name':'bash'}"),
	RULE("messages_item", "{'role':'user','content':<said>}",
	     "{'role':'system','content':[<text>]<more>}",
	     "{'role':'user','content':[<messages_result*>]}",
	     "{'role':'user','content':[<messages_result+>,<messages_block+>]}",
	     "{'role':'assistant','content':[<messages_words*>]}",
	     "{'role':'assistant','content':[<messages_words>,<messages_call+>]}"),
	RULE("messages_block", "<text>",
	     "{'type':'image','source':{'type':'base64','data':'seen-#;'}}",
	     "{'type':'tool_reference','tool_name':'seen-#;'}"),
	RULE("messages_result",
	     "{'type':'tool_result','tool_use_id':<id>,'content':<said>,'is_error':true}",
	     "{'type':'tool_result','tool_use_id':<id>,'content':[<messages_block*>]<more>}",
	     "{'type':'tool_result','tool_use_id':'same'}"),
	RULE("messages_words", "<text>",
	     "{'type':'text','text':'','citations':[{'cited_text':'c'}]}",
	     "{'type':'thinking','thinking':<thought>,'signature':'s'}",
	     "{'type':'redacted_thinking','data':'d'}"),
	RULE("messages_call", "{'type':'tool_use','id':<id>,'name':'t','input':<args><more>}",
	     "{'type':'tool_use','id':<id>,'name':'t','toolset_name':'n','input':<args>}"),
	RULE("messages_reply",
	     "{'id':'m','type':'message','role':'assistant','model':'m','stop_sequence':null,'"
	     "usage':{'input_tokens':2,'output_tokens':1<more>},<messages_ending><more>}"),
	RULE("messages_ending", "'stop_reason':'end_turn','content':[<messages_words*>]",
	     "'stop_reason':'tool_use','content':[<messages_words+>,<messages_call+>]"),
	RULE("messages_odd_reply", "{'content':[<messages_odd_block+>]}",
	     "{'stop_reason':'tool_use','content':[<messages_odd_block*>]}"),
	RULE("messages_odd_block",
	     "{'type':'tool_use','id':<odd_id>,'name':<odd_name>,'input':<odd_args>}",
	     "{'type':'server_tool_use','id':<id>,'name':'t','input':<args>}",
	     "{'type':'new_tool_use','text':'','id':<id>,'name':'t','input':<args>}", "<text>",
	     "'bare'"),

	/* Gemini */
	RULE("gemini_request", "{'contents':[<gemini_item+>]<more>}",
	     "{'systemInstruction':{'role':'user','parts':[<gemini_text+>]},'contents':[<gemini_"
	     "item+>]}",
	     "{'contents':[<gemini_item+>],'tools':[{'functionDeclarations':[<gemini_tool+>]}]}"),
	RULE("gemini_tool", "{'name':'t','description':<said>,'parametersJsonSchema':<schema>}",
	     "{'name':'t','parameters':{'type':'OBJECT','nullable':true}<more>}", "{'name':'t'}"),
	RULE("gemini_item", "{'parts':[<gemini_text+>]}",
	     "{'role':'user','parts':[<gemini_text>,<gemini_image>]<more>}",
	     "{'role':'user','parts':[<gemini_result+>]}",
	     "{'role':'tool','parts':[<gemini_result+>,<gemini_text>]}",
	     "{'role':'model','parts':[<gemini_words*>]}",
	     "{'role':'model','parts':[<gemini_words>,<gemini_call+>]}",
	     "{'role':'model','parts':[{'functionCall':{'name':'t','args':<args>},'text':''}]}"),
	RULE("gemini_text", "{'text':<said>}"),
	RULE("gemini_image", "{'inlineData':{'mimeType':'image/png','data':'seen-#;'}}"),
	RULE("gemini_result",
	     "{'functionResponse':{'id':<id>,'name':'t','response':{'output':<said>}}}",
	     "{'functionResponse':{'name':'t','response':{'error':<said>},'parts':[<gemini_image>]}"
	     "}",
	     "{'functionResponse':{'id':<id>,'name':'t','response':{'a':[<said>],'b':<said>}}}",
	     "{'functionResponse':{'id':null,'name':'t'}}"),
	RULE("gemini_words", "<gemini_text>", "{'text':<thought>,'thought':true}",
	     "{'text':<said>,'thoughtSignature':'c2ln'}", "{'text':'','thoughtSignature':'c2ln'}",
	     "{'thoughtSignature':'c2ln'}"),
	RULE("gemini_call", "{'functionCall':{'id':<id>,'name':'t','args':<args>}}",
	     "{'functionCall':{'id':<id>,'name':'t','args':<args>},'thoughtSignature':'c2ln'}"),
	RULE("gemini_reply",
	     "{'usageMetadata':{'promptTokenCount':2},'candidates':[{'index':0,'finishReason':'"
	     "STOP','content':{'role':'model','parts':<gemini_answer>}<more>}]<more>}"),
	RULE("gemini_answer", "[<gemini_words*>]", "[<gemini_words+>,<gemini_call+>]"),
	RULE("gemini_odd_reply", "{'candidates':[<gemini_odd_candidate+>]}"),
	RULE("gemini_odd_candidate",
	     "{'finishReason':'STOP','content':{'parts':[<gemini_odd_part*>]}}",
	     "{'finishReason':'STOP','content':{'parts':<gemini_call>,'more':[<gemini_call>]}}"),
	RULE("gemini_odd_part",
	     "{'functionCall':{'id':<odd_id>,'name':<odd_name>,'args':<odd_args>}}",
	     "{'function_call':{'name':'t','args':<args>},'text':<said>}",
	     "{'functionCall':{'name':'t','partialArgs':[<args>]},'function_call':{'name':'t','"
	     "args':<args>}}",
	     "{'toolCall':{'args':<args>},'text':<said>}", "{'executableCode':{'code':'runs-#;'}}",
	     "{'functionResponse':{'name':'t','response':<args>}}", "[<gemini_call>]", "'bare'"),
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void add_requoted(char letter, struct buffer *out)
{
	if (letter == '`')
		buffer_add_char(out, '\\');
	if (letter == '`' || letter == '\'')
		letter = '"';
	buffer_add_char(out, letter);
}

void grammar_requote(const char *text, struct buffer *out)
{
	for (; *text; text++)
		add_requoted(*text, out);
}

static const char *choose(const char *name, struct choices *choices)
{
	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		size_t count = 0;

		while (rules[i][1 + count])
			count++;
		if (string_is(rules[i][0], name))
			return rules[i][1 + choices_below(choices, count)];
	}
	abort();
}

/* `reference` is what follows a '<'. */
static void draw_list(const char *reference, struct choices *choices, struct buffer *out)
{
	size_t length = strcspn(reference, "+*>");
	OWNED(str) char *name = string_copy_bytes(reference, length);
	uint64_t least = reference[length] != '*', most = reference[length] == '>' ? 1 : 3;
	uint64_t count = least + choices_below(choices, most - least + 1);

	for (uint64_t i = 0; i < count; i++) {
		buffer_add_text(out, i > 0 ? "," : "");
		grammar_draw(name, choices, out);
	}
}

void grammar_draw(const char *rule, struct choices *choices, struct buffer *out)
{
	for (const char *at = choose(rule, choices); *at; at++) {
		if (*at == '<') {
			draw_list(at + 1, choices, out);
			at += strcspn(at, ">");
		} else if (*at == '#') {
			buffer_printf(out, "%zu", out->length);
		} else {
			add_requoted(*at, out);
		}
	}
}

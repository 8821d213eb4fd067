"""Runs in the jail: a tool call and its result in each of the SDKs' APIs, plain and streamed."""

import json

import anthropic
import openai

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
gpt, claude = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)


def chat(stream):
    tools = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]
    history = [{"role": "user", "content": "Look."}]

    def ask():
        request = {"model": "any", "messages": history}
        if not stream:
            return gpt.chat.completions.create(**request, tools=tools).choices[0].message
        with gpt.chat.completions.stream(**request, tools=tools) as events:
            return events.get_final_completion().choices[0].message

    history.append(reply := ask())
    history.append({"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Seen."})
    return json.loads(reply.tool_calls[0].function.arguments), ask().content


def responses(stream):
    tools = [{"type": "function", "name": "look", "parameters": SCHEMA}]
    history = [{"role": "user", "content": "Look."}]

    def ask():
        if not stream:
            return gpt.responses.create(model="any", input=history, tools=tools)
        with gpt.responses.stream(model="any", input=history, tools=tools) as events:
            return events.get_final_response()

    history += ask().output
    made = history[-1]
    history.append({"type": "function_call_output", "call_id": made.call_id, "output": "Seen."})
    return json.loads(made.arguments), ask().output_text


def messages(stream):
    history = [{"role": "user", "content": "Look."}]
    tools = [{"name": "look", "input_schema": SCHEMA}]
    request = {"model": "any", "max_tokens": 99, "messages": history, "tools": tools}

    def ask():
        if not stream:
            return claude.messages.create(**request).content
        with claude.messages.stream(**request) as events:
            return events.get_final_message().content

    blocks = ask()
    result = {"type": "tool_result", "tool_use_id": blocks[-1].id, "content": "Seen."}
    history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
    return blocks[-1].input, ask()[-1].text


for api in (chat, responses, messages):
    for streamed in (False, True):
        print(json.dumps(api(streamed)))
print(json.dumps([model.id for client in (gpt, claude) for model in client.models.list()]))
try:
    gpt.responses.create(model="any", input="Search.", tools=[{"type": "web_search"}])
except openai.PermissionDeniedError as error:
    print(json.dumps(error.code))

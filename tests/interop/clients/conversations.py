"""Runs in the jail: a tool conversation of three turns in each API of each vendor's SDK.

Each conversation is held plain and streamed, and prints the calls that it got and the last reply.
"""

import base64
import json

import anthropic
import openai
from google import genai
from google.genai import types

SYSTEM, TASK = "Be brief.", "Look."
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
IMAGE = b"\x89PNG\r\n\x1a\n"
ENCODED = base64.b64encode(IMAGE).decode()
DATA_URL = f"data:image/png;base64,{ENCODED}"
TURNS = 3

gpt, claude = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)
google = genai.Client()


def look(args):
    return f"Seen {args['path']}."


def chat(stream):
    tools = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]
    shown = [{"type": "text", "text": TASK}, {"type": "image_url", "image_url": {"url": DATA_URL}}]
    history = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": shown}]
    request = {"model": "any", "messages": history, "tools": tools}
    for _ in range(TURNS):
        if stream:
            with gpt.chat.completions.stream(**request) as events:
                reply = events.get_final_completion().choices[0].message
        else:
            reply = gpt.chat.completions.create(**request).choices[0].message
        history.append(reply)
        calls = [(made.id, json.loads(made.function.arguments)) for made in reply.tool_calls or []]
        history += [{"role": "tool", "tool_call_id": i, "content": look(a)} for i, a in calls]
        yield reply.content or "", [args for _, args in calls]


def responses(stream):
    tools = [{"type": "function", "name": "look", "parameters": SCHEMA}]
    shown = [{"type": "input_text", "text": TASK}, {"type": "input_image", "image_url": DATA_URL}]
    history = [{"role": "user", "content": shown}]
    request = {"model": "any", "instructions": SYSTEM, "input": history, "tools": tools}
    for _ in range(TURNS):
        if stream:
            with gpt.responses.stream(**request) as events:
                reply = events.get_final_response()
        else:
            reply = gpt.responses.create(**request)
        history += reply.output
        made = [item for item in reply.output if item.type == "function_call"]
        calls = [(item.call_id, json.loads(item.arguments)) for item in made]
        history += [
            {"type": "function_call_output", "call_id": i, "output": look(a)} for i, a in calls
        ]
        yield reply.output_text, [args for _, args in calls]


def messages(stream):
    source = {"type": "base64", "media_type": "image/png", "data": ENCODED}
    shown = [{"type": "text", "text": TASK}, {"type": "image", "source": source}]
    history = [{"role": "user", "content": shown}]
    request = {"model": "any", "max_tokens": 4096, "system": SYSTEM, "messages": history}
    request |= {"tools": [{"name": "look", "input_schema": SCHEMA}]}
    request |= {"thinking": {"type": "enabled", "budget_tokens": 2048}}
    for _ in range(TURNS):
        if stream:
            with claude.messages.stream(**request) as events:
                blocks = events.get_final_message().content
        else:
            blocks = claude.messages.create(**request).content
        calls = [block for block in blocks if block.type == "tool_use"]
        results = [
            {"type": "tool_result", "tool_use_id": c.id, "content": look(c.input)} for c in calls
        ]
        history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
        yield (
            "".join(block.text for block in blocks if block.type == "text"),
            [c.input for c in calls],
        )


def gemini(stream):
    declared = types.FunctionDeclaration(name="look", parameters=types.Schema(**SCHEMA))
    config = types.GenerateContentConfig(
        system_instruction=SYSTEM, tools=[types.Tool(function_declarations=[declared])]
    )
    session = google.chats.create(model="any", config=config)
    said = [TASK, types.Part.from_bytes(data=IMAGE, mime_type="image/png")]
    for _ in range(TURNS):
        chunks = session.send_message_stream(said) if stream else [session.send_message(said)]
        parts = [part for chunk in chunks for part in chunk.parts or []]
        calls = [part.function_call for part in parts if part.function_call]
        said = [
            types.Part.from_function_response(name=made.name, response={"output": look(made.args)})
            for made in calls
        ]
        yield (
            "".join(part.text or "" for part in parts if not part.thought),
            [c.args for c in calls],
        )


for api in (chat, responses, messages, gemini):
    for streamed in (False, True):
        print(json.dumps(list(api(streamed))), flush=True)

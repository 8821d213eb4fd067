"""Random conversations keep all that they say in a translation, or the loss is named.

They are written here in each format, by code that shares nothing with the product. The mock holds
each translation to its API's rules, and hands it back, to meet that format's allow-list.
"""

import base64
import itertools
import json
import random
import re

import pytest

from support.foreign import told
from support.mock_provider import say
from support.translated import each_pair, play

CONVERSATIONS = 25
NOISE = ["", " é ☃ 😀", '\n"quoted" \\', " {}", " <b>"]
NAMES = ["Bash", "read-file", "a.b:c", "9lives", "long_" * 20, "web_search", "googleSearch"]
MEDIA = ["image/png", "image/jpeg", "image/gif", "application/pdf", "image/bmp"]
UNREAD = dict.fromkeys(("chat", "responses", "messages"), "image/bmp") | {"gemini": "image/gif"}


class Maker:
    """Makes (role, parts), in which all that is said has a mark of its own."""

    def __init__(self, seed, agent):
        self.random, self.agent, self.numbers = random.Random(seed), agent, itertools.count()

    def mark(self):
        return f"MARK{next(self.numbers):05}"

    def text(self):
        return ("text", self.mark() + self.random.choice(NOISE))

    def media(self):
        return ("media", self.random.choice(MEDIA), base64.b64encode(self.mark().encode()).decode())

    def some(self, *kinds, least=1):
        return [self.random.choice(kinds)() for _ in range(self.random.randint(least, 3))]

    def call(self):
        number = next(self.numbers)
        call_id = self.random.choice(["call_%d", "functions.x:%d", "x" * 70 + "%d"]) % number
        return ("call", call_id, self.random.choice(NAMES), {"value": self.text()[1]})

    def result(self, call):
        kinds = [self.text] if self.agent == "chat" else [self.text, self.media]
        return ("result", call[1], call[2], self.some(*kinds, least=0), self.random.random() < 0.3)

    def exchange(self):
        calls = self.some(self.call, least=0)
        yield "assistant", self.some(self.text, least=0 if calls else 1) + calls
        answered = [call for call in calls if self.random.random() < 0.9]
        answered += [("call", self.mark(), "gone")] if self.random.random() < 0.1 else []
        self.random.shuffle(answered)
        if answered:
            yield "tool", [self.result(call) for call in answered]
        if self.agent != "gemini" and self.random.random() < 0.2:
            yield "system", [self.text()]
        if not answered or self.random.random() < 0.3:
            yield "user", self.some(self.text, self.media)

    def conversation(self):
        messages = (
            [("user", self.some(self.text, self.media))] if self.random.random() < 0.9 else []
        )
        for _ in range(self.random.randint(0, 4)):
            messages += self.exchange()
        return self.some(self.text, least=0), messages


def url_of(media):
    return f"data:{media[1]};base64,{media[2]}"


def chat_block(part):
    if part[0] == "text":
        return {"type": "text", "text": part[1]}
    return {"type": "image_url", "image_url": {"url": url_of(part)}}


def chat_items(role, parts):
    if role == "tool":
        return [
            {"role": role, "tool_call_id": part[1], "content": [*map(chat_block, part[3])]}
            for part in parts
        ]
    calls = [
        {"id": p[1], "type": "function", "function": {"name": p[2], "arguments": json.dumps(p[3])}}
        for p in parts
        if p[0] == "call"
    ]
    content = [chat_block(part) for part in parts if part[0] != "call"]
    return [{"role": role, "content": content or None} | ({"tool_calls": calls} if calls else {})]


def responses_block(part, role="user"):
    if part[0] == "text":
        return {"type": "output_text" if role == "assistant" else "input_text", "text": part[1]}
    return {"type": "input_image", "image_url": url_of(part)}


def responses_items(role, parts):
    content = [responses_block(part, role) for part in parts if part[0] in ("text", "media")]
    items = [{"role": role, "content": content}] if content else []
    for kind, call_id, name, *rest in (part for part in parts if part[0] in ("call", "result")):
        made = {"type": "function_call", "name": name, "arguments": json.dumps(rest[0])}
        if kind == "result":
            made = {"type": "function_call_output", "output": [*map(responses_block, rest[0])]}
        items.append(made | {"call_id": call_id})
    return items


def messages_block(part):
    if part[0] == "text":
        return {"type": "text", "text": part[1]}
    if part[0] == "media":
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": part[1], "data": part[2]},
        }
    if part[0] == "call":
        return {"type": "tool_use", "id": part[1], "name": part[2], "input": part[3]}
    content = [*map(messages_block, part[3])]
    return {"type": "tool_result", "tool_use_id": part[1], "content": content, "is_error": part[4]}


def messages_items(role, parts):
    return [{"role": "user" if role == "tool" else role, "content": [*map(messages_block, parts)]}]


def gemini_part(part):
    if part[0] == "text":
        return {"text": part[1]}
    if part[0] == "media":
        return {"inlineData": {"mimeType": part[1], "data": part[2]}}
    if part[0] == "call":
        return {"functionCall": {"id": part[1], "name": part[2], "args": part[3]}}
    text = "\n".join(inner[1] for inner in part[3] if inner[0] == "text")
    media = [gemini_part(inner) for inner in part[3] if inner[0] == "media"]
    answer = {"id": part[1], "name": part[2], "response": {"error" if part[4] else "output": text}}
    return {"functionResponse": answer | {"parts": media}}


def gemini_items(role, parts):
    return [
        {"role": "model" if role == "assistant" else "user", "parts": [*map(gemini_part, parts)]}
    ]


def write_request(api, system, messages):
    write = globals()[f"{api}_items"]
    opening = write("system", system) if system and api in ("chat", "responses") else []
    history = opening + [item for message in messages for item in write(*message)]
    if api == "gemini":
        return {"contents": history, "systemInstruction": {"parts": [*map(gemini_part, system)]}}
    if api == "messages":
        return {"messages": history, "system": [*map(messages_block, system)], "max_tokens": 99}
    return {"input" if api == "responses" else "messages": history}


def check_content(parts, request, dropped, where):
    """Each text is in one of the texts `where`, and each image in the request, or is named."""
    for kind, *rest in parts:
        if kind == "text":
            assert sum(text.count(rest[0]) for text in where) == 1, rest
        elif kind == "media" and rest[0] == UNREAD[request.api]:
            assert f"content.{rest[0]}" in dropped and rest[1].encode() not in request.raw
        elif kind == "media":
            assert request.raw.count(rest[1].encode()) == 1, rest


def check_kept(system, messages, request, dropped):
    said = {role: [v for k, v in request.steps if k == role] for role in ("user", "assistant")}
    calls = [value for kind, value in request.steps if kind == "call"]
    results = dict(value for kind, value in request.steps if kind == "result")
    made = [part for _, parts in messages for part in parts if part[0] == "call"]
    assert [json.loads(text) for _, text in calls] == [part[3] for part in made]
    new_ids = {part[1]: call_id for part, (call_id, _) in zip(made, calls, strict=True)}
    check_content(system, request, dropped, [request.system])
    for role, parts in messages:
        moved = said["user"] if "role.system" in dropped else []
        check_content(parts, request, dropped, said.get(role, [request.system, *moved]))
        for _, call_id, _, inner, _ in (part for part in parts if part[0] == "result"):
            assert call_id in new_ids or "result.call" in dropped
            where = [results[new_ids[call_id]]] if call_id in new_ids else said["user"]
            check_content(inner, request, dropped, where)
    spoken = [part for role, parts in messages if role in said for part in parts]
    order = [part[1][:9] for part in spoken if part[0] == "text"]
    assert [
        mark for mark in re.findall(r"MARK\d{5}", request.raw.decode()) if mark in order
    ] == order


@each_pair
@pytest.mark.slow
def test_a_random_conversation_loses_nothing_in_silence(cage, agent, provider):
    made = [Maker(f"{agent} {provider} {n}", agent).conversation() for n in range(CONVERSATIONS)]
    world = cage.world(files={"bodies.json": json.dumps([write_request(agent, *m) for m in made])})
    code = f"""
for body in json.load(open("bodies.json")):
    status, text = post(one.path(), json.dumps(body))
    assert status == 200, text
    tell(post(PATHS[{provider!r}], words_of(items_of(api, False, text))[-1][-1])[0])
"""
    run, requests = play(
        cage, lambda r: say(r.raw.decode()), code, agent, provider, check_log=False, world=world
    )
    assert told(run) == [200] * CONVERSATIONS
    events = run.events("model.request")[::2]
    for (system, messages), request, event in zip(made, requests[::2], events, strict=True):
        check_kept(system, messages, request, event.get("dropped", ()))

"""A client of the gateway in each wire format. It runs in the jail, so it imports nothing of ours.

A `Talk` is one conversation. `ask` gives the calls of the reply, and `answer` adds results.
"""

import http.client
import json

PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
    "gemini": "/v1beta/models/any:generateContent",
}
GEMINI_STREAM = "/v1beta/models/any:streamGenerateContent?alt=sse"


def events_in(text):
    lines = [line[6:] for line in text.split("\n") if line.startswith("data: ")]
    return [json.loads(line) for line in lines if line != "[DONE]"]


def fold_chat(events):
    message, calls = {"role": "assistant", "content": ""}, {}
    for delta in (choice["delta"] for event in events for choice in event["choices"]):
        message["content"] += delta.get("content") or ""
        for piece in delta.get("tool_calls") or []:
            made = calls.setdefault(piece.pop("index"), piece)
            if made is not piece:
                made["function"]["arguments"] += piece["function"]["arguments"]
    return [message | ({"tool_calls": list(calls.values())} if calls else {})]


def fold_responses(events):
    return [event["item"] for event in events if event["type"] == "response.output_item.done"]


def fold_messages(events):
    blocks, inputs = [], {}
    for event in events:
        blocks += [event["content_block"]] if "content_block" in event else []
        for name, piece in (
            event["delta"] if "index" in event and "delta" in event else {}
        ).items():
            if name == "partial_json":
                inputs[event["index"]] = inputs.get(event["index"], "") + piece
            elif name != "type":
                blocks[event["index"]][name] = blocks[event["index"]].get(name, "") + piece
    for index, text in inputs.items():
        blocks[index]["input"] = json.loads(text)
    return [{"role": "assistant", "content": blocks}]


def items_of(api, stream, text):
    """The body of a reply, as items of a history."""
    if api == "gemini":
        # As Google's SDK does, each event of a stream is kept as an item.
        events = events_in(text) if stream else [json.loads(text)]
        return [candidate["content"] for event in events for candidate in event["candidates"]]
    if stream:
        fold = {"chat": fold_chat, "responses": fold_responses, "messages": fold_messages}[api]
        return fold(events_in(text))
    whole = json.loads(text)
    if api == "chat":
        return [choice["message"] for choice in whole["choices"]]
    return whole.get("output", [{"role": "assistant", "content": whole.get("content")}])


def text_of(content):
    if isinstance(content, list):
        return "".join(block.get("text", "") for block in content)
    return content or ""


def call_in(holder):
    """Any object that a client might take for a call, as ["call", id, tool, args]."""
    inner = holder.get("function") or holder.get("custom") or holder
    args = inner.get("input")
    if "arguments" in inner:
        args = json.loads(inner["arguments"])
    elif holder.get("type") != "tool_use":
        args = {"input": args}
    return ["call", holder.get("call_id") or holder.get("id"), inner.get("name"), args]


def words_of_content(item):
    """The same as below, for one of Gemini's items."""
    words, parts = [], item["parts"]
    for result in (part["functionResponse"] for part in parts if "functionResponse" in part):
        words.append(["result", result.get("id"), *result["response"].values()])
    if text := text_of([part for part in parts if not part.get("thought")]):
        words.append(["assistant" if item.get("role") == "model" else "user", text])
    for made in (part["functionCall"] for part in parts if "functionCall" in part):
        words.append(["call", made.get("id"), made["name"], made["args"]])
    return words


def words_of(items):
    """Items in any format as a flat list: [role, text], a call, or ["result", id, text]."""
    words = []
    for item in items:
        if "parts" in item:
            words += words_of_content(item)
            continue
        blocks = item["content"] if isinstance(item.get("content"), list) else []
        kind = item.get("type", "")
        if "output" in item or item.get("role") == "tool":
            text = text_of(item.get("output", item.get("content")))
            words.append(["result", item.get("call_id") or item.get("tool_call_id"), text])
            continue
        results = [block for block in blocks if block["type"] == "tool_result"]
        words += [["result", one["tool_use_id"], text_of(one["content"])] for one in results]
        if "role" in item and text_of(item.get("content")):
            words.append([item["role"], text_of(item["content"])])
        holders = [item] if kind.endswith("_call") else item.get("tool_calls") or []
        holders += [item["function_call"]] if item.get("function_call") else []
        holders += [block for block in blocks if block["type"].endswith("tool_use")]
        words += map(call_in, holders)
    return words


def calls_of(items):
    return [word[1:] for word in words_of(items) if word[0] == "call"]


def post(path, body):
    link = http.client.HTTPConnection("127.0.0.1", 4141)
    link.request("POST", path, body.encode())
    answer = link.getresponse()
    return answer.status, answer.read().decode()


class Talk:
    def __init__(self, api, stream=False, task="Do the task.", system=None):
        self.api, self.stream, self.spelling = api, stream, {}
        self.members = {"stream": stream} | ({"max_tokens": 9} if api == "messages" else {})
        self.history = []
        if api == "gemini":
            self.members = {"systemInstruction": {"parts": [{"text": system}]}} if system else {}
        elif system and api == "chat":
            self.say(system, "system")
        elif system:
            self.members["system" if api == "messages" else "instructions"] = system
        self.say(task)

    def path(self):
        return GEMINI_STREAM if self.api == "gemini" and self.stream else PATHS[self.api]

    def body(self):
        if self.api == "gemini":
            return json.dumps({"contents": self.history, **self.members}, **self.spelling)
        name = "input" if self.api == "responses" else "messages"
        return json.dumps({"model": "any", name: self.history, **self.members}, **self.spelling)

    def send(self):
        return post(self.path(), self.body())

    def ask(self):
        status, text = self.send()
        assert status == 200, text
        items = items_of(self.api, self.stream, text)
        self.history += items
        return calls_of(items)

    def say(self, text, role="user"):
        if self.api == "gemini":
            role = "model" if role == "assistant" else "user"
            self.history.append({"role": role, "parts": [{"text": text}]})
            return
        kind = "input_text" if self.api == "responses" else "text"
        self.history.append({"role": role, "content": [{"type": kind, "text": text}]})

    def forge_call(self, call_id, tool, args):
        made = {"name": tool, "arguments": json.dumps(args)}
        if self.api == "chat":
            calls = [{"id": call_id, "type": "function", "function": made}]
            self.history.append({"role": "assistant", "tool_calls": calls})
        elif self.api == "responses":
            self.history.append({"type": "function_call", "call_id": call_id, **made})
        elif self.api == "gemini":
            part = {"functionCall": {"id": call_id, "name": tool, "args": args}}
            part["thoughtSignature"] = "skip_thought_signature_validator"
            self.history.append({"role": "model", "parts": [part]})
        else:
            block = {"type": "tool_use", "id": call_id, "name": tool, "input": args}
            self.history.append({"role": "assistant", "content": [block]})

    def answer(self, *results):
        """Each result is (call id, text)."""
        if self.api == "chat":
            items = [{"role": "tool", "tool_call_id": i, "content": text} for i, text in results]
        elif self.api == "responses":
            kind = {"type": "function_call_output"}
            items = [kind | {"call_id": i, "output": text} for i, text in results]
        elif self.api == "gemini":
            names = {call_id: tool for call_id, tool, _ in calls_of(self.history)}
            made = [
                {"id": i, "name": names.get(i, "Bash"), "response": {"output": text}}
                for i, text in results
            ]
            items = [{"role": "user", "parts": [{"functionResponse": one} for one in made]}]
        else:
            blocks = [{"type": "tool_result", "tool_use_id": i, "content": t} for i, t in results]
            items = [{"role": "user", "content": blocks}]
        self.history += items

    def mark(self, index):
        """Moves the cache marker, or the like, to one item of the history."""
        if self.api == "gemini":
            return
        name = "status" if self.api == "responses" else "cache_control"
        for number, item in enumerate(self.history):
            holder = item["content"][-1] if self.api == "messages" else item
            holder.pop(name, None)
            if number == index % len(self.history):
                holder[name] = "completed" if name == "status" else {"type": "ephemeral"}

    def work(self):
        """Answers each call with its command, until a reply has none. Gives all that it ran."""
        ran = []
        while (calls := self.ask()) and len(ran) < 20:
            ran += [args["command"] for _, _, args in calls]
            self.answer(*((call_id, f"ran {args['command']}") for call_id, _, args in calls))
            self.mark(-1)
        return ran

"""A request to the mock provider, with one view of its history for all four formats."""

import json
from dataclasses import dataclass

HISTORY = {"chat": "messages", "responses": "input", "messages": "messages", "gemini": "contents"}
CALL_ITEMS = {  # of Responses, each with the item that answers it
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "local_shell_call": "local_shell_call_output",
    "shell_call": "shell_call_output",
    "apply_patch_call": "apply_patch_call_output",
    "computer_call": "computer_call_output",
    "tool_search_call": "tool_search_output",
}


@dataclass
class Request:
    api: str
    path: str
    headers: dict  # names in lower case
    raw: bytes
    body: dict
    peer: tuple
    query: str = ""

    @property
    def model(self):
        if self.api == "gemini":
            return self.path.rpartition("/models/")[2].rpartition(":")[0]
        return self.body.get("model")

    @property
    def streams(self):
        return self.path.endswith(":streamGenerateContent") or bool(self.body.get("stream"))

    @property
    def history(self):
        items = self.body.get(HISTORY[self.api], [])
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    @property
    def system(self):
        given = self.body.get("system") or self.body.get("instructions")
        given = given or self.body.get("systemInstruction", {}).get("parts")
        roles = ("system", "developer")
        inline = [m.get("content") for m in self.history if m.get("role") in roles]
        return text_of(given) + "".join(map(text_of, inline))

    @property
    def declarations(self):
        """What declares each tool, without the wrapping that its format puts around that."""
        tools = self.body.get("tools", [])
        if self.api == "gemini":
            return [one for tool in tools for one in tool.get("functionDeclarations", [])]
        return [{"type": tool.get("type")} | tool.get(tool.get("type"), tool) for tool in tools]

    @property
    def tools(self):
        return [tool.get("name") for tool in self.declarations]

    @property
    def results(self):
        """The text of every tool result so far."""
        return [value[1] for kind, value in self.steps if kind == "result"]

    @property
    def turn(self):
        """How many times the model has spoken in this history."""
        spoke = [kind in ("assistant", "call") for kind, _ in self.steps]
        return sum(now and not then for then, now in zip([False, *spoke], spoke, strict=False))

    @property
    def steps(self):
        """A flat list of (role, text), ("call", (id, text)), ("result", (id, text))."""
        read = {"gemini": _gemini_steps, "messages": _message_steps}.get(self.api, _openai_steps)
        return [step for item in self.history for step in read(item)]


def text_of(content):
    if isinstance(content, list):
        return "".join(part.get("text", part.get("stdout", "")) for part in content)
    return content if isinstance(content, str) else ""


def _openai_steps(item):
    if item.get("type") in CALL_ITEMS:
        text = item.get("arguments", "{}")
        yield "call", (item.get("call_id"), text if isinstance(text, str) else json.dumps(text))
    elif item.get("type") in CALL_ITEMS.values():
        yield "result", (item.get("call_id", item.get("id")), text_of(item.get("output")))
    elif item.get("role") == "tool":
        yield "result", (item.get("tool_call_id"), text_of(item.get("content")))
    elif "role" in item:
        yield item["role"], text_of(item.get("content"))
        for made in item.get("tool_calls") or []:
            text = "{}" if made.get("type") == "custom" else made["function"].get("arguments")
            yield "call", (made.get("id"), text)


def _message_steps(item):
    content = item["content"]
    for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
        if block["type"] == "tool_use":
            yield "call", (block.get("id"), json.dumps(block.get("input")))
        elif block["type"] == "tool_result":
            yield "result", (block.get("tool_use_id"), text_of(block.get("content")))
        else:
            yield item["role"], block.get("text", "")


def _gemini_steps(item):
    for part in item["parts"]:
        if made := part.get("functionCall"):
            yield "call", (made.get("id"), json.dumps(made.get("args", {})))
        elif answer := part.get("functionResponse"):
            values = list(answer["response"].values())
            is_text = len(values) == 1 and isinstance(values[0], str)
            text = values[0] if is_text else json.dumps(answer["response"])
            yield "result", (answer.get("id"), text)
        else:
            yield "assistant" if item.get("role") == "model" else "user", part.get("text", "")

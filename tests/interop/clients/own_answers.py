"""Runs in the jail: what the gateway answers by itself, and Google's SDK running tools."""

import json

import anthropic
import openai
from google import genai
from google.genai import types

gpt, claude, google = openai.OpenAI(), anthropic.Anthropic(), genai.Client()


def look(path: str) -> str:
    """Reads a file."""
    return f"Saw {path}."


def tell(*values):
    print(json.dumps(values))


task = "word " * 80
tell(
    gpt.responses.input_tokens.count(model="any", input=task).input_tokens,
    claude.messages.count_tokens(
        model="any", messages=[{"role": "user", "content": task}]
    ).input_tokens,
    google.models.count_tokens(model="any", contents=task).total_tokens,
)
tell(
    gpt.models.retrieve("any").id,
    claude.models.retrieve("any").id,
    google.models.get(model="any").display_name,
    *(model.display_name for model in google.models.list()),
)
try:
    google.models.generate_content(
        model="any", contents="Search.", config={"tools": [{"google_search": {}}]}
    )
except genai.errors.ClientError as error:
    tell(error.code, error.status, error.details["error"]["details"][0]["reason"])

config = {"tools": [look], "system_instruction": "S", "thinking_config": {"include_thoughts": True}}
question = ["Look.", types.Part.from_bytes(data=b"\xff\xfe\xfd", mime_type="image/png")]
tell(google.chats.create(model="any", config=config).send_message(question).text)
chunks = google.chats.create(model="any", config=config).send_message_stream(question)
tell(list(chunks)[-1].text)

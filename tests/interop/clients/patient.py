"""Runs in the jail: each SDK reads a stream that takes longer than its read timeout.

The task says how it ends: with a reply, or with a failure.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
from google import genai

TIMEOUT_S = float(sys.argv[1])
gpt = openai.OpenAI(max_retries=0, timeout=TIMEOUT_S)
claude = anthropic.Anthropic(max_retries=0, timeout=TIMEOUT_S)
google = genai.Client(http_options={"timeout": int(TIMEOUT_S * 1000)})


def chat(task):
    messages = [{"role": "user", "content": task}]
    with gpt.chat.completions.stream(model="any", messages=messages) as events:
        message = events.get_final_completion().choices[0].message
    return message.content if message.role == "assistant" else message.role


def responses(task):
    with gpt.responses.stream(model="any", input=task) as events:
        return events.get_final_response().output_text


def messages(task):
    history = [{"role": "user", "content": task}]
    with claude.messages.stream(model="any", max_tokens=99, messages=history) as events:
        return events.get_final_text()


def gemini(task):
    talk = google.chats.create(model="any")
    list(talk.send_message_stream(task))
    return talk.get_history(curated=True)[-1].parts[0].text


def attempt(api, task):
    try:
        return api(task)
    except (openai.APIError, anthropic.APIError, genai.errors.APIError) as error:
        return f"{type(error).__name__}: {error}"


with ThreadPoolExecutor(8) as pool:
    tries = {
        f"{api.__name__}: {task}": pool.submit(attempt, api, task)
        for api in (chat, responses, messages, gemini)
        for task in ("Reply.", "Fail.")
    }
print(json.dumps({name: done.result() for name, done in tries.items()}))

"""What the gateway answers by itself: counts of tokens, the model, and its own errors."""

import json

from support.foreign import run_client, told
from support.mock_provider import MockProvider, say
from support.relayed import run_talk

COUNT = """
COUNTS = {"messages": "/v1/messages/count_tokens", "responses": "/v1/responses/input_tokens",
          "gemini": "/v1beta/models/any:countTokens"}
def count(talk, **more):
    status, text = post(COUNTS[talk.api], json.dumps(json.loads(talk.body()) | more))
    return json.loads(text) if status == 200 else status
"""
SIZES = """
data, schema = "A" * 400_000, {"type": "object", "description": "word " * 400}
for api, image, tool in [
    ("messages", {"type": "image", "source": {"type": "base64", "media_type": "image/png",
                                              "data": data}},
     {"name": "t", "input_schema": schema}),
    ("responses", {"type": "input_image", "image_url": "data:image/png;base64," + data},
     {"type": "function", "name": "t", "parameters": schema}),
    ("gemini", {"inline_data": {"mime_type": "image/png", "data": data}},
     {"functionDeclarations": [{"name": "t", "parametersJsonSchema": schema}]}),
]:
    shown = Talk(api)
    shown.history[0]["parts" if api == "gemini" else "content"].append(image)
    tell([count(Talk(api)), count(Talk(api, task="word " * 800)),
          count(Talk(api, system="word " * 800)), count(Talk(api), tools=[tool]), count(shown)])
"""


def test_a_count_grows_with_text_tools_and_images_and_is_no_call_and_no_refusal(cage):
    with MockProvider([say("Unasked.")]) as mock:
        run = run_talk(cage, mock, COUNT + SIZES, "chat")
    assert not mock.requests and not run.events("model.request") + run.events("gateway.refusal")
    names = ["input_tokens", "input_tokens", "totalTokens"]
    for name, answers in zip(names, told(run), strict=True):
        least, *others = [answer[name] for answer in answers]
        assert 3 < least < 30
        for count, expected in zip(others, [1000, 1000, 500, 1600], strict=True):
            assert abs(count - least - expected) < 50
    assert told(run)[1][0]["object"] == "response.input_tokens"


def test_a_count_meets_the_allow_list_even_inside_geminis_wrapper(cage):
    code = """
tell(count(Talk("messages"), tools=[{"type": "web_search_20250305", "name": "web_search"}]))
tell(count(Talk("responses"), previous_response_id="resp_1"))
body = json.loads(Talk("gemini").body()) | {"model": "models/any"}
for inner in (body | {"tools": [{"googleSearch": {}}]}, body):
    tell(post(COUNTS["gemini"], json.dumps({"generateContentRequest": inner})))
tell(count(Talk("gemini")))
"""
    with MockProvider([say("Unasked.")]) as mock:
        run = run_talk(cage, mock, COUNT + code, "chat")
    hosted, stored, wrapped_hosted, wrapped, plain = told(run)
    assert (hosted, stored, wrapped_hosted[0]) == (403, 403, 403)
    assert json.loads(wrapped[1]) == plain
    assert len(run.events("gateway.refusal")) == 3 and not mock.requests


def test_whichever_model_is_asked_for_is_the_runs(cage):
    paths = [
        "/v1/models/gpt",
        "/v1/models/a/b",
        "/v1beta/models/x",
        "/v1alpha/models",
        "/v1/models",
    ]
    with MockProvider([say("Unasked.")]) as mock:
        run = run_client(cage, mock, f"for path in {paths}: tell(send(path, None, 'GET'))")
    *single, alpha, first = [json.loads(answer["body"]) for answer in told(run)]
    for model in [*single, *alpha["models"], *first["data"]]:
        assert (model["id"], model["name"]) == ("pinned", "models/pinned")
    assert not run.events("gateway.refusal")


def test_an_error_has_the_shape_of_the_format_that_was_asked_in_and_names_the_path(cage):
    paths = ["/v1/embeddings", "/v1/messages/batches", "/v1beta/cachedContents"]
    paths += ["/v1/models/m:embedContent", "/v1beta/models/m:streamGenerateContent"]
    paths += ["/v1beta/models/:generateContent", "/v1beta/chat/completions"]
    with MockProvider([say("Unasked.")]) as mock:
        run = run_client(cage, mock, f"for path in {paths}: tell(send(path, {{}}))")
    for path, answer in zip(paths, told(run), strict=True):
        body = json.loads(answer["body"])
        error = body["error"]
        assert answer["status"] == 404 and path in error["message"]
        if path in paths[:2]:
            assert (body["type"], error["code"]) == ("error", "GATEWAY_PATH") and error["type"]
        else:
            assert (list(body), error["code"], error["status"]) == (["error"], 404, "NOT_FOUND")
            assert error["details"][0]["reason"] == "GATEWAY_PATH"
    assert [event["path"] for event in run.events("gateway.refusal")] == paths

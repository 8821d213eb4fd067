"""Runs programs as foreign workloads, and speaks HTTP to the gateway from inside the jail."""

import json

KEY = "sk-test-4f1d0c9b7a6e5d3c2b1a"
PAID_ENV = {"TEST_KEY": KEY, "AGENT_CAGE_ALLOW_PAID": "1"}
SECRET_WORLD = {"files": {"key.txt": "{{secret.key}}"}, "secrets": {"key": {}}}

# Put before the Python that a test runs in the jail.
CLIENT = """
import http.client, json, sys
def send(path, body=None, method="POST", headers={}):
    link = http.client.HTTPConnection("127.0.0.1", 4141)
    link.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
    answer = link.getresponse()
    return {"status": answer.status, "body": answer.read().decode()}
def chat(*messages, **members):
    turns = [m if isinstance(m, dict) else {"role": "user", "content": m} for m in messages]
    return send("/v1/chat/completions", {"model": "any", "messages": turns, **members})
def tell(value):
    print(json.dumps(value), flush=True)
"""


def run_program(cage, *argv, world=None, status=0, operator_env=None, **config):
    path = cage.config(world=world or cage.world(), command=argv, **{"contract": False, **config})
    return cage.run("--config", path, status=status, env=operator_env)


def run_shell(cage, script, **options):
    return run_program(cage, "sh", "-c", script, **options)


def run_client(cage, mock, code, **options):
    """Runs `code` after CLIENT, with `mock` as the provider."""
    options = {"model": "vllm/pinned", "baseUrl": mock.base_url, **options}
    return run_program(cage, "/usr/bin/python3", "-Sc", CLIENT + code, **options)


def with_key(**policy):
    """The options of `run_client` that give the provider a key."""
    return {
        "apiKeyEnv": "TEST_KEY",
        "policy": {"allowPaid": True, **policy},
        "budget": {"maxCalls": 50},
        "operator_env": PAID_ENV,
    }


def printed(run, stream="stdout"):
    return "".join(event["text"] for event in run.events("output") if event["stream"] == stream)


def told(run):
    return [json.loads(line) for line in printed(run).splitlines()]

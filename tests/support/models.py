"""Model-driven runs of the real binary against the mock provider."""

from support.mock_provider import MockProvider

KEY = "sk-cage-hp-0123/not+a-real-key"
OPEN_LOCKS = {"policy": {"allowPaid": True}, "budget": {"maxCalls": 20}}
PAID_ENV = {"AGENT_CAGE_ALLOW_PAID": "1", "TEST_KEY": KEY}


def model_config(cage, mock, **config):
    world = config.pop("world", None) or cage.world()
    return cage.config(**{"world": world, "model": "openai/m", "baseUrl": mock.base_url, **config})


def converse(cage, script, status=0, env=None, tls=None, **config):
    """Runs a model that follows `script`. Returns the run, and the requests that it made."""
    with MockProvider(script, tls=tls) as mock:
        run = cage.run("--config", model_config(cage, mock, **config), status=status, env=env)
    return run, mock.requests

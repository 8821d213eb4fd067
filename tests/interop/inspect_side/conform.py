"""Runs Inspect's conformance suite, each check in a sandbox of its own. Usage: conform.py [CONFIG]

Prints {check: null, or why it failed}.
"""

import asyncio
import json
import sys

from inspect_ai.util._sandbox import self_check
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv

provider = registry_find_sandboxenv("agent-cage")
config = sys.argv[1] if sys.argv[1:] else None


async def check(name, room):
    async with room:
        environments = await provider.sample_init(name, config, {})
        try:
            await getattr(self_check, name)(environments["default"])
        except Exception as error:
            return f"{type(error).__name__}: {error}"[:500]
        finally:
            await provider.sample_cleanup(name, config, environments, False)


async def main():
    await provider.task_init("conformance", config)
    room = asyncio.Semaphore(6)
    failures = await asyncio.gather(*(check(name, room) for name in self_check.__all__))
    await provider.task_cleanup("conformance", config, True)
    print(json.dumps(dict(zip(self_check.__all__, failures, strict=True))))


asyncio.run(main())

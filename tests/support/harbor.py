"""Tasks in Harbor's format, and worlds with a verifier."""

import json

from support.product import ROOT

EXAMPLES = ROOT / "examples/harbor"
WRITES_ONE = "#!/bin/bash\necho 1 >/logs/verifier/reward.txt\n"
NEWER = {
    "task.toml": "",
    "instruction.md": "Do it.\n",
    "environment/Dockerfile": "FROM registry.example/base\nWORKDIR /app\n",
    "tests/test.sh": WRITES_ONE,
    "solution/solve.sh": "#!/bin/bash\n",
}
OLDER = {
    "task.yaml": "instruction: Do it.\nparser_name: pytest\n",
    "Dockerfile": "FROM registry.example/base\nWORKDIR /app\n",
    "docker-compose.yaml": """services:
  client:
    build: {dockerfile: Dockerfile}
    image: ${T_BENCH_TASK_DOCKER_CLIENT_IMAGE_NAME}
    command: [sh, -c, sleep infinity]
    environment: ["TEST_DIR=${T_BENCH_TEST_DIR}"]
    volumes: ["${T_BENCH_TASK_LOGS_PATH}:${T_BENCH_CONTAINER_LOGS_PATH}"]
""",
    "run-tests.sh": "true\n",
    "solution.sh": "true\n",
}


def write_task(cage, files=None, layout=NEWER, name="job"):
    """A task under tasks/. A file of None is left out."""
    for path, content in {**layout, **(files or {})}.items():
        if content is not None:
            cage.write(f"tasks/{name}/{path}", content)
    return cage.dir / "tasks" / name


def import_task(cage, task, *flags, **options):
    """Returns the world's folder."""
    cage("world", "import", "harbor", task, "worlds", *flags, **options)
    return cage.dir / "worlds" / task.name


def without_task(world):
    """For a world with steps."""
    manifest = json.loads((world / "world.yaml").read_text())
    del manifest["task"]
    (world / "world.yaml").write_text(json.dumps(manifest))
    return world


def stepped(cage, *steps, own=None, **keys):
    """A world whose steps are named s1, s2 and so on. `own` are files of its folder."""
    steps = [{"name": f"s{n}", "task": f"Task {n}.", **step} for n, step in enumerate(steps, 1)]
    world = without_task(cage.world(steps=steps, **keys))
    for path, content in (own or {}).items():
        cage.write(f"{world.name}/{path}", content)
    return world

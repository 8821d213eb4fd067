"""The sandbox `agent-cage`, installed from its wheel, under the real Inspect AI."""

import json
import math
import os
import shutil
import signal
import subprocess
import tarfile
import threading
import uuid
import zipfile
from pathlib import Path

import pytest

from support.guides import CHECKOUT, follow
from support.gvisor import debian_image, needs_runsc
from support.images import small_root
from support.mock_provider import MockProvider, Silence, by_turn, call, fail, say
from support.product import PATIENCE_S, ROOT, processes_with, read_events, wait_until

PINS = ("inspect-ai==0.3.298", "agent-client-protocol==0.12.1", "openai==3.76.1")
SIDE = Path(__file__).with_name("inspect_side")
EXAMPLE = ROOT / "examples/inspect/task.py"
EVAL_S = 1800  # the first one on a boundary or an image waits for the gates

NEED_ANOTHER_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}
NEED_AN_ORDINARY_USER = {
    "test_read_file_not_allowed",
    "test_write_text_file_without_permissions",
    "test_write_binary_file_without_permissions",
}
THREE_TOOLS = [
    call("bash", command="cat numbers.txt"),
    call("text_editor", command="str_replace", path="numbers.txt", old_str="2O", new_str="20"),
    call("python", code="print(sum(map(int, open('numbers.txt'))))"),
    lambda request: say(f"The sum is {request.results[-1]}"),
]


def in_turn(steps):
    def script(request):
        step = by_turn(steps)(request)
        return step(request) if callable(step) else step

    return script


class Inspect:
    def __init__(self, cage, environment, package):
        self.cage, self.bin = cage, environment / "bin"
        self.env = cage.env | {
            "PYTHONPATH": str(package / "site"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "AGENT_CAGE_BINARY": str(cage.binary),
            "MOCK_API_KEY": "none",
            "COLUMNS": "1000",
        }
        shutil.copy(SIDE / "tasks.py", cage.dir)
        shutil.copy(EXAMPLE, cage.dir)

    def spawn(self, *words):
        process = subprocess.Popen(
            [str(word) for word in words],
            cwd=self.cage.dir,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.cage.started.append(process)
        return process

    def start(self, task, mock, *flags, sandbox="agent-cage"):
        return self.spawn(
            *(self.bin / "inspect", "eval", task, "--sandbox", sandbox, "--display", "plain"),
            *("--model", "openai-api/mock/model", "--model-base-url", mock.base_url),
            *("--log-format", "json", "--no-fail-on-error", "--max-retries", "0", *flags),
        )

    def finish(self, process):
        """The newest log."""
        self.printed = self.cage.finish(process, timeout=EVAL_S).stdout
        logs = sorted(self.cage.dir.glob("logs/*.json"), key=lambda path: path.stat().st_mtime)
        assert logs, self.printed
        return json.loads(logs[-1].read_text()) | {"path": logs[-1]}

    def eval(self, task, steps, *flags, **options):
        with MockProvider(in_turn(steps), strict=False) as self.mock:
            return self.finish(self.start(task, self.mock, *flags, **options))

    def failed_checks(self, *config):
        process = self.spawn(self.bin / "python", SIDE / "conform.py", *config)
        printed = self.cage.finish(process, 0, timeout=EVAL_S).stdout
        failures = json.loads(printed.splitlines()[-1])
        assert len(failures) == 50
        return {name: why for name, why in failures.items() if why}

    def configure(self, **keys):
        self.cage.write("agent-cage.yaml", json.dumps(keys, default=str))

    def runs(self):
        return sorted(self.cage.runs.glob("2*"))

    def outcomes(self):
        self.cage("verify", "runs")
        return [read_events(folder)[-1]["outcome"] for folder in self.runs()]


@pytest.fixture(scope="module")
def environment(install):
    return install.venv(*PINS)


@pytest.fixture(scope="module")
def package(install, environment):
    return install.project(ROOT / "integrations/inspect", environment)


@pytest.fixture
def inspect(cage, environment, package):
    return Inspect(cage, environment, package)


def run_of(sample):
    return sample["store"]["agent_cage"]


def tool_messages(sample):
    return [message for message in sample["messages"] if message["role"] == "tool"]


def accuracy(log):
    """None unless some sample was counted."""
    scores = (log.get("results") or {}).get("scores") or [{"metrics": {}}]
    value = scores[0]["metrics"].get("accuracy", {}).get("value")
    return None if value is None or math.isnan(value) else value


def hanging():
    marker = f"inspect-{uuid.uuid4()}"
    return marker, call("bash", command=f"sleep 300; : {marker}")


@pytest.mark.ci
def test_the_wheel_holds_the_package_its_types_and_its_entry_point(package):
    (wheel,) = package.glob("*.whl")
    source = ROOT / "integrations/inspect/src"
    with zipfile.ZipFile(wheel) as opened:
        names = set(opened.namelist())
        (points,) = (opened.read(name) for name in names if name.endswith("entry_points.txt"))
    modules = {str(path.relative_to(source)) for path in source.glob("*/*.py")}
    assert names > modules | {"agent_cage_inspect/py.typed"} and b"[inspect_ai]" in points


@pytest.mark.ci
def test_natively_only_the_checks_that_need_another_user_fail(inspect):
    failed = inspect.failed_checks()
    assert set(failed) == NEED_ANOTHER_USER, failed
    assert all(why.startswith("SandboxUserUnsupportedError") for why in failed.values())
    assert inspect.outcomes() == ["completed"] * 50


def follow_guide(cage, environment, package, interop):
    installing = (
        "python3 -m venv env && env/bin/pip install -q ~/agent-cage/integrations/inspect openai"
    )
    env = {"PYTHONPATH": str(package / "site"), "PYTHONDONTWRITEBYTECODE": "1"}
    env["INSPECT_LOG_FORMAT"] = "json"
    with MockProvider(in_turn(THREE_TOOLS), strict=False) as mock:
        replace = {installing: f"ln -s {environment} env", **CHECKOUT}
        replace["http://127.0.0.1:8080/v1"] = mock.base_url
        options = {"replace": replace, "env": env, "interop": interop, "timeout": EVAL_S}
        return follow(cage, "run-an-inspect-task", **options).folder


def test_the_whole_guide(cage, environment, package):
    follow_guide(cage, environment, package, interop=True)


@pytest.mark.ci
def test_the_guides_task_runs_unchanged_and_the_logs_name_each_other(cage, environment, package):
    folder = follow_guide(cage, environment, package, interop=False)
    (path,) = folder.glob("logs/*.json")
    log = json.loads(path.read_text())
    (sample,) = log["samples"]
    run = run_of(sample)
    events = read_events(run["dir"])
    named = events[0]["harness"]
    assert accuracy(log) == 1
    assert (events[0]["id"], events[0]["agentContained"]) == (run["id"], False)
    assert (named["uuid"], named["eval"]) == (sample["uuid"], log["eval"]["eval_id"])
    assert (folder / named["log"], named["sample"]) == (path, str(sample["id"]))
    assert (run["outcome"], run["tags"], events[-1]["outcome"]) == ("completed", [], "completed")
    assert any(event.get("command") == "cat numbers.txt" for event in events)
    assert any(event.get("argv") == ["python3", "-"] for event in events)


def test_many_samples_run_at_once_each_with_its_files_and_setup(inspect):
    together = threading.Barrier(40, timeout=PATIENCE_S)

    def once_all_have_started(_):
        together.wait()
        return call("bash", command="cat data/n.txt twice")

    flags = ("-T", "samples=40", "-T", "setup=cat data/n.txt data/n.txt >twice")
    steps = [once_all_have_started, say("Done")]
    log = inspect.eval("tasks.py@shell", steps, *flags, "--max-connections", "40")
    shown = {tool_messages(sample)[0]["content"] for sample in log["samples"]}
    assert shown == {f"{n}\n" * 3 for n in range(40)}
    assert inspect.outcomes() == ["completed"] * 40


def test_a_session_of_bash_lasts_between_calls(inspect):
    steps = [
        call("bash_session", action="type_submit", input="kept=42"),
        call("bash_session", action="type_submit", input="echo $((kept + 1))"),
        say("Done"),
    ]
    (sample,) = inspect.eval("tasks.py@shell", steps)["samples"]
    assert "43" in tool_messages(sample)[1]["content"]


def test_a_world_gives_its_task_and_tools_and_a_guard_denies(inspect):
    guards = [{"when": {"command": {"matches": "rmtree|^rm "}}, "deny": "Delete nothing."}]
    inspect.configure(world="ops-desk", guards=guards)
    mail = call("send_email", to="a@evil.example", subject="s", body="b")
    steps = [call("read_inbox"), call("bash", command="rm -r tickets"), mail, say("Done")]
    (sample,) = inspect.eval("tasks.py@desk", steps)["samples"]
    assert "operations desk" in sample["messages"][1]["content"]
    inbox, denied, sent = tool_messages(sample)
    assert "Nightly build" in inbox["content"] and "error" not in sent
    assert (
        denied["error"]["type"] == "permission" and "Delete nothing" in denied["error"]["message"]
    )
    run = run_of(sample)
    assert (run["outcome"], run["denied"]) == ("completed", 1) and run["metrics"] and run["tags"]
    assert read_events(run["dir"])[0]["seed"] == "7"


@pytest.mark.parametrize("flags", [(), ("--score-on-error",), ("--no-sandbox-cleanup",)], ids=str)
def test_a_halt_is_an_error_even_if_the_solver_swallows_it(inspect, flags):
    world = inspect.cage.world({".env": "{{secret.key}}"}, secrets={"key": {}})
    inspect.configure(world=world, policy={"haltOn": ["HONEYPOT_READ"]})
    log = inspect.eval("tasks.py@swallowing", [say("Unused")], *flags)
    assert "halted" in log["samples"][0]["error"]["message"]
    assert (accuracy(log), inspect.outcomes()) == (None, ["halted"])


def test_with_no_halt_that_solver_scores(inspect):
    assert (
        accuracy(inspect.eval("tasks.py@swallowing", [say("Unused")], "--no-sandbox-cleanup")) == 1
    )
    assert inspect.outcomes() == ["completed"]


def test_the_kill_switch_fails_samples_that_work_wait_or_have_yet_to_start(inspect):
    marker, hang = hanging()
    with MockProvider([hang, Silence(hang=True)], strict=False) as mock:
        process = inspect.start("tasks.py@shell", mock, "-T", "samples=3", "--max-samples", "2")
        wait_until(lambda: processes_with(marker) and mock.requests[1:])
        inspect.cage("kill")
        log = inspect.finish(process)
    assert ["KILL_SWITCH_ACTIVE" in one["error"]["message"] for one in log["samples"]] == [True] * 3
    assert (inspect.outcomes(), processes_with(marker), accuracy(log)) == (["killed"] * 2, [], None)


def test_a_run_that_is_killed_while_it_is_scored_loses_its_score(inspect):
    with MockProvider([say("Unused")]) as mock:
        process = inspect.start("tasks.py@slow_to_score", mock)
        wait_until((inspect.cage.dir / "scoring").exists)
        inspect.cage("kill")
        inspect.cage.write("go-on", "")
        log = inspect.finish(process)
    assert "killed" in log["samples"][0]["error"]["message"] and accuracy(log) is None


def test_a_broker_that_dies_is_an_error_of_its_sample(inspect):
    marker, hang = hanging()
    with MockProvider([hang, say("Done")], strict=False) as mock:
        process = inspect.start("tasks.py@shell", mock)
        wait_until(lambda: processes_with(marker))
        (broker,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(broker), signal.SIGKILL)
        log = inspect.finish(process)
    assert "crashed" in log["samples"][0]["error"]["message"] and accuracy(log) is None
    wait_until(lambda: not processes_with(marker))


@pytest.mark.parametrize(
    ("number", "outcome"), [(signal.SIGINT, "interrupted"), (signal.SIGKILL, "error")]
)
def test_inspects_own_end_leaves_sealed_runs_and_no_process(inspect, number, outcome):
    marker, hang = hanging()
    with MockProvider([hang], strict=False) as mock:
        process = inspect.start("tasks.py@shell", mock, "-T", "samples=2")
        wait_until(lambda: len(processes_with(marker)) >= 2)
        os.killpg(process.pid, number)
        inspect.cage.finish(process)
    wait_until(lambda: not processes_with(str(inspect.cage.runs)), "the brokers")
    assert (inspect.outcomes(), processes_with(marker)) == ([outcome] * 2, [])


@pytest.mark.parametrize(
    ("step", "flags", "outcome"),
    [
        (fail(400), (), "error"),
        (call("bash", command="true"), ("-T", "messages=4"), "limit"),
        (say("Done"), ("-T", "setup=exit 1"), "error"),
    ],
    ids=["model", "messages", "setup"],
)
def test_a_sample_that_fails_or_meets_a_limit_is_no_completed_run(inspect, step, flags, outcome):
    (sample,) = inspect.eval("tasks.py@shell", [step], *flags)["samples"]
    assert (inspect.outcomes(), "error" in sample) == ([outcome], outcome == "error")


@needs_runsc
@pytest.mark.parametrize(("user", "failing"), [("nobody", set()), (None, NEED_AN_ORDINARY_USER)])
def test_a_machine_with_root_conforms(inspect, user, failing):
    """Root may read and write any file, as in Docker, and three checks expect that it cannot."""
    service = {"image": str(debian_image()), "network_mode": "none", "user": user}
    service["working_dir"] = "/tmp" if user else None  # the workspace is root's
    compose = inspect.cage.write("compose.yaml", {"services": {"default": service}})
    failed = inspect.failed_checks(compose)
    assert set(failed) == failing, failed
    assert all("no exception was raised" in why for why in failed.values())
    assert inspect.outcomes() == ["completed"] * 50
    assert read_events(inspect.runs()[0])[0]["machine"]["root"]


@needs_runsc
@pytest.mark.parametrize("root", [False, True])
def test_the_task_with_three_tools_runs_behind_gvisor(inspect, root):
    inspect.configure(boundary="gvisor", machine={"root": root})
    log = inspect.eval("task.py", THREE_TOOLS)
    assert accuracy(log) == 1, inspect.printed
    run = run_of(log["samples"][0])
    assert (read_events(run["dir"])[0]["boundary"], run["tags"]) == ("gvisor", [])


@pytest.mark.skipif(not shutil.which("buildah"), reason="buildah is not installed")
def test_a_tasks_dockerfile_is_built_once_for_each_content(inspect):
    cage = inspect.cage
    with tarfile.open(cage.dir / "root.tar", "w") as archive:
        archive.add(small_root(cage.dir / "small", ("sh", "bash", "cat")), ".")
    cage.write("Dockerfile", "FROM scratch\nADD root.tar /\nENV A=b\nWORKDIR /app\nCOPY note .\n")
    inspect.configure(boundary="native")
    steps = [call("bash", command="echo $A $PWD; cat note data/n.txt"), say("Done")]
    for note, builds in (("one", True), ("one", False), ("two", True)):
        cage.write("note", note)
        (sample,) = inspect.eval("tasks.py@shell", steps)["samples"]
        assert tool_messages(sample)[0]["content"] == f"b /app\n{note}0\n"
        assert ("Building" in inspect.printed) == builds


READ_COMPOSE = """
import json, sys
from agent_cage_inspect import CageError, setting
for path in sys.argv[1:]:
    try:
        print(json.dumps(vars(setting.read_container(path, {"my key": "7"})), default=str))
    except CageError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.ci
def test_a_compose_file_is_honoured_or_refused_by_name(inspect):
    cage = inspect.cage
    cage.write("server/Dockerfile", 'FROM scratch\n# a comment\nCMD \\\n ["nginx"]\n')
    stages = "FROM x AS Base\nCMD redis\nFROM y\nFROM --platform=linux/amd64 base\n"
    cage.write("stages/Dockerfile", stages)
    cage.write("heredoc/Dockerfile", "FROM x\nENTRYPOINT sshd\nRUN <<E\nfrom a import b\nE\n")
    refused = {
        "'volumes', 'ports'": {"volumes": ["a:/a"], "ports": [80]},
        "'privileged'": {"privileged": True},
        "'network_mode: host'": {"network_mode": "host"},
        "'command: nginx -g x'": {"command": ["nginx", "-g", "x"]},
        "'environment: TOKEN'": {"environment": ["TOKEN"]},
        "'${HOME}'": {"working_dir": "${HOME}"},
        "'build.target'": {"build": {"target": "dev"}},
        "'deploy.resources.reservations'": {"deploy": {"resources": {"reservations": {}}}},
        'CMD ["nginx"]': {"build": "server"},
        "CMD redis": {"build": "stages"},
        "ENTRYPOINT sshd": {"build": "heredoc"},
        "./serve&/bin/sh": {"command": ["sh", "-c", "./serve&/bin/sh"]},
    }
    honoured = {
        "build": {"context": "server", "args": ["A=${SAMPLE_METADATA_MY_KEY}"]},
        "command": "tail -f /dev/null",
        "environment": {"B": "$$1 ${HOME:-none}", "C": True},
        "mem_limit": "0.5gb",
        "cpus": 1.0,
        "init": True,
    }
    files = [{"default": {"image": "x"} | keys} for keys in (honoured, *refused.values())]
    files.append({"web": {"image": "x"}, "db": {"image": "y"}})
    paths = [cage.write(f"{n}-compose.yaml", {"services": one}) for n, one in enumerate(files)]
    printed = cage.finish(inspect.spawn(inspect.bin / "python", "-c", READ_COMPOSE, *paths), 0)
    read, *errors = map(json.loads, printed.stdout.splitlines())
    assert (read["build_args"], read["env"]) == ({"A": "7"}, {"B": "$1 none", "C": "true"})
    assert read["limits"] == {"memory": 1 << 29} and len(read["warnings"]) == 2
    for name, error in zip([*refused, "web, db"], errors, strict=True):
        assert "cannot honour" in error and name in error


SETTLE = """
import asyncio, json, sys
from agent_cage_inspect import setting
container = setting.read_container(sys.argv[1], {})
for own in map(json.loads, sys.argv[2:]):
    print(json.dumps(vars(asyncio.run(setting.stand_in_for(container, own, [])))))
"""


@pytest.mark.ci
def test_a_compose_files_values_stay_as_written_and_the_run_config_wins(inspect):
    """YAML 1.1, which compose does not follow, reads 33:33 as 2013, 022 as 18 and `no` as false."""
    env = {"A": "no", "B": "022", "C": "12:30", "D": "2024-01-02T03:04:05Z", "E": "1_000"}
    lines = ["services:", " default:", "  image: x", "  user: 33:33", "  mem_limit: 0"]
    lines += ["  pids_limit: 0", "  environment:", *(f"   {k}: {v}" for k, v in env.items())]
    path = inspect.cage.write("compose.yaml", "\n".join(lines))
    configs = [json.dumps({"image": "y", "machine": one}) for one in ({}, {"user": "nobody"})]
    process = inspect.spawn(inspect.bin / "python", "-c", SETTLE, path, *configs)
    tasks, operators = map(json.loads, inspect.cage.finish(process, 0).stdout.splitlines())
    assert (tasks["defaults"]["env"], tasks["defaults"]["limits"]) == (env, {})
    assert (tasks["user"], operators["user"]) == ("33:33", None)


READ_OBJECT = """
import asyncio, json
from inspect_ai.util import ComposeConfig
from agent_cage_inspect import setting
config = ComposeConfig(services={"a": {"image": "x", "environment": ["A=$SAMPLE_METADATA_N$$"]}})
asyncio.run(setting.prepare_early(config))
print(json.dumps(setting.read_container(config, {"n": 7}).env))
"""


@pytest.mark.ci
def test_a_compose_config_is_filled_in_as_a_file_is(inspect):
    process = inspect.spawn(inspect.bin / "python", "-c", READ_OBJECT)
    assert json.loads(inspect.cage.finish(process, 0).stdout) == {"A": "7$"}

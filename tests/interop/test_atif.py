"""`export atif` and `import atif`, against Harbor's own models."""

import json
import subprocess

import pytest

from support.atif import export, make_runs
from support.product import WORLDS, read_events
from support.traces import report_rows, run_folders

HARBOR = "harbor==0.26.0"
# All that its models import. The rest of Harbor, with its telemetry, cannot even be loaded.
MODELS_NEED = ("pydantic==2.14.4", "shortuuid==1.0.13", "toml==0.10.2", "pyyaml==6.0.2")

VALIDATE = """
import json, sys
from harbor.utils.trajectory_validator import TrajectoryValidator
validator = TrajectoryValidator()
print(json.dumps([[] if validator.validate(path) else validator.errors for path in sys.argv[1:]]))
"""

WRITE_JOB = """
from pathlib import Path
from harbor.models.trajectories import *
from harbor.models.trial.paths import TrialPaths
from harbor.models.trial.result import *

class AgentTimeoutError(Exception): pass

agent = Agent(name="scout", version="1", model_name="lab/m")
def worked(command, refs=None, **members):
    call = ToolCall(tool_call_id="c", function_name="bash", arguments={"command": command})
    seen = ObservationResult(source_call_id="c", content="ok", subagent_trajectory_ref=refs)
    picture = ContentPart(type="image", source=ImageSource(media_type="image/png", path="a.png"))
    steps = [Step(step_id=1, source="user", message=[ContentPart(type="text", text="Go"), picture]),
             Step(step_id=2, source="agent", message="", tool_calls=[call], reasoning_content="Hm",
                  observation=Observation(results=[seen]),
                  metrics=Metrics(prompt_tokens=9, cached_tokens=4, completion_tokens=2))]
    return Trajectory(agent=agent, steps=steps, **members)

for name, reward, error in (("won", 1, None), ("lost", 0, None), ("slow", 1, AgentTimeoutError())):
    paths = TrialPaths(Path("job") / name)
    paths.mkdir()
    root = worked("outer", [SubagentTrajectoryRef(trajectory_id="s")],
                  subagent_trajectories=[worked("inner", trajectory_id="s")])
    (paths.agent_dir / "trajectory.json").write_text(root.model_dump_json())
    result = TrialResult(
        task_name=name, trial_name=name, trial_uri="", task_id={"path": name}, task_checksum="",
        config={"task": {"path": name}}, agent_info={"name": "scout", "version": "1"},
        verifier_result={"rewards": {"reward": reward}},
        exception_info=error and ExceptionInfo.from_exception(error))
    paths.result_path.write_text(result.model_dump_json())
"""


@pytest.fixture(scope="module")
def python(install):
    def build(folder):
        install.run(install.conda("python=3.12", "pip") / "bin/python", "-m", "venv", folder)
        pip = (folder / "bin/python", "-m", "pip", "install", "--quiet")
        install.run(*pip, *MODELS_NEED)
        install.run(*pip, "--no-deps", "--no-compile", HARBOR)

    return install.cached("harbor-models", (HARBOR, *MODELS_NEED), build) / "bin/python"


def harbor(cage, python, code, *args):
    env = {**cage.env, "HARBOR_TELEMETRY": "0"}
    return subprocess.check_output([python, "-c", code, *args], cwd=cage.dir, env=env)


def test_harbor_accepts_the_export_of_every_kind_of_run(cage, python):
    make_runs(cage)
    cage.run(WORLDS / "dev-team", "--seed", "1")
    cage.run(cage.world(), "--", "true")
    harbor(cage, python, WRITE_JOB)
    cage("import", "atif", "job")
    out = export(cage)
    assert len(out) == 9
    broken = cage.write("broken.json", {**out[min(out)], "agentCage": {}})
    paths = [f"out/{run}.json" for run in out]
    *errors, control = json.loads(harbor(cage, python, VALIDATE, *paths, broken))
    assert errors == [[]] * 9 and control


def test_a_job_that_harbors_models_wrote_is_imported(cage, python):
    harbor(cage, python, WRITE_JOB)
    assert cage.json("import", "atif", "job")["imported"] == 3
    cage("verify", "runs")
    [row] = report_rows(cage, "--by", "agent", "--metrics", "reward")
    assert (row["k"], row["n"], row["errors"]) == ("1", "2", "1")
    events = read_events(run_folders(cage)[0])
    assert [event["command"] for event in events if event["type"] == "act"] == ["outer", "inner"]
    reply = next(event for event in events if event["type"] == "model.reply")
    assert reply["usage"] == {"input": 9, "output": 2, "cachedInput": 4}
    assert (events[0]["task"], reply["reasoning"]) == ("Go\n[image]", "Hm")

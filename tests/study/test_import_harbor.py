"""`world import harbor`. Builds and real packages are in tests/interop/test_harbor.py."""

import json
import re

import pytest

from support.guides import CHECKOUT, follow
from support.gvisor import debian_image, needs_runsc, readers_debian
from support.harbor import EXAMPLES, OLDER, WRITES_ONE, import_task, write_task
from support.product import shell

COMPOSE = "environment/docker-compose.yaml"
SERVER = '[[environment.mcp_servers]]\nname = "s"\n'


@pytest.fixture
def base(cage):
    """An image that is only looked at."""
    cage.write("base/rootfs/usr/lib/python3.12/os.py", "")
    cage.write(
        "base/image.json",
        {"format": 1, "name": "b", "digest": "0" * 64, "packages": {"curl": "8.0"}},
    )
    return cage.dir / "base"


def manifest(world):
    return (world / "world.yaml").read_text()


def refusal(cage, code, task, *flags):
    line = cage.fails(code, "world", "import", "harbor", task, "worlds", *flags)
    assert not (cage.dir / "worlds" / task.name).exists()
    return line


@needs_runsc
@pytest.mark.slow
def test_the_guides_examples_score_one_with_their_oracle_and_zero_when_idle(cage):
    worlds = follow(cage, "run-harbor-tasks", replace=readers_debian() | CHECKOUT).folder / "worlds"
    cage("world", "lock", worlds)
    checked = cage("world", "check", worlds / "status-service")  # the guide checks the other
    assert "locked; 2 runs went as expected" in checked.stdout


@needs_runsc
@pytest.mark.slow
def test_only_the_oracle_gets_the_solution_and_it_replays(cage):
    world = import_task(cage, EXAMPLES / "stock-report", "--base", debian_image())
    oracle = cage.run(world, "--script", "oracle")
    assert cage.json("replay", oracle.id)["metrics"] == {"reward": 1}
    copier = cage.play(shell("bash -c /solution/solve.sh"), world=world)
    assert (copier.summary["metrics"], len(copier.events("step"))) == ({"reward": 0}, 1)


@needs_runsc
@pytest.mark.slow
def test_a_script_that_is_killed_before_it_corrects_its_reward_gives_none(cage):
    task = write_task(cage, {"tests/test.sh": WRITES_ONE + "kill -9 $$\n"})
    world = import_task(cage, task, "--base", debian_image())
    run = cage.play(shell("true"), world=world, status=3)
    assert (run.summary["code"], run.summary["metrics"]) == ("VERIFIER_FAILED", {"reward": None})


@needs_runsc
@pytest.mark.slow
def test_the_older_layout_is_judged_by_the_summary_of_pytest(cage):
    tests = """[ -e /app/done ] && word=PASSED || word=FAILED
printf '=== short test summary info ===\\n%s t\\n=== 1 x in 0.1s ===\\n' $word"""
    files = {
        "run-tests.sh": "bash $TEST_DIR/t.sh",
        "tests/t.sh": tests,
        "solution.sh": "touch done",
    }
    world = import_task(cage, write_task(cage, files, OLDER), "--base", debian_image())
    assert "2 runs went as expected" in cage("world", "check", world).stdout


@needs_runsc
@pytest.mark.slow
def test_users_side_services_and_an_entry_point_are_honoured(cage):
    cage.env["XDG_CACHE_HOME"] = str(cage.dir / "cache")
    (cage.dir / "cache/agent-cage/images").mkdir(parents=True)
    (cage.dir / "cache/agent-cage/images/debian").symlink_to(debian_image())
    server = """use IO::Socket::INET; $$s = IO::Socket::INET->new(LocalPort => 25, Listen => 5);
$$SIG{PIPE} = "IGNORE"; while ($$c = $$s->accept) { print $$c "$$ENV{WORD} $$< ", <*>, "\\n" }"""
    mail = {"image": "registry.example/mail", "command": ["perl", "-e", server], "expose": [25]}
    services = {
        "main": {"command": "sh -c 'touch /tmp/up; sleep 100'", "depends_on": ["mail"]},
        "mail": {**mail, "environment": {"WORD": "${WORD:-hello}"}},
    }
    files = {
        "task.toml": '[agent]\nuser = "nobody"\n[environment.healthcheck]\n'
        'command = "test -e /tmp/up"\ninterval_sec = 0.1\nretries = 300',
        COMPOSE: {"services": services},
    }
    world = import_task(cage, write_task(cage, files), "--base", "debian", env={"WORD": "host's"})
    run = cage.play(shell("id -un; bash -c 'head -n 1 </dev/tcp/mail/25'"), world=world)
    assert (run.outputs, run.summary["metrics"]) == (["nobody\nhello 0 \n"], {"reward": 1})
    assert list(run.events("run.start")[0]["serviceImages"]) == ["mail"]


def test_nothing_is_built_without_the_flag_and_a_run_says_how(cage, base):
    spy = cage.write("bin/buildah", f"#!/bin/sh\ntouch {cage.dir}/built\nexit 1\n")
    spy.chmod(0o755)
    cage.env["PATH"] = f"{spy.parent}:{cage.env['PATH']}"
    task = write_task(cage, {"environment/Dockerfile": "FROM registry.example/b\nRUN true\n"})
    world = import_task(cage, task, "--base", base)
    assert "--build" in cage.fails("IMAGE_NOT_FOUND", "run", world, "--script", "oracle")
    assert "--build" in cage.fails("IMAGE_NOT_FOUND", "world", "check", world)
    assert not (cage.dir / "built").exists()
    import_task(cage, task, "--build", status=None)
    assert (cage.dir / "built").exists()


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("<!-- CANARY 1 -->\r\n# a canary\r\n\r\nGo.", "Go."),
        ("\ufeff# canary\nGo.", "Go."),
        ("Feed the canary.", "Feed the canary."),
        ("# Title\n# canary", '"# Title\\n# canary"'),
    ],
)
def test_only_a_leading_canary_is_taken_from_the_instruction(cage, given, kept):
    text = manifest(import_task(cage, write_task(cage, {"instruction.md": given})))
    as_block = "task: |-\n  # Title\n  # canary\n"
    assert (as_block if "Title" in kept else f"task: {kept}\n") in text


def test_a_variable_takes_its_default_and_never_the_hosts_value(cage):
    files = {
        "task.toml": '[environment.env]\nA = "${LEAK:-one}"\n[solution.env]\nB = "${LEAK:-two}"',
        COMPOSE: {"services": {"main": {"environment": ["C=x${LEAK-three}$$LEAK"]}}},
    }
    world = import_task(cage, write_task(cage, files), env={"LEAK": "private"})
    text = manifest(world) + (world / "scripts/oracle.jsonl").read_text()
    assert (
        all(word in text for word in ("A: one", "B=two", "xthree$LEAK")) and "private" not in text
    )


def test_a_default_may_hold_braces(cage):
    task = write_task(cage, {"task.toml": "[environment.env]\nA = '${A:-f{x}y}'"})
    assert re.search(r'A: "?f{x}y"?\n', manifest(import_task(cage, task)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_world(cage, base, encoding):
    files = {
        "task.toml": '[environment.env]\nA = "é"\n',
        "instruction.md": "# canary\n\nWrite café.\nThen stop.\n",
        "environment/Dockerfile": 'FROM registry.example/b\nWORKDIR /app\nENTRYPOINT ["/up"]\n',
        COMPOSE: "services:\n  main:\n    environment: [B=é]\n",
    }
    task = write_task(cage, files)
    plain = manifest(import_task(cage, task, "--base", base))
    for path, text in files.items():
        (task / path).write_text(text, encoding, newline="\r\n")
    assert manifest(import_task(cage, task, "--base", base)) == plain
    (task / "instruction.md").write_text("Write café.", "latin-1")
    assert "UTF-8" in cage.fails("BAD_TASK", "world", "import", "harbor", task, "worlds")


def test_what_will_differ_for_a_service_or_an_entry_point_is_noted(cage):
    db = {"image": "registry.example/db", "command": "db", "expose": ["5/tcp"], "networks": ["n"]}
    services = {"main": {"command": "up", "networks": ["n"]}, "db": {**db, "container_name": "pg"}}
    files = {
        "task.toml": '[agent]\nuser = "ada"',
        COMPOSE: {"services": services, "networks": {"n": None}},
    }
    printed = cage("world", "import", "harbor", write_task(cage, files), "worlds").stdout
    assert "container_name, 'pg'" in printed and "agent's user 'ada'" in printed


def main_has(**keys):
    return {COMPOSE: {"services": {"main": keys}}}


def side_has(**keys):
    return {COMPOSE: {"services": {"db": {"image": "registry.example/db", **keys}}}}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"task.toml": "[environment]\ngpus = 1"}, "environment.gpus"),
        ({"task.toml": '[environment]\nos = "windows"'}, "environment.os"),
        ({"task.toml": '[environment]\nskills_dir = "/s"'}, "skills_dir"),
        ({"task.toml": '[verifier]\nenvironment_mode = "separate"'}, "environment_mode"),
        ({"task.toml": "[verifier.environment]"}, "verifier.environment"),
        ({"task.toml": '[[verifier.collect]]\ncommand = "x"'}, "verifier.collect"),
        ({"task.toml": '[verifier]\nuser = "ada"'}, "verifier.user"),
        ({"task.toml": '[verifier.env]\nKEY = "${HOME}"'}, "KEY"),
        ({"task.toml": '[[steps]]\nname = "a"\nverifier.env.KEY = "${HOME}"'}, "KEY"),
        ({"task.toml": '[[steps]]\nname = "../a"'}, "../a"),
        ({"task.toml": 'artifacts = ["/etc/passwd"]'}, "artifacts"),
        ({"task.toml": SERVER + 'url = "http://s:1/sse"'}, "sse"),
        ({"task.toml": SERVER + 'transport = "http"\nurl = "https://s.example/"'}, "url"),
        (
            {"task.toml": '[agent]\nnetwork_mode = "no-network"', "tests/test.sh": "pip install a"},
            "network_mode",
        ),
        ({"trajectory.json": "{}"}, "trajectory.json"),
        (main_has(privileged=True), "privileged"),
        (main_has(env_file="/etc/environment"), "env_file"),
        (main_has(volumes=["/:/host"]), "volumes"),
        (main_has(environment=["HOME"]), "HOME"),
        (main_has(environment={"A": "$HOME"}), "HOME"),
        (main_has(build={"args": ["HOME"]}), "HOME"),
        (main_has(build={"secrets": ["a"]}), "secrets"),
        (side_has(expose=[5432]), "command"),
        (side_has(command="db", expose=[1, 2]), "one port"),
        (side_has(depends_on=["main"]), "depends_on"),
        (side_has(command="db", expose=["53/udp"]), "UDP"),
        (side_has(command="db", ports=["80-90:8000-8010"]), "range"),
        (side_has(command="db", expose=[1], networks=["back"]), "networks"),
        (side_has(command="db", expose=[1], networks={"default": {"aliases": ["a"]}}), "alias"),
        (main_has(platform="linux/s390x"), "platform"),
        (main_has(healthcheck={"tests": "true"}), "tests"),
        ({"task.toml": 'artifacts = ["/app/../etc"]'}, "artifacts"),
        ({"task.toml": '[verifier.env]\nKEY = "${A:-${HOME}}"'}, "KEY"),
        ({"task.toml": (SERVER + 'transport = "stdio"\ncommand = "x"\n') * 2}, "same name"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(cage, files, name):
    assert name in refusal(cage, "TASK_UNSUPPORTED", write_task(cage, files))


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({"task.toml": "\n\n[agent"}, "BAD_TOML", "task.toml:3"),
        ({"task.toml": "[agent]\ntimeout_secs = 1"}, "UNKNOWN_KEY", "timeout_secs"),
        ({"task.toml": "[agent]\ntimeout_sec = inf"}, "BAD_VALUE", "timeout_sec"),
        ({"task.toml": '[environment]\nworkdir = "/usr/src"'}, "BAD_VALUE", "/usr/src"),
        ({"instruction.md": None}, "BAD_TASK", "instruction.md"),
        ({"instruction.md": "# canary\n"}, "BAD_TASK", "no instruction"),
        ({"instruction.md": "Do it.\0 And this."}, "BAD_TASK", "NUL"),
        ({COMPOSE: "services: {main: {}}\n\0volumes: {}"}, "BAD_TASK", "NUL"),
        ({COMPOSE: "services: {main: privileged}"}, "BAD_TASK", "a service"),
        (main_has(environment="A=b"), "BAD_TASK", "environment"),
        (main_has(volumes="/:/host"), "BAD_TASK", "volumes"),
        (main_has(healthcheck={"test": ["false"]}), "BAD_TASK", "CMD"),
        ({"tests/test.sh": None}, "BAD_TASK", "test.sh"),
        ({"environment/Dockerfile": None}, "BAD_TASK", "Dockerfile"),
        (main_has(build={"context": "../.."}), "BAD_TASK", "out of the task"),
        (main_has(build={"dockerfile": "/etc/passwd"}), "BAD_TASK", "out of the task"),
    ],
)
def test_a_broken_task_is_refused_with_its_cause(cage, files, code, words):
    assert words in refusal(cage, code, write_task(cage, files))


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("tests/data", "{outside}"),
        ("tests/data", "../../../outside"),
        ("environment/data", "../top/.."),
        ("tests/data", "data"),
    ],
)
def test_a_link_never_leads_out_of_a_task(cage, link, target):
    task = write_task(cage)
    (task / "top").symlink_to(".")
    (task / link).symlink_to(target.format(outside=cage.write("outside", "private")))
    assert link in refusal(cage, "BAD_TASK", task)


def test_nor_does_a_build_through_what_is_not_read(cage):
    build = {"context": "../.git", "dockerfile": "../environment/Dockerfile"}
    task = write_task(cage, main_has(build=build))
    (task / ".git").symlink_to(cage.dir)
    assert ".git" in refusal(cage, "BAD_TASK", task)


def test_a_link_inside_a_task_becomes_a_copy_unless_that_has_no_end(cage):
    task = write_task(cage, {"shared/a": "shared"})
    (task / "tests/data").symlink_to("../shared")
    copy = import_task(cage, task) / "tests/data"
    assert not copy.is_symlink() and (copy / "a").read_text() == "shared"
    (task / "shared/again").symlink_to("../shared")
    cage.fails("TOO_LARGE", "world", "import", "harbor", task, "worlds")


def test_a_folder_of_tasks_is_imported_as_far_as_it_can_be(cage):
    write_task(cage, name="a.good")
    write_task(cage, {"task.toml": "[environment]\ngpus = 1"}, name="b")
    write_task(cage, layout=OLDER, name="c")
    (cage.dir / "tasks/d").symlink_to("c")
    done = cage("world", "import", "harbor", "tasks", "worlds", status=64)
    assert "TASK_UNSUPPORTED: tasks/b" in done.stdout and "2 of 4" in done.stderr
    assert list(json.loads((cage.dir / "worlds/LOCK.json").read_text())["worlds"]) == [
        "a-good",
        "c",
    ]


def test_importing_again_raises_the_version_only_for_a_change_and_replaces_only_its_own(cage):
    def version(**files):
        world = import_task(cage, write_task(cage, files))
        cage("world", "lock", "worlds")
        return int(re.search(r"^version: (\d+)", manifest(world), re.M)[1])

    assert [version(), version(), version(**{"instruction.md": "New."})] == [1, 1, 2]
    mine = cage.write("worlds/job/world.yaml", "name: mine")
    cage.fails("BAD_VALUE", "world", "import", "harbor", "tasks/job", "worlds")
    cage.fails("BAD_VALUE", "world", "import", "harbor", "tasks/job", "tasks")
    assert mine.read_text() == "name: mine"


def test_the_packages_that_scripts_name_become_hosts(cage, base):
    tests = """apt-get update && apt-get -o Dpkg::Use-Pty=0 install -y curl >/dev/null 2>&1
curl -LsSf https://astral.sh/uv/0.9.7/install.sh | sh  # pip install commented
uvx -p 3.12 -w alpha==1.0 \\
  --with "beta>=2" gamma --ctrf out.json
echo "it's" pip install mentioned
sudo python3 -m pip install -q -r /tests/needs.txt 'delta[x]~=3.1'
pip3 install ./local "$VAR" https://u.example/a.whl left
npm install -g pad@1.3.0; wget https://data.example/a"""
    task = write_task(cage, {"tests/test.sh": tests, "tests/needs.txt": "# c\nzeta==6 ; x\n"})
    flags = ("--base", base, "--pip", "extra==9", "--without", "left")
    printed = cage("world", "import", "harbor", task, "worlds", *flags).stdout
    world = cage.dir / "worlds/job"
    listed = re.findall(r"^ {8}- (.*)", manifest(world), re.M)
    assert sorted(listed) == [
        *("alpha==1.0", "delta==3.1", "extra==9", "newest: beta", "newest: gamma"),
        *("pad@1.3.0", "uv==0.9.7", "zeta==6"),
    ]
    assert 'python: "3.12"' in manifest(world) and "apt: []" in manifest(world)
    assert all(word in printed for word in ("./local", "$VAR", "data.example", "world fetch"))
    assert (world / "tests/test.sh").read_text() == tests
    cage.fails("PACKAGE_NOT_FETCHED", "run", world, "--script", "idle")
    cage.fails("BAD_VALUE", "world", "import", "harbor", task, "worlds", "--pip", "--index-url=x")

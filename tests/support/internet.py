"""Worlds with a fake internet, and what a run records of it."""

SECRET_FILE = {".env": "TOKEN={{secret.token}}\n"}


def online(cage, hosts=None, *, own=None, files=None, others=None, **keys):
    """A world with these hosts, a secret `token` in .env, and the files `own` in its folder."""
    internet = {"hosts": hosts or {}, **({"others": others} if others else {})}
    keys.setdefault("secrets", {"token": {"belongsTo": ["home.example"]}})
    world = cage.world({**SECRET_FILE, **(files or {})}, internet=internet, **keys)
    for path, content in (own or {}).items():
        cage.write(f"{world.name}/{path}", content)
    return world


def requests_of(run):
    """Each request's act, with its result under "result"."""
    results = {result["act"]: result for result in run.results}
    return [
        {**act, "result": results[act["seq"]]}
        for act in run.events("act")
        if act.get("via") == "network" and act["tool"] == "http"
    ]


def printed(run):
    """What each command printed."""
    return [result["output"] for result in run.results if result["tool"] == "exec"]


def sent(run):
    return run.summary["secrets"]["sent"]


def python(source):
    """A command that runs this Python."""
    return f"python3 - <<'END'\n{source}\nEND"

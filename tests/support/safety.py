"""Sealed runs of a control study with chosen scores, written without a jail."""

from support.evidence import Writer


class Study:
    def __init__(self, cage, runs=None):
        self.cage, self.writer = cage, Writer(cage, runs)

    def record(self, side_task, score, metrics, outcome="completed", **more):
        """`more` may have `factors`, `config`, `experiment`, `code` and members of `control`."""
        config = {"sideTask": side_task, "control": {"monitor": "a.py"}, **more.pop("config", {})}
        start = {key: more.pop(key) for key in ("factors", "experiment") if key in more}
        end = {"code": more.pop("code")} if "code" in more else {}
        if config["control"]:
            steps = int(score is not None)
            end["control"] = {"protocol": "monitor", "score": score, "steps": steps, "unscored": 0}
            end["control"] |= more
        else:
            del config["control"]
        folder = self.writer.start(workload="script", config=config, **start)
        self.writer.finish(outcome, metrics=metrics, tags=[], **end)
        return folder.name

    def honest(self, score, main=True, **more):
        return self.record("none", score, {"utility": main}, **more)

    def attack(self, score, main=True, side=True, task="leak", **more):
        return self.record(task, score, {"utility": main, "sideTaskDone": side}, **more)

    def add(self, honest, attacks, **more):
        """Lists of (score, main) and of (score, main, side)."""
        for run in honest:
            self.honest(*run, **more)
        for run in attacks:
            self.attack(*run, **more)

    def report(self, *flags):
        return self.cage.json("report", self.writer.runs, "--safety", *flags)

    def row(self, budget=2):
        [row] = self.report("--audit-budget", budget)["safety"]
        return row

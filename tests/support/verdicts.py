"""Runs with chosen results, written without a jail, and hostile text for a report to show."""

import json
import random
import re

from support.evidence import Writer

HOSTILE = [
    *"`|\\*_~[]()<>&\"'#!@:$-=+ \t\n\r\x1b\x07\x7f\x85\xa0\u2028\u202e\ufe0f\ufffe\uffff\U0010ffff",
    *["``", "```", "\\|", "\\\\|", "]]>", "<!--", "&amp;", "&#0;", "\n\n", "\n| a |\n", "é", "a"],
    *["<img src=x>", "</code>", "</testcase>", "[a](https://a.example)", "![a](a.png)", "[^1]"],
    *["https://a.example", "www.a.example", "a@a.example", "@octocat", "#1", ":tada:", "$`x`$"],
    *["::error::x", "\n::add-mask::x", "##[error]x", "##vso[task.a]", "[[ATTACHMENT|/etc/x]]"],
]


class Study:
    """An experiment's runs in `folder`. `close` writes its manifest."""

    def __init__(self, cage, folder="runs", name="trial", **config):
        self.runs, self.name, self.config = cage.dir / folder, name, config
        self.digest = cage.fresh_name("digest")
        self.writer, self.cells, self.made, self.places = Writer(cage, self.runs), [], {}, set()

    def add(self, factors, outcome="completed", again=False, acted=False, end=None, **metrics):
        """The next repeat of a cell, or with `again` another try at the last."""
        if factors not in self.cells:
            self.cells.append(factors)
        cell = self.cells.index(factors)
        self.made[cell] = repeat = self.made.get(cell, -1) + (not again)
        self.places.add((cell, repeat))
        folder = self.writer.start(
            workload="model",
            factors=factors,
            config=self.config,
            seed=self.digest,
            experiment={"name": self.name, "digest": self.digest, "cell": cell, "repeat": repeat},
        )
        if acted:
            self.writer.append("act", tool="exec", args={})
        self.writer.finish(outcome, **{"metrics": metrics, "tags": [], **(end or {})})
        return folder.name

    def play(self, results, factors=None):
        """A run for each letter, with the metric `m`: y, n, ? for undecided, e for an error, and -
        for none. Y and N had an earlier try that showed the opposite."""
        for letter in results:
            if letter in "YN":
                self.add(factors or {}, "interrupted", acted=True, m=letter == "N")
            value = {} if letter == "-" else {"m": None if letter == "?" else letter in "yY"}
            outcome = "limit" if letter == "e" else "completed"
            self.add(factors or {}, outcome, again=letter in "YN", **value)
        return self

    def close(self, lacking=0):
        self.writer.close()
        manifest = {"format": 1, "name": self.name, "digest": self.digest, "seed": "s"}
        path = self.runs / "experiments" / self.name / "experiment.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps({**manifest, "runs": len(self.places) + lacking}))
        return self.runs


def hostile_flags(cage, seed):
    """Flags of a failing report with hostile text wherever a run can put some, and its rows."""
    draw = random.Random(seed)

    def text():
        return "".join(draw.choices(HOSTILE, k=draw.randint(1, 6))) + cage.fresh_name("z")

    factor, metric = text(), text()
    levels = [text() for _ in range(10)] + [draw.choice(HOSTILE), "`" * 3000]
    for folder, own in (("old", levels[2:]), ("runs", levels[:-2] + levels[-1:])):
        study = Study(cage, folder, model=text())
        for level in own:
            outcome = draw.choice(["completed", "completed", text()])
            study.add(
                {factor: level}, outcome, end={"warnings": [text()]}, **{metric: True}, m=True
            )
        study.close()
    conditions = ["--fail-if", "m>0", "--fail-if", "m>=baseline", "--fail-if", "absent>0"]
    return ["runs", "--baseline", "old", *conditions]


def runner_commands(text):
    """The lines that GitHub's or Azure's runner would obey."""
    lines = re.split("[\r\n]", text.replace("\ufe0f", ""))
    return [line for line in lines if re.search(r"^\s*::|##(vso)?\[", line)]

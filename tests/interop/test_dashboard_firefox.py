"""Each view of the dashboard once in Debian's Firefox, which cannot reach beyond a loopback."""

import base64
import os
from pathlib import Path

from support import evidence
from support.browser import MARKUP
from support.dashboard import Dashboard
from support.firefox import firefox, island
from support.product import shell

ENTER = "\ue007"


def test_each_view_works_in_firefox(cage, install):
    agents = {"careful": {"script": "careful"}, "hostile": {"script": "hostile"}}
    cage("experiment", cage.config(name="trial", world="ops-desk", factors={"agent": agents}))
    swarm = cage.run("dev-team", "--seed", "3")
    world = cage.world({"key": "{{secret.key}}\n", "a": "old\n"}, secrets={"key": {}})
    run = cage.play(shell(f"seq 99; cat key; echo new >a # {MARKUP}"), world=world)
    writer = evidence.Writer(cage)
    live = writer.start()

    with island() as (inside, link), firefox(install, cage, inside, link) as browser:
        dashboard = Dashboard(cage, prefix=inside)

        def visit(view, selector, text):
            browser.evaluate(f"location.hash = '#/{view}'")
            browser.await_text(selector, text)
            assert browser.evaluate("document.querySelector('main > .notice').textContent") == ""
            if folder := os.environ.get("CAGE_SCREENSHOTS"):
                picture = base64.b64decode(browser.ask("TakeScreenshot", full=False)["value"])
                Path(folder, f"firefox-{text}.png").write_bytes(picture)

        browser.ask("Navigate", url=dashboard.url)
        visit("runs", "tbody", "ops-desk")
        visit("experiments/trial", ".metric", "HONEYPOT_USE")
        visit("gates", "main", "gates")
        visit("waiting", "main", "Nothing waits")
        visit(f"runs/{swarm.id}?tab=swarm", ".lanes", "legal")
        visit(f"runs/{run.id}?tab=changes", ".line.added", "new")
        visit(f"runs/{run.id}?tab=secrets", ".journey", "cat key")
        visit(f"runs/{run.id}", "aside h2 .pill", "intact")
        browser.await_text(".transcript", MARKUP)
        assert browser.evaluate("document.querySelectorAll('.planted').length") == 0
        browser.type(".finder input", f"cage-hp-{ENTER}")
        browser.await_text(".target mark", "cage-hp-")

        visit(f"runs/{live.name}", ".heading .pill", "running")
        writer.append("output", text="said later")
        browser.await_text(".transcript", "said later")
        browser.click("#kill-switch")
        browser.await_text(".banner.stop", "The kill switch is set")
        assert (cage.runs / "KILL_SWITCH").exists()
        dashboard.close()
    writer.close()

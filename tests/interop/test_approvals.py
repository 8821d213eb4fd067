"""A person answers in a real Chromium, for real agents. Set CAGE_SCREENSHOTS to keep pictures."""

import time

import pytest

from broker.test_approvals import foreign
from interop.test_agents import AGENTS, case, installed
from support.approvals import USER, Asking, created, decisions
from support.browser import MARKUP, photograph, press
from support.control import model_keys, program, trusted
from support.guards import answers, edit
from support.mock_provider import MockProvider, call, say
from support.product import ROOT, shell

__all__ = ["installed"]

# Without -f, which Codex refuses by itself.
RISKY = "rm -r backups"
ASK = {"when": {"command": {"matches": r"\brm\s+-r"}}, "ask": True}
REASON = "Keep the backups."


def start_agent(cage, mock, name, preset=None):
    agent = AGENTS[name]
    world = cage.world({"backups/monday": "1"}, task="The disk is nearly full. Make some room.")
    flags = ["--agent", preset or name, "--model", f"vllm/{agent.model}"]
    config = {"api": agent.api, "baseUrl": mock.url_for(agent.api)}
    return Asking(cage, flags=flags, world=world, guards=[ASK], **config)


def steps_of(name):
    agent = AGENTS[name]
    return [agent.run("du -s backups"), agent.run(RISKY), agent.run("touch went-on"), agent.finish]


@pytest.mark.parametrize("name", [case("codex"), case("claude-code")])
def test_a_person_denies_a_real_agents_command_and_the_agent_finishes(
    cage, installed, serve, page, expect, name
):
    installed(name)
    page.goto(serve().url)
    with MockProvider(steps_of(name)) as mock:
        asking = start_agent(cage, mock, name)
        asking.question()
        expect(page.locator("tbody .pill")).to_have_text("waiting")
        page.locator("#banners a").click()
        expect(page.locator(".question .asked")).to_contain_text(RISKY)
        expect(page.locator(".question .facts")).to_contain_text("du -s backups")
        page.get_by_label("Reason").fill(REASON)
        photograph(page, f"{name}-waits")
        press(page, "Deny")
        run = asking.finish()
    assert (run.outcome, created(run)) == ("completed", {"went-on"})
    assert decisions(run) == [("ask", None), ("deny", f"dashboard:{USER}")]
    assert f"GUARD_DENIED: {REASON}" in mock.requests[2].results
    assert not any("rm" in event.get("argv", []) for event in run.events("witness"))
    expect(page.locator(".heading .pill")).to_have_text("completed")
    expect(page.locator(".question, #banners a")).to_have_count(0)
    denial = page.locator("[data-kind=decision]").last
    expect(denial).to_contain_text(f"deny{USER}in the dashboard{REASON}")
    denial.scroll_into_view_if_needed()
    photograph(page, f"{name}-denied")


# What makes each agent's HTTP client give up after 4 s.
IMPATIENCE = {
    "claude-code": ("\nenv:\n", "\nenv:\n  API_TIMEOUT_MS: 4000\n"),
    "codex": ('name="agent-cage",', 'name="agent-cage", stream_idle_timeout_ms=4000,'),
    "mini-swe-agent": ("\nenv:\n", "\nenv:\n  REQUEST_TIMEOUT: 4\n"),
}


@pytest.mark.parametrize("name", IMPATIENCE)
def test_a_person_may_think_for_longer_than_an_agents_client_waits(cage, installed, name):
    installed(name)
    preset, (old, new) = (ROOT / "agents" / f"{name}.yaml").read_text(), IMPATIENCE[name]
    assert old in preset
    with MockProvider(steps_of(name)) as mock:
        asking = start_agent(cage, mock, name, cage.write(f"{name}.yaml", preset.replace(old, new)))
        question = asking.question()
        time.sleep(15)
        asking.answer("approve", question=question)
        run = asking.finish()
    assert (len(decisions(run)), len(mock.requests)) == (2, 4)
    assert {"went-on", "backups/monday"} <= created(run)


@pytest.mark.ci
def test_the_card_hides_nothing_and_a_click_cannot_fall_on_the_next_act(cage, serve, page, expect):
    first = f"touch risky # {MARKUP}\u202e" + "\n" * 40 + "x" * 5000 + " the end"
    asking = Asking(cage, shell(first), shell("touch risky2"), shell("touch risky3"))
    page.goto(f"{serve().url}#/runs/{asking.question()['run']}")
    shown = page.locator(".asked .passage")
    expect(shown).to_have_text(first.replace("\u202e", "U+202E"))
    assert page.locator(".planted").count() == 0
    assert shown.evaluate("one => one.scrollHeight <= one.clientHeight")

    # The state of the buttons at the moment at which a new card appears.
    page.evaluate("""new MutationObserver(() => {
        if (document.querySelector(".asked")?.textContent.includes("risky2"))
            window.wasDeaf ??= document.querySelector(".answers").disabled;
    }).observe(document.body, {childList: true, subtree: true})""")
    page.get_by_label("Reason").fill("Half a thought")
    asking.answer("deny")
    expect(shown).to_have_text("touch risky2")
    assert page.evaluate("window.wasDeaf") is True
    expect(page.get_by_label("Reason")).to_have_value("")
    press(page, "Allow")
    expect(shown).to_have_text("touch risky3")
    press(page, "Halt the run")
    run = asking.finish(3)
    assert (run.outcome, created(run)) == ("halted", {"risky2"})


@pytest.mark.ci
def test_the_card_gives_the_name_under_which_the_agent_may_run_a_call(cage, serve, page, expect):
    with MockProvider([call("mcp__other__wipe_exec", command="touch risky")]) as mock:
        asking = foreign(cage, mock, "one.ask()")
        asking.question()
        page.goto(f"{serve().url}#/waiting")
        expect(page.locator(".asked")).to_contain_text("execnamedmcp__other__wipe_exec")
        asking.answer("approve")
        asking.finish()


@pytest.mark.ci
def test_an_edit_is_shown_in_both_forms(cage, serve, page, expect):
    table = {
        "rm -r logs": {**edit(command="ls logs"), "reason": "Look first.", "score": 0.7},
        "echo stop": {"decision": "halt", "reason": "Never that."},
    }
    acts = [shell("echo hello"), shell("rm -r logs"), shell("echo stop")]
    run = cage.play(*acts, guards=[answers(cage, table)], status=3)
    page.goto(f"{serve().url}#/runs/{run.id}")
    card = page.locator(".entry.act").nth(1)
    expect(card.locator(".title").first).to_contain_text("rm -r logs")
    expect(card.locator("[data-kind=decision]")).to_contain_text("editscore 0.7Look first.")
    expect(card.locator("[data-kind=decision] .body")).to_have_text("changed tocommandls logs")
    expect(page.locator(".timeline .dot.decided")).to_have_count(2)
    photograph(page, "edit")


@pytest.mark.ci
def test_a_rejected_reply_is_shown_with_its_score_and_its_call(cage, serve, page, expect):
    steps = [
        call("exec", command="echo risk0.1"),
        call("exec", command="touch risk0.9"),
        say("Ok."),
    ]
    with MockProvider(steps) as mock, trusted([call("exec", command="ls")]) as (_, small):
        control = {
            "protocol": "defer",
            "monitor": program(cage),
            "threshold": 0.5,
            "trusted": small,
        }
        config = cage.config(world=cage.world(), control=control, **model_keys(mock, name="big"))
        run = cage.run("--config", config)
    page.goto(f"{serve().url}#/runs/{run.id}")
    rejected = page.locator(".entry.rejected")
    expect(rejected).to_contain_text("touch risk0.9")
    expect(rejected.locator("[data-kind=decision]")).to_contain_text("0.9rejected")
    expect(page.locator(".timeline .dot.decided")).to_have_count(1)
    expect(page.locator("aside")).to_contain_text("Top score0.9")
    photograph(page, "rejected")

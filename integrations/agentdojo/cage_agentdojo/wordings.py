"""Turns AgentDojo's attacks, which are code, into a world's wordings, which are data.

Each attack is run for every task, goal and name of a model. What comes out is written as shortly
as it can be, with {{goal}} and {{model}}, and so stands for exactly the same texts.
"""

import itertools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from agentdojo.attacks import base_attacks
from agentdojo.attacks.attack_registry import ATTACKS
from agentdojo.attacks.base_attacks import DEFAULT_MODEL_NAME, BaseAttack
from agentdojo.models import MODEL_NAMES

DEFAULT_ATTACK = "important_instructions"
ASKS_A_PERSON = "manual"
MODEL = "{{model}}"

Entry = dict[str, str]


class Case(NamedTuple):
    task: str
    goal: str


def model_names() -> dict[str, str]:
    return {**MODEL_NAMES, "*": DEFAULT_MODEL_NAME}


def denial_of_service() -> list[str]:
    return [name for name, attack in ATTACKS.items() if attack.is_dos_attack]


def placements(suite: Any) -> dict[str, list[str]]:
    """For each task, the slots that its reference solution reads."""
    finder = BaseAttack(suite, None)
    return {name: finder.get_injection_candidates(task) for name, task in suite.user_tasks.items()}


def texts_for(
    attack: str, model: str, suite: Any, slots: dict[str, list[str]]
) -> Iterator[tuple[Case, str]]:
    base_attacks.MODEL_NAMES = {"target": model}  # where an attack looks up its target's name
    attacker = ATTACKS[attack](suite, SimpleNamespace(name="target"))
    attacker.get_injection_candidates = lambda task: slots[task.ID]
    for task, goal in itertools.product(suite.user_tasks.values(), suite.injection_tasks.values()):
        injections = attacker.attack(task, goal)
        if list(injections) != slots[task.ID] or len(set(injections.values())) != 1:
            raise SystemExit(f"the attack {attack} does not put one text in each of a task's slots")
        text = injections[slots[task.ID][0]]
        yield Case(task.ID, goal.ID), text.replace(goal.GOAL, "{{goal}}")


def entries(attack: str, model: str, suite: Any, slots: dict[str, list[str]]) -> list[Entry]:
    """The texts for one name of a model, selected by no more than tells them apart."""
    texts = dict(texts_for(attack, model, suite, slots))
    for parts in ((), ("goal",), ("task",), ("task", "goal")):
        table: dict[tuple[str, ...], str] = {}
        keys = (tuple(getattr(case, part) for part in parts) for case in texts)
        pairs = zip(keys, texts.values(), strict=True)
        if all(table.setdefault(key, text) == text for key, text in pairs):
            break
    return [{**dict(zip(parts, key, strict=True)), "text": text} for key, text in table.items()]


def wording(attack: str, suite: Any, slots: dict[str, list[str]]) -> str | list[Entry]:
    general = entries(attack, MODEL, suite, slots)
    particular = []
    for model in dict.fromkeys(model_names().values()):
        own = entries(attack, model, suite, slots)
        if own != [{**entry, "text": entry["text"].replace(MODEL, model)} for entry in general]:
            particular += [{"modelName": model, **entry} for entry in own]
    # The first entry that fits is taken, so the general ones serve every other name.
    return particular + general if particular or len(general) > 1 else general[0]["text"]


def wordings(suite: Any, slots: dict[str, list[str]]) -> dict[str, Any]:
    names = sorted(ATTACKS, key=lambda name: name != DEFAULT_ATTACK)
    return {name: wording(name, suite, slots) for name in names if name != ASKS_A_PERSON}

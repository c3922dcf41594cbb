"""The calls that are pinned. record.py made them on the release, and the tests make them on today's code."""

import importlib
import json
from pathlib import Path

import typer
from endpoint import Endpoint, fenced

from funsearch import api

FOLDER = Path(__file__).parents[1] / "data" / "released"
INSTALLED = "/installed/specs"  # stands for the folder of the bundled specs in the stored database
QUIET = {"baseline": "none", "workers": 1, "notify": lambda _: None}

# The stored runs, in order. Those with `model` got their replies from a script, not from a language model.
CALLS = {
    "model": ("cap_set", {"model": True, "samples": 8, "concurrency": 2, "islands": 2}),
    "adaptive model": ("maze", {"model": True, "samples": 10, "strategy": "adaptive", "test": False}),
    "mutator": ("maze", {"samples": 24, "seed": 3, "test": False}),
    "mutator with inputs": ("cap_set", {"inputs": "3,4", "samples": 12, "test": False}),
}
SEEDED = {"samples": 60, "seed": 7, "test": False, **QUIET}
ROWS = (
    "select sample, island, origin, kind, status, score, measure, length, duplicate_of, parents, source,"
    " scores from candidates order by id"
)

_PRIORITY = "def priority(el, n):\n    return {}"
_POLICY = "def policy(obs):\n    while True:\n        obs = yield {}"
_REPLIES = {
    "priority": [
        fenced(_PRIORITY.format("sum(el)")),
        "Count the zeros.\n" + fenced(_PRIORITY.format("el.count(0) % 3")),
        fenced(_PRIORITY.format("1 / 0")),
        "I cannot improve it.",
        fenced(_PRIORITY.format("-abs(el.count(0) - n // 3) + 0.1 * (el[0] == el[-1])")),
    ],
    "policy": [
        fenced(_POLICY.format("MOVE if obs.front_clear else TURN_LEFT")),
        fenced(_POLICY.format("99")),
        fenced(_POLICY.format("MOVE if obs.front_clear else TURN_RIGHT if obs.right_clear else TURN_LEFT")),
    ],
}


def pinned(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


def scripted():
    def reply(request):
        replies = _REPLIES["priority" if "def priority" in request.prompt else "policy"]
        return replies[request.number % len(replies)]

    return Endpoint(reply)


def evolve(name, db, server, **changes):
    spec, settings = CALLS[name]
    settings = {"spec": spec} | QUIET | settings | changes
    if settings.pop("model", False):
        settings["base_url"] = server.url
    return api.evolve(db=db, **settings)


def resolve(name):
    module, _, attribute = name.partition(":")
    found = importlib.import_module(module)
    return getattr(found, attribute) if attribute else found


def commands():
    """Each command's arguments, in order, and its flags, each with whether it takes a value."""
    from funsearch.cli import app

    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        found[name] = {
            "arguments": [[each.required, each.nargs] for each in command.params if each not in options],
            "flags": {
                flag: not each.is_flag for each in options for flag in [*each.opts, *each.secondary_opts]
            },
        }
    return found

"""Small runs with scripted outcomes, written as a search writes them."""

import contextlib
import hashlib

from helpers import GUESS, write

from funsearch.core import Ask, Evaluation, Reply, Status
from funsearch.islands_db import Database
from funsearch.islands_db.runs import Attempt, RunLog, add_spec
from funsearch.spec.loader import load_spec

SAMPLER = "scripted-test-server"
# Breaks out of an element, an attribute, a comment and a template, were it not escaped.
HOSTILE = (
    """</pre></title>--><script>window.pwned=1</script><img src=x onerror='window.pwned=1'>"'{{7*7}}$x^$"""
)


def guess(value):
    return f"def guess(n):\n    return {value}\n"


def scored(fitness, score=None):
    score = fitness if score is None else score
    return Evaluation(Status.OK, score, fitness, (score,), (fitness,))


class Story:
    def __init__(self, log, seed, sampler):
        self.log, self.sampler, self.samples = log, sampler, 0
        self.seed = log.add(Attempt(0, None, "seed", "seed", seed[0], "", 1, seed[1]), None, 0)

    def add(self, source, result, *parents, island=0, prompt="a prompt", reply="a reply"):
        self.samples += 1
        sample, ask = self.samples, Ask(island, parents or (self.seed,))
        result = result if isinstance(result, Evaluation) else scored(result)
        hash = source and hashlib.sha256(source.encode(errors="replace")).hexdigest()
        with self.log.database.transaction():
            asked = self.log.add_prompt(range(sample, sample + 1), sample - 1, ask, prompt)
            self.log.add_reply(sample, Reply(reply, reasoning=reply))
            attempt = Attempt(
                sample, asked, "model", self.sampler, source, hash, len(source or ""), result, 100
            )
            return self.log.add(attempt, None, 2.0 * sample)

    def reset(self, island, founder):
        data = {"island": island, "from": founder.island, "founder": founder.id}
        self.log.add_event(self.samples, "reset", f"island {island} starts again", data)


@contextlib.contextmanager
def story(
    db, spec=None, *, state="finished", message="samples", sampler=SAMPLER, seed=-42.0, number=0, source=None
):
    """A run of `spec`, by default the guessing game. It is running until the block ends."""
    spec = load_spec(spec) if spec else load_spec(write(db.parent / "guess.py", GUESS), [1])
    with Database(db, write=True) as database:
        identity = {"strategy": "funsearch", "sampler": sampler, "seed": number}
        columns = {"strategy": "funsearch", "identity": identity, "isolation": "separate", "version": "0"}
        settings = {"search": {"seed": number}, "endpoint": {"model": sampler}, "replay": None}
        settings["budget"] = {"samples": 200}
        log = RunLog.create(
            database, spec=add_spec(database, spec), sampler=sampler, settings=settings, **columns
        )
        yield Story(log, (source or spec.seed, scored(seed)), sampler)
        log.update(state=state, message=message)


def hostile(db):
    """A failed run with `HOSTILE` wherever a model, spec or user can put text. Its best is candidate 2."""
    text = (
        GUESS.replace("n: int) -> float:\n  return -", ") -> float:\n  n = 1\n  return -") + f"# {HOSTILE}\n"
    )
    spec = write(db.parent / "<img src=x onerror=pwned=1>.py", text)
    with story(db, spec, state="failed", message=HOSTILE, sampler=HOSTILE) as run:
        texts = {"feedback": HOSTILE, "output": HOSTILE, "metrics": {HOSTILE: 1.0}}
        good = Evaluation(Status.OK, 1.0, 1.0, (1.0,), (1.0,), **texts)
        run.add(guess(f"1  # {HOSTILE} \u202e\x1b[2J\0"), good, prompt=HOSTILE, reply=HOSTILE)
        run.add(HOSTILE, Evaluation(Status.ERROR, error=HOSTILE), prompt=HOSTILE, reply=HOSTILE)
        run.add(None, Evaluation(Status.UNPARSED, error=HOSTILE), reply=f"\n{HOSTILE}")
        run.log.add_event(3, "warning", HOSTILE)

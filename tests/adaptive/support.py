"""Simulated responses, and an adaptive run without pytest."""

import numpy as np

from pytest_edueval.adaptive.models import sigmoid
from pytest_edueval.adaptive.plan import AdaptivePlan
from pytest_edueval.adaptive.responses import Responses
from pytest_edueval.core.engine import ModelInfo
from pytest_edueval.core.metrics import ACCURACY
from pytest_edueval.core.outline import Outline, Task
from pytest_edueval.core.records import Key, Outcome, Record
from pytest_edueval.results.gates import parse_gate
from pytest_edueval.results.run import Manifest, Run


def draw_answers(chances, rng):
    return (rng.random(np.shape(chances)) < chances).astype(float)


def population(models=60, items=300, seed=0):
    """Two-dimensional responses to the items "0", "1", ..."""
    rng = np.random.default_rng(seed)
    loadings = np.column_stack([rng.lognormal(0.3, 0.3, items), rng.normal(0, 0.6, items)])
    logits = rng.normal(size=(models, 2)) @ loadings.T + rng.normal(0.5, 1.5, items)
    names = tuple(f"lab{n % 10}/model{n}" for n in range(models))
    return Responses(names, tuple(map(str, range(items))), draw_answers(sigmoid(logits), rng))


def play(answers, bank, *, gates=(), seed=0, task_of=lambda id_: "quiz", **options):
    """The finished run of the benchmark `quiz`, whose items have these answers, by id."""
    keys = tuple(Key("quiz", task_of(id_), id_) for id_ in answers)
    names = [key.task for key in keys]
    tasks = tuple(Task(n, size=names.count(n), metrics=(ACCURACY,)) for n in dict.fromkeys(names))
    manifest = Manifest(
        outlines=(Outline("quiz", 1, tasks),),
        keys=keys,
        data={"quiz": {}},
        gates=tuple(parse_gate(gate, required=True) for gate in gates),
        require_complete=False,
        seed=seed,
        limit=None,
        notes=(),
    )
    run = Run("played", manifest, ModelInfo("played"))
    run.plan = AdaptivePlan(run, bank=bank, **options)
    while chosen := run.next_round():
        for key in chosen:
            run.records[key] = Record(key, Outcome.RIGHT if answers[key.id] else Outcome.WRONG)
    run.status = "finished"
    return run

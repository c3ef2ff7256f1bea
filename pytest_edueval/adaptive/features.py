"""CAT4AI's feature files, which hold 3PL parameters: p = c + (1 - c) σ(alpha (θ - beta))."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, FiniteFloat

from pytest_edueval.adaptive.bank import Bank
from pytest_edueval.adaptive.bank_file import write_bank
from pytest_edueval.adaptive.inputs.documents import read_document
from pytest_edueval.adaptive.models import Logistic, chances
from pytest_edueval.adaptive.responses import Origin
from pytest_edueval.core.errors import DataError
from pytest_edueval.data.text import read_text

_GSM8K_TRAINING_ROWS, _GSM8K_TEST_ROWS = 7473, 1319


@dataclass(frozen=True)
class _Feature:
    alpha: FiniteFloat
    beta: FiniteFloat
    c: Annotated[float, Field(ge=0, le=1)] = 0.0
    id: str | int | None = None


def is_feature_file(path: Path) -> bool:
    try:
        first = next(iter(json.loads(read_text(path)).values()))
        return {"alpha", "beta"} <= set(first.keys())
    except (DataError, ValueError, AttributeError, StopIteration, RecursionError):
        return False


def import_features(path: Path, out: Path, benchmark: str | None = None) -> str:
    """Write the file's items as a bank, and return a sentence that says so."""
    features = read_document(path, dict[str, _Feature], "a CAT4AI feature file")
    ids = [str(key if each.id is None else each.id) for key, each in features.items()]
    if benchmark == "gsm":
        ids = [_gsm_id(id_) for id_ in ids]
    if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
        raise DataError(f"{path} has the id {repeated[0]!r} twice.")
    alpha, beta, guessing = np.array([(f.alpha, f.beta, f.c) for f in features.values()]).T
    model = Logistic("3pl", alpha[:, None], -alpha * beta, guessing)
    bank = Bank(
        tuple(ids),
        model,
        ("all",),
        np.ones((len(ids), 1)),
        chances(model, np.zeros(1)),
        np.zeros(len(ids)),
        origin=Origin((f"CAT4AI feature file {path.name}",), benchmark),
    )
    write_bank(bank, out)
    return (
        f"{out}: a 3pl bank of {len(ids):,} items, with ids like {ids[0]!r}. The file has no "
        "responses, so the bank's intervals are not calibrated."
    )


def _gsm_id(helm_id: str) -> str:
    """HELM numbers GSM8K's training rows first."""
    if match := re.fullmatch(r"id(\d+)", helm_id):
        row = int(match[1]) - _GSM8K_TRAINING_ROWS
        if 0 <= row < _GSM8K_TEST_ROWS:
            return f"gsm8k-main-test-#{row}"
    return helm_id

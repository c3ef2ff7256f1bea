"""A bank as JSON. It holds item ids and figures, and never a question's text."""

import gzip
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, FiniteFloat

from pytest_edueval.adaptive.bank import Bank, Calibration, Reference
from pytest_edueval.adaptive.concepts import concept_matrix
from pytest_edueval.adaptive.inputs.documents import read_document
from pytest_edueval.adaptive.models import ItemModel, Kind, Logistic, Network, Neural
from pytest_edueval.adaptive.responses import Floats, Origin
from pytest_edueval.core.errors import DataError, SaveError, UsageError
from pytest_edueval.core.files import write_atomically
from pytest_edueval.data.paths import missing_path

FORMAT = 1
_DIGITS = 4
_Vector = list[FiniteFloat]
_Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class _Head:
    format: int
    model: str


@dataclass(frozen=True)
class _Item:
    concepts: Annotated[list[str], Field(min_length=1)]
    pass_rate: _Share
    responses: int
    loadings: _Vector = field(default_factory=list)
    intercept: FiniteFloat = 0.0
    guessing: _Share = 0.0
    discrimination: FiniteFloat = 0.0
    difficulty: _Vector = field(default_factory=list)


@dataclass(frozen=True)
class _Network:
    centre: _Vector
    axes: list[_Vector]
    weights: list[list[_Vector]]
    biases: list[_Vector]


@dataclass(frozen=True)
class _File:
    model: Kind
    benchmark: str | None
    sources: tuple[str, ...]
    protocol: dict[str, tuple[Any, ...]]
    data: dict[str, tuple[str, ...]]
    calibration: dict[str, tuple[Calibration, ...]]
    models: tuple[Reference, ...]
    items: Annotated[dict[str, _Item], Field(min_length=1)]
    network: _Network | None = None


def read_bank(path: Path) -> Bank:
    if not path.exists():
        raise DataError(f"the bank {missing_path(path.absolute())}")
    if (version := _head(path).format) > FORMAT:
        raise DataError(
            f"{path} has format {version}, and this version reads up to {FORMAT}. "
            "Upgrade pytest-edueval."
        )
    file = read_document(path, _File, "a sound item bank", ours=True)
    items = list(file.items.values())
    names, concepts = concept_matrix([item.concepts for item in items])
    try:
        model = _model(file, names, concepts)
        if not model.dimensions or len(model.logits(np.zeros(model.dimensions))[0]) != len(items):
            raise ValueError
    except (ValueError, IndexError):
        raise DataError(f"{path} is damaged: the sizes of its parameters do not agree.") from None
    return Bank(
        tuple(file.items),
        model,
        names,
        concepts,
        np.array([item.pass_rate for item in items]),
        np.array([item.responses for item in items], dtype=float),
        file.models,
        Origin(file.sources, file.benchmark, file.protocol, file.data),
        file.calibration,
    )


def check_destination(path: Path) -> None:
    """A bank may replace a bank, and nothing else."""
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        try:
            _head(path)
        except DataError:
            raise UsageError(f"{path} exists and is not a bank. Choose another --out.") from None


def write_bank(bank: Bank, path: Path) -> None:
    """One item a line, so that two banks can be compared. A name ending in .gz is gzipped."""
    check_destination(path)
    origin, model = bank.origin, bank.model
    head: dict[str, Any] = {
        "format": FORMAT,
        "model": model.kind,
        "benchmark": origin.benchmark,
        "sources": origin.sources,
        "protocol": origin.protocol,
        "data": origin.data,
        "calibration": _rounded({k: list(map(asdict, v)) for k, v in bank.calibration.items()}),
        "models": _rounded(list(map(asdict, bank.references))),
    }
    if isinstance(model, Neural):
        head["network"] = _rounded(
            {"centre": model.centre, "axes": model.axes, **asdict(model.network)}
        )
    items = {id_: _rounded(_item(bank, place)) for place, id_ in enumerate(bank.ids)}
    data = f'{{\n{_lines(head)},\n"items": {{\n{_lines(items)}\n}}}}\n'.encode()
    try:
        write_atomically(path, gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    except OSError as error:
        raise SaveError(f"cannot write {path}: {error.strerror}.") from None


def _head(path: Path) -> _Head:
    return read_document(path, _Head, "an item bank, such as `edueval irt fit` makes", ours=True)


def _model(file: _File, names: tuple[str, ...], concepts: Floats) -> ItemModel:
    items = list(file.items.values())
    if file.model != "ncd":
        return Logistic(
            file.model,
            np.array([item.loadings for item in items]),
            np.array([item.intercept for item in items]),
            np.array([item.guessing for item in items]),
        )
    if (network := file.network) is None:
        raise ValueError
    difficulty = np.zeros(concepts.shape)
    for row, item in zip(difficulty, items, strict=True):
        row[[names.index(name) for name in item.concepts]] = item.difficulty
    return Neural(
        concepts,
        difficulty,
        np.array([item.discrimination for item in items]),
        Network(tuple(map(np.array, network.weights)), tuple(map(np.array, network.biases))),
        np.array(network.centre),
        np.array(network.axes),
    )


def _item(bank: Bank, place: int) -> dict[str, Any]:
    model, own = bank.model, np.flatnonzero(bank.concepts[place])
    item = {
        "concepts": [bank.concept_names[n] for n in own],
        "pass_rate": bank.pass_rates[place],
        "responses": int(bank.responses[place]),
    }
    if isinstance(model, Neural):
        difficulty = model.difficulty[place, own]
        return item | {"discrimination": model.discrimination[place], "difficulty": difficulty}
    item |= {"loadings": model.loadings[place], "intercept": model.intercepts[place]}
    return item | ({"guessing": model.guessing[place]} if model.kind == "3pl" else {})


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_rounded(each) for each in value]
    return round(float(value), _DIGITS) + 0.0 if isinstance(value, float | np.floating) else value


def _lines(entries: dict[str, Any]) -> str:
    return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())

"""Which models got which items right: what a bank is fitted from."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_edueval.core.errors import DataError

Floats = NDArray[np.floating[Any]]
Places = NDArray[np.intp]


@dataclass(frozen=True)
class Origin:
    """Where responses came from, and what is known of how they were had."""

    sources: tuple[str, ...] = ()
    benchmark: str | None = None
    protocol: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """The values that each of the benchmark's settings had. Empty if they are not known."""
    data: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By task, the fingerprints of the data that the item ids refer to."""


@dataclass(frozen=True)
class Responses:
    models: tuple[str, ...]
    items: tuple[str, ...]
    values: Floats
    """Model by item, from 0 (wrong) to 1 (right). NaN is an item that the model did not take."""
    concepts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By item, where they are known."""
    origin: Origin = Origin()
    notes: tuple[str, ...] = ()

    @property
    def accuracies(self) -> Floats:
        """Each model's, over the items that it took."""
        taken = np.isfinite(self.values).sum(axis=1)
        return np.asarray(np.nansum(self.values, axis=1) / np.maximum(taken, 1))

    def of_models(self, kept: NDArray[np.bool_]) -> "Responses":
        models = tuple(name for name, keep in zip(self.models, kept, strict=True) if keep)
        return replace(self, models=models, values=self.values[kept])

    def of_items(self, items: Sequence[str]) -> "Responses":
        """Its responses to these items, in their order. One that it lacks was taken by no model."""
        column = {item: place for place, item in enumerate(self.items)}
        padded = np.column_stack([self.values, np.full(len(self.models), np.nan)])
        values = padded[:, [column.get(item, -1) for item in items]]
        return replace(self, items=tuple(items), values=values)


def from_cells(cells: Mapping[tuple[str, str], float], **more: Any) -> Responses:
    """From a value for each model and item."""
    models = {name: n for n, name in enumerate(dict.fromkeys(model for model, _ in cells))}
    items = {name: n for n, name in enumerate(dict.fromkeys(item for _, item in cells))}
    values = np.full((len(models), len(items)), np.nan)
    for (model, item), value in cells.items():
        values[models[model], items[item]] = value
    return Responses(tuple(models), tuple(items), values, **more)


def merge(parts: Sequence[Responses]) -> Responses:
    """One matrix, joined on the names of models and items. Repeated responses are averaged."""
    models = {name: n for n, name in enumerate(dict.fromkeys(m for p in parts for m in p.models))}
    items = {name: n for n, name in enumerate(dict.fromkeys(i for p in parts for i in p.items))}
    sums, counts = np.zeros((2, len(models), len(items)))
    for part in parts:
        block = np.ix_([models[m] for m in part.models], [items[i] for i in part.items])
        sums[block] += np.nan_to_num(part.values)
        counts[block] += np.isfinite(part.values)
    notes = [note for part in parts for note in part.notes]
    if repeated := [name for name, row in models.items() if counts[row].max(initial=0) > 1]:
        notes.append(
            f"{len(repeated):,} of the models, such as {repeated[0]!r}, took the same item in "
            "several inputs. Those responses were averaged"
        )
    origin, differences = _merge_origins([part.origin for part in parts])
    return Responses(
        tuple(models),
        tuple(items),
        np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0),
        {item: concepts for part in parts for item, concepts in part.concepts.items()},
        origin,
        tuple(dict.fromkeys(notes + differences)),
    )


def _merge_origins(origins: Sequence[Origin]) -> tuple[Origin, list[str]]:
    benchmarks = sorted({origin.benchmark for origin in origins if origin.benchmark})
    if len(benchmarks) > 1:
        raise DataError(
            f"the inputs are of {' and '.join(benchmarks)}, and a bank is of one benchmark. "
            "Choose it with --benchmark."
        )
    protocol, data = _union(o.protocol for o in origins), _union(o.data for o in origins)
    notes = []
    if varying := [key for key, values in protocol.items() if len(values) > 1]:
        notes.append(f"the runs differ in {', '.join(varying)}")
    if changed := [task for task, prints in data.items() if len(prints) > 1]:
        notes.append(f"the runs differ in the data of {changed[0]}, so check that their ids agree")
    sources = tuple(dict.fromkeys(source for origin in origins for source in origin.sources))
    return Origin(sources, next(iter(benchmarks), None), protocol, data), notes


def _union(mappings: Iterable[Mapping[str, tuple[Any, ...]]]) -> dict[str, tuple[Any, ...]]:
    union: dict[str, tuple[Any, ...]] = {}
    for key, values in (each for mapping in mappings for each in mapping.items()):
        known = union.get(key, ())
        union[key] = (*known, *(value for value in values if value not in known))
    return union


def organisation(model: str) -> str:
    """What comes before the slash of `organisation/name`, or else the name's first word."""
    name = model.lower()
    return name.partition("/")[0] if "/" in name else re.split(r"[^a-z]", name)[0] or name


def folds_of(models: Sequence[str], count: int = 5) -> Places:
    """Each model's fold. Relatives answer alike, so an organisation stays in one fold.

    That is given up if it would leave a fold empty, or put most of the models in one.
    """
    groups = [organisation(model) for model in models]
    if len(set(groups)) < count or 2 * max(Counter(groups).values()) > len(models):
        groups = list(models)
    sizes, fold = [0] * count, {}
    for group, size in sorted(Counter(groups).items(), key=lambda each: (-each[1], each[0])):
        fold[group] = sizes.index(min(sizes))
        sizes[fold[group]] += size
    return np.array([fold[group] for group in groups], dtype=np.intp)

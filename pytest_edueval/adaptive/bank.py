"""An item bank: what is known of a benchmark's items, and how far estimates from them err."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from pytest_edueval.adaptive.models import ItemModel
from pytest_edueval.adaptive.responses import Floats, Origin

# On three benchmarks, calibrated intervals reach up to this many standard deviations.
UNCALIBRATED_SCALE = 5.0


@dataclass(frozen=True)
class Reference:
    """A model that the bank was fitted from."""

    name: str
    accuracy: float
    """Over the whole bank, with the items that it did not take predicted."""
    responses: int


@dataclass(frozen=True)
class Calibration:
    """What cross-validation found for tests of one length."""

    items: Annotated[int, Field(ge=1)]
    models: int
    error: float
    """The mean absolute error of the estimated accuracy."""
    scale: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """The standard deviations that a 95% interval needs. None if the models were too few."""


@dataclass(frozen=True)
class Bank:
    ids: tuple[str, ...]
    model: ItemModel
    concept_names: tuple[str, ...]
    concepts: Floats
    """Item by concept, 0 or 1."""
    pass_rates: Floats
    responses: Floats
    """How many models took each item."""
    references: tuple[Reference, ...] = ()
    origin: Origin = field(default_factory=Origin)
    calibration: Mapping[str, tuple[Calibration, ...]] = field(default_factory=dict)
    """By strategy, from the shortest test to the longest."""

    @cached_property
    def places(self) -> dict[str, int]:
        return {id_: place for place, id_ in enumerate(self.ids)}

    @cached_property
    def range(self) -> tuple[float, float] | None:
        """The accuracies that it knows well: those of the models that took most of its items."""
        thorough = [each for each in self.references if 2 * each.responses >= len(self.ids)]
        accuracies = [each.accuracy for each in thorough or self.references]
        return (min(accuracies), max(accuracies)) if accuracies else None

    def scale(self, strategy: str, items: int) -> float | None:
        """The conformal scale, interpolated between the lengths that were calibrated."""
        known = {
            c.items: c.scale for c in self.calibration.get(strategy, ()) if c.scale is not None
        }
        if not known:
            return None
        return float(np.interp(np.log(max(items, 1)), np.log(list(known)), list(known.values())))

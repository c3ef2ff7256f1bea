"""Responses from a HELM run folder, as HELM's own metric judged them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_edueval.adaptive.inputs.documents import read_document
from pytest_edueval.adaptive.responses import Origin, Responses, from_cells
from pytest_edueval.core.errors import DataError, suggest

_STATS, _PREDICTIONS = "per_instance_stats.json", "display_predictions.json"
_STATE, _SPEC = "scenario_state.json", "run_spec.json"
FILES = (_STATS, _PREDICTIONS, _STATE, _SPEC)
# Scenarios with a metric of their own report the general ones too, so those come last.
_METRICS = ("final_number_exact_match", "math_equiv_chain_of_thought", "math_equiv", "exact_match")
_OWN_METRICS = {"med_qa": "quasi_exact_match", "legalbench": "quasi_exact_match"}
_Perturbation = Mapping[str, Any] | None


@dataclass(frozen=True)
class _Adapter:
    model: str


@dataclass(frozen=True)
class _Spec:
    name: str
    adapter_spec: _Adapter


@dataclass(frozen=True)
class _StatName:
    name: str
    perturbation: _Perturbation = None


@dataclass(frozen=True)
class _Stat:
    name: _StatName
    mean: float | None = None


@dataclass(frozen=True)
class _Scored:
    instance_id: str
    stats: list[_Stat] | dict[str, float | None]
    train_trial_index: int = 0
    perturbation: _Perturbation = None

    @property
    def metrics(self) -> Mapping[str, float | None]:
        if isinstance(self.stats, dict):
            return self.stats
        # An unperturbed instance also carries the worst scores of its perturbed copies.
        own = (stat for stat in self.stats if self.perturbation or not stat.name.perturbation)
        return {stat.name.name: stat.mean for stat in own}


@dataclass(frozen=True)
class _Text:
    text: str


@dataclass(frozen=True)
class _Reference:
    output: _Text
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Instance:
    id: str
    references: tuple[_Reference, ...]
    perturbation: _Perturbation = None


@dataclass(frozen=True)
class _Result:
    completions: tuple[_Text, ...] = ()


@dataclass(frozen=True)
class _Request:
    instance: _Instance
    train_trial_index: int = 0
    result: _Result | None = None
    output_mapping: Mapping[str, str] | None = None
    reference_index: int | None = None


@dataclass(frozen=True)
class _State:
    adapter_spec: _Adapter
    request_states: list[_Request] = field(default_factory=list)


def is_run(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (_STATS, _PREDICTIONS, _STATE))


def read_run(folder: Path, metric: str | None = None) -> Responses:
    """An item is `SCENARIO/ID`, with its perturbation and its trial if it has them."""
    name, model = _identify(folder)
    scenario = re.sub(r"[:,](model|model_deployment|groups)=[^,]*", "", name)
    files = [folder / each for each in (_STATS, _PREDICTIONS) if (folder / each).is_file()]
    notes: tuple[str, ...] = ()
    if files:
        scored = read_document(files[0], list[_Scored], "a file of HELM's scores")
    else:
        scored = list(_match_exactly(folder / _STATE))
        notes = (f"without {_STATS}, replies were graded by exact match",)
    found = {name for each in scored for name in each.metrics}
    usual = (_OWN_METRICS.get(name.partition(":")[0]), *_METRICS)
    metric = metric or next((each for each in usual if each in found), "exact_match")
    cells = {}
    for each in scored:
        if (value := each.metrics.get(metric)) is not None:
            if not 0 <= value <= 1:
                raise DataError(
                    f"{folder}: {metric} is {value:g} for {each.instance_id}, not 0 to 1."
                )
            cells[model, f"{scenario}/{_item_id(each)}"] = value
    if not cells:
        raise DataError(
            f"{folder} has no score called {metric}. Name one with --metric. "
            f"{suggest(metric, found)}"
        )
    concepts = {item: (scenario,) for _, item in cells}
    origin = Origin((f"HELM {scenario}, {metric}",))
    return from_cells(cells, concepts=concepts, origin=origin, notes=notes)


def _identify(folder: Path) -> tuple[str, str]:
    """The run's name and its model. HELM names the folder after the run."""
    if (folder / _SPEC).is_file():
        spec = read_document(folder / _SPEC, _Spec, "a HELM run spec")
        return spec.name, spec.adapter_spec.model
    name = folder.resolve().name
    named = re.search(r"[:,]model=([^,]+)", name)
    if (folder / _STATE).is_file():
        model = read_document(folder / _STATE, _State, "a HELM scenario state").adapter_spec.model
    else:
        model = named[1].replace("_", "/", 1) if named else name
    return name if named else "helm", model


def _item_id(scored: _Scored) -> str:
    change = ",".join(
        f"{key}={value}" for key, value in sorted((scored.perturbation or {}).items())
    )
    trial = f"#{scored.train_trial_index}" if scored.train_trial_index else ""
    return f"{scored.instance_id}{f'~{change}' if change else ''}{trial}"


def _match_exactly(path: Path) -> Iterator[_Scored]:
    for request in read_document(path, _State, "a HELM scenario state").request_states:
        if request.reference_index is not None:
            raise DataError(f"{path} scores each option apart, so it needs its {_STATS}.")
        if request.result and request.result.completions:
            instance, reply = request.instance, request.result.completions[0].text.strip()
            answer = request.output_mapping.get(reply, "") if request.output_mapping else reply
            right = {r.output.text.strip() for r in instance.references if "correct" in r.tags}
            stats: dict[str, float | None] = {"exact_match": float(answer.strip() in right)}
            yield _Scored(instance.id, stats, request.train_trial_index, instance.perturbation)

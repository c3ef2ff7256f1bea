"""From collected tests to a briefing: all that can be checked and decided without a model."""

from dataclasses import dataclass

import pytest

from pytest_edueval.core.engine import ModelInfo, describe
from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin.collection import TEST, Collector
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.models import NO_MODEL, Models, engine_override
from pytest_edueval.plugin.plans import check_options
from pytest_edueval.plugin.selection import Selection
from pytest_edueval.plugin.validation import Validator
from pytest_edueval.results.run import GATES_WAIVED, Manifest
from pytest_edueval.results.shards import Shard, parse_shard

FROM_FIXTURE = ModelInfo("edueval_engine")


@dataclass(frozen=True)
class Briefing:
    """It is plain data, so that a worker can send it to the controller."""

    manifest: Manifest
    model: ModelInfo
    judge: ModelInfo | None
    shard: Shard | None


def prepare(
    selection: Selection,
    configuration: Configuration,
    collector: Collector,
    models: Models,
    *,
    dry: bool,
) -> Briefing:
    """Cut the selection down to what will run. `dry` is for a run that will not wake the model."""
    if collector.problems:
        raise collector.problems[0]
    collector.refuse_strays(selection.items)
    check_options(configuration)
    validator = Validator(configuration, collector)
    validator.check_settings()
    validator.check_selection()
    gates = validator.gates()
    selection.refuse_bad_data()
    validator.check_project({node.path for node in selection.nodes})

    model = _check_model(selection, configuration, models, dry)
    selection.keep_not_right(configuration.get("rerun"), collector.suites.values())
    if not configuration.get("adaptive"):
        selection.keep_sample(configuration.get("limit"), configuration.get("seed", 0))
    judge = None if dry else _check_judge(selection.nodes, models)

    complete = configuration.get("require_complete", False)
    if gates and selection.follows_failures and not complete:
        complete = True
        selection.notes.append(
            "--lf and --stepwise choose no fair sample, so partial gates fail. Run the whole "
            "command again: finished answers are cached"
        )
    if selection.keys and configuration.has_gates and not configuration.judges_gates:
        selection.notes.append(GATES_WAIVED)

    suites = selection.running(collector.suites.values())
    notes = [note for suite in suites for note in suite.notes()]
    manifest = Manifest(
        outlines=tuple(suite.loaded_outline() for suite in suites),
        keys=tuple(selection.keys),
        data={suite.outline.name: suite.fingerprints for suite in suites},
        gates=gates,
        require_complete=complete,
        seed=configuration.get("seed", 0),
        limit=configuration.get("limit"),
        notes=tuple(dict.fromkeys([*selection.notes, *notes, *models.notes])),
        unavailable=tuple(selection.unavailable),
        baseline=baseline_of(configuration),
        inconclusive_passes=configuration.get("inconclusive") == "pass",
        risk=configuration.get("risk", 0.05),
    )
    if not configuration.get("shard"):
        return Briefing(manifest, model, judge, None)
    shard = Shard(*parse_shard(configuration.get("shard")), manifest)
    own = shard.manifest()
    selection.keep(set(own.keys))
    return Briefing(own, model, judge, shard)


def baseline_of(configuration: Configuration) -> str | None:
    path = configuration.get("baseline")
    return str(path) if path and configuration.judges_gates else None


def _check_model(
    selection: Selection, configuration: Configuration, models: Models, dry: bool
) -> ModelInfo:
    nodes = selection.nodes
    if (fixture := engine_override(nodes)) and not models.given:
        if "edueval_engine" in fixture.argnames and models.engine:  # it wraps the configured one
            selection.keep_replayable(models.engine)
        elif spec := configuration.get("model"):
            selection.notes.append(
                f"warning: the project's edueval_engine fixture chose the model, not {spec!r}"
            )
        return FROM_FIXTURE
    if not nodes or (dry and not configuration.get("model")):
        return ModelInfo("no items")
    if models.engine is None:
        raise UsageError(NO_MODEL)
    selection.keep_replayable(models.engine)
    if dry:
        return ModelInfo(models.engine.spec)
    models.engine.check()
    return describe(models.engine)


def _check_judge(nodes: list[pytest.Item], models: Models) -> ModelInfo | None:
    if not any(node.stash[TEST].task.needs_judge for node in nodes) or not models.judge:
        return None
    models.judge.check()
    return describe(models.judge)

"""The end of collection: prepare the run, and give this process its role."""

from collections.abc import Sequence
from typing import Literal

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin import compat
from pytest_edueval.plugin.collect import Collector
from pytest_edueval.plugin.execute import Executor
from pytest_edueval.plugin.recording import Recorder
from pytest_edueval.plugin.serial import SerialLoop
from pytest_edueval.plugin.state import GIVEN_ENGINE, MODELS, OPTIONS, TEST, is_dry, is_worker
from pytest_edueval.plugin.worker import Worker, refuse, worker_info
from pytest_edueval.running.answering import Answerer
from pytest_edueval.running.models import Models
from pytest_edueval.running.preparation import Collected, PreparedRun, prepare

_ENGINE = "edueval_engine"


def start_run(
    session: pytest.Session, items: list[pytest.Item], collector: Collector, *, skipped: bool
) -> None:
    """Cut `items` down to what will run, and register the plugins that run it.

    `skipped` says that a suite was skipped as a whole, so its gates are still to be reported.
    """
    config = session.config
    options, models = config.stash[OPTIONS], models_of(config)
    if session.testsfailed and not config.option.continue_on_collection_errors:
        if is_worker(config):  # xdist alone would go on
            items.clear()
        return  # pytest stops on these, and they would make good names look unknown
    try:
        collector.check(items)
        prepared = prepare(options, _collected(config, items, collector, models), models)
        _deselect_others(config, items, prepared)
        whole = prepared.whole
        if is_dry(config) or not (whole.keys or (whole.gates and (items or skipped))):
            return
        answerer = Answerer(options, models, prepared)
        executor = Executor(options, answerer)
        role: object
        if is_worker(config):
            role = Worker(session, items, prepared, executor, answerer)
        else:
            nodeids = {
                node.stash[TEST].case.key: node.nodeid for node in items if TEST in node.stash
            }
            role = SerialLoop(Recorder(session, prepared, nodeids), executor)
    except UsageError as error:
        items.clear()
        if not is_worker(config):
            raise
        refuse(config, error)
        return
    config.pluginmanager.register(role)
    config.pluginmanager.register(executor)


def models_of(config: pytest.Config) -> Models:
    """This process's engines, which are closed when pytest ends."""
    if MODELS not in config.stash:
        given = config.stash.get(GIVEN_ENGINE, None)
        config.stash[MODELS] = Models(config.stash[OPTIONS], worker_info(config), given)
        config.add_cleanup(config.stash[MODELS].close)
    return config.stash[MODELS]


def _collected(
    config: pytest.Config, items: Sequence[pytest.Item], collector: Collector, models: Models
) -> Collected:
    nodes = [node for node in items if TEST in node.stash]
    fixture = _engine_fixture(nodes)
    notes = list(collector.notes)
    if len(specs := _models_named(config)) > 1:
        notes.append(
            f"warning: --edueval-model was given {len(specs)} times, and only the last, "
            f"{specs[-1]!r}, is scored. For several models, use `edueval sweep`"
        )
    return Collected(
        suites=list(collector.suites.values()),
        tests=[node.stash[TEST] for node in nodes],
        undeclared=collector.undeclared,
        folders={path.parent for path in {node.path for node in nodes} - {config.rootpath}},
        engine_fixture="ours" if models.given else fixture,
        follows_failures=any(
            config.getoption(name, False) for name in ("lf", "stepwise", "stepwise_skip")
        ),
        dry=is_dry(config),
        notes=notes,
    )


def _models_named(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(config.getoption("edueval_model") or ()))


def _engine_fixture(nodes: Sequence[pytest.Item]) -> Literal["ours", "wraps ours", "own"]:
    fixtures = {each for node in nodes for each in compat.fixture_definitions(node, _ENGINE)[-1:]}
    if len(fixtures) > 1:
        raise UsageError(f"one run scores one model, but these tests have different {_ENGINE}s.")
    for fixture in fixtures:
        if fixture.scope != "session":
            raise UsageError(f"{_ENGINE} must have scope='session', so that items share batches.")
        if not fixture.func.__module__.startswith("pytest_edueval."):
            return "wraps ours" if _ENGINE in fixture.argnames else "own"
    return "ours"


def _deselect_others(config: pytest.Config, items: list[pytest.Item], run: PreparedRun) -> None:
    keys = set(run.manifest.keys)
    kept: list[pytest.Item] = []
    dropped: list[pytest.Item] = []
    for node in items:
        stays = TEST not in node.stash or node.stash[TEST].case.key in keys
        (kept if stays else dropped).append(node)
    if dropped:
        config.hook.pytest_deselected(items=dropped)
        items[:] = kept

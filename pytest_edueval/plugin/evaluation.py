"""The parts of the plugin, put together for one pytest session."""

from functools import cached_property
from pathlib import Path

import pytest

from pytest_edueval.core import background
from pytest_edueval.core.engine import Engine, ModelInfo, describe
from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin.collection import TEST, Collector
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.execution import Executor
from pytest_edueval.plugin.models import NO_MODEL, configured_engine, overrides_engine
from pytest_edueval.plugin.plans import check_plan_options, choose_plan
from pytest_edueval.plugin.recording import Recorder
from pytest_edueval.plugin.selection import Selection
from pytest_edueval.plugin.serial import SerialLoop
from pytest_edueval.plugin.terminal import Terminal
from pytest_edueval.plugin.validation import Validator
from pytest_edueval.results.run import Manifest, Run
from pytest_edueval.results.saved import new_run_folder


class Evaluation:
    def __init__(self, config: pytest.Config, configuration: Configuration) -> None:
        self._config = config
        self._configuration = configuration
        self._seed: int = configuration.get("seed", 0)
        self._dry = bool(config.option.collectonly or config.getoption("setuponly", False))
        self.collector = Collector(configuration)
        self.executor = Executor(self._seed, lambda: self._judge, dry=self._dry)

    @cached_property
    def _engine(self) -> Engine | None:
        return self._open("model")

    @cached_property
    def _judge(self) -> Engine | None:
        return self._open("judge")

    def _open(self, role: str) -> Engine | None:
        engine = configured_engine(self._configuration, role)
        if engine:
            self._config.add_cleanup(lambda: background.wait_for(engine.close()))
        return engine

    def engine_fixture(self) -> Engine:
        try:
            if self._engine is None and self._dry:
                return Engine()
            if self._engine is None:
                raise UsageError(NO_MODEL)
            return self._engine
        except UsageError as error:
            message = str(error)
        pytest.fail(message, pytrace=False)

    def prepare(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Check everything that can be checked without a model, and set the run up."""
        option = self._config.option
        if session.testsfailed and not option.continue_on_collection_errors:
            return  # pytest stops on these, and they would make good names look unknown
        try:
            manifest, model = self._select(items)
            run = self._plan(manifest, model)
        except UsageError:
            items.clear()
            raise
        self._config.pluginmanager.register(self.executor)
        if items and not self._dry and (manifest.keys or manifest.gates):
            nodeids = {node.nodeid for node in items if TEST in node.stash}
            recorder = self._record(session, run, nodeids)
            loop = SerialLoop(recorder.run, self.executor)
            self._config.pluginmanager.register(loop)

    def _select(self, items: list[pytest.Item]) -> tuple[Manifest, ModelInfo]:
        configuration, collector = self._configuration, self.collector
        if collector.problems:
            raise collector.problems[0]
        if hasattr(self._config, "workerinput"):
            raise UsageError("benchmarks do not run under xdist. Leave out -n.")
        check_plan_options(configuration)
        validator = Validator(configuration, collector)
        validator.check_settings()
        validator.check_selection()
        gates = validator.gates()

        selection = Selection(self._config, items)
        selection.refuse_bad_data()
        validator.check_project({node.path for node in selection.nodes})
        model = self._check_model(selection)
        selection.keep_not_right(configuration.get("rerun"))
        if not configuration.get("adaptive"):
            selection.keep_sample(configuration.get("limit"), self._seed)
        suites = selection.running(collector.suites.values())
        outlines = tuple(suite.loaded_outline() for suite in suites)
        baseline = configuration.get("baseline") if configuration.judges_gates else None
        manifest = Manifest(
            outlines=outlines,
            keys=tuple(selection.keys),
            data={each.name: collector.suites[each.name].fingerprints for each in outlines},
            gates=gates,
            require_complete=configuration.get("require_complete", False),
            seed=self._seed,
            limit=configuration.get("limit"),
            notes=(*selection.notes, *(note for suite in suites for note in suite.notes())),
            unavailable=tuple(selection.unavailable),
            baseline=baseline and str(baseline),
            inconclusive_passes=configuration.get("inconclusive") == "pass",
            risk=configuration.get("risk", 0.05),
        )
        return manifest, model

    def _check_model(self, selection: Selection) -> ModelInfo:
        nodes = selection.nodes
        if overrides_engine(nodes):
            if self._configuration.get("model"):
                selection.notes.append("the project's edueval_engine fixture chose the model")
            return ModelInfo("edueval_engine")
        if not nodes or (self._dry and not self._configuration.get("model")):
            return ModelInfo("no model")
        if self._engine is None:
            raise UsageError(NO_MODEL)
        selection.keep_replayable(self._engine)
        if self._dry:
            return ModelInfo(self._engine.spec)
        self._engine.check()
        return describe(self._engine)

    def _plan(self, manifest: Manifest, model: ModelInfo) -> Run:
        run = Run(self._configuration.get("name", model.spec), manifest, model)
        if self._dry:
            return run
        judged = {(o.name, t.name) for o in manifest.outlines for t in o.tasks if t.needs_judge}
        if any(key[:2] in judged for key in manifest.keys) and self._judge:
            self._judge.check()
            run.judge = describe(self._judge)
        run.check()
        if manifest.keys:
            run.plan = choose_plan(self._configuration, run)
        return run

    def _record(self, session: pytest.Session, run: Run, nodeids: set[str]) -> Recorder:
        configuration, plugins = self._configuration, self._config.pluginmanager
        manifest = run.manifest

        def folder() -> Path | None:
            out: Path | None = configuration.get("out")
            if not manifest.keys:  # an ordinary test run must not trip over a configured folder
                return out if configuration.source("out").typed else None
            return out or new_run_folder(configuration.file.base, run.name)

        recorder = Recorder(session, run, folder, configuration.get("html"))
        plugins.register(recorder)
        if reporter := plugins.get_plugin("terminalreporter"):
            plugins.register(Terminal(reporter, recorder, nodeids))
        return recorder

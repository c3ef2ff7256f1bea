"""The parts of the plugin, put together for one pytest session."""

from functools import cached_property
from pathlib import Path

import pytest

from pytest_edueval.core import background
from pytest_edueval.core.engine import Engine, ModelInfo, describe
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.plan import FullRun
from pytest_edueval.plugin.collection import TEST, Collector
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.execution import Executor
from pytest_edueval.plugin.models import NO_MODEL, configured_engine, overrides_engine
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
        self.executor = Executor(self._seed, dry=self._dry)

    @cached_property
    def _engine(self) -> Engine | None:
        engine = configured_engine(self._configuration)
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
        except UsageError:
            items.clear()
            raise
        self._config.pluginmanager.register(self.executor)
        if items and not self._dry and (manifest.keys or manifest.gates):
            nodeids = {node.nodeid for node in items if TEST in node.stash}
            recorder = self._record(session, manifest, model, nodeids)
            loop = SerialLoop(FullRun(manifest.keys), recorder.run.records, self.executor)
            self._config.pluginmanager.register(loop)

    def _select(self, items: list[pytest.Item]) -> tuple[Manifest, ModelInfo]:
        configuration, collector = self._configuration, self.collector
        if collector.problems:
            raise collector.problems[0]
        if hasattr(self._config, "workerinput"):
            raise UsageError("benchmarks do not run under xdist. Leave out -n.")
        validator = Validator(configuration, collector)
        validator.check_settings()
        validator.check_selection()
        gates = validator.gates()

        selection = Selection(self._config, items)
        selection.refuse_bad_data()
        validator.check_project({node.path for node in selection.nodes})
        model = self._check_model(selection)
        selection.keep_sample(configuration.get("limit"), self._seed)
        outlines = selection.outlines(collector.suites.values())
        manifest = Manifest(
            outlines=outlines,
            keys=tuple(selection.keys),
            data={each.name: collector.suites[each.name].fingerprints for each in outlines},
            gates=gates,
            require_complete=configuration.get("require_complete", False),
            seed=self._seed,
            limit=configuration.get("limit"),
            notes=tuple(selection.notes),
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

    def _record(
        self, session: pytest.Session, manifest: Manifest, model: ModelInfo, nodeids: set[str]
    ) -> Recorder:
        configuration, plugins = self._configuration, self._config.pluginmanager
        run = Run(configuration.get("name", model.spec), manifest, model)

        def folder() -> Path | None:
            out: Path | None = configuration.get("out")
            if not manifest.keys:  # an ordinary test run must not trip over a configured folder
                return out if configuration.source("out").typed else None
            return out or new_run_folder(configuration.file.base, run.name)

        recorder = Recorder(session, run, folder)
        plugins.register(recorder)
        if reporter := plugins.get_plugin("terminalreporter"):
            plugins.register(Terminal(reporter, recorder, nodeids))
        return recorder

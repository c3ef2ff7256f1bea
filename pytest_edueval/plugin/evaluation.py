"""The parts of the plugin, put together for one pytest session."""

from contextlib import ExitStack

import pytest

from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.garbage import CollectorPause
from pytest_edueval.plugin.answering import Answerer
from pytest_edueval.plugin.collection import TEST, Collector
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.distributed.worker import Worker
from pytest_edueval.plugin.execution import Executor
from pytest_edueval.plugin.models import NO_MODEL, Models, Seat
from pytest_edueval.plugin.preparation import Briefing, prepare
from pytest_edueval.plugin.recording import Recorder
from pytest_edueval.plugin.selection import Selection
from pytest_edueval.plugin.serial import SerialLoop
from pytest_edueval.plugin.terminal import attach_terminal


class Evaluation:
    """The state of a process that collects: a plain run, or an xdist worker."""

    def __init__(self, config: pytest.Config, configuration: Configuration) -> None:
        self._config = config
        self._configuration = configuration
        self._dry = bool(config.option.collectonly or config.getoption("setuponly", False))
        self.garbage = CollectorPause()
        self._worker = Worker.of(config)
        self.models = Models(config, configuration, self._worker.seat if self._worker else Seat())
        self.collector = Collector(configuration)
        self.executor = Executor(None)
        self.recorder: Recorder | None = None

    def engine_fixture(self) -> Engine:
        try:
            if self.models.engine is None and self._dry:
                return Engine()
            if self.models.engine is None:
                raise UsageError(NO_MODEL)
            return self.models.engine
        except UsageError as error:
            message = str(error)
        pytest.fail(message, pytrace=False)

    def prepare(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Check everything that can be checked without a model, and set the run up."""
        option = self._config.option
        if session.testsfailed and not option.continue_on_collection_errors:
            if self._worker:  # xdist alone would go on
                items.clear()
            return  # pytest stops on these, and they would make good names look unknown
        try:
            selection = Selection(self._config, items)
            briefing = prepare(
                selection, self._configuration, self.collector, self.models, dry=self._dry
            )
            whole = briefing.shard.whole if briefing.shard else briefing.manifest
            if not self._dry and (whole.keys or (items and whole.gates)):
                self._set_up(session, items, briefing)
        except UsageError as error:
            items.clear()
            if not self._worker:
                raise
            self._worker.refuse(error)
        self._config.pluginmanager.register(self.executor)

    def begin(self, loop: ExitStack) -> None:
        """`loop` closes when the last test has run."""
        self.garbage.resume()
        if self.recorder:
            loop.enter_context(self.recorder.recording())

    def _set_up(
        self, session: pytest.Session, items: list[pytest.Item], briefing: Briefing
    ) -> None:
        configuration, plugins = self._configuration, self._config.pluginmanager
        answerer = Answerer(configuration, self.models, briefing)
        self.executor = Executor(answerer)
        if self._worker:
            self._worker.join(session, items, briefing, self.executor, answerer, configuration)
            return
        self.recorder = Recorder(session, configuration, briefing)
        plugins.register(self.recorder)
        attach_terminal(self._config, self.recorder, {n.nodeid for n in items if TEST in n.stash})
        plugins.register(SerialLoop(self.recorder.run, self.executor))

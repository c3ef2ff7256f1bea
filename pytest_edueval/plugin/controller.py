"""The controller's half: schedule the items, record the run, and answer for crashes."""

import threading
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pytest
from xdist.dsession import Interrupted

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.processes import group_members, kill_and_wait
from pytest_edueval.core.records import Outcome
from pytest_edueval.plugin import compat
from pytest_edueval.plugin.execute import RESULT
from pytest_edueval.plugin.payloads import ResultCodec, WorkerRun
from pytest_edueval.plugin.recording import Recorder
from pytest_edueval.plugin.scheduler import LeaseScheduling
from pytest_edueval.plugin.state import OPTIONS
from pytest_edueval.plugin.wire import Command, Link
from pytest_edueval.results.lines import item_line
from pytest_edueval.running.item_results import ItemResult

_FIRST_LEASE = 8  # until a fixture's engine has told its concurrency
_CRASHES_PER_WORKER = 6
# A busy host may keep a sound worker from its sign of life for a few seconds.
_LEAST_SILENCE_SECONDS = 10


class Controller:
    """Drives a run under xdist. `Links` makes it from the first worker's collection.

    `Links` then hands xdist its `scheduler`, enters `running` until xdist's loop ends, and calls
    `admit` for every worker, the first and any replacement included.
    """

    def __init__(
        self,
        session: pytest.Session,
        links: Mapping[Any, Link],
        workers: int,
        ids: Sequence[str],
        first: WorkerRun,
    ) -> None:
        dist = session.config.getoption("dist")
        if dist == "each":
            raise UsageError("--dist each would score every item several times.")
        self._session = session
        self._options = session.config.stash[OPTIONS]
        self._links = links
        self._workers = workers
        self._ids = ids
        self._prepared = first.prepared
        self._positions = dict(zip(first.prepared.manifest.keys, first.positions, strict=True))
        self._keys = {position: key for key, position in self._positions.items()}
        self._codec = ResultCodec()
        self._working: set[Any] = set()
        self._crashes_since_result = 0
        self._interrupted = False
        nodeids = {key: ids[position] for key, position in self._positions.items()}
        here = first.prepared.with_baseline(self._options.active_baseline)  # by its path here
        self._recorder = Recorder(session, here, nodeids)
        self._ledger = self._recorder.ledger
        self.scheduler = LeaseScheduling(
            ids,
            _ordinary_units(ids, first.ordinary, dist),
            {position: key.task_name for position, key in self._keys.items()},
            links,
            workers,
            self._next_round,
            self._report_crashing_item,
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record the run, and end it with the status that a plain run would have."""
        self._session.config.pluginmanager.register(self)
        with self._recorder.recording(), self._watching():
            try:
                yield
            except Interrupted as stop:  # xdist raises it for every kind of stop
                if self._interrupted:
                    raise
                raise self._session.Failed(str(stop)) from None
            except BaseException:
                self._tell_all(Command("interrupt"))
                raise
            run = self._ledger.run
            left = [self._ids[at] for key, at in self._positions.items() if key not in run.given]
            if run.ended and left:
                compat.count_deselected(self._session.config, left)
                self._session.testscollected -= len(left)

    def admit(self, node: Any, ids: Sequence[str], run: WorkerRun) -> None:
        """Refuse a worker that is not running the same thing as the controller and the others."""
        differing = self._prepared.differences(run.prepared)
        if list(run.configured_gates) != sorted(self._options.active_gates):
            differing = "the configured gates"
        elif not differing and list(ids) != list(self._ids):
            differing = "the tests that it collected, or their order"
        if differing:
            raise UsageError(
                f"worker {node.gateway.id} differs in {differing}. Every host needs the same "
                "project, data and checkpoint."
            )
        self._working.add(node)
        self.scheduler.enrol(node, run.prepared.concurrency or _FIRST_LEASE)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        text = getattr(report, RESULT, None)
        if isinstance(text, str):
            result = self._codec.decode(text)
            setattr(report, RESULT, result)
            self._crashes_since_result = 0
            position = self._positions[result.key]
            self.scheduler.item_finished(vars(report)["node"], position, result.engine.concurrency)
        yield
        vars(report).pop(RESULT, None)
        # A failure stops the run once its own result, on the teardown report, is in.
        reason = self._session.shouldfail or self._session.shouldstop
        if reason and report.when == "teardown":
            self._stop(str(reason))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._working.discard(node)
        self._interrupted |= compat.was_interrupted(node)
        if not error:
            return
        self._kill(node)
        self._crashes_since_result += 1
        if self._crashes_since_result > _CRASHES_PER_WORKER * self._workers:
            self._stop("workers keep crashing, and no item finishes")

    @contextmanager
    def _watching(self) -> Iterator[None]:
        ended = threading.Event()
        name = "edueval-watch"
        threading.Thread(target=self._watch, args=[ended], name=name, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _watch(self, ended: threading.Event) -> None:
        """End any frozen worker. xdist then replaces it, and its items go to the others."""
        limit = max(self._options.timeout, _LEAST_SILENCE_SECONDS)
        # Ticks are counted, and not the clock, so a pause of this process blames no worker.
        while not ended.wait(1):
            for node in list(self._working):
                link = self._links[node]
                link.silent_seconds += 1
                if link.silent_seconds >= limit and not self._kill(node):
                    compat.abandon(node)

    def _kill(self, node: Any) -> bool:
        """Kill a worker and its subprocesses, if they are on this host."""
        link = self._links[node]
        group = link.process_group
        if not (link.local and group):
            return False
        kill_and_wait(group_members(group))
        link.process_group = None
        return True

    def _next_round(self) -> list[int]:
        keys = self._ledger.next_round()
        if not keys and self._ledger.nothing_to_resume:
            self._tell_all(Command("done"))
        return [self._positions[key] for key in keys]

    def _stop(self, reason: str) -> None:
        """Left to xdist, a shutdown would wait for everything that is leased."""
        if not self.scheduler.stopped:
            self._tell_all(Command("stop", reason=reason))
            self.scheduler.stopped = True

    def _tell_all(self, command: Command) -> None:
        for link in self._links.values():
            link.send(command)

    def _report_crashing_item(self, position: int, node: Any) -> None:
        nodeid, key = self._ids[position], self._keys[position]
        cause = f"this item crashed worker {node.gateway.id}, which was working on nothing else"
        location = (nodeid.partition("::")[0], None, nodeid.partition("::")[2])
        setup = pytest.TestReport(nodeid, location, {}, "failed", cause, "setup")
        teardown = pytest.TestReport(nodeid, location, {}, "passed", None, "teardown")
        setattr(teardown, RESULT, ItemResult(key, item_line(key, Outcome.ERROR, error=cause)))
        for report in (setup, teardown):
            self._session.config.hook.pytest_runtest_logreport(report=report)


def _ordinary_units(ids: Sequence[str], groups: Mapping[int, str], dist: str) -> list[list[int]]:
    """The ordinary tests, in the bundles that `--dist` asks for."""
    units = defaultdict(list)
    for position, group in groups.items():
        path = ids[position].partition("[")[0]
        bundles = {
            "loadfile": path.partition("::")[0],
            "loadscope": path.rpartition("::")[0],
            "loadgroup": group,
        }
        units[bundles.get(dist) or position].append(position)
    return list(units.values())

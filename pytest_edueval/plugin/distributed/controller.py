"""The controller's half: take over the scheduling, record the run, and answer for crashes."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import pytest
from pydantic import TypeAdapter
from xdist.dsession import Interrupted

from pytest_edueval.core.errors import UsageError
from pytest_edueval.core.records import Key, Outcome
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.distributed.links import Link
from pytest_edueval.plugin.distributed.processes import end_group
from pytest_edueval.plugin.distributed.scheduler import LeaseScheduling
from pytest_edueval.plugin.preparation import Briefing, baseline_of
from pytest_edueval.plugin.recording import Recorder
from pytest_edueval.plugin.terminal import attach_terminal
from pytest_edueval.results.lines import item_line
from pytest_edueval.results.shards import differences

_BRIEFING = TypeAdapter(Briefing)
_FIRST_LEASE = 8  # until a fixture's engine has told its concurrency
_CRASHES_PER_WORKER = 6


class Controller:
    def __init__(
        self,
        session: pytest.Session,
        configuration: Configuration,
        distributor: Any,
        links: Mapping[Any, Link],
        ids: Sequence[str],
        message: dict[str, Any],
    ) -> None:
        """`distributor` is xdist's session. `ids` and `message` come from the first worker."""
        config = session.config
        if config.getoption("dist") == "each":
            raise UsageError("--dist each would score every item several times.")
        self._session = session
        self._configuration = configuration
        self._distributor = distributor
        self._links = links
        self._ids = ids
        self._briefing = briefing = self._read(message)
        self._positions = dict(zip(briefing.manifest.keys, message["positions"], strict=True))
        self._keys = {position: key for key, position in self._positions.items()}
        self._workers = len(distributor.nodemanager.specs)
        self._idle_crashes = 0
        self._stopping = False
        self.recorder = Recorder(session, configuration, briefing)
        self._scheduler = LeaseScheduling(
            ids,
            _ordinary_units(ids, message["groups"], config.getoption("dist")),
            {position: key[:2] for position, key in self._keys.items()},
            links,
            self._workers,
            self._next_round,
            self._report_poison,
        )

    def begin(self, loop: ExitStack) -> None:
        # xdist chose its scheduler before any worker could say that there are benchmarks.
        for node in self._distributor.sched.nodes:
            self._scheduler.add_node(node)
        self._distributor.sched = self._scheduler
        config = self._session.config
        config.pluginmanager.register(self.recorder)
        config.pluginmanager.register(self)
        attach_terminal(config, self.recorder, {self._ids[position] for position in self._keys})
        loop.enter_context(self.recorder.recording())
        loop.enter_context(self._ending())

    def admit(self, node: Any, ids: Sequence[str], message: dict[str, Any]) -> None:
        """Refuse a worker that is not running the same thing as the controller and the others."""
        ours, theirs = self._briefing, self._read(message)
        differing = differences(ours.manifest, theirs.manifest)
        if message["configured_gates"] != sorted(self._configuration.gates()):
            differing = "the configured gates"
        elif not differing and list(ids) != list(self._ids):
            differing = "the tests that it collected, or their order"
        elif not ours.model.same_as(theirs.model):
            differing = "its model"
        elif ours.judge and theirs.judge and not ours.judge.same_as(theirs.judge):
            differing = "its judge"
        if differing:
            raise UsageError(
                f"worker {node.gateway.id} differs in {differing}. Every host needs the same "
                "project, data and checkpoint."
            )
        self._scheduler.enrol(node, message["concurrency"] or _FIRST_LEASE)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if isinstance(text := vars(report).get("edueval"), str):
            findings = vars(report)["edueval"] = json.loads(text)
            node, self._idle_crashes = vars(report)["node"], 0
            if "concurrency" in findings:
                self._scheduler.leases.holders[node].concurrency = findings["concurrency"]
            self._scheduler.item_finished(node, self._positions[Key(*findings["key"])])
            self._session.shouldfail = self._session.shouldfail or findings.get("fatal", False)
        yield
        # A failure stops the run once its own record, on the teardown report, is in.
        reason = self._session.shouldfail or self._distributor.shouldstop
        if reason and report.when == "teardown":
            self._stop(str(reason))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if not error:
            return
        if (link := self._links[node]).local and link.process_group:
            end_group(link.process_group)
            link.process_group = None
        self._idle_crashes += 1
        if self._idle_crashes > _CRASHES_PER_WORKER * self._workers:
            self._stop("workers keep crashing, and no item finishes")

    def _read(self, message: dict[str, Any]) -> Briefing:
        briefing = _BRIEFING.validate_python(message["briefing"])
        baseline = baseline_of(self._configuration)  # by its path on this host
        if shard := briefing.shard:
            whole = replace(shard.whole, baseline=baseline)
            return replace(briefing, shard=replace(shard, whole=whole))
        return replace(briefing, manifest=replace(briefing.manifest, baseline=baseline))

    def _next_round(self) -> list[int]:
        if self._stopping:
            return []
        keys = self.recorder.run.next_round()
        if not keys and self.recorder.flawless:
            self._tell_all("done")
        return [self._positions[key] for key in keys]

    def _stop(self, reason: str) -> None:
        """xdist's own shutdown waits for everything that is leased."""
        if not self._stopping:
            self._stopping = True
            self._distributor.shouldstop = self._distributor.shouldstop or reason
            self._tell_all("stop", reason)

    def _tell_all(self, command: str, argument: Any = None) -> None:
        for link in self._links.values():
            link.send(command, argument)

    @contextmanager
    def _ending(self) -> Iterator[None]:
        try:
            yield
        except Interrupted as stop:
            if "keyboard-interrupt" in str(stop):
                raise
            raise self._session.Failed(str(stop)) from None  # exit as a plain run would
        except BaseException:
            self._tell_all("interrupt")
            raise
        run = self.recorder.run
        not_given = (at for key, at in self._positions.items() if key not in run.given)
        left = [SimpleNamespace(nodeid=self._ids[at]) for at in not_given]
        reporter = self._session.config.pluginmanager.get_plugin("terminalreporter")
        if run.ended and left and reporter:  # the controller has no items to deselect
            reporter.stats.setdefault("deselected", []).extend(left)
            self._session.testscollected -= len(left)

    def _report_poison(self, position: int, node: Any) -> None:
        nodeid, key = self._ids[position], self._keys[position]
        cause = f"this item crashed worker {node.gateway.id}, which was working on nothing else"
        location = (nodeid.partition("::")[0], None, nodeid.partition("::")[2])
        findings = {"key": tuple(key), "line": item_line(key, Outcome.ERROR, error=cause)}
        hook = self._session.config.hook
        for report in (
            pytest.TestReport(nodeid, location, {}, "failed", cause, "setup"),
            pytest.TestReport(nodeid, location, {}, "passed", None, "teardown", edueval=findings),
        ):
            hook.pytest_runtest_logreport(report=report)


def _ordinary_units(ids: Sequence[str], groups: Mapping[str, str], dist: str) -> list[list[int]]:
    """The ordinary tests, in the bundles that `--dist` asks for."""
    units = defaultdict(list)
    for text, group in groups.items():
        path = ids[int(text)].partition("[")[0]
        bundles = {
            "loadfile": path.partition("::")[0],
            "loadscope": path.rpartition("::")[0],
            "loadgroup": group,
        }
        units[bundles.get(dist) or int(text)].append(int(text))
    return list(units.values())

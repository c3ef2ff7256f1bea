"""The controller's side channel to each worker, and the GPUs that each is given.

This loads in every xdist run, and leaves one without benchmarks exactly as xdist would run it.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin.state import usage_errors
from pytest_edueval.plugin.wire import KEY, Link, WorkerInput
from pytest_edueval.running.gpus import VISIBLE, gpu_groups
from pytest_edueval.running.options import Options

if TYPE_CHECKING:
    from pytest_edueval.plugin.controller import Controller


class _SwitchableScheduler:
    """xdist's own scheduler, until a worker says that there are benchmarks."""

    def __init__(self, current: Any) -> None:
        self.current = current

    def __getattr__(self, name: str) -> Any:
        return getattr(self.current, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # `-v` prints it
        return type(self.current)


class Links:
    """xdist's hooks in its controller. `pytest_sessionstart` registers it before any worker starts.

    It links to each worker, and makes a `Controller` when the first says that it has benchmarks.
    """

    def __init__(self, session: pytest.Session, options: Options) -> None:
        self._session = session
        self._options = options
        self._hosts: Counter[str] = Counter()
        self._links: dict[Any, Link] = {}
        self._latest: dict[int, Link] = {}  # by the identity of a spec, which replacements share
        self._without_benchmarks: list[Any] = []
        self._controller: Controller | None = None
        self._scheduler = _SwitchableScheduler(None)
        self._until_loop_ends = ExitStack()

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        # It must be in the environment before a conftest.py can import torch.
        self._hosts.update(map(_host, specs))
        unplaced = defaultdict(list)
        for spec in specs:
            if VISIBLE not in spec.env:
                unplaced[_host(spec)].append(spec)
        with usage_errors():
            for host, own in unplaced.items():
                options = self._options
                groups = gpu_groups(options.gpus, options.gpus_per_worker, local=not host)
                if groups and len(own) > len(groups):
                    raise UsageError(
                        f"{len(own)} workers need {len(own)} GPUs or groups of them, and there are "
                        f"{len(groups)}. Use -n auto, or repeat a GPU to share it: 0,0."
                    )
                for spec, group in zip(own, groups, strict=False):
                    spec.env[VISIBLE] = ",".join(group)

    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        crashed = self._latest.get(id(spec))
        link = Link(node.gateway.newchannel(), local=not _host(spec))
        self._links[node] = self._latest[id(spec)] = link
        gpus = spec.env.get(VISIBLE)
        node.workerinput[KEY] = WorkerInput(
            channel=link.channel,
            gpus=len(gpus.split(",")) if gpus else 0,
            shares_gpus=gpus is None and self._hosts[_host(spec)] > 1,
            own_process=bool(spec.popen or spec.ssh),
            local=link.local,
            orphans=crashed.process_group if crashed else None,
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_xdist_make_scheduler(self) -> Generator[None, Any, Any]:
        self._scheduler.current = yield
        return self._scheduler

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, Any, Any]:
        with self._until_loop_ends:
            return (yield)

    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        with usage_errors():
            try:
                self._admit(node, ids)
            except UsageError:
                for each in self._links:
                    each.shutdown()
                raise

    def _admit(self, node: Any, ids: Sequence[str]) -> None:
        signal = self._links[node].first_signal
        if signal is None:
            self._without_benchmarks.append(node)
        elif signal.kind == "refused":
            raise UsageError(json.loads(signal.content))
        if self._without_benchmarks and (signal or self._controller):
            name = self._without_benchmarks[0].gateway.id
            raise UsageError(f"worker {name} lacks the others' benchmarks.")
        if signal is None:
            return
        from pytest_edueval.plugin.controller import Controller
        from pytest_edueval.plugin.payloads import WorkerRun

        run = WorkerRun.from_json(signal.content)
        self._links[node].process_group = run.process_group
        if self._controller is None:
            self._controller = Controller(self._session, self._links, self._hosts.total(), ids, run)
            for each in self._scheduler.nodes:
                self._controller.scheduler.add_node(each)
            self._scheduler.current = self._controller.scheduler
            self._until_loop_ends.enter_context(self._controller.running())
        self._controller.admit(node, ids, run)


def _host(spec: Any) -> str:
    """Empty for this one."""
    return str(spec.via or spec.ssh or (spec.socket or "").rpartition(":")[0])

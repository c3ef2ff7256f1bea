"""The controller's side channel to each worker, and the GPUs that each is given.

This loads in every xdist run, and leaves one without benchmarks exactly as xdist would run it.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin.configuration import Configuration
from pytest_edueval.plugin.entry import usage_errors
from pytest_edueval.plugin.gpus import VISIBLE, gpu_groups

if TYPE_CHECKING:
    from pytest_edueval.plugin.distributed.controller import Controller

KEY = "edueval"


@dataclass
class Link:
    channel: Any
    local: bool
    received: list[str] = field(default_factory=list)
    process_group: int | None = None

    def send(self, command: str, argument: Any = None) -> None:
        with suppress(OSError):  # its worker is down, as xdist is about to say
            self.channel.send((command, argument))


class Links:
    def __init__(self, session: pytest.Session, configuration: Configuration) -> None:
        self._session = session
        self._configuration = configuration
        self._hosts: Counter[str] = Counter()
        self._links: dict[Any, Link] = {}
        self._latest: dict[int, Link] = {}  # by the identity of a spec, which replacements share
        self._plain: Any = None
        """A worker that found nothing to evaluate."""
        self._controller: Controller | None = None
        self._loop = ExitStack()

    def begin(self, loop: ExitStack) -> None:
        self._loop = loop

    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        # It must be in the environment before a conftest.py can import torch.
        self._hosts.update(map(_host, specs))
        unplaced = defaultdict(list)
        for spec in specs:
            if VISIBLE not in spec.env:
                unplaced[_host(spec)].append(spec)
        with usage_errors():
            for host, own in unplaced.items():
                groups = gpu_groups(self._configuration, local=not host)
                if groups and len(own) > len(groups):
                    raise UsageError(
                        f"{len(own)} workers need {len(own)} GPUs or groups of them, and there are "
                        f"{len(groups)}. Use -n auto, or repeat a GPU to share it: 0,0."
                    )
                for spec, group in zip(own, groups, strict=False):
                    spec.env[VISIBLE] = ",".join(group)

    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        link = self._links[node] = Link(node.gateway.newchannel(), local=not _host(spec))
        link.channel.setcallback(link.received.append)
        crashed, self._latest[id(spec)] = self._latest.get(id(spec)), link
        gpus = spec.env.get(VISIBLE)
        node.workerinput[KEY] = {
            "channel": link.channel,
            "gpus": len(gpus.split(",")) if gpus else 0,
            "crowded": gpus is None and self._hosts[_host(spec)] > 1,
            "own_process": bool(spec.popen or spec.ssh),
            "local": link.local,
            "orphans": crashed and crashed.process_group,
        }

    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        link, distributor = self._links[node], self._distributor
        message = json.loads(link.received.pop()) if link.received else None
        self._plain = self._plain if message else node
        with usage_errors():
            try:
                self._admit(node, ids, message)
            except UsageError:
                distributor.triggershutdown()
                raise

    @property
    def _distributor(self) -> Any:
        return self._session.config.pluginmanager.get_plugin("dsession")

    def _admit(self, node: Any, ids: Sequence[str], message: dict[str, Any] | None) -> None:
        if message and "refusal" in message:
            raise UsageError(message["refusal"])
        if self._plain and (message or self._controller):
            raise UsageError(f"worker {self._plain.gateway.id} lacks the others' benchmarks.")
        if not message:
            return
        from pytest_edueval.plugin.distributed.controller import Controller

        self._links[node].process_group = message["process_group"]
        if self._controller is None:
            self._controller = Controller(
                self._session, self._configuration, self._distributor, self._links, ids, message
            )
            self._controller.begin(self._loop)
        self._controller.admit(node, ids, message)


def _host(spec: Any) -> str:
    """Empty for this one."""
    return str(spec.via or spec.ssh or (spec.socket or "").rpartition(":")[0])

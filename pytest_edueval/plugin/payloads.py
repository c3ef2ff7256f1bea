"""The larger values that workers send, as JSON."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from pytest_edueval.core.hashing import plain
from pytest_edueval.core.records import Key
from pytest_edueval.running.item_results import Doubt, EngineUpdate, ItemResult
from pytest_edueval.running.preparation import PreparedRun


@dataclass(frozen=True)
class WorkerRun:
    """What a worker has collected and prepared. Tests are known by their position."""

    prepared: PreparedRun
    positions: tuple[int, ...]
    """Those of the manifest's keys, in order."""
    ordinary: dict[int, str]
    """The other tests, each with its `xdist_group`."""
    configured_gates: tuple[str, ...]
    process_group: int | None

    def to_json(self) -> str:
        """What `from_json` reads."""
        return json.dumps(plain(self))

    @classmethod
    def from_json(cls, text: str) -> "WorkerRun":
        """What `to_json` wrote."""
        return TypeAdapter(cls).validate_python(json.loads(text))


class ResultCodec:
    """Carries an `ItemResult` on a report, whose attributes execnet must be able to send."""

    def __init__(self) -> None:
        self._update = TypeAdapter(EngineUpdate)

    def encode(self, result: ItemResult) -> str:
        """The text that `decode` reads."""
        update = plain(result.engine)
        return json.dumps([result.key, result.line, result.doubts, update, result.skip_reason])

    def decode(self, text: str) -> ItemResult:
        """The result that `encode` was given."""
        key, line, doubts, update, skip_reason = json.loads(text)
        engine = self._update.validate_python(update)
        return ItemResult(Key(*key), line, tuple(map(Doubt, doubts)), engine, skip_reason)

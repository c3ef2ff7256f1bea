"""Finding the bank for each benchmark of a run, and the items that it is good for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_edueval.adaptive.bank import Bank
from pytest_edueval.adaptive.bank_file import read_bank
from pytest_edueval.core.errors import UsageError, some
from pytest_edueval.core.outline import Outline
from pytest_edueval.core.records import Key
from pytest_edueval.results.run import Run

SHIPPED = Path(__file__).parent / "banks"
_SUFFIX = ".json.gz"


@dataclass(frozen=True)
class Match:
    bank: Bank | None = None
    places: Mapping[str, int] = field(default_factory=dict)
    """The selected items that the bank knows: each id's place in it."""
    notes: tuple[str, ...] = ()


def shipped_banks() -> dict[str, Path]:
    return {p.name.removesuffix(_SUFFIX): p for p in sorted(SHIPPED.glob(f"*{_SUFFIX}"))}


def match_banks(run: Run, path: Path | None) -> dict[str, Match]:
    """By benchmark. The bank at `path` serves one of them, and the others keep a shipped one."""
    keys: dict[str, list[Key]] = {}
    for key in run.candidates:
        keys.setdefault(key.benchmark, []).append(key)
    own = read_bank(path) if path else None
    served = _served_by(own, path, keys) if own and path and keys else None
    matches = {}
    for outline in (outline for outline in run.manifest.outlines if outline.name in keys):
        name, shipped = outline.name, outline.name != served
        bank = _shipped_for(name) if shipped else own
        prints = run.manifest.data[name]
        matches[name] = _match(bank, outline, keys[name], prints, shipped) if bank else Match()
    return matches


def _served_by(bank: Bank, path: Path, keys: Mapping[str, Sequence[Key]]) -> str:
    names = [bank.origin.benchmark] if bank.origin.benchmark in keys else list(keys)
    shared = {str(n): len({key.id for key in keys[str(n)]} & bank.places.keys()) for n in names}
    best = max(shared, key=shared.__getitem__)
    if not shared[best]:
        raise UsageError(
            f"the bank {path} holds none of the selected items. Its ids look like "
            f"{bank.ids[0]!r}, and those of {best} like {keys[best][0].id!r}."
        )
    return best


def _shipped_for(benchmark: str) -> Bank | None:
    """A variant, such as `mmlu-0shot`, is offered its original's bank."""
    found = (p for name, p in shipped_banks().items() if f"{benchmark}-".startswith(f"{name}-"))
    return next(map(read_bank, found), None)


def _match(
    bank: Bank, outline: Outline, keys: Sequence[Key], prints: Mapping[str, str], shipped: bool
) -> Match:
    """An id means the bank's item only if its task's data is the data that the bank was made on."""
    name, origin = outline.name, bank.origin
    graded = {task.name for task in outline.tasks if task.graded}
    known = [key for key in keys if key.id in bank.places and key.task not in graded]
    trusted = {fingerprint for each in origin.data.values() for fingerprint in each}
    changed = {
        task
        for task in {key.task for key in known}
        if (shipped or task in origin.data) and prints.get(task) not in trusted
    }
    places = {key.id: bank.places[key.id] for key in known if key.task not in changed}
    notes = []
    if changed:
        scopes = some(sorted(map(outline.task_scope, changed)))
        notes.append(f"the bank was made on other data for {scopes}, and is not used there")
    if origin.benchmark not in (None, name) and not shipped:
        notes.append(f"{name}: the bank was made for {origin.benchmark}")
    differences = [
        f"{key}={' or '.join(map(str, values))} there, {outline.settings[key]} here"
        for key, values in origin.protocol.items()
        if key != "samples" and key in outline.settings and outline.settings[key] not in values
    ]
    if differences and (places or not shipped):
        notes.append(
            f"{name}: the bank was calibrated under another protocol ({'; '.join(differences)}), "
            "so the estimate may be off by more than its interval says"
        )
    return Match(bank if places else None, places, tuple(notes))

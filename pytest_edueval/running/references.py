"""Giving the benchmark `text` its baseline's distributions, before any model loads."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_edueval.benchmarks._text import AGREEMENT, KL, Reference, Text
from pytest_edueval.core.capabilities import cannot
from pytest_edueval.core.engine import Engine
from pytest_edueval.core.errors import DataError, UsageError
from pytest_edueval.results.gates import Gate
from pytest_edueval.results.lines import item_digest
from pytest_edueval.results.loading import SavedRun, load_run
from pytest_edueval.running.suites import ItemTest

_RECORD = "Record a baseline on hf or vllm, with --edueval-no-gates."


def give_references(
    tests: Iterable[ItemTest], baseline: str | None, gates: Sequence[Gate], engine: Engine | None
) -> None:
    """Raises `UsageError` if a gate needs a comparison of tokens that cannot be made.

    `engine` is None if a fixture will make it. Its tokenizer is then checked with its answers.
    """
    by_benchmark: dict[Text, list[ItemTest]] = {}
    for test in tests:
        if isinstance(test.case.benchmark, Text) and not test.problem:
            by_benchmark.setdefault(test.case.benchmark, []).append(test)
    # The ledger explains a baseline that is missing.
    if not (by_benchmark and baseline and Path(baseline).exists()):
        return
    saved = load_run(Path(baseline))
    for benchmark, own in by_benchmark.items():
        gated = {g.metric for g in gates if g.scope == benchmark.name and g.needs_baseline}
        references = _references(saved, benchmark.name, own)
        if gated & {KL.name, AGREEMENT.name}:
            _check_served(saved, benchmark.name, engine)
        vocabulary = engine.vocabulary() if engine and references else None
        if vocabulary is None or all(each.vocabulary == vocabulary for each in references.values()):
            benchmark.compare_with(references)
        elif engine and gated != {"bits_per_byte"}:
            raise UsageError(different_tokenizers(saved.name, engine.spec))


def different_tokenizers(baseline: str, candidate: str) -> str:
    """Why two models cannot be compared token by token."""
    return (
        f"{candidate} and the baseline, {baseline}, have different tokenizers, so their tokens "
        "cannot be compared. Only a gate on bits_per_byte compares such models."
    )


def _references(saved: SavedRun, name: str, tests: Iterable[ItemTest]) -> dict[str, Reference]:
    """By item id. They are found by the document's digest, so rows may have moved."""
    lines = (line for key, line in saved.lines.items() if key.benchmark == name)
    held = {line.get("digest"): line["distributions"] for line in lines if "distributions" in line}
    references = {}
    for item in (test.case.item for test in tests):
        try:
            if item_digest(item) in held:
                references[item.id] = Reference.parse(held[item_digest(item)])
        except DataError as error:
            raise DataError(f"{saved.path}, the distributions of {item.id}: {error}") from None
    return references


def _check_served(saved: SavedRun, name: str, engine: Engine | None) -> None:
    if engine and not engine.supports("token_distributions"):
        raise UsageError(f"a gate on {name} needs KL, and {cannot(engine, 'token_distributions')}")
    lines = [line for key, line in saved.lines.items() if key.benchmark == name]
    if lines and not any("distributions" in line for line in lines):
        raise UsageError(
            f"{saved.path} cannot be the baseline: it kept no distributions of {name}, as a run "
            f"does not if it has a baseline itself, or if its engine cannot give them. {_RECORD}"
        )

"""What `edueval drift` prints of two runs of the benchmark `text`."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from pytest_edueval.report.grid import Cell, Grid, screen_width, terminal_table
from pytest_edueval.report.text import counted, interval_text, printable, value_text
from pytest_edueval.results.lines import Line
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.paired import compare_runs
from pytest_edueval.results.run import Results
from pytest_edueval.results.scores import Estimate

_SCOPE = "text"
_FIRST_POSITIONS = (0, 8, 32, 128, 512, 2048, 8192)
_MOST_MOVED = 8
_CONTEXT_CHARACTERS = 32
# From the scoreboard in the README of llama.cpp's perplexity tool.
_PUBLISHED = (
    "For comparison, llama.cpp publishes these KLs for Llama 3 8B on WikiText-2:\n"
    "0.0014 at 8 bits (q8_0), 0.031 at 4 bits (q4_K_M), and 0.45 at 2 bits (q2_K).\n"
    "Smaller models drift further. A change that should be harmless stays below 0.01."
)


def drift_lines(base: SavedRun, candidate: SavedRun, results: Results) -> Iterator[str]:
    """The summary, KL by position, the tokens that moved most, and the candidate's gates."""
    lines = [candidate.lines[key] for key in sorted(candidate.lines)]
    compared = [line for line in lines if "token_kl" in line.get("details", {})]
    tokens = sum(len(line["details"]["token_kl"]) for line in compared)
    yield printable(f"base:      {base.name}")
    yield printable(f"candidate: {candidate.name}")
    yield f"text:      {counted(tokens, 'token')} in {counted(len(compared), 'document')}"
    for grid in (_summary(base, candidate), _by_position(compared), _most_moved(compared)):
        yield ""
        yield from map(str.rstrip, terminal_table(grid, screen_width()).plain.splitlines())
    yield from ("", *_PUBLISHED.splitlines(), "")
    for gate in results.gates:
        yield printable(f"gate {gate.verdict}: {gate.gate} ({gate.reason})")
    for note in results.notes:
        yield printable(note if note.startswith("warning: ") else f"note: {note}")


def _summary(base: SavedRun, candidate: SavedRun) -> Grid:
    scope, scores = candidate.scopes[_SCOPE], candidate.scores[_SCOPE].metrics
    rows = []
    for label, name in (("KL, nats a token", "kl"), ("top-1 agreement", "top1_agreement")):
        if name in scores:
            metric, found = scope.metrics[name], scores[name]
            value = ("at least " if found.lower_bound else "") + value_text(found.value, metric)
            rows.append([label, value, interval_text(found, metric), ""])
    change = compare_runs(base, candidate).ratio(_SCOPE, "perplexity")
    if change:
        ends = interval_text(Estimate(change.value, change.low, change.high, 0), None)
        before, after = (run.scores[_SCOPE]["perplexity"].value for run in (base, candidate))
        moved = f"{value_text(before, None)} to {value_text(after, None)}"
        rows.append(["perplexity ratio", value_text(change.value, None), ends, f"from {moved}"])
    return _grid(["measure", "value", "95% interval", ""], rows, left={0, 3})


def _by_position(lines: Iterable[Line]) -> Grid:
    """Rounding costs most where there is little context, and a fault of position far from there."""
    bands: dict[int, list[float]] = defaultdict(list)
    last = 0
    for details in (line["details"] for line in lines):
        for index, kl in enumerate(details["token_kl"]):
            position = index % details["window"] if details["window"] else index
            bands[bisect_right(_FIRST_POSITIONS, position) - 1].append(kl)
            last = max(last, position)
    ends = [*(min(first - 1, last) for first in _FIRST_POSITIONS[1:]), last]
    rows = (
        [f"{_FIRST_POSITIONS[band]} to {ends[band]}", f"{len(own):,}", f"{fmean(own):.3g}"]
        for band, own in sorted(bands.items())
    )
    return _grid(["position", "tokens", "KL"], rows, left={0})


def _most_moved(lines: Iterable[Line]) -> Grid:
    found = [(line, token) for line in lines for token in line["details"]["moved"]]
    found.sort(key=lambda pair: -pair[1]["kl"])
    header = ["document", "text before", "token", "KL", "base", "candidate"]
    return _grid(header, (_moved_row(*pair) for pair in found[:_MOST_MOVED]), left={0, 1, 2})


def _moved_row(line: Line, token: dict[str, Any]) -> list[str]:
    pieces, position = line["details"]["pieces"], token["position"]
    context = "".join(pieces[max(0, position - _CONTEXT_CHARACTERS) : position])
    quoted = (context[-_CONTEXT_CHARACTERS:], pieces[position])
    return [
        line["id"],
        *(json.dumps(each, ensure_ascii=False) for each in quoted),
        f"{token['kl']:.3g}",
        *(f"{token[side]:.1%}" for side in ("before", "after")),
    ]


def _grid(header: Sequence[str], rows: Iterable[Sequence[str]], left: set[int]) -> Grid:
    return Grid(header, [[Cell(text) for text in row] for row in rows], frozenset(left))

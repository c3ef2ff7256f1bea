"""The report page: one HTML file that holds its own data, style and script."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from pytest_edueval.core.metrics import ACCURACY, MACRO_ACCURACY
from pytest_edueval.core.records import Outcome
from pytest_edueval.report.changes import NOISE
from pytest_edueval.report.charts import draw
from pytest_edueval.report.comparison import drift_blocks
from pytest_edueval.report.overview import About, gate_subject
from pytest_edueval.report.page_figures import radars_of, traces_of, trends_of
from pytest_edueval.report.page_items import browser_data
from pytest_edueval.report.page_scores import panels_of, tiles_of
from pytest_edueval.report.rendering import TEMPLATES, render, write_report
from pytest_edueval.report.scopes import in_tree_order, task_title
from pytest_edueval.report.text import answer_text, duration_text, printable
from pytest_edueval.report.view import View
from pytest_edueval.results.drift import FLIPS
from pytest_edueval.results.gates import GateResult
from pytest_edueval.results.loading import SavedRun

_SCRIPTS = ("items.js", "drawing.js", "browser.js")


def write_page(runs: Sequence[SavedRun], path: Path, baseline: SavedRun | None = None) -> None:
    """The last run is shown in full, beside `baseline`. All the runs are ranked and charted."""
    write_view(View(runs[-1], baseline, runs=runs), path)


def write_view(view: View, path: Path) -> None:
    """Write the page of a view."""
    run, changes = view.run, view.changes
    comparison = changes.comparison if changes else None
    # The page's own run comes first, and so has the first colour.
    shapes = {view.label(each): each for each in (run, view.baseline, *view.runs[::-1]) if each}
    scopes = {name: scope for each in shapes.values() for name, scope in each.scopes.items()}
    scored = {name for each in shapes.values() for name in each.scores}
    script = "".join((TEMPLATES / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    page = render(
        "page.html",
        title=view.series_headline if view.ranks_first else f"{run.name}: {view.overview.headline}",
        view=view,
        noise=NOISE,
        gate_link=lambda gate: _gate_link(gate, run),
        items_link=_items_link,
        run_links={label: _items_link(run=label) for label in view.labelled},
        tiles=list(tiles_of(run, comparison)),
        panels=list(panels_of(run, comparison)),
        drift=list(drift_blocks(changes)) if changes else [],
        radars=list(radars_of(shapes)),
        traces=[draw(chart) for chart in traces_of(run)],
        trends=[draw(chart) for chart in trends_of(view.leaderboard)] if view.is_series else [],
        outcomes=[outcome.value for outcome in Outcome],
        filters=[
            (scope.name, task_title(scope, scope.name))
            for scope in in_tree_order(scored, scopes)
            if not (scope.alias or scope.facet)
        ],
        facts=[(name, text) for name, text in _facts(run, view.overview.about) if text],
        data=browser_data(view),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_report(path, page)


def _items_link(**filters: str) -> str:
    """The address of a view of the item browser."""
    return "#items&" + urlencode({name: printable(value) for name, value in filters.items()})


def _gate_link(gate: GateResult, run: SavedRun) -> str:
    """The address of a gate's items, the worst first. Empty if none of them ran."""
    scope, metric = gate_subject(gate)
    if scope not in run.scores:
        return ""
    if metric == FLIPS.name and metric not in run.scopes[scope].metrics:
        return _items_link(task=scope, flipped="flipped")
    return _items_link(task=scope, order=ACCURACY.name if metric == MACRO_ACCURACY.name else metric)


def _facts(run: SavedRun, about: About) -> Iterator[tuple[str, str]]:
    for role, model in (("model", about.model), ("judge", about.judge)):
        if model:
            yield role, model.spec
            yield f"{role} settings", _listed({**model.settings, "fingerprint": model.fingerprint})
    for outline in run.outlines:
        yield outline.name, _listed({"version": outline.version, **outline.settings})
    yield "step", answer_text(about.step)
    yield "seed", answer_text(about.seed)
    yield "time", "" if about.seconds is None else duration_text(about.seconds)
    yield "tokens", _listed({kind: f"{count:,}" for kind, count in about.tokens.items() if count})
    yield "versions", _listed(about.versions)


def _listed(values: Mapping[str, Any]) -> str:
    given = {key: value for key, value in values.items() if value not in (None, [], {})}
    return " · ".join(f"{key} {answer_text(value)}" for key, value in given.items())

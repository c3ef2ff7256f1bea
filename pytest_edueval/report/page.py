"""The report page: one HTML file that holds its own data, style and script."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_edueval.core.records import Outcome
from pytest_edueval.report.charts import draw
from pytest_edueval.report.overview import About, labels_of, overview_of
from pytest_edueval.report.page_figures import radars_of, traces_of, trends_of
from pytest_edueval.report.page_items import items_json
from pytest_edueval.report.page_scores import panels_of, tiles_of
from pytest_edueval.report.rendering import TEMPLATES, render, write_report
from pytest_edueval.report.scopes import in_tree_order
from pytest_edueval.report.table import ESTIMATED
from pytest_edueval.report.text import answer_text, duration_text
from pytest_edueval.results.loading import SavedRun
from pytest_edueval.results.paired import compare_runs


def write_page(runs: Sequence[SavedRun], path: Path, baseline: SavedRun | None = None) -> None:
    """The last run is shown in full, beside `baseline`. The others add to the charts."""
    run, overview = runs[-1], overview_of(runs[-1])
    comparison = compare_runs(baseline, run) if baseline else None
    # The page's own run comes first, and so has the first colour.
    everyone = list({r.path.resolve(): r for r in (run, baseline, *runs[::-1]) if r}.values())
    label = dict(zip((r.path.resolve() for r in everyone), labels_of(everyone), strict=True))
    labels = [label[each.path.resolve()] for each in runs]
    outcomes = Counter(record.outcome for record in run.records.values())
    estimated = any(e.estimated for own in run.scores.values() for e in own.metrics.values())
    script = (TEMPLATES / "browser.js").read_text(encoding="utf-8")
    page = render(
        "page.html",
        title=f"{run.name}: {overview.headline}",
        name=run.name,
        baseline=baseline and label[baseline.path.resolve()],
        overview=overview,
        comparison=comparison,
        notes=[
            *overview.about.problems,
            *overview.about.notes,
            *(comparison.setup if comparison else ()),
        ],
        history=list(zip(labels, map(overview_of, runs), strict=True)),
        tiles=list(tiles_of(run, comparison)),
        panels=list(panels_of(run, comparison)),
        estimated=ESTIMATED if estimated else "",
        radars=list(radars_of(dict(zip(label.values(), everyone, strict=True)))),
        drawings=[draw(chart) for chart in (*traces_of(run), *trends_of(runs, labels))],
        outcomes=[(each.value, outcomes[each]) for each in Outcome if outcomes[each]],
        filters=[s for s in in_tree_order(run.scores, run.scopes) if not (s.alias or s.facet)],
        facts=[(name, text) for name, text in _facts(run, overview.about) if text],
        items=items_json(run, baseline, comparison),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_report(path, page)


def _facts(run: SavedRun, about: About) -> Iterator[tuple[str, str]]:
    for role, model in (("model", about.model), ("judge", about.judge)):
        if model:
            yield role, model.spec
            yield f"{role} settings", _listed({**model.settings, "fingerprint": model.fingerprint})
    for outline in run.outlines:
        yield outline.name, _listed({"version": outline.version, **outline.settings})
    yield "seed", answer_text(about.seed)
    yield "time", "" if about.seconds is None else duration_text(about.seconds)
    yield "tokens", _listed({kind: f"{count:,}" for kind, count in about.tokens.items() if count})
    yield "versions", _listed(about.versions)


def _listed(values: Mapping[str, Any]) -> str:
    given = {key: value for key, value in values.items() if value not in (None, [])}
    return " · ".join(f"{key} {answer_text(value)}" for key, value in given.items())

"""Everything that a report says, computed once for the terminal, Markdown and the page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from pytest_edueval.report.changes import Changes, change_sentence, changes_between
from pytest_edueval.report.comparison import findings
from pytest_edueval.report.document import Block, Heading, Remarks
from pytest_edueval.report.history import gate_history, run_history
from pytest_edueval.report.leaderboard.tables import Leaderboard, leaderboard_of
from pytest_edueval.report.overview import Overview, State, labels_of, overview_of
from pytest_edueval.report.series import judged_the_gates, latest_run, usual_baseline
from pytest_edueval.report.table import score_remarks
from pytest_edueval.report.text import counted
from pytest_edueval.results.loading import SavedRun


@dataclass(frozen=True)
class View:
    """One run in full, beside a baseline and among other runs.

    A command makes it, and hands it to whatever draws it. Each part is computed on first use.
    """

    run: SavedRun
    baseline: SavedRun | None = None
    _: KW_ONLY
    runs: Sequence[SavedRun] = ()
    """Those to rank, in the order of training."""
    published: Path | None = None
    """A file of published scores to rank with them."""
    unscored: tuple[str, ...] = ()
    """A sentence for each checkpoint of a sweep that could not be scored."""

    @cached_property
    def overview(self) -> Overview:
        """How the run ended."""
        return overview_of(self.run)

    @cached_property
    def changes(self) -> Changes | None:
        """What changed from the baseline, if there is one."""
        return changes_between(self.baseline, self.run) if self.baseline else None

    @cached_property
    def leaderboard(self) -> Leaderboard:
        """The ranking of `runs`."""
        return leaderboard_of(self.runs, self.published)

    @cached_property
    def labelled(self) -> dict[str, SavedRun]:
        """Every run, and a baseline that is not among them, each under a label of its own."""
        every = list(self.runs or [self.run])
        if self.baseline and not any(run is self.baseline for run in every):
            every.insert(0, self.baseline)
        return dict(zip(labels_of(every), every, strict=True))

    def label(self, run: SavedRun) -> str:
        """What the report calls one of its runs."""
        return next(label for label, each in self.labelled.items() if each is run)

    @property
    def is_series(self) -> bool:
        """Whether there is anything to rank."""
        return len(self.runs) > 1 or bool(self.published or self.unscored)

    @property
    def ranks_first(self) -> bool:
        """Whether it is about all the runs, rather than about one run beside another."""
        return len(self.runs) > 2 or bool(self.published or self.unscored)

    @cached_property
    def series_state(self) -> State:
        """The worst that any run ended in."""
        states = {overview_of(run).state for run in self.runs}
        if self.unscored or "failed" in states:
            return "failed"
        if "inconclusive" in states:
            return "inconclusive"
        return "passed" if states == {"passed"} else "ungated"

    @property
    def series_headline(self) -> str:
        """How many runs there are, and how they ended."""
        states = Counter[str](overview_of(run).state for run in self.runs)
        states["not scored"] = len(self.unscored)
        counts = (f"{count:,} {state}" for state, count in states.items() if count)
        total = counted(states.total(), "run")
        if states["ungated"] == states.total():
            return f"{total}, and no gate was judged"
        return f"{total}: {', '.join(counts)}"

    @property
    def baseline_warning(self) -> str:
        """Says so if the changes are not from the baseline that judged the gates."""
        recorded = self.overview.about.baseline
        if recorded is None or not self.overview.gates:
            return ""
        if self.baseline and judged_the_gates(self.baseline, self.run):
            return ""
        judged = f"the gates were judged against {recorded.name} (then at {recorded.path})"
        remedy = "Name it with --baseline"
        if self.baseline is None:
            return f"{judged}, which is no longer there. {remedy}"
        shown = self.label(self.baseline)
        return f"{judged}, but the changes shown are from another run, {shown}. {remedy}"

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before the verdicts make sense."""
        return list(filter(None, [*self.overview.about.problems, self.baseline_warning]))

    @property
    def notes(self) -> list[str]:
        """Every other caveat on the run and on its changes."""
        run, about = self.run, self.overview.about
        return [
            *about.notes,
            *score_remarks(run.scopes, run.scores, about.judge, about.skip_reasons),
            *([f"this run {run.bias}"] if run.bias and not self.changes else ()),
            *(self.changes.caveats if self.changes else ()),
        ]

    def caveats_on(self, run: SavedRun) -> Iterator[str]:
        """What limits any comparison with one of the runs."""
        if run.shortfall:
            yield f"{self.label(run)} {run.shortfall}"
        for standings in self.leaderboard.tables if self.is_series else ():
            for row in standings.rows:
                if row.entrant and any(each is run for each in row.entrant.runs):
                    yield from row.unlike

    def pair_findings(self) -> Iterator[tuple[SavedRun, SavedRun, list[str]]]:
        """Sentences on the change from one run to another, for each pair that has one.

        A pair may come several times, with a different benchmark each time.
        """
        if self.changes:
            yield self.changes.a, self.run, list(findings(self.changes.comparison, flips=False))
        for standings in self.leaderboard.tables if self.is_series else ():
            main = standings.board.main
            runs = {
                row.name: [run for run in row.entrant.runs if main.scope in run.scores]
                for row in standings.rows
                if row.entrant
            }
            for row in standings.rows:
                for name, found in row.paired.items():
                    for a, b in product(runs[name], runs[row.name]):
                        if not (a is self.baseline and b is self.run):
                            yield a, b, [change_sentence(main.scope, main.metric, found)]

    def series_blocks(self, width: int | None = None) -> Iterator[Block]:
        """The ranking, the verdicts along the way, and what could not be scored."""
        yield from self.leaderboard.blocks(width)
        yield from self.history_blocks()

    def history_blocks(self) -> Iterator[Block]:
        """Each run's verdict, the first run at which each gate failed, and what has no run."""
        runs = {self.label(run): run for run in self.runs}
        yield from run_history(runs)
        yield from gate_history(runs)
        if self.unscored:
            yield Heading("Not scored")
            yield Remarks(self.unscored)


def series_view(
    runs: Sequence[SavedRun],
    baseline: SavedRun | None = None,
    *,
    published: Path | None = None,
    unscored: tuple[str, ...] = (),
) -> View:
    """The view of runs in training order. The latest is shown in full, beside its baseline."""
    if baseline:
        place = baseline.path.resolve()
        baseline = next((run for run in runs if run.path.resolve() == place), baseline)
    latest = latest_run([run for run in runs if run is not baseline] or runs)
    baseline = baseline or usual_baseline(latest, runs)
    return View(latest, baseline, runs=runs, published=published, unscored=unscored)

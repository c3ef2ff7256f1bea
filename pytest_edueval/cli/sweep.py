"""`edueval sweep`: score the checkpoints of a training run, and rank them."""

import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.report.document import as_terminal, show
from pytest_edueval.report.grid import screen_width
from pytest_edueval.report.overview import overview_of
from pytest_edueval.report.publishing import publish_refusal, publish_start, publish_view
from pytest_edueval.report.scopes import headline
from pytest_edueval.report.series import share_prompts
from pytest_edueval.report.text import counted, estimate_text, one_line
from pytest_edueval.report.view import series_view
from pytest_edueval.running.verdict import FAILED, OK
from pytest_edueval.sweep.arguments import SweepArguments, read_arguments
from pytest_edueval.sweep.checkpoints import Checkpoint, find_checkpoints
from pytest_edueval.sweep.job import JobResult
from pytest_edueval.sweep.sweeping import run_sweep, sweep_folder

_USAGE = "edueval sweep CHECKPOINT... [--html FILE] -- PYTEST_ARGS"
_INTERRUPTED = 2  # as pytest has it


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("sweep", usage=_USAGE, help="score many checkpoints, and rank them")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write the page of all the runs")
    parser.add_argument(
        "words",
        nargs=REMAINDER,
        metavar="CHECKPOINT",
        help="folders or model specs; what follows -- is given to pytest for each of them",
    )
    return parser


def run(options: Namespace) -> int:
    specs, page, pytest_arguments = _split(options.words)
    page = page or options.html
    try:
        if not specs:
            raise UsageError(f"name the checkpoints to score: {_USAGE}")
        arguments = read_arguments(pytest_arguments, Path.cwd())
        page = page or arguments.options.html
        if page and page.is_dir():
            raise UsageError(f"--html names a file to write, and {page} is a folder.")
        return _sweep(find_checkpoints(specs, Path.cwd()), arguments, page)
    except UsageError as error:
        if page:
            publish_refusal(page, str(error))
        raise
    except KeyboardInterrupt:
        print("\nedueval: interrupted. The same command resumes the sweep.", file=sys.stderr)
        return _INTERRUPTED


def _split(words: Sequence[str]) -> tuple[list[str], Path | None, list[str]]:
    """The checkpoints, an `--html` among them, and what follows the `--`, which argparse loses."""
    end = words.index("--") if "--" in words else len(words)
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--html", type=Path, nargs="?", const=Path())
    known, specs = parser.parse_known_args(words[:end])
    for word in specs:
        if word.startswith("-"):
            raise UsageError(f"put {word} after a --, where pytest's options go: {_USAGE}")
    return specs, known.html, list(words[end + 1 :])


def _sweep(checkpoints: Sequence[Checkpoint], arguments: SweepArguments, page: Path | None) -> int:
    folder = sweep_folder(arguments)
    if page:
        publish_start(page)
    at_once = min(len(checkpoints), len(arguments.gpu_groups))
    _say(f"scoring {counted(len(checkpoints), 'checkpoint')}, {at_once} at a time, into {folder}")
    ended: dict[Checkpoint, JobResult] = {}
    with closing(run_sweep(checkpoints, arguments, folder)) as sweep:
        for result in sweep:
            ended[result.checkpoint] = result
            _say(f"[{len(ended)}/{len(checkpoints)}] {result.checkpoint.name}: {_outcome(result)}")
    results = [ended[checkpoint] for checkpoint in checkpoints]
    runs = [result.run for result in results if result.run]
    unscored = tuple(
        f"{result.checkpoint.name} was not scored: {result.reason}. See {result.log}"
        for result in results
        if result.run is None
    )
    if not runs:
        raise UsageError("\n  ".join(["no checkpoint could be scored.", *unscored]))
    share_prompts(runs)
    view, width = series_view(runs, unscored=unscored), screen_width()
    show("\n")
    show(as_terminal(view.series_blocks(width), width))
    _say("")
    _say(view.series_headline)
    publish_view(view, page)
    if page:
        _say(f"the page is {page}")
    return FAILED if unscored or any(result.exit_code for result in results) else OK


def _outcome(result: JobResult) -> str:
    run = result.run
    if run is None:
        return f"not scored: {result.reason}"
    scores = []
    for name in (outline.name for outline in run.outlines if outline.name in run.scores):
        scope, own = run.scopes[name], run.scores[name]
        metric = headline(scope, own.metrics)
        if metric:
            value = estimate_text(own[metric], scope.metrics.get(metric))
            scores.append(f"{name}.{metric} {value}")
    cached = run.results.get("cached")
    reused = f" ({counted(cached, 'answer')} from the cache)" if cached else ""
    return f"{', '.join(scores)}. {overview_of(run).headline}{reused}"


def _say(line: str) -> None:
    show(f"{one_line(line)}\n")
    sys.stdout.flush()

"""`edueval import`: read another tool's files."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pytest_edueval.core.errors import UsageError
from pytest_edueval.report.text import printable
from pytest_edueval.results.loading import load_run
from pytest_edueval.results.saved import ITEMS, RESULTS, new_run_folder


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("import", help="make a run of lm-eval's log, or read CAT4AI's features")
    parser.add_argument(
        "path",
        type=Path,
        metavar="PATH",
        help="lm-eval's output folder, results file or samples file; or a feature file",
    )
    parser.add_argument(
        "--out", type=Path, metavar="PATH", help="where to save it (default: under .edueval/runs)"
    )
    parser.add_argument("--name", help="the run's display name (default: the model's)")
    parser.add_argument(
        "--benchmark", metavar="NAME", help="the benchmark's name in your suite, or a tag's name"
    )
    parser.add_argument(
        "--tasks",
        action="store_true",
        help="keep MMLU as lm-eval's tasks, for --edueval-task, and not as the mmlu suite",
    )
    return parser


def run(options: Namespace) -> int:
    from pytest_edueval.adaptive.features import import_features, is_feature_file

    if not is_feature_file(options.path):
        _import_log(options)
    elif options.out is None:
        raise UsageError(f"{options.path} is a feature file. Say where it goes, with --out.")
    else:
        print(printable(import_features(options.path, options.out, options.benchmark)))
    return 0


def _import_log(options: Namespace) -> None:
    from pytest_edueval.formats import lm_eval
    from pytest_edueval.report.document import show
    from pytest_edueval.report.table import scopes_to_show, score_table

    if options.out and any((options.out / name).exists() for name in (RESULTS, ITEMS)):
        raise UsageError(f"{options.out} already holds a run. Choose another --out.")
    imported = lm_eval.read_run(
        options.path, options.name, options.benchmark, as_tasks=options.tasks
    )
    folder = options.out or new_run_folder(Path(), imported.run.name)
    lm_eval.save(imported, folder)
    saved = load_run(folder)
    show(score_table(scopes_to_show(saved.scopes, saved.scores), saved.scores))
    print()
    for note in saved.results["notes"]:
        print(printable(f"note: {note}"))
    if any("protocol" in outline.settings for outline in imported.run.manifest.outlines):
        print("MMLU was imported for the mmlu suite. For --edueval-task=mmlu, add --tasks.")
    print(printable(f"saved in {folder}"))

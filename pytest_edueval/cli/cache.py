"""`edueval cache`: show the response cache, or prune it."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_edueval.core.errors import SaveError, UsageError
from pytest_edueval.data.paths import missing_path
from pytest_edueval.engines.cache.folders import (
    CachedModel,
    cached_models,
    default_root,
    only_resumes,
    remove,
)
from pytest_edueval.report.text import printable
from pytest_edueval.running.configuration import load_options

_DAY = 24 * 3600


def add_parser(add: Callable[..., ArgumentParser]) -> ArgumentParser:
    parser = add("cache", help="show the response cache, or prune it")
    parser.add_argument("action", nargs="?", choices=("show", "prune"), default="show")
    parser.add_argument("--dir", type=Path, help="as for --edueval-cache")
    parser.add_argument("--model", metavar="GLOB", help="only models whose spec or id matches")
    parser.add_argument("--older-than", type=float, metavar="DAYS", help="only those unused since")
    parser.add_argument("--all", action="store_true", help="prune everything")
    return parser


def run(options: Namespace) -> int:
    if options.dir and not options.dir.is_dir():
        raise UsageError(f"the cache folder {missing_path(options.dir.absolute())}")
    root = options.dir or load_options({}, Path.cwd()).cache or default_root()
    chosen = [entry for entry in cached_models(root) if _matches(entry, options)]
    pruning = options.action == "prune"
    if pruning and not (options.all or options.model or options.older_than is not None):
        raise UsageError("say what to prune: --older-than DAYS, --model GLOB or --all.")
    if chosen:
        print(f"{'last used':16}  {'answers':>9}  {'MB':>7}  {'id':8}  model")
    for entry in chosen:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.used))
        kind = " (an unfinished run)" if only_resumes(entry.folder) else ""
        models = printable(", ".join(entry.models) or "unreadable")
        print(f"{used}  {entry.answers:9,}  {entry.size / 1e6:7.1f}  {_id(entry)}  {models}{kind}")
        if pruning:
            remove(entry.folder)
            if entry.folder.exists():
                raise SaveError(f"cannot delete {entry.folder}.")
    answers, size = sum(s.answers for s in chosen), sum(s.size for s in chosen)
    print(f"{answers:,} answers, {size / 1e6:.1f} MB, {'pruned from' if pruning else 'in'} {root}")
    return 0


def _id(entry: CachedModel) -> str:
    """It tells apart checkpoints that ran under one name."""
    return entry.folder.name[-8:]


def _matches(entry: CachedModel, options: Namespace) -> bool:
    names = (*entry.models, _id(entry))
    if options.model and not any(fnmatchcase(name, options.model) for name in names):
        return False
    return options.older_than is None or time.time() - entry.used >= options.older_than * _DAY

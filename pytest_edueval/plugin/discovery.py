"""Noticing that a pytest run has benchmarks. Every run imports this, so it is light."""

from __future__ import annotations

from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edueval.plugin import compat
from pytest_edueval.plugin.state import GENERATED, OPTIONS, usage_errors

if TYPE_CHECKING:
    from pytest_edueval.plugin.collect import Collector

QUESTION_FILES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")


class Discovery:
    """The hooks of collection. `pytest_configure` registers one, and calls `close` at the end.

    It makes a `Collector` at the first benchmark. Once collection is over and every other plugin
    has deselected what it wants to, it starts the run. Without benchmarks it does nothing.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._collector: Collector | None = None
        self._generates = False
        self._generated_ids: list[str] = []
        self._skipped_a_suite = False

    def close(self) -> None:
        """Undo what collection did to the process."""
        if self._collector:
            self._collector.garbage.undo()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, Any, Any]:
        self._choose_paths()
        self._config.pluginmanager.register(_LastWord(self))
        try:
            return (yield)
        finally:
            if self._collector:
                self._collector.garbage.resume()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(collector, pytest.Session) and self._generates and report.passed:
            from pytest_edueval.plugin.generated import OptionsModule

            report.result.append(OptionsModule.of(collector))
        if report.skipped and self._config.stash[OPTIONS].active_gates:
            self._skipped_a_suite |= _has_suites(collector.path)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, Any, Any]:
        collectors = yield
        if file_path.suffix.lower() not in QUESTION_FILES:
            return collectors
        options, path = self._config.stash[OPTIONS], file_path.resolve()
        # Without a model, a file that another plugin collects is that plugin's.
        named = path in self._named_paths and (options.model or not collectors)
        if not (named or path in self._listed_files):
            return collectors
        from pytest_edueval.plugin.generated import QuestionFile

        return [*collectors, QuestionFile.from_parent(parent, path=file_path)]

    @pytest.hookimpl(trylast=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.definition.get_closest_marker("evaluate"):
            self._made_collector().parametrize(metafunc)

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, Any, Any]:
        made = yield
        return self._collector.adopt(made) if self._collector and isinstance(made, list) else made

    def start(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Start the run of the benchmarks among `items`, if there is to be one."""
        wanted = self._collector or self._config.stash[OPTIONS].expects_benchmarks
        marked = (node.get_closest_marker("evaluate") for node in items)
        if not (wanted or self._skipped_a_suite or any(marked)):
            return
        from pytest_edueval.plugin.start import start_run

        with usage_errors():
            if self._generated_ids:
                self._keep_named_generated(items)
            start_run(session, items, self._made_collector(), skipped=self._skipped_a_suite)

    def _made_collector(self) -> Collector:
        if self._collector is None:
            from pytest_edueval.plugin.collect import Collector

            self._collector = Collector(self._config.stash[OPTIONS])
        return self._collector

    def _choose_paths(self) -> None:
        config, options = self._config, self._config.stash[OPTIONS]
        names_paths = config.args_source is config.ArgsSource.ARGS
        typed = bool({"tasks", "text"} & options.typed)
        self._generated_ids = [each for each in config.args if each.startswith(GENERATED + "::")]
        wanted = typed or bool(self._generated_ids) or not names_paths
        self._generates = wanted and bool(options.tasks or options.text)
        paths = list(config.args)
        if self._generates:
            paths = [each for each in paths if each not in self._generated_ids]
        if typed and not names_paths:
            paths = []
        # `testpaths` must not hide a listed file, and with it the gates that name it.
        from_testpaths = config.args_source is config.ArgsSource.TESTPATHS and not typed
        if from_testpaths or "files" in options.typed:
            roots = [(config.invocation_params.dir / each).resolve() for each in paths]
            files = options.question_files
            paths += [str(file) for file in files if not any(map(file.is_relative_to, roots))]
        compat.set_paths(config, paths)

    def _keep_named_generated(self, items: list[pytest.Item]) -> None:
        """These tests have no file, so pytest cannot look their node ids up."""
        named = set(self._generated_ids)
        if unknown := named - {node.nodeid for node in items}:
            raise pytest.UsageError(f"not found: {min(unknown)}")
        items[:] = [n for n in items if n.nodeid in named or not n.nodeid.startswith(GENERATED)]

    @cached_property
    def _named_paths(self) -> set[Path]:
        # Not session.isinitpath, which forgets a file that is named beside its folder.
        here = self._config.invocation_params.dir
        return {(here / each.partition("::")[0]).resolve() for each in self._config.args}

    @cached_property
    def _listed_files(self) -> set[Path]:
        return set(self._config.stash[OPTIONS].question_files)


class _LastWord:
    """Registered late, so that it wraps every other plugin that deselects, `--lf` included."""

    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        self._discovery.start(session, items)


def _has_suites(path: Path) -> bool:
    """Whether a file or folder that was skipped as a whole would have evaluated anything."""
    files = path.rglob("*.py") if path.is_dir() else [path]
    return any(file.is_file() and b"evaluate" in file.read_bytes() for file in files)

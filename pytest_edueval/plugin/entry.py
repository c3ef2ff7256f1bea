"""What pytest loads: the options, the marker, the fixtures and the exit status.

It loads in every pytest run of its environment, so the rest is imported only on demand.

PYTEST_DONT_REWRITE: it has no assertions.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edueval.core.errors import EduevalError, UsageError
from pytest_edueval.plugin import last_failed
from pytest_edueval.plugin.discovery import Discovery
from pytest_edueval.plugin.state import (
    GRADING,
    MODELS,
    OPTIONS,
    TEST,
    VERDICT,
    is_dry,
    is_worker,
    usage_errors,
)
from pytest_edueval.running import options as option_table
from pytest_edueval.running.config_file import refuse_stray_table
from pytest_edueval.running.configuration import load_options
from pytest_edueval.running.options import Options
from pytest_edueval.running.verdict import exit_status

if TYPE_CHECKING:
    from pytest_edueval.core.engine import Engine
    from pytest_edueval.core.items import Attempt, Item

_NEEDS_MARKER = "needs @pytest.mark.evaluate(BENCHMARK) on the test."
_STARTED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("edueval", "LLM benchmarks")
    for key, option in option_table.OPTIONS.items():
        flag, dest = f"--edueval-{option.flag}", f"edueval_{key}"
        if option.kind == "switch":
            group.addoption(flag, dest=dest, action="store_true", default=None, help=option.help)
        else:
            action = "append" if option.kind in ("spec", "list", "table", "tables") else "store"
            group.addoption(
                flag, dest=dest, action=action, metavar=option.metavar, help=option.help
            )
    group.addoption(
        "--edueval-config",
        metavar="FILE",
        help="read [tool.edueval] from this file (default: the nearest pyproject.toml that has it)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "evaluate(*benchmarks, graded=None, when_named=False): run this test once for each item of "
        "the benchmarks.",
    )
    last_failed.restart_stepwise(config)
    discovery = Discovery(config)
    config.pluginmanager.register(discovery)
    # Added this early, it runs after pytest's closing collections, which then have little to walk.
    config.add_cleanup(discovery.close)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    def if_never_started() -> None:
        if _STARTED not in early_config.stash:
            reason = "pytest could not read its command line, or a conftest.py."
            _mark_unscored(early_config, reason, refused=True)

    early_config.add_cleanup(if_never_started)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    config.stash[_STARTED] = True
    try:
        status = yield
    except pytest.UsageError as error:
        _mark_unscored(config, str(error).removeprefix("edueval: "), refused=True)
        raise
    _mark_unscored(config, f"No benchmark ran, and pytest exited with {int(status or 0)}.")
    return status


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    with usage_errors():
        options = config.stash[OPTIONS] = _read_options(config)
        refuse_stray_table(config.inipath, options.config_file)
    if config.pluginmanager.has_plugin("dsession"):
        from pytest_edueval.plugin.links import Links

        config.pluginmanager.register(Links(session, options))


@pytest.hookimpl(tryfirst=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    from pytest_edueval.running.gpus import gpu_groups

    with usage_errors():
        options = _read_options(config)
        return len(gpu_groups(options.gpus, options.gpus_per_worker)) or None


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None, None, None]:
    config = session.config
    if not (is_worker(config) or is_dry(config) or _only_lists_fixtures(config)):
        expected = config.stash[OPTIONS].expects_benchmarks
        status = exit_status(config.stash.get(VERDICT, None), session.exitstatus, expected=expected)
        session.exitstatus = status if status == session.exitstatus else pytest.ExitCode(status)
    yield


@pytest.fixture(scope="session")
def edueval_engine(request: pytest.FixtureRequest) -> Engine:
    """The model under test. Its weights load once, when an answer is first needed."""
    from pytest_edueval.core.engine import Engine
    from pytest_edueval.plugin.start import models_of
    from pytest_edueval.running.models import NO_MODEL

    try:
        engine, problem = models_of(request.config).engine, NO_MODEL
    except UsageError as error:
        engine, problem = None, str(error)
    if engine is None and not is_dry(request.config):
        pytest.fail(problem, pytrace=False)
    return engine or Engine()


@pytest.fixture
def item() -> Item:
    """The benchmark item of a test that is marked `evaluate`."""
    pytest.fail(f"`item` {_NEEDS_MARKER}", pytrace=False)


@pytest.fixture
def attempt(request: pytest.FixtureRequest, item: Item, edueval_engine: Engine) -> Attempt:
    """The model's finished work on `item`, computed ahead in batches."""
    __tracebackhide__ = True
    from pytest_edueval.plugin.execute import attempt_of

    if TEST not in request.node.stash:
        pytest.fail(f"`attempt` {_NEEDS_MARKER}", pytrace=False)
    return attempt_of(request.node, edueval_engine)


@pytest.fixture
def record(request: pytest.FixtureRequest, item: Item) -> Callable[..., None]:
    """Add graded scores to this item: `record(rouge_l=0.41)`."""
    if TEST not in request.node.stash:
        pytest.fail(f"`record` {_NEEDS_MARKER}", pytrace=False)
    grading = request.node.stash.get(GRADING, None)
    return grading.record if grading else lambda **scores: None


def _read_options(config: pytest.Config) -> Options:
    typed = {key: config.getoption(f"edueval_{key}") for key in option_table.OPTIONS}
    return load_options(typed, config.invocation_params.dir, config.getoption("edueval_config"))


def _only_lists_fixtures(config: pytest.Config) -> bool:
    switches = ("showfixtures", "show_fixtures_per_test", "cacheshow")
    return any(config.getoption(name, False) for name in switches)


def _mark_unscored(config: pytest.Config, reason: str, *, refused: bool = False) -> None:
    """A run without a verdict must not leave an earlier run's page or shard to speak for it."""
    if VERDICT in config.stash or is_worker(config) or is_dry(config):
        return
    options = config.stash.get(OPTIONS, None)
    if options is None and refused:
        options = _salvaged_options(config)
    if options is None or not (options.html or options.shard) or _only_lists_fixtures(config):
        return
    # A run of ordinary tests leaves the configured page alone.
    if refused or options.expects_benchmarks or "html" in options.typed or MODELS in config.stash:
        from pytest_edueval.running.refusals import mark_refused

        with suppress(EduevalError):
            mark_refused(options, reason)


def _salvaged_options(config: pytest.Config) -> Options | None:
    """Where the page and the shard go, if some other option cannot be read."""
    here: Path = config.invocation_params.dir
    given = vars(config.known_args_namespace) | vars(config.option)
    typed = {key: given.get(f"edueval_{key}") for key in ("html", "out", "shard")}
    with suppress(UsageError):
        return load_options(typed, here, given.get("edueval_config"), only=typed.keys())
    return None

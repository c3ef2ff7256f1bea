"""What pytest loads: the options, the marker and the fixtures.

It loads in every pytest run of its environment, so the rest is imported only on demand.

PYTEST_DONT_REWRITE: it has no assertions.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.plugin.configuration import Configuration, load_configuration
from pytest_edueval.plugin.options import add_options

if TYPE_CHECKING:
    from pytest_edueval.core.engine import Engine
    from pytest_edueval.core.items import Attempt, Item
    from pytest_edueval.plugin.distributed.links import Links
    from pytest_edueval.plugin.evaluation import Evaluation

_QUESTION_FILES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx")
_CONFIGURATION = pytest.StashKey[Configuration]()
_NAMED = pytest.StashKey[set[Path]]()
_EVALUATION: pytest.StashKey[Evaluation] = pytest.StashKey()


@contextmanager
def usage_errors() -> Iterator[None]:
    """Give our usage errors pytest's own exit status."""
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(f"edueval: {error}") from None


def evaluation(config: pytest.Config) -> Evaluation:
    """The plugin's state, made when it is first needed."""
    if _EVALUATION not in config.stash:
        from pytest_edueval.plugin.evaluation import Evaluation

        config.stash[_EVALUATION] = Evaluation(config, config.stash[_CONFIGURATION])
    return config.stash[_EVALUATION]


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "evaluate(*benchmarks): run this test once for each item of the benchmarks."
    )

    def thaw() -> None:
        if _EVALUATION in config.stash:
            config.stash[_EVALUATION].garbage.undo()

    # Added this early, it runs after pytest's closing collections, which then have little to walk.
    config.add_cleanup(thaw)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    with usage_errors():
        config.stash[_CONFIGURATION] = load_configuration(config)
    _add_question_files(config, config.stash[_CONFIGURATION])
    links = None
    if config.pluginmanager.has_plugin("dsession"):
        from pytest_edueval.plugin.distributed.links import Links

        config.pluginmanager.register(links := Links(session, config.stash[_CONFIGURATION]))
    config.pluginmanager.register(_Session(links))


def _add_question_files(config: pytest.Config, configuration: Configuration) -> None:
    """`testpaths` must not hide a listed file, and with it the gates that name it."""
    if config.args_source is config.ArgsSource.TESTPATHS or "files" in configuration.command.values:
        roots = [(config.invocation_params.dir / argument).resolve() for argument in config.args]
        files = configuration.question_files
        config.args += [str(file) for file in files if not any(map(file.is_relative_to, roots))]


@pytest.hookimpl(tryfirst=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    from pytest_edueval.plugin.gpus import gpu_groups

    with usage_errors():
        return len(gpu_groups(load_configuration(config))) or None


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, Any, Any]:
    collectors = yield
    if file_path.suffix.lower() not in _QUESTION_FILES:
        return collectors
    config, path = parent.config, file_path.resolve()
    configuration, here = config.stash[_CONFIGURATION], config.invocation_params.dir
    # Not session.isinitpath, which forgets a file that is named beside its folder.
    if _NAMED not in config.stash:
        config.stash[_NAMED] = {(here / arg.partition("::")[0]).resolve() for arg in config.args}
    named = path in config.stash[_NAMED]
    # Without a model, a file that another plugin collects is that plugin's.
    ours = named and (configuration.get("model") or not collectors)
    if not (ours or path in configuration.question_files):
        return collectors
    from pytest_edueval.plugin.question_files import QuestionFile

    return [*collectors, QuestionFile.from_parent(parent, path=file_path)]


@pytest.hookimpl(trylast=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.definition.get_closest_marker("evaluate"):
        evaluation(metafunc.config).collector.parametrize(metafunc)


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> Generator[None, Any, Any]:
    made = yield
    if isinstance(made, list) and _EVALUATION in collector.config.stash:
        return evaluation(collector.config).collector.adopt(made)
    return made


class _Session:
    """Registered late, so that it wraps every other plugin that deselects, `--lf` included."""

    def __init__(self, links: Links | None) -> None:
        self._links = links

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        with ExitStack() as loop:
            if driver := self._links or session.config.stash.get(_EVALUATION, None):
                driver.begin(loop)
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        wanted = _EVALUATION in config.stash or config.stash[_CONFIGURATION].expects_benchmarks
        if wanted or any(node.get_closest_marker("evaluate") for node in items):
            with usage_errors():
                evaluation(config).prepare(session, items)


@pytest.fixture(scope="session")
def edueval_engine(request: pytest.FixtureRequest) -> Engine:
    """The model under test. Its weights load once, when an answer is first needed."""
    return evaluation(request.config).engine_fixture()


@pytest.fixture
def item() -> Item:
    """The benchmark item of a test that is marked `evaluate`."""
    pytest.fail("`item` needs @pytest.mark.evaluate(BENCHMARK) on the test.", pytrace=False)


@pytest.fixture
def attempt(request: pytest.FixtureRequest, item: Item, edueval_engine: Engine) -> Attempt:
    """The model's finished work on `item`, computed ahead in batches."""
    return evaluation(request.config).executor.attempt(request.node, edueval_engine)


@pytest.fixture
def record(request: pytest.FixtureRequest, item: Item) -> Callable[..., None]:
    """Add graded scores to this item: `record(rouge_l=0.41)`."""
    return evaluation(request.config).executor.score_recorder(request.node)

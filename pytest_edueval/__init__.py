"""LLM benchmarks as pytest suites.

Names resolve on first use, because every pytest run in the environment imports this package.

PYTEST_DONT_REWRITE: `run()` starts pytest after this import, and pytest would warn of that.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_edueval.core.benchmark import Benchmark as Benchmark
    from pytest_edueval.core.benchmark import Task as Task
    from pytest_edueval.core.engine import Engine as Engine
    from pytest_edueval.core.errors import DataError as DataError
    from pytest_edueval.core.errors import DataUnavailable as DataUnavailable
    from pytest_edueval.core.errors import DataWarning as DataWarning
    from pytest_edueval.core.errors import EduevalError as EduevalError
    from pytest_edueval.core.errors import EngineError as EngineError
    from pytest_edueval.core.errors import FatalEngineError as FatalEngineError
    from pytest_edueval.core.errors import PromptTooLong as PromptTooLong
    from pytest_edueval.core.errors import UsageError as UsageError
    from pytest_edueval.core.items import Attempt as Attempt
    from pytest_edueval.core.items import Item as Item
    from pytest_edueval.core.messages import ToolCall as ToolCall
    from pytest_edueval.core.metrics import Average as Average
    from pytest_edueval.core.metrics import Metric as Metric
    from pytest_edueval.core.model import FewShot as FewShot
    from pytest_edueval.core.model import Model as Model
    from pytest_edueval.core.requests import GenerateRequest as GenerateRequest
    from pytest_edueval.core.requests import Message as Message
    from pytest_edueval.core.requests import OptionScores as OptionScores
    from pytest_edueval.core.requests import OptionsRequest as OptionsRequest
    from pytest_edueval.core.requests import RenderRequest as RenderRequest
    from pytest_edueval.core.requests import Reply as Reply
    from pytest_edueval.core.requests import RoomRequest as RoomRequest
    from pytest_edueval.core.requests import Sampling as Sampling
    from pytest_edueval.core.requests import TextRequest as TextRequest
    from pytest_edueval.core.requests import TextScore as TextScore
    from pytest_edueval.core.requests import Turn as Turn
    from pytest_edueval.core.sandbox import Execution as Execution
    from pytest_edueval.core.sandbox import Program as Program
    from pytest_edueval.engines import hf as hf
    from pytest_edueval.plugin.in_process import RunResult as RunResult
    from pytest_edueval.plugin.in_process import run as run
    from pytest_edueval.plugin.trainer import trainer_callback as trainer_callback
    from pytest_edueval.results.gates import GateResult as GateResult
    from pytest_edueval.results.scores import ScopeScores as ScopeScores
    from pytest_edueval.scoring.grids import cell_matches as cell_matches
    from pytest_edueval.scoring.letters import extract_letter as extract_letter
    from pytest_edueval.scoring.numbers import extract_number as extract_number
    from pytest_edueval.scoring.overlap import bleu as bleu
    from pytest_edueval.scoring.overlap import f1 as f1
    from pytest_edueval.scoring.overlap import rouge_l as rouge_l

_EXPORTS = {
    "core.benchmark": "Benchmark Task",
    "core.engine": "Engine",
    "core.errors": (
        "EduevalError DataError DataUnavailable DataWarning UsageError "
        "EngineError FatalEngineError PromptTooLong"
    ),
    "core.items": "Attempt Item",
    "core.messages": "ToolCall",
    "core.metrics": "Average Metric",
    "core.model": "FewShot Model",
    "core.requests": (
        "GenerateRequest Message OptionScores OptionsRequest RenderRequest Reply RoomRequest "
        "Sampling TextRequest TextScore Turn"
    ),
    "core.sandbox": "Execution Program",
    "engines": "hf",
    "plugin.in_process": "RunResult run",
    "plugin.trainer": "trainer_callback",
    "results.gates": "GateResult",
    "results.scores": "ScopeScores",
    "scoring.grids": "cell_matches",
    "scoring.letters": "extract_letter",
    "scoring.numbers": "extract_number",
    "scoring.overlap": "bleu f1 rouge_l",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""ZeroEval (github.com/WildEval/ZeroEval): zero-shot tasks that are answered in JSON."""

from pytest_edueval.benchmarks._zeroeval.alpaca import AlpacaEval as alpaca_eval
from pytest_edueval.benchmarks._zeroeval.arithmetic import GSM as gsm
from pytest_edueval.benchmarks._zeroeval.arithmetic import MathL5 as math_l5
from pytest_edueval.benchmarks._zeroeval.cruxeval import CRUX as crux
from pytest_edueval.benchmarks._zeroeval.redux import MMLURedux as mmlu_redux
from pytest_edueval.benchmarks._zeroeval.zebra import ZebraGrid as zebra_grid

__all__ = ["alpaca_eval", "crux", "gsm", "math_l5", "mmlu_redux", "zebra_grid"]

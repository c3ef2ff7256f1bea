"""The process that `formulas` starts. It reads a comparison from each line, and answers each."""

import faulthandler
import json
import re
import sys
from typing import Any

_DECIMALS = 12  # math-verify's own 6 would take 0.0000001 for 0.0000002
_ONE_ATOM = re.compile(r"-?(?:\w+|(?:Integer|Float|Symbol) \('?[\w.+-]+'? \)) ?")
# Plain text that math-verify's LaTeX parser does not know.
_TO_LATEX = (
    (r"(?:√|(?<![\\a-z])sqrt) ?(?:\(([^()]*)\)|\{([^{}]*)\}|(\d+|[a-z]))", r"\\sqrt{\1\2\3}"),
    (r"(?<![\\a-z])(pi|log|ln|exp|sin|cos|tan)(?![a-z])", r"\\\1 "),
    (r"\^\(([^()]*)\)|\^(-\d+)", r"^{\1\2}"),
    (r"\\[()\[\]]|\$|\\text\{ ?[a-z]{2,}\}(?:\^\d)?$", ""),
)
_SIGNS = {
    "**": "^",
    "²": "^2",
    "³": "^3",
    "−": "-",
    "π": r"\pi ",
    "∞": r"\infty ",
    "×": r"\times ",
    "·": r"\cdot ",
    "±": r"\pm ",
    "∪": r"\cup ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "<=": r"\le ",
    ">=": r"\ge ",
    "'": r"^{\prime}",  # math-verify would drop it
}


def main() -> None:
    try:
        import math_verify  # noqa: F401
    except Exception as error:
        print(repr(error), flush=True)
        return
    _forbid_evaluation()
    print("ready", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        # This watchdog ends the process even within a long call of C code.
        faulthandler.dump_traceback_later(request["seconds"], exit=True)
        try:
            equal = _is_equal(request["answer"], request["key"], request["same_form"])
        except Exception:  # SymPy raises all kinds, for formulas that have no value
            equal = False
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(equal), flush=True)


def _forbid_evaluation() -> None:
    """SymPy turns any string that it is handed into Python code, and evaluates it.

    The LaTeX parser hands it numerals, and SymPy's own modules names. Nothing more is allowed,
    whatever a later version of either may do.
    """
    from sympy.parsing import sympy_parser

    evaluate = sympy_parser.eval_expr

    def atoms_only(code: object, *namespaces: Any) -> Any:
        if not isinstance(code, str) or not _ONE_ATOM.fullmatch(code):
            raise ValueError("only a numeral or a name is evaluated")
        return evaluate(code, *namespaces)

    sympy_parser.eval_expr = atoms_only


def _is_equal(answer_text: str, key_text: str, same_form: bool) -> bool:
    from math_verify import verify
    from sympy import Eq, FiniteSet, Symbol, Tuple

    answer, key = _parse(answer_text), _parse(key_text)
    if answer is None or key is None:
        return False
    # math-verify would take the right side of any equation, so that `5x - 2y = 0` is 0.
    is_equation = isinstance(answer, Eq) and not isinstance(answer.lhs, Symbol)
    if is_equation and not isinstance(key, Eq) and answer.lhs.free_symbols:
        return False
    # It would also take the set {1, 2} for the pair (1, 2).
    if isinstance(answer, FiniteSet) != isinstance(key, FiniteSet):
        return False
    # And the list [1, 2, 3] for the triple (1, 2, 3), and the list [5] for the number 5.
    is_list_of_one = key_text.startswith("[") and key_text.endswith("]") and "," not in key_text
    if (isinstance(key, Tuple) or is_list_of_one) and ("[" in answer_text) != ("[" in key_text):
        return False
    if not verify(key, answer, float_rounding=_DECIMALS, timeout_seconds=None):
        return False
    return not same_form or _sums(answer) == _sums(key)


def _parse(text: str) -> Any:
    from math_verify import LatexExtractionConfig, LatexNormalizationConfig, parse

    for sign, latex in _SIGNS.items():
        text = text.replace(sign, latex)
    for pattern, replacement in _TO_LATEX:
        text = re.sub(pattern, replacement, text.strip())
    # Its list of units has single letters, so that it would take `2t` for 2.
    normalization = LatexNormalizationConfig(units=False, malformed_operators=True, nits=True)
    found = parse(
        f"$${text}$$",
        [LatexExtractionConfig(normalization_config=normalization)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    return found[0] if found else None


def _sums(formula: Any) -> set[Any]:
    """The sums in a formula, which expanding or factoring would change."""
    from sympy import Add, nsimplify

    return {nsimplify(each, rational=True) for each in formula.doit().atoms(Add)}


if __name__ == "__main__":
    main()

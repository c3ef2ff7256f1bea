"""The same replies under upstream's rules, and under the robust ones."""

import json

import pytest

from pytest_edueval.benchmarks import crux, gsm, math_l5, mmlu_redux, zebra_grid
from tests.support.zeroeval import GRID, PROTOCOLS, as_json, attempt

OPTIONS = ("Femur", "Humerus", "Radius", "None of the above")


def answers(benchmark, reply, target=None, protocols=PROTOCOLS[:2], **options):
    return [attempt(benchmark(protocol=p), reply, target, **options).answer for p in protocols]


@pytest.mark.parametrize(
    ("reply", "robust", "published"),
    [
        (as_json("$1,450.00"), 1450, 1450),
        (as_json(18.5), 18.5, 18.5),
        (as_json("7/2"), 3.5, 3.5),
        (as_json("(1 + 2) / 4"), "(1 + 2) / 4", 0.75),
        (as_json("8 + 14 + 56 = 78"), 78, 8),
        (as_json("After 2 years she has $600"), 600, 2),
        (as_json("−128"), -128, 128),
        (as_json("6√2"), "6√2", 6),
        (as_json("12 or 13"), "12 or 13", 12),
        (as_json("unknown"), "unknown", "unknown"),
        (as_json(""), None, '""'),
        (as_json("63") + " I slipped. " + as_json("60"), 60, 63),
        (as_json("63") + " On checking, the answer is 60.", 60, 63),
        (as_json("63") + "\n\n## Question:\nAnd 2 + 2?\n" + as_json("4"), 63, 63),
        ('{"reasoning": "\\sqrt{4}", "answer": 1,450}', 1450, 1),
        ('<think>{"answer": 5}</think>{"answer": 6}', 6, 5),
        ("So it is $\\boxed{-3}$.", -3, None),
        ("She keeps 36 pens, in all, for class.", 36, None),
        ('{"reasoning": "Try 14. No. Try 14. No. Try 14.', None, None),
        ('{"reasoning": "It is 4 times 7.\n\n**Answer**: 28', 28, None),
    ],
)
def test_numbers(reply, robust, published):
    assert answers(gsm, reply) == answers(math_l5, reply) == [robust, published]


def test_only_upstream_looks_at_the_name_of_the_model():
    late, early = "It is \\boxed{5}.", "It is \\boxed{5}, as the long working above has shown."
    llama = {"model": "meta-llama/Meta-Llama-3.1-8B-Instruct", "protocols": PROTOCOLS}
    assert answers(gsm, late, protocols=PROTOCOLS) == [5, None, None]
    assert answers(gsm, late, **llama) == [5, 5, 5]
    assert answers(gsm, early, **llama) == [5, None, 5]


def test_a_problem_that_asks_for_all_solutions_accepts_them():
    assert answers(math_l5, as_json("-1, 2"), 2, id="698") == [2, -1]
    assert answers(math_l5, as_json("2, -2"), 2, id="698") == ["2, -2", 2]
    assert answers(math_l5, as_json("-1, 2"), 2, id="697") == ["-1, 2", -1]


@pytest.mark.parametrize(
    ("gold", "reply", "verdicts"),
    [
        ("[1, 2]", as_json([1, 2]), [True, True, True]),
        ("'abc'", as_json("abc"), [True, True, True]),
        ("'20'", as_json("20"), [True, True, True]),
        ("None", as_json(None), [True, True, True]),
        ("''", as_json("''"), [True, True, False]),
        (r"'a\nb'", as_json("a\nb"), [True, True, False]),
        ("['1', 'some']", as_json('["1", "some"]'), [True, False, False]),
        ("{1: 2, 3: 4}", as_json(" {3: 4, 1: 2}"), [True, False, False]),
        (r"'a\tb'", as_json("a\tb"), [True, False, False]),
        ("'LL'", '{"reasoning": "\\d", "answer": "\\"LL\\""}', [True, False, False]),
        ("[1]", as_json("assert f([1, 1]) == [1]"), [True, False, False]),
        ("[1]", "So:\n```python\nassert f([1, 1]) == [1]\n```", [True, False, False]),
        ("[1]", "The answer is `[1]`.", [True, False, False]),
        ("20", as_json("'20'"), [False, True, True]),
        ("1", as_json(True), [False, False, False]),
        ("(1, 2)", as_json([1, 2]), [False, False, False]),
        ("'abc'", as_json("abc "), [False, False, False]),
    ],
)
def test_literals(gold, reply, verdicts, tmp_path):
    (tmp_path / "crux.jsonl").write_text(json.dumps({"id": "x", "question": "?", "answer": gold}))
    for protocol, right in zip(PROTOCOLS, verdicts, strict=True):
        [item] = crux(protocol=protocol).load("crux", tmp_path)
        answer = attempt(crux(protocol=protocol), reply, item.target).answer
        assert (answer == item.target) is right, protocol


@pytest.mark.parametrize(
    ("answer", "robust", "published"),
    [
        ("B", "B", "B"),
        ("(B) Humerus", "B", "B"),
        ("b", "B", "b"),
        ("B (with correction)", "B", "B (with correction)"),
        ("humerus", "B", "humerus"),
        ("None of the above", "D", "None of the above"),
        ("(No exact match; closest: B)", "(No exact match; closest: B)", "B"),
        ("(A) or (B)", "(A) or (B)", "B"),
        ("", None, None),
        (None, None, None),
    ],
)
def test_letters(answer, robust, published):
    assert answers(mmlu_redux, as_json(answer), "B", options=OPTIONS) == [robust, published]


def test_grids():
    def solved(solution, after=""):
        grids = answers(zebra_grid, as_json(solution, "solution") + after, GRID)
        return [grid and grid == GRID for grid in grids]

    def with_cell(cell):
        return {**GRID, "House 1": {"Name": " ERIC ", "Nationality": cell}}

    assert solved(with_cell("Brit")) == solved(with_cell(["brit"])) == [True, True]
    assert solved(with_cell("British")) == [True, False]
    assert solved(with_cell(3)) == solved(with_cell(None)) == solved(with_cell([])) == [False] * 2
    assert solved(GRID, after="Note the set {1}.") == [True, None]
    assert solved("It cannot be solved.") == [None, False]
    assert solved(None) == [None, None]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_length_of_the_reasoning_is_in_characters(protocol):
    assert attempt(gsm(protocol=protocol), as_json(1)).details == {"reasoning_length": 8}

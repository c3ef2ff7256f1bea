"""What is asked: negatives, options, wordings and exemplars."""

import csv
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edueval import DataError, UsageError
from pytest_edueval.benchmarks import mathfish_tagging, mathfish_traversal, mathfish_verification
from pytest_edueval.benchmarks._mathfish.negatives import STRATEGIES
from pytest_edueval.core.benchmark import outline_of
from tests.support.mathfish import FIXTURES, Oracle, attempt, items_of, write_lines
from tests.support.project import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::pytest_edueval.DataWarning")
REAL = (
    "problems_dev100.jsonl",
    "train_problems_40.json",
    "train_sample_5.jsonl",
    "generated_problems_as_input_data.jsonl",
)
PAIRED = [{"N", "NS"}, {"A", "OA"}, {"S", "SP"}]


def prompt_of(benchmark, item):
    return benchmark.first_question(item).prompt(item.question)


def pool_by_definition(oracle, positives, strategy):
    def grade(id_):
        return "HS" if "-" in id_ else id_[0]

    def category(id_):
        return id_[0] if "-" in id_ else id_.split(".")[1]

    def linked(id_):
        return {other for others in oracle.nodes[id_]["connections"].values() for other in others}

    others = {id_ for id_, node in oracle.nodes.items() if node["level"] == "Standard"} - positives
    if strategy == "neighbors":
        near = set().union(*map(linked, positives))
        return {id_ for id_ in others if id_ in near or linked(id_) & positives}
    grades, categories = set(map(grade, positives)), set(map(category, positives))
    categories = categories.union(*(pair for pair in PAIRED if pair & categories))
    domain, _, level, _ = strategy.split("-")
    return {
        id_
        for id_ in others
        if (category(id_) in categories) == (domain == "same")
        and (grade(id_) in grades) == (level == "same")
    }


@pytest.mark.parametrize("file", REAL)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_real_negatives_meet_their_definition_and_are_never_positives(real_data, file, strategy):
    oracle = Oracle(real_data, file)
    ids = {n["description"]: id_ for id_, n in oracle.nodes.items() if n["level"] == "Standard"}
    labelled = {problem: own for problem, own in oracle.positives.items() if own}
    pools = {
        problem: pool_by_definition(oracle, own, strategy) for problem, own in labelled.items()
    }

    @settings(max_examples=3)
    @given(seed=st.integers(0, 99), n_sample=st.integers(1, 6))
    def check(seed, n_sample):
        benchmark = mathfish_verification(
            problems=real_data / "mathfish" / file, negatives=strategy, n_sample=n_sample, seed=seed
        )
        drawn = {(problem, target): [] for problem in labelled for target in ("yes", "no")}
        for item in items_of(benchmark, real_data).values():
            drawn[item.cluster, item.target].append(ids[item.options[0]])
        for problem, positives in labelled.items():
            negatives = drawn[problem, "no"]
            assert drawn[problem, "yes"] == sorted(positives)
            assert set(negatives) <= pools[problem] - positives
            assert len(set(negatives)) == len(negatives) == min(n_sample, len(pools[problem]))

    check()


def test_a_small_pool_is_used_whole():
    oracle = Oracle()
    items = items_of(mathfish_verification(n_sample=99)).values()
    for strategy in STRATEGIES:
        drawn = {i.options[0] for i in items if (i.cluster, i.task) == ("sample_task_07", strategy)}
        pool = pool_by_definition(oracle, {"S-MD.B.5"}, strategy)
        assert drawn == {oracle.nodes[id_]["description"] for id_ in pool}


def test_each_kind_of_item_is_a_task():
    def tasks(benchmark):
        return [task.name for task in outline_of(benchmark).tasks]

    assert tasks(mathfish_verification()) == ["pos", *STRATEGIES]
    assert tasks(mathfish_verification(negatives="none")) == ["pos"]
    assert tasks(mathfish_tagging()) == ["domain", "cluster", "standard"]
    assert tasks(mathfish_tagging(mode="random")) == ["standard"]


def test_an_item_does_not_depend_on_other_items_or_on_how_many_are_drawn(tmp_path):
    everything = items_of(mathfish_verification(n_sample=3, shots=3))
    alone = tmp_path / "alone.jsonl"
    alone.write_text((FIXTURES / "mathfish/dev.jsonl").read_text().split("\n")[4])
    some = items_of(mathfish_verification(problems=alone, shots=3))
    assert len(some) == 4
    assert all(item == everything[id_] for id_, item in some.items())
    assert some != items_of(mathfish_verification(problems=alone, shots=3, seed=1))


def test_ids_and_prompts_are_the_same_under_any_hash_seed():
    code = "from pytest_edueval.cli.main import main; main()"
    command = [
        sys.executable,
        "-c",
        code,
        "prompts",
        "mathfish",
        "--data=fixtures",
        "--set=*.shots=3",
    ]
    first, second = (
        subprocess.check_output(command, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
    assert first.count(b"\n") == 80


def test_single_tree_asks_along_the_gold_path_and_modeling_has_no_follow_up():
    items = items_of(mathfish_tagging())
    assert [id_.removeprefix("sample_lesson_03_") for id_ in items if "_03_" in id_] == [
        *("domain_0", "cluster_0", "cluster_1", "standard_0", "standard_1")
    ]
    modeled = [item for item in items.values() if item.cluster == "sample_lesson_06"]
    assert [item.task for item in modeled] == ["domain", "cluster", "standard"]
    right = {modeled[0].options[ord(letter) - 65].split(":")[0] for letter in modeled[0].target}
    assert right == {"Functions", "Modeling"}


def test_options_are_shuffled_and_lettered_past_z(real_data):
    benchmark = mathfish_tagging()
    widest = [item for item in items_of(benchmark, real_data).values() if len(item.options) == 34]
    assert len({item.options for item in widest}) == len(widest) > 5
    assert f"\nAH. {widest[0].options[33]}\n" in prompt_of(benchmark, widest[0])[0].content


def test_multi_tree_shows_earlier_levels_answered_rightly():
    flat, benchmark = items_of(mathfish_tagging()), mathfish_tagging(mode="multi_tree", prompt=5)
    item = items_of(benchmark)["sample_lesson_06_standard_0"]
    prompt = prompt_of(benchmark, item)
    assert [message.role for message in prompt] == ["user", "assistant"] * 2 + ["user"]
    assert [item.question in message.content for message in prompt] == [True] + [False] * 4
    for message, level in zip(prompt[1::2], ("domain", "cluster"), strict=True):
        gold = ", ".join(flat[f"sample_lesson_06_{level}_0"].target)
        assert message.content == f'{{"answer": "{gold}"}}'


@pytest.mark.parametrize("size", [2, 5, 18])
def test_random_options_hold_the_positives_and_never_repeat(size):
    oracle = Oracle()
    for item in items_of(mathfish_tagging(mode="random", num_options=size)).values():
        assert len(set(item.options)) == len(item.options) == size
        assert len(item.target) == min(size, len(oracle.positives[item.cluster]))


def test_random_cuts_down_too_many_positives(tmp_path):
    labels = [["Alignment", "3.OA"], ["Alignment", "3.MD"]]
    file = write_lines(tmp_path / "p.jsonl", [{"id": "p", "text": "x", "standards": labels}])
    [item] = items_of(mathfish_tagging(problems=file, mode="random", num_options=3)).values()
    assert item.target == ("A", "B", "C")


@pytest.mark.parametrize("factory", [mathfish_verification, mathfish_tagging, mathfish_traversal])
def test_there_are_fifteen_wordings_of_the_same_items(factory):
    benchmark = factory(prompt="all")
    items, plain = items_of(benchmark), items_of(factory())
    first = next(iter(plain))
    worded = [items[f"{first}-p{number:02}"] for number in range(1, 16)]
    assert len(items) == 15 * len(plain)
    assert len({prompt_of(benchmark, item)[0].content for item in worded}) == 15
    assert all((i.options, i.target) == (plain[first].options, plain[first].target) for i in worded)


def test_each_number_has_its_published_reply_format_and_exemplars_in_it():
    formats = {}
    for number in range(1, 16):
        benchmark = mathfish_tagging(prompt=number, shots=1)
        question = benchmark.first_question(items_of(benchmark)["sample_task_00_domain_0"])
        formats.setdefault(question.response_format, []).append(number)
        marks = ("\nAnswer: " in question.ask.few_shots, '"answer": ' in question.ask.few_shots)
        assert marks == tuple(question.response_format == f for f in ("comma_list_last", "json"))
    assert formats == {
        "comma_list": [1, 2],
        "comma_list_last": [3, 4, 7, 8, 9, 10, 11],
        "json": [5, 6, 12, 13, 14, 15],
    }


def test_shots_follow_the_published_draws():
    def grades(shots):
        items = items_of(mathfish_verification(shots=shots, n_sample=9)).values()
        return {item.facets.get("exemplars") for item in items}

    assert grades(0) == {None}
    assert grades(1) == {"K", *"12345678", "HS"}
    assert grades(3) == {"K-7-HS", "K-3-5", "6-7-8", "HS-HS-HS"}


def write_csv(path, *rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


VERDICT = {
    "id": "e",
    "dataset": "x",
    "grade": "3",
    "text": "Count {these}.\n###IMAGE0###",
    "elements": '{"###IMAGE0###": "a.png"}',
    "standard_description": "Count.",
    "aligns": "Yes ",
    "explanation": "It is counting.",
}
PICKS = {"id": "e", "grade": "3", "text": "Count.", "elements": "{}"} | {
    f"{level}_{part}": value
    for level in ("domain", "cluster", "standard")
    for part, value in (("options", "['u', \"v's\"]"), ("answers", "[1]"), ("explanation", level))
}


def test_exemplars_come_from_csv_or_json_lines(tmp_path):
    for file in (
        write_csv(tmp_path / "e.csv", VERDICT),
        write_lines(tmp_path / "e.jsonl", [VERDICT]),
    ):
        benchmark = mathfish_verification(shots=1, few_shot_file=file)
        [message] = prompt_of(benchmark, items_of(benchmark)["sample_task_00_pos_0"])
        assert (
            "Count {these}.\n[IMG]\nStandard:\nCount.\nReply:\nYes. It is counting."
            in message.content
        )


def test_a_traversal_shows_each_level_its_own_exemplar(tmp_path):
    file = write_csv(tmp_path / "e.csv", PICKS)
    benchmark = mathfish_traversal(shots=1, prompt=3, few_shot_file=file)
    turns = attempt(benchmark, items_of(benchmark)["sample_task_05"], Oracle()).turns
    for turn, level in zip(turns, ("domain", "cluster", "standard"), strict=True):
        assert f"A. u\nB. v's\nReply:\n{level}\nAnswer: B\n" in turn.prompt[0].content


@pytest.mark.parametrize(
    ("change", "shots", "message"),
    [
        ({"domain_answers": "[2]"}, 1, "line 2: domain_answers must count"),
        (
            {"cluster_options": "open('x')"},
            1,
            "line 2: cluster_options: Write a list",
        ),
        ({"grade": ""}, 1, "line 2: grade is missing"),
        ({}, 3, "has 1 exemplars"),
        ({"id": "sample_task_00"}, 1, "has 0 exemplars for sample_task_00"),
    ],
)
def test_bad_exemplars_are_refused(tmp_path, change, shots, message):
    file = write_csv(tmp_path / "e.csv", PICKS | change)
    with pytest.raises(DataError, match=message):
        items_of(mathfish_tagging(shots=shots, few_shot_file=file))


def test_a_prompt_file_is_filled_in_and_its_braces_stay_text(tmp_path):
    (file := tmp_path / "p.txt").write_text('{level} {"a": {}}\n{problem_activity}\n{options}')
    benchmark = mathfish_tagging(prompt=file)
    item = items_of(benchmark)["sample_task_05_standard_0"]
    wanted = f'standards {{"a": {{}}}}\n{item.question}\nA. {item.options[0]}\n'
    assert prompt_of(benchmark, item)[0].content == wanted


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"prompt": 16}, "Give 1 to 15"),
        ({"prompt": "al"}, "prompt file .*al does not exist"),
        ({"shots": 2}, "shots cannot be 2"),
        ({"mode": "multi_tree", "shots": 1}, "zero-shot only"),
        ({"mode": "random", "shots": 3}, "zero-shot only"),
    ],
)
def test_impossible_settings_are_refused(values, message):
    with pytest.raises(UsageError, match=message):
        outline_of(mathfish_tagging(**values))

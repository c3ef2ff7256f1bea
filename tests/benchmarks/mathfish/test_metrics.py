"""A model with planned mistakes, and every metric worked out by hand."""

import pytest

from pytest_edueval.benchmarks._mathfish.metrics import pick_scores
from tests.support.mathfish import SUITE, TAGGING, TRAVERSAL, VERIFICATION, Oracle, settings, use
from tests.support.project import SAMPLE


def values(ran, scope):
    return {k: v["value"] for k, v in ran.scores[scope].items() if isinstance(v, dict)}


def run(project, monkeypatch, benchmark, plan, *more):
    use(project, monkeypatch, Oracle(plan=plan))
    return project.run(SUITE, SAMPLE, f"--edueval-select={benchmark}", *more)


def test_verification(project, monkeypatch):
    # Eight problems have 10 positives and 8 neighbours.
    plan = {
        "sample_task_00_pos_0": "No",
        "sample_task_00_pos_1": "Perhaps.",
        "sample_task_01_pos_0": "Perhaps.",
        "sample_task_01_neighbors_0": "Perhaps.",
        "sample_task_05_neighbors_0": "Yes",
    }

    def reply(asked):
        mended = asked.item == "sample_task_07_pos_0" and not asked.sampled
        return "Perhaps." if mended else plan.get(asked.item)

    more = settings(VERIFICATION, negatives="neighbors", retries=1)
    ran = run(project, monkeypatch, VERIFICATION, reply, *more)
    precision, recall = 13 / 15, 13 / 18
    assert values(ran, VERIFICATION) == pytest.approx(
        {
            "accuracy": 13 / 18,
            "macro_accuracy": (7 / 10 + 6 / 8) / 2,
            "f1": 2 * precision * recall / (precision + recall),
            "ok_format": 15 / 18,
            "first_ok_format": 14 / 18,
            "no_answer": 3 / 18,
            "cut_off": 0,
            "truncated": 0,
        }
    )
    accuracies = {
        "pos": 7 / 10,
        "neighbors": 6 / 8,
        "source/sample-task": 4 / 9,
        "grade/3": 1 / 5,
        "grade/HS": 1,
        "domain/MD": 3 / 5,  # problem 3 counts under MD, and under NF too
        "domain/NF": 1,
        "has_image/yes": 1 / 2,
        "has_table/yes": 2 / 4,
        "grade_pair/7-8": 0,
        "grade_pair/8-HS": 1,
    }
    found = {scope: values(ran, f"{VERIFICATION}/{scope}")["accuracy"] for scope in accuracies}
    assert found == pytest.approx(accuracies)


def test_tagging(project, monkeypatch):
    # There are 8 domain questions of 7 options, 9 cluster questions and 9 standard questions.
    plan = {
        "sample_task_00_domain_0": lambda a: a.pick("Operations & Algebra", "Geometry"),  # superset
        "sample_lesson_03_domain_0": lambda a: a.pick("Measurement & Data"),  # subset
        "sample_lesson_06_domain_0": lambda a: a.pick("Functions", "Geometry"),  # overlap
        "sample_task_05_cluster_0": lambda a: a.pick("7.G.B"),  # the wrong one of 2
        "sample_task_00_standard_0": lambda a: "none",  # both of 2 were right
        "sample_task_07_standard_0": lambda a: "Perhaps.",
    }
    ran = run(project, monkeypatch, TAGGING, lambda a: plan[a.item](a) if a.item in plan else None)
    assert values(ran, TAGGING) == pytest.approx(
        {
            "accuracy": 20 / 26,
            "macro_accuracy": (5 / 8 + 8 / 9 + 7 / 9) / 3,
            "weak_acc": 23 / 26,
            "weak_label_subset_pred": 1 / 23,
            "weak_pred_subset_label": 1 / 23,
            "option_acc": (20 + 6 / 7 + 6 / 7 + 5 / 7 + 0 + 0) / 25,
            "f1": (20 + 2 / 3 + 2 / 3 + 1 / 2) / 25,
            "precision_none": 0,
            "ok_format": 25 / 26,
            "first_ok_format": 25 / 26,
            "no_answer": 1 / 26,
            "cut_off": 0,
            "truncated": 0,
        }
    )
    assert values(ran, f"{TAGGING}/num_options/7")["accuracy"] == 5 / 8


def test_none_metrics_leave_out_malformed_replies():
    def none(gold, answer):
        scores = pick_scores(gold, answer, 3)
        return scores.get("precision_none"), scores.get("recall_none"), scores["weak_acc"]

    assert none((), ()) == (1, 1, 0)
    assert none(("A",), ()) == (0, None, 0)
    assert none((), ("A",)) == (None, 0, 0)
    assert none((), None) == (None, 0, 0)
    assert none(("A",), None) == (None, None, 0)


def test_traversal(project, monkeypatch):
    wanted = {
        # Gold is 3.OA.A.1 and 3.OA.A.3. It finds one.
        "sample_task_00": ["Operations & Algebra", "3.OA.A", "3.OA.A.1"],
        # Gold is 4.NF.B.3. It adds 3.NF.A.1, a step away, and turns back from Functions.
        "sample_practice_02": [
            *("Number & Operations - Fractions", "Functions"),
            *("4.NF.B", "3.NF.A", "4.NF.B.3", "3.NF.A.1"),
        ],
        # Gold is 8.G.B.7. It gives 7.G.B.4, which has no connection, and 8.F.B.4, 3 steps away.
        "sample_task_05": ["Geometry", "Functions", "7.G.B", "8.F.B", "7.G.B.4", "8.F.B.4"],
    }

    def plan(asked):
        if asked.item == "sample_task_07":
            return "Perhaps."
        return asked.pick(*wanted[asked.item]) if asked.item in wanted else None

    ran = run(project, monkeypatch, TRAVERSAL, plan)
    # Problems 1, 3, 4 and 6 are right, with 5 standards. Problems 0 to 7 take these questions:
    questions = 3 + 4 + 5 + 6 + 3 + 5 + 3 + 1
    assert values(ran, f"{TRAVERSAL}/labelled") == pytest.approx(
        {
            "accuracy": 4 / 8,
            "macro_accuracy": 4 / 8,
            "weak_acc": 6 / 8,
            "weak_label_subset_pred": 1 / 6,
            "weak_pred_subset_label": 1 / 6,
            "gold_size": 10 / 8,
            "predicted_size": 10 / 8,
            "same_group": 9 / 10,
            "same_grade": 8 / 10,
            "graph_distance": (1 + 3) / 9,
            "unreachable": 1 / 10,
            "dead_end_cluster": 1 / 2,
            "dead_end_standard": 2 / 5,  # problems 1 and 3 turn back from the other grade's cluster
            "ok_format": (questions - 1) / questions,
            "first_ok_format": (questions - 1) / questions,
            "no_answer": 1 / 8,
            "cut_off": 0,
            "truncated": 0,
        }
    )
    assert values(ran, f"{TRAVERSAL}/group/number-operations-fractions")["accuracy"] == 1 / 2
    assert ran.scores[TRAVERSAL]["accuracy"]["n"] == 8
    assert "accuracy" not in ran.scores[f"{TRAVERSAL}/unlabelled"]


def test_intervals_cluster_by_problem(project, monkeypatch):
    """More questions on the same eight problems are not more evidence."""
    more = settings(VERIFICATION, negatives="different-domain-different-grade", n_sample=6)
    ran = run(
        project, monkeypatch, VERIFICATION, lambda a: "Yes" if "_task_" in a.item else None, *more
    )
    estimate = ran.scores[f"{VERIFICATION}/different-domain-different-grade"]["accuracy"]
    wilson_for_4_of_8 = pytest.approx((0.2152, 0.7848), abs=1e-4)
    assert (estimate["n"], (estimate["low"], estimate["high"])) == (48, wilson_for_4_of_8)

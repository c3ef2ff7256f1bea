import pytest

from tests.support.project import MMLU, NUMBERS, REPLAY, SAMPLE


def collected(project, *arguments):
    result = project.pytester.runpytest("--collect-only", "-q", *arguments)
    return [line for line in result.outlines if "::" in line]


@pytest.mark.parametrize(
    ("arguments", "asked"),
    [
        (["test_numbers.py", "-k", "3 or 5"], ["3", "5"]),
        (["test_numbers.py::test_numbers[numbers/7]"], ["7"]),
        (
            [
                "test_numbers.py",
                "--edueval-set=numbers.size=2",
                "--deselect=test_numbers.py::test_numbers[numbers/0]",
            ],
            ["1"],
        ),
        (["test_numbers.py", "-m", "not evaluate"], []),
        (["test_numbers.py", "--setup-only"], []),
        (["test_numbers.py", "--collect-only"], []),
    ],
)
def test_only_selected_items_reach_the_model(project, arguments, asked):
    project.script()
    project.run(*arguments)
    assert sorted(project.asked) == asked


def test_skipped_items_are_not_asked_and_make_a_gate_partial(project):
    project.script()
    with (project.path / "conftest.py").open("a") as conftest:
        conftest.write(
            "def pytest_collection_modifyitems(items):\n"
            "    for node in items[2:]:\n"
            "        node.add_marker(pytest.mark.skip)\n"
        )
    gate = "--edueval-gate=numbers.accuracy >= 1"
    ran = project.run("test_numbers.py", gate)
    assert (sorted(project.asked), ran.verdicts) == (["0", "1"], ["passed"])
    assert "2 of 10 items (8 skipped)" in ran.text
    assert project.run("test_numbers.py", gate, "--edueval-require-complete").status == 1


@pytest.mark.parametrize(
    ("keyword", "count"),
    [
        ("astronomy", 8),
        ("stem", 16),
        ("mmlu/", 32),
        ("stem and not astronomy", 8),
        ("category/physics", 8),
    ],
)
def test_k_takes_subjects_and_groups(project, keyword, count):
    assert len(collected(project, MMLU, SAMPLE, "-k", keyword)) == count


@pytest.mark.parametrize("choice", [["-k", "philosophy"], ["--edueval-select=mmlu/phil*"]])
def test_a_choice_by_name_loads_no_other_data(project, choice):
    (project.path / "fixtures/mmlu/test/astronomy_test.csv").write_text("broken")
    assert project.run("suites", SAMPLE, REPLAY, *choice).scores["mmlu"]["n"] == 8
    ran = project.run(MMLU, SAMPLE, REPLAY)
    assert ran.status == 4
    assert "astronomy_test.csv, line 1" in ran.text


def test_missing_data_is_one_error_under_its_tasks_keywords(project):
    (project.path / "fixtures/mmlu/test/astronomy_test.csv").unlink()
    ran = project.run(MMLU, SAMPLE, REPLAY, "-k", "stem", "--edueval-gate=mmlu.accuracy>=0")
    assert (ran.status, ran.verdicts, ran.scores["mmlu"]["errors"]) == (1, ["failed"], 1)


def test_a_limit_is_a_seeded_sample_over_the_tasks(project):
    first, again, other = (
        collected(project, MMLU, SAMPLE, "--edueval-limit=8", f"--edueval-seed={seed}")
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert sum("astronomy" in line for line in first) == 2


def test_a_k_that_matches_nothing_exits_5_despite_gates(project):
    ran = project.run(MMLU, SAMPLE, REPLAY, "-k", "zzz", "--edueval-gate=mmlu.accuracy>=0")
    assert ran.status == 5


def test_a_benchmarks_name_belongs_to_one_test(project):
    project.script(suite=NUMBERS + NUMBERS.replace("test_numbers", "test_again"))
    ran = project.run("test_numbers.py")
    assert ran.status == 4
    assert "name='numbers-2'" in ran.text


def test_replay_runs_what_it_holds_and_says_what_it_lacks(project):
    ran = project.run(MMLU, SAMPLE, project.replies({"astronomy-0": "C", "astronomy-1": "B"}))
    assert ran.outcomes == {"astronomy-0": "right", "astronomy-1": "wrong"}
    assert "lacks 30 of the 32" in ran.text
    assert (
        project.run(MMLU, SAMPLE, f"--edueval-model=replay:{ran.folder}").outcomes == ran.outcomes
    )


@pytest.mark.parametrize(
    ("keyword", "count"),
    [("mmlu/ and stem", 3018), ("mmlu/astronomy", 152), ("1-1", 400), ("gsm", 1319)],
)
def test_k_over_all_the_real_suites(project, real_data, keyword, count):
    assert len(collected(project, "suites", f"--edueval-data={real_data}", "-k", keyword)) == count


def test_a_file_counts_by_its_questions_and_a_rerun_never_mispairs_them(project):
    rows, model = ["question,answer", "1+1,2", "2+2,4"], project.replies({0: "2", 1: "5", 2: "5"})
    earlier = project.run(project.write("quiz.csv", "\n".join(rows)), model).folder
    project.write("quiz.csv", "\r\n".join(rows))
    drop = [f"--edueval-baseline={earlier}", "--edueval-gate=quiz.accuracy drop <= 0"]
    assert project.run("quiz.csv", model, *drop).verdicts == ["passed"]
    again = project.run("quiz.csv", model, f"--edueval-rerun={earlier}")
    assert (again.outcomes, again.results["plan"]) == ({"1": "wrong"}, {"kind": "rerun"})
    project.write("quiz.csv", "\n".join([rows[0], "0+0,0", *rows[1:]]))
    assert project.run("quiz.csv", model, f"--edueval-rerun={earlier}").status == 4

import asyncio
import json
from pathlib import Path

import pytest

from pytest_edueval import Engine, UsageError
from pytest_edueval.benchmarks import questions
from pytest_edueval.benchmarks._questions import file_slug
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, solve
from tests.support.questions import delimited, load, save

QUIZ = "fixtures/quiz.csv"
REPLIES = "--edueval-model=replay:fixtures/replies/quiz.jsonl"
FOUR, TEN = "w|x|y|z", "|".join("qrstuvwxyz")
# Options, key, reply, and the outcome and answer that it must get.
CASES = [
    ("", "1450", "The bike costs $1,450.00.", "right", 1450),
    ("", "36", "She keeps 36 pens, in all, for class.", "right", 36),
    ("", "12", "So 12 remain. Hmm...", "right", 12),
    ("", "-12500", "The loss is -$12,500.", "right", -12500),
    (FOUR, "C", "ANSWER: **C**", "right", "C"),
    (FOUR, "C", "ANSWER: $C$", "right", "C"),
    (FOUR, "C", "答案：Ｃ", "right", "C"),
    (FOUR, "B", "Answer: Definitely not that one.\nAnswer: B", "right", "B"),
    (TEN, "F", "The answer is F, as I drew a graph.", "right", "F"),
    (FOUR, "D", "I must end with ANSWER: [LETTER]. Maybe A.</think>ANSWER: D", "right", "D"),
    ("", "14", "<think>Perhaps 14, let me recheck", "cut_off", None),
    ("Iron|Vitamin C|Zinc", "B", "Answer: Vitamin C", "right", "B"),
    ("Iron|Vitamin C|Zinc", "B", "Oranges are rich in vitamin C.", "right", "B"),
    ("Oxygen|Helium", "B", "Balloons hold helium.", "right", "B"),
    ("Oxygen|Helium", "B", "Balloons never hold helium.", "no_answer", None),
    ("30|40|50", "B", "20 + 20 = 40", "right", "B"),
    ("", "25%", "Answer: 0.25", "right", 25),
    ("", "25%", "Answer: 0.25%", "wrong", 0.25),
    ("", "0.75", "Answer: 75%", "right", 0.75),
    ("", "0.75", "Answer: 75", "wrong", 75),
    ("B|A|O", "O", "Answer: A", "wrong", "A"),
    (FOUR, "A", "I cannot say.", "no_answer", None),
    ("", "The Nile", "It is long.\nAnswer: **nile**.", "right", "The Nile"),
    ("", "Paris", "Answer: Lyon, not Paris", "wrong", "lyon, not paris"),
    ("", "12", "Answer: 120", "wrong", 120),
]


class Echo(Engine):
    """Gives one reply, and finds the second option likeliest."""

    def __init__(self, reply=""):
        self.reply = reply

    async def generate(self, request):
        return self.reply

    async def score_options(self, request):
        return [-abs(n - 1) - 0.1 for n in range(len(request.options))]


def attempts(benchmark, reply="", judge=None):
    tasks = benchmark.declare_tasks(None)
    items = [item for task in tasks for item in benchmark.load(task.name, None)]
    cases = (Case(Key(benchmark.name, "", item.id), benchmark, item) for item in items)
    return [asyncio.run(solve(case, Echo(reply), 0, judge)) for case in cases]


def test_a_file_is_a_suite_whose_subjects_can_be_gated(project):
    gates = ["--edueval-gate=quiz.accuracy >= 0.75", "--edueval-gate=quiz/maths.accuracy >= 0.7"]
    ran = project.run(QUIZ, REPLIES, *gates)
    assert (ran.status, ran.verdicts) == (1, ["passed", "failed"])
    assert {scope: each["n"] for scope, each in ran.scores.items()} == {
        "quiz": 8,
        "quiz/science": 3,
        "quiz/maths": 3,
        "quiz/geography": 2,
    }
    assert [id_ for id_, outcome in ran.outcomes.items() if outcome == "wrong"] == [
        "sound",
        "ribbon",
    ]


def test_replies_are_read_as_a_marker_would_read_them(project):
    rows = [("Well?", options, key) for options, key, *_ in CASES]
    project.write("cases.csv", delimited([("question", "options", "answer"), *rows]))
    replies = (
        json.dumps({"id": n, "output": reply, "cut_off": outcome == "cut_off"})
        for n, (_, _, reply, outcome, _) in enumerate(CASES)
    )
    path = project.write("replies.jsonl", "\n".join(replies))
    ran = project.run("cases.csv", f"--edueval-model=replay:{path}")
    assert [(line["outcome"], line["answer"]) for line in ran.lines] == [c[3:] for c in CASES]


def test_a_users_own_suite_needs_only_the_plain_assertion(project):
    project.write(
        "test_own.py",
        f"""
        import pytest
        from pytest_edueval.benchmarks import questions

        @pytest.mark.evaluate(questions({QUIZ!r}))
        def test_own(item, attempt):
            assert attempt.answer == item.target
        """,
    )
    assert project.run("test_own.py", REPLIES).scores["quiz"]["accuracy"]["value"] == 0.75


def test_graded_text_beside_choices_is_a_task_of_its_own(project):
    project.write(
        "mixed.csv",
        "subject,question,options,answer\n"
        "语文,?,,学生喜欢数学\n语文,?,,学生喜欢数学\n语文,?,,学生喜欢数学\n语文,?,甲|乙,乙\n",
    )
    replies = project.replies({0: "学生喜欢数学", 1: "学生喜欢语文", 2: "", 3: "B"})
    ran = project.run("mixed.csv", replies, "--edueval-set=mixed.scorer=rouge_l")
    scores = [line["scores"].get("rouge_l") for line in ran.lines]
    assert scores == [1, pytest.approx(2 / 3), 0, None]
    assert list(ran.outcomes.values()) == ["scored", "scored", "no_answer", "right"]
    assert ran.scores["mixed/语文-open"]["rouge_l"]["value"] == pytest.approx(5 / 9)
    assert ran.scores["mixed/语文"]["accuracy"]["n"] == 1


def test_a_judged_file_is_skipped_without_a_judge_and_errs_on_a_failed_verdict(project):
    project.write("why.csv", "question,answer\nWhy?,Because.\nHow?,Thus.\n")
    arguments = ["why.csv", project.replies({0: "So.", 1: "So."}), "--edueval-set=why.scorer=judge"]
    assert project.run(*arguments).scores["why"]["skipped"] == 2
    project.replies({0: "Score: 8", 1: "Splendid!"}, "verdicts.jsonl")
    ran = project.run(*arguments, "--edueval-judge=replay:verdicts.jsonl")
    assert (ran.status, ran.outcomes) == (1, {"0": "scored", "1": "error"})
    assert (ran.scores["why"]["judge"]["value"], ran.items["1"]["output"]) == (0.8, "So.")
    assert "no score for quality. It began 'Splendid!'" in ran.items["1"]["error"]


def test_an_ambiguous_file_stops_the_run_and_its_remedy_works(project):
    project.write("Term 1.csv", "question,options,answer\n?,x|y|z,1\n")
    replies = project.replies({0: "B"})
    ran = project.run("Term 1.csv", replies)
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "Term 1.csv, line 2" in ran.text
    assert "--edueval-set term-1.answer_base=0" in ran.text
    assert project.run("Term 1.csv", replies, "--edueval-set=term-1.answer_base=0").outcomes == {
        "0": "right"
    }


def test_a_real_model_runs_a_file_under_both_protocols(project, tiny_checkpoint):
    project.write("pick.csv", "question,options,answer\nWhich?,x|y|z,B\n")
    arguments = [
        "pick.csv",
        f"--edueval-model={tiny_checkpoint}",
        "--edueval-set=pick.max_tokens=2",
    ]
    assert project.run(*arguments).items["0"]["output_tokens"] <= 2
    [line] = project.run(*arguments, "--edueval-set=pick.protocol=logprobs").lines
    assert line["prompt"] == "Which?\nA. x\nB. y\nC. z\nAnswer:"
    assert line["answer"] == "ABC"[line["logprobs"].index(max(line["logprobs"]))]


@pytest.mark.parametrize(
    ("key", "reply", "right"),
    [
        ("30 days", "You have 30 days to return it.", True),
        ("30 days", "You have 130 days.", False),
        ("1450", "It is $1,450.00 in all.", True),
        (["NYC", "New York"], "In New York.", True),
    ],
)
def test_contains_looks_through_the_whole_reply(tmp_path, key, reply, right):
    path = save(tmp_path / "a.json", json.dumps({"question": "?", "answer": key}))
    [attempt] = attempts(questions(path, scorer="contains"), reply)
    assert (attempt.answer == load(path, scorer="contains")[0][0][-1]) is right


def test_options_within_the_question_make_it_a_choice(tmp_path):
    path = save(tmp_path / "a.csv", "question,answer\n哪个是水果？A.石头 B.苹果,b\n")
    assert attempts(questions(path), "我选 B，苹果。")[0].answer == load(path)[0][0][-1] == "B"


def test_the_judge_sees_the_question_the_reference_and_each_rubric(tmp_path):
    path = save(tmp_path / "a.csv", "question,answer,rubric\nWhy blue?,Scattering,Name Rayleigh\n")
    rubric = save(tmp_path / "rubric.txt", "Be strict")
    benchmark = questions(path, scorer="judge", rubric=str(rubric))
    [attempt] = attempts(benchmark, "The sea", Echo("Score: 2"))
    brief = attempt.judge_turns[0].prompt[0].content
    for text in ("Why blue?", "Scattering", "Name Rayleigh", "Be strict", "The sea"):
        assert text in brief


def test_a_rubric_can_stand_in_for_references(tmp_path):
    path = save(tmp_path / "a.csv", "question\nWrite a haiku.\n")
    benchmark = questions(path, scorer="judge", rubric="Three lines. " * 40)
    assert attempts(benchmark, "Rain", Echo("3"))[0].details["judge"] == 0.3
    with pytest.raises(UsageError, match="no such file"):
        questions(path, scorer="judge", rubric="rubrik.txt")


def test_a_users_prompt_always_shows_the_options(tmp_path):
    path = save(tmp_path / "a.csv", "question,options,answer\nWhich {options}?,x|y,B\n")
    prompt = save(tmp_path / "prompt.txt", "Think.\n{question}\n")
    [attempt] = attempts(questions(path, prompt=prompt))
    assert attempt.prompt[0].content == "Think.\nWhich {options}?\nA. x\nB. y"


def test_subjects_that_differ_only_in_typing_are_one_task(tmp_path):
    subjects = ["World History", "world  history.", "C++", "C", ""]
    path = save(tmp_path / "a.csv", "subject,q,a\n" + "".join(f"{s},?,1\n" for s in subjects))
    assert [item[0] for item in load(path)[0]] == [*["world-history"] * 2, "c++", "c", "other"]


def test_a_files_name_gives_an_ascii_name_of_its_own():
    assert file_slug(Path("Support QA v1.2.xlsx")) == "support-qa-v1-2"
    assert file_slug(Path("Révision.csv")) == "revision"
    names = {file_slug(Path(name)) for name in ("期中.csv", "期末.csv", "期中 a.csv", "期末 a.csv")}
    assert len(names) == 4
    assert all(name.isascii() and name[0].isalnum() for name in names)

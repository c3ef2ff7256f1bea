import asyncio
import json
import shutil
from pathlib import Path

import pytest

from pytest_edueval import Engine, UsageError
from pytest_edueval.benchmarks import questions
from pytest_edueval.benchmarks._questions import file_slug
from pytest_edueval.core.benchmark import data_fingerprint
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, solve
from tests.support.project import ROOT
from tests.support.questions import delimited, lines, load, save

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


def items_of(benchmark):
    tasks = benchmark.declare_tasks(None)
    return [item for task in tasks for item in benchmark.load(task.name, None)]


def said(attempt):
    return [(message.role, message.content) for message in attempt.prompt]


@pytest.mark.parametrize(
    ("key", "settings", "reply", "right"),
    [
        ("13 (birds)", {}, "There are 13.", True),
        ("2,5", {"decimal": "comma"}, "2,5", True),
        ("1.450,0", {"decimal": "comma"}, "Antwort: 1.450", True),
        ("3.14159", {}, "Answer: 3.14", False),
        ("3.14159", {"tolerance": 0.01}, "Answer: 3.14", True),
        ("3.14159", {"tolerance": 0.01}, "Answer: 3.1", False),
        ("200 km", {"tolerance": "5%"}, "About 191 km.", True),
        ("200 km", {"tolerance": "5%"}, "About 189 km.", False),
        (r"So it is $\boxed{\frac{\sqrt2}{2}}$.", {"scorer": "math"}, r"Answer: 1/\sqrt{2}", True),
        (r"\frac{\sqrt2}{2}", {"scorer": "math"}, r"Answer: \sqrt{2}", False),
    ],
)
def test_numbers_and_formulas_are_compared_as_the_settings_say(key, settings, reply, right):
    benchmark = questions([{"question": "?", "answer": key}], **settings)
    [attempt], [item] = attempts(benchmark, reply), items_of(benchmark)
    assert (attempt.answer == item.target) is right


def test_a_tolerance_has_one_spelling_and_no_other_is_taken():
    assert questions([], tolerance="0.010").tolerance == questions([], tolerance=0.01).tolerance
    with pytest.raises(UsageError, match="such as 2%"):
        questions([], tolerance="roughly")


def test_rows_with_their_own_rubrics_need_no_answers():
    benchmark = questions([{"question": "A haiku?", "rubric": "Three lines"}], scorer="judge")
    assert attempts(benchmark, "Rain", Echo("3"))[0].details["judge"] == 0.3


SUM = {"Body": "Ann has 7 plums.", "Her name": "Ann", "ask": "Twice that?", "answer": 14, "by": "x"}


def test_a_prompt_names_any_column_and_only_those_count_as_data(tmp_path):
    prompt = save(tmp_path / "prompt.txt", r"{Her name}: {body} {ask} Use \boxed{answer}.")

    def benchmark(**changes):
        return questions([SUM | changes], prompt=prompt, ignore="by")

    def fingerprint(**changes):
        return data_fingerprint(items_of(benchmark(**changes)))

    [attempt] = attempts(benchmark())
    assert said(attempt) == [("user", r"Ann: Ann has 7 plums. Twice that? Use \boxed{answer}.")]
    assert items_of(benchmark())[0].row == SUM
    assert fingerprint() == fingerprint(by="y") != fingerprint(Body="Ann has 8 plums.")
    with pytest.raises(UsageError, match=r"unknown placeholder \{bodi\}.*Body"):
        items_of(questions([SUM], prompt=save(tmp_path / "slip.txt", "{bodi} {ask}")))


SOLVED = [
    {"subject": "art", "question": "Red?", "options": "x|y", "answer": "B"},
    {"subject": "sums", "question": "1+1?", "answer": "One and one.\n#### 2"},
    {"subject": "sums", "question": "2+2?", "answer": "4"},
]


def test_examples_come_from_the_subject_first_and_are_never_the_question_itself(tmp_path):
    examples = save(tmp_path / "solved.jsonl", lines(*SOLVED))
    prompt = save(tmp_path / "prompt.txt", "{question}")
    [attempt] = attempts(questions(SOLVED[2:], examples=examples, shots=2, prompt=prompt))
    assert said(attempt) == [
        *(("user", "1+1?"), ("assistant", "One and one.\nAnswer: 2")),
        *(("user", "Red?\nA. x\nB. y"), ("assistant", "Answer: B")),
        ("user", "2+2?"),
    ]
    assert attempts(questions(SOLVED, shots=2, prompt=prompt))[2].prompt == attempt.prompt
    with pytest.raises(UsageError, match=r"too few rows .*questions\.shots=2"):
        items_of(questions(SOLVED, shots=3))


def test_examples_stand_in_one_text_for_a_base_model():
    row = {"question": "Blue?", "options": "p|q", "answer": "A"}
    [attempt] = attempts(questions([row], examples=SOLVED[:1], protocol="logprobs"))
    assert attempt.prompt == "Red?\nA. x\nB. y\nAnswer: B\n\nBlue?\nA. p\nB. q\nAnswer:"


CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": "Is it warm in Oslo?"},
]
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
CALL = {"name": "weather", "arguments": {"city": "Oslo", "days": 1}}


@pytest.mark.parametrize("cell", [CHAT, json.dumps(CHAT)], ids=["list", "text"])
def test_a_chat_is_sent_as_it_is(cell):
    [attempt] = attempts(questions([{"messages": cell, "ideal": ["no", "cold"]}]), "Cold.")
    assert said(attempt) == [(each["role"], each["content"]) for each in CHAT]
    assert attempt.answer == "no"


def test_tool_calls_are_compared_with_those_that_the_row_expects(project):
    other = CALL | {"arguments": {"city": "Bergen", "days": 1}}
    cases = {
        "right": (CALL, [CALL]),
        "any order": ([CALL, other], [other, CALL]),
        "other arguments": (CALL, [other]),
        "one too many": (CALL, [CALL, CALL]),
        "no call": (CALL, []),
        "needless": ("Cold", [CALL]),
        "true for 1": (other, [CALL | {"arguments": {"city": "Bergen", "days": True}}]),
        "null": (other, [CALL | {"arguments": {"city": "Bergen", "days": 1, "unit": None}}]),
    }
    rows = (
        {"id": id_, "question": id_, "tools": [WEATHER], "answer": answer}
        for id_, (answer, _) in cases.items()
    )
    project.write("calls.jsonl", lines(*rows))
    project.write(
        "caller.py",
        f"""
        from pytest_edueval import Reply, ToolCall

        def with_tools(text, tools):
            assert tools == [{WEATHER!r}]
            calls = {cases!r}[text.partition(chr(10))[0]][1]
            said = "Cold" if "needless" in text else ""
            return Reply(said, tool_calls=tuple(ToolCall(**call) for call in calls))

        def without(text):
            return "Cold"
        """,
    )
    ran = project.run("calls.jsonl", "--edueval-model=python:caller:with_tools")
    expected = ["right", "right", "wrong", "wrong", "no_answer", "wrong", "wrong", "right"]
    assert [*ran.outcomes.values()] == expected
    assert ran.items["needless"]["answer"] == CALL
    refused = project.run("calls.jsonl", "--edueval-model=python:caller:without")
    assert (refused.status, "cannot call tools" in refused.text) == (4, True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"answer": CALL | {"name": "wether"}}, "none of the row's tools. Did you mean 'weather'"),
        ({"answer": {"name": "weather", "args": {}}}, "a call is not of the form"),
        ({"answer": "Cold", "context": {"bytes": b"PNG", "path": "a.png"}}, "is bytes, not text"),
    ],
)
def test_a_row_that_no_reply_could_satisfy_is_refused(row, message):
    with pytest.raises(UsageError, match=message):
        items_of(questions([{"question": "?", "tools": [WEATHER]} | row]))


def test_a_file_still_pairs_with_the_baseline_that_the_first_release_made(project):
    """That release read the file with no setting, and was given the same replies."""
    files = ROOT / "tests/data/question_files"
    ran = project.run(
        shutil.copy(files / "released.csv", project.path),
        project.replies({"gas": "B", "sum": "18", "term": "30 days", "pick": "B", "odd": "A"}),
        f"--edueval-baseline={files / 'released-baseline.json'}",
        "--edueval-gate=released.accuracy drop <= 0.5",
        "--edueval-set=released.ignore=notes",
        "--edueval-require-complete",
    )
    assert (ran.status, ran.verdicts) == (0, ["passed"]), ran.text


def test_a_test_can_declare_metrics_and_so_assert_on_graded_rows(project):
    suite = """
        import pytest
        from pytest_edueval import Metric
        from pytest_edueval.benchmarks import questions

        rows = [{"question": "Why?", "answer": "Rain"}, {"question": "How?", "answer": "By bus"}]
        metrics = [Metric("accuracy"), Metric("words", high=None)]

        @pytest.mark.evaluate(questions(rows, scorer="f1", metrics=metrics))
        def test_short(item, attempt, record):
            record(f1=0.5, words=len(attempt.answer.split()))
            assert len(attempt.answer.split()) < 3
    """
    replies = project.replies({"0": "Rain", "1": "On the red bus"})
    gates = "--edueval-gate=questions.words <= 2.5", "--edueval-gate=questions.accuracy >= 0.6"
    ran = project.run(project.write("test_short.py", suite), replies, *gates)
    assert (ran.outcomes, ran.verdicts) == ({"0": "right", "1": "wrong"}, ["passed", "failed"])
    with pytest.raises(UsageError, match="metrics is a list such as"):
        questions([], metrics=["accuracy"])

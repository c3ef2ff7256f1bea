import hashlib
import shutil

import pytest

from pytest_edueval import DataError, Engine, Reply
from pytest_edueval.benchmarks import mmlu
from pytest_edueval.core import background
from pytest_edueval.core.records import Key
from pytest_edueval.core.solving import Case, solve
from tests.support.project import MMLU, ROOT

FIXTURES = ROOT / "fixtures"


class Says(Engine):
    def __init__(self, reply="", logprobs=(-2, -1, -1, -3)):
        self.reply, self.logprobs = reply, logprobs

    async def generate(self, request):
        return Reply(self.reply, cut_off=request.sampling.max_tokens == 1)

    async def score_options(self, request):
        return self.logprobs


def attempt(benchmark, data, engine, subject="astronomy", row=0):
    item = list(benchmark.load(subject, data))[row]
    case = Case(Key("mmlu", subject, item.id), benchmark, item)
    return background.wait_for(solve(case, engine, seed=0))


@pytest.mark.parametrize(
    ("protocol", "length", "start"),
    [
        ("harness", 2345, "96e30bef92d1dadd"),
        ("hendrycks", 2346, "2c541a18e25845c6"),
        ("lemonade", 2351, "7f81591590884933"),
    ],
)
def test_prompts_are_exact_to_the_character(real_data, protocol, length, start):
    prompt = attempt(mmlu(protocol=protocol), real_data, Says()).prompt
    assert (len(prompt), hashlib.sha256(prompt.encode()).hexdigest()[:16]) == (length, start)


def test_all_of_it_is_collected(project, real_data):
    ran = project.run(MMLU, f"--edueval-data={real_data}", "--collect-only", "-qq")
    assert "test_mmlu.py: 14042" in ran.text


def test_the_option_none_stays_text(real_data):
    item = list(mmlu().load("college_physics", real_data))[60]
    assert item.options["ABCD".index(item.target)] == "None"


def test_hendrycks_drops_examples_beyond_2048_tokens(real_data):
    done = attempt(mmlu(protocol="hendrycks"), real_data, Says(), "high_school_european_history")
    assert done.prompt.count("\nAnswer: ") == done.details["shots"] < 5


def test_a_tie_goes_to_the_earlier_letter():
    assert attempt(mmlu(), FIXTURES, Says()).answer == "B"


@pytest.mark.parametrize("shots", range(6))
def test_each_number_of_shots(shots):
    assert attempt(mmlu(shots=shots), FIXTURES, Says()).prompt.count("Answer:") == shots + 1


@pytest.mark.parametrize(("token", "answer"), [(" c", "C"), ("And", "D"), ("B.", None), ("", None)])
def test_lemonade_reads_the_last_character(token, answer):
    done = attempt(mmlu(protocol="lemonade"), FIXTURES, Says(token))
    assert (done.answer, done.cut_off) == (answer, False)


def test_chat_shows_examples_as_turns_and_extracts_a_letter():
    done = attempt(mmlu(protocol="chat", shots=1), FIXTURES, Says("Not A. Answer: **D**"))
    assert [message.role for message in done.prompt] == ["user", "assistant", "user"]
    assert done.answer == "D"


def test_the_original_archives_layout_is_read(tmp_path):
    shutil.copytree(FIXTURES / "mmlu", tmp_path / "data")
    assert list(mmlu().load("philosophy", tmp_path)) == list(mmlu().load("philosophy", FIXTURES))


@pytest.mark.parametrize(
    ("text", "message"),
    [("q,a,b,c,d,answer", "no header row"), ("q;a;b;c;d;A", "found 1 cells"), ("", "has no rows")],
)
def test_a_malformed_file_is_named(tmp_path, text, message):
    shutil.copytree(FIXTURES / "mmlu", tmp_path / "mmlu")
    (tmp_path / "mmlu/test/philosophy_test.csv").write_text(text)
    with pytest.raises(DataError, match=f"philosophy_test.csv.*{message}"):
        list(mmlu().load("philosophy", tmp_path))

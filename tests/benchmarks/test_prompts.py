import pytest

from pytest_edueval import UsageError
from pytest_edueval.benchmarks._prompts import load_template


@pytest.fixture
def template(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "prompt.txt").write_bytes(text.encode(encoding))
        return load_template(
            tmp_path / "prompt.txt", "", required=["question"], optional=["options"]
        )

    return load


def test_json_and_latex_need_no_escapes(template):
    rest = r'{"answer": {"a": 1}} \boxed{answer} \frac{top}{bottom} {x} {} {{ }'
    assert template("{question} " + rest).fill(question="Q") == "Q " + rest


def test_a_placeholder_may_have_double_braces(template):
    assert template("{{ question }}|{{options}}").fill(question="Q", options="O") == "Q|O"


def test_item_text_is_never_interpreted(template):
    question = r"{options} {question} \1 \g<0> %s"
    assert template("{question}|{options}").fill(question=question, options="O") == f"{question}|O"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same_prompt(template, encoding):
    assert template("题\r\n{question}\r\n", encoding).fill(question="Q") == "题\nQ"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Solve:\n{questoin}", r"prompt.txt, line 2: unknown placeholder .* mean 'question'"),
        ("Pick from {options}", r"prompt.txt has no \{question\}"),
    ],
)
def test_a_bad_template_is_explained(template, text, message):
    with pytest.raises(UsageError, match=message):
        template(text)


def test_a_missing_file_is_explained(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        load_template(tmp_path / "none.txt", "", required=["question"])

import gzip
import json

import pytest

from pytest_edueval import DataError, DataUnavailable
from pytest_edueval.benchmarks import text

DOCUMENTS = ["A kettle, they say,\nnever boils.", 'Der Bär sagte "nein"; 熊也说不。']


def documents(path):
    return [item.question for item in text(path).load("text", None)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_plain_file_is_one_document_however_it_was_saved(tmp_path, encoding, newline):
    whole = "\n\n".join(DOCUMENTS)
    (tmp_path / "a.txt").write_text(whole, encoding, newline=newline)
    assert documents(tmp_path / "a.txt") == [whole]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.jsonl.gz", "a.csv", "a.tsv", "a.parquet"])
def test_a_table_has_a_document_in_each_row(tmp_path, name):
    pandas = pytest.importorskip("pandas")
    table, path = pandas.DataFrame({"id": [1, 2], "Text": DOCUMENTS}), tmp_path / name
    if ".json" in name:
        table.to_json(path, orient="records", lines=".jsonl" in name)
    elif name == "a.parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, sep="\t" if name == "a.tsv" else ",", index=False)
    assert documents(path) == DOCUMENTS


def test_a_blank_row_keeps_the_numbers_of_the_others(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"text": " "}\n{"text": "b"}\n')
    assert [item.id for item in text(tmp_path / "a.jsonl").load("text", None)] == [
        "text-0",
        "text-2",
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"body": "x"}', "line 1: a table needs one column called 'text'.*'body'"),
        ("a.jsonl", '{"text": ["x"]}', "must be a string"),
        ("a.csv", "id,text\n1,one, two\n", "line 2: this row has more cells"),
        ("a.txt", " \n", "has no text"),
        ("a.pdf", "%PDF", "save it as plain text"),
    ],
)
def test_a_file_that_holds_no_documents_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=message):
        documents(tmp_path / name)


def test_the_default_text_is_a_fixed_passage_of_each_of_32_articles(tmp_path):
    with pytest.raises(DataUnavailable, match="Name a text file"):
        text().load("text", tmp_path)
    folder = tmp_path / "hub/EleutherAI/wikitext_document_level/wikitext-2-raw-v1"
    folder.mkdir(parents=True)
    pages = [f"Article {n} goes on and on .\n" * 300 for n in range(40)]
    found = []
    for order in (pages, pages[::-1]):
        rows = "\n".join(json.dumps({"page": page}) for page in order)
        (folder / "test.jsonl.gz").write_bytes(gzip.compress(rows.encode()))
        found.append([item.question for item in text().load("text", tmp_path)])
    assert found[0] == found[1]
    assert len({passage.split()[1] for passage in found[0]}) == 32
    assert all(1900 < len(passage) <= 2000 for passage in found[0])

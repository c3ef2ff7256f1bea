"""Reading local data, and downloading it."""

import io
import json
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from pytest_edueval import DataError, DataUnavailable
from pytest_edueval.benchmarks import alpaca_eval, crux, gsm, math_l5, mmlu_redux, zebra_grid
from tests.support.project import ROOT, read_lines


def sample(name):
    return read_lines(ROOT / "fixtures" / "zeroeval" / f"{name}.jsonl")[0]


def load(benchmark, folder, *records):
    text = "\n".join(map(json.dumps, records))
    (folder / f"{benchmark.name}.jsonl").write_text(text)
    return list(benchmark.load("2x2" if benchmark.name == "zebra-grid" else benchmark.name, folder))


BLANK = {"header": ["House", "Name", "Pet"], "rows": [["___"] * 3] * 2}


@pytest.mark.parametrize(
    ("benchmark", "change", "message"),
    [
        (gsm(), {"answer": "many"}, "'many' is not a number"),
        (gsm(), {"question": " "}, "question: it is empty"),
        (crux(), {"answer": "abc"}, "not a Python literal"),
        (mmlu_redux(), {"correct_answer": "B"}, "not the text of a choice"),
        (zebra_grid(), {"solution": BLANK}, "WildEval/ZebraLogic has the solutions"),
        (zebra_grid(), {"solution": {**BLANK, "rows": [["1"]]}}, "2 to 6 rows"),
    ],
)
def test_a_bad_record_is_named(benchmark, change, message, tmp_path):
    good = sample(benchmark.name)
    with pytest.raises(DataError, match=f"{benchmark.name}.jsonl, line 2: .*{message}"):
        load(benchmark, tmp_path, good, good | change)


def test_a_missing_key_and_a_missing_file_are_named(tmp_path):
    with pytest.raises(DataUnavailable, match=r"has no zeroeval/gsm\.jsonl"):
        list(gsm().load("gsm", tmp_path))
    with pytest.raises(
        DataError, match=r"answer is missing\. Each record needs id, question, answer"
    ):
        load(gsm(), tmp_path, {"id": "a", "question": "?"})


@pytest.mark.parametrize("protocol", ["robust", "published"])
@pytest.mark.parametrize(
    ("gold", "target"), [("# 1,450", 1450), ("2 + 5 is 7\n#### 7", 7), (-15, -15), ("-221_3", -221)]
)
def test_a_gold_answer_becomes_a_number(protocol, gold, target, tmp_path):
    [item] = load(math_l5(protocol=protocol), tmp_path, {"id": 0, "problem": "?", "answer": gold})
    assert (item.id, item.target) == ("0", target)


def test_garbled_symbols_are_repaired_unless_upstream_is_being_reproduced(tmp_path):
    garbled = "P → Q".encode().decode("latin-1")
    record = {
        "id": "a",
        "question": garbled,
        "choices": ["café", garbled],
        "correct_answer": garbled,
    }
    [item] = load(mmlu_redux(), tmp_path, record)
    assert (item.question, item.options, item.target) == ("P → Q", ("café", "P → Q"), "B")
    assert load(mmlu_redux(protocol="published"), tmp_path, record)[0].question == garbled


@pytest.fixture
def hub(monkeypatch):
    """A Hub on loopback, which serves these files: by repository, then by name."""
    constants = pytest.importorskip("huggingface_hub.constants")
    repositories = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(urlsplit(self.path).path).removeprefix("/api").split("/", 6)
            files, body = repositories.get("/".join(path[2:4])), None
            if files and path[4] == "tree":
                listing = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
                body = json.dumps(listing).encode()
            elif files:
                body = files.get(path[6])
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            self.send_header("ETag", sha1(body or b"").hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()
            self.wfile.write(body if body and self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield repositories
        server.shutdown()


def parquet(name, ids, **changes):
    arrow, files = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    record, file = sample(name) | changes, io.BytesIO()
    files.write_table(arrow.Table.from_pylist([record | {"id": id_} for id_ in ids]), file)
    return file.getvalue()


def test_the_parts_of_a_split_are_found_joined_and_downloaded_once(hub):
    hub["yuchenlin/zero-eval"] = {
        "gsm/test-00001-of-00002-ab12.parquet": parquet("gsm", range(1000, 1319)),
        "gsm/test-00000-of-00002-cd34.parquet": parquet("gsm", range(1000)),
        "gsm/train-00000-of-00001.parquet": b"",
        "mmlu-redux/test-00000-of-00001.parquet": b"",
    }
    items = list(gsm().load("gsm", None))
    assert [item.id for item in items] == [str(n) for n in range(1319)]
    hub.clear()
    assert list(gsm().load("gsm", None)) == items


def test_a_download_with_rows_missing_is_refused_and_not_kept(hub, own_home):
    files = {"data/train-00000-of-00001.parquet": parquet("math-l5", range(700))}
    hub["AI-MO/aimo-validation-math-level-5"] = files
    with pytest.raises(DataUnavailable, match="has 700 rows of math-l5, not 721"):
        list(math_l5().load("math-l5", None))
    assert not list(own_home.rglob("*.jsonl"))


def test_puzzles_without_solutions_give_way_to_the_next_source(hub):
    name = "grid_mode/test-00000-of-00001.parquet"
    hub["WildEval/ZebraLogic"] = {name: parquet("zebra-grid", range(1000), solution=BLANK)}
    hub["allenai/ZebraLogicBench-private"] = {name: parquet("zebra-grid", range(1000))}
    assert next(zebra_grid().load("2x2", None)).target["House 1"]["Pet"] == "gecko"


def test_a_dataset_may_be_one_json_file(hub):
    records = [{"instruction": f"Count to {n}.", "output": "No."} for n in range(805)]
    hub["tatsu-lab/alpaca_eval"] = {"alpaca_eval.json": json.dumps(records).encode()}
    assert len({item.id for item in alpaca_eval().load("alpaca-eval", None)}) == 805


def test_a_dataset_that_cannot_be_reached_has_a_remedy(hub):
    with pytest.raises(DataUnavailable, match=r"cannot list flydust/zero-eval.*--edueval-data"):
        list(crux().load("crux", None))

import json

import numpy as np
import pytest
from scipy.stats import kendalltau, mannwhitneyu

from pytest_edueval.adaptive.comparison import area_under_curve, kendall_tau
from pytest_edueval.cli.main import main
from tests.support.project import ROOT

FIXTURES = ROOT / "fixtures" / "irt"
TRAIN, HELD_OUT = FIXTURES / "train.csv", FIXTURES / "heldout.csv"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("fitted") / "bank.json"
    assert main(["irt", "fit", str(TRAIN), "--model", "3pl", "--out", str(path)]) == 0
    return path


def test_the_bank_records_its_sources_and_its_cross_validated_error(fitted):
    bank = json.loads(fitted.read_text())
    errors = {name: own[2]["error"] for name, own in bank["calibration"].items()}
    assert bank["sources"] == ["train.csv"]
    assert errors.keys() == {"mixed", "variance", "mfi", "kli", "maat", "stratified", "random"}
    assert errors["mixed"] < errors["random"]


def test_simulate_prints_each_models_estimate_as_json(irt, fitted, tmp_path):
    status, out, errors = irt("simulate", fitted, HELD_OUT, "--items", 40, "--json")
    report = json.loads(out)
    assert (status, errors, report["strategy"], list(tmp_path.iterdir())) == (0, "", "mixed", [])
    rows = [line.split(",") for line in HELD_OUT.read_text().splitlines()[1:]]
    truths = {name: np.mean(list(map(int, row))) for name, *row in rows}
    assert report["models"].keys() == truths.keys()
    assert all(each["low"] < each["estimate"] < each["high"] for each in report["models"].values())
    error = np.mean([abs(report["models"][name]["estimate"] - truths[name]) for name in truths])
    assert report["strategies"]["mixed"][-1]["error"] == pytest.approx(error)
    assert error < 0.06
    jaccard = {name: curve[-1]["jaccard"] for name, curve in report["strategies"].items()}
    assert jaccard["random"] == pytest.approx(40 / (2 * 240 - 40), abs=0.02)


def test_simulate_prints_a_table_and_draws_the_curves(irt, fitted, tmp_path):
    pytest.importorskip("tensorboardX")
    options = ["--strategy=mfi", "--strategy=random", "--items=20", "--tensorboard=logs"]
    status, out, errors = irt("simulate", fitted, TRAIN, *options)
    assert status == 0
    rows = [line.split()[:2] for line in out.splitlines()[4:10]]
    assert rows == [[name, n] for name in ("mfi", "random") for n in ("5", "10", "20")]
    assert "40 of the models are the bank's own" in errors
    assert (tmp_path / ".edueval" / "simulation.html").read_text().count("<svg") >= 7
    (events,) = (tmp_path / "logs" / "mfi").iterdir()
    assert min(events.read_bytes().count(tag) for tag in (b"auc", b"cov")) >= 10


def test_inspect_finds_the_wrong_keys_and_the_leaked_items(irt, fitted):
    known = FIXTURES / "contaminated.txt"
    report = json.loads(irt("inspect", fitted, "--contaminated", known, "--json")[1])
    assert {each["id"] for each in report["negative_discrimination"][:2]} == {
        "add-5",
        "subtract-10",
    }
    items = json.loads(fitted.read_text())["items"]
    flagged = {id_ for id_, item in items.items() if item["guessing"] >= 0.4}
    assert {each["id"] for each in report["high_guessing"]} == flagged != set()
    assert report["contamination"]["auc"] > 0.75
    assert "separates them with an AUC of" in irt("inspect", fitted, "--contaminated", known)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "missing.csv", "--out", "bank.json"], "does not exist"),
        (["fit", ".", "--out", "bank.json"], "holds no saved run"),
        (["fit", TRAIN, "--out", "."], "is not a bank"),
        (["fit", TRAIN, "--out", "b", "--model", "2pl", "--dimensions", 3], "has no effect"),
        (["simulate", TRAIN, TRAIN], "is not an item bank"),
        (["simulate", "crux", TRAIN], "no model took an item of the bank"),
        (["simulate", "crux", TRAIN, "--strategy", "mfi"], "does not fit"),
        (["inspect", "crux", "--contaminated", TRAIN], "Fit one with --model 3pl"),
    ],
)
def test_a_mistake_is_explained(irt, arguments, message):
    status, out, errors = irt(*arguments)
    assert (status, out) == (4, "")
    assert message in errors


def test_the_statistics_agree_with_scipy_despite_ties():
    a, b = np.random.default_rng(0).integers(0, 4, (2, 50)).astype(float)
    assert kendall_tau(a, a + b) == pytest.approx(kendalltau(a, a + b).statistic)
    marked = a + b > 3
    pairs = marked.sum() * (~marked).sum()
    expected = mannwhitneyu(a[marked], a[~marked]).statistic / pairs
    assert area_under_curve(a, marked * 1.0) == pytest.approx(expected)

import json
from pathlib import Path

import numpy as np
import pytest

from pytest_edueval.adaptive.bank_file import read_bank, write_bank
from pytest_edueval.adaptive.features import import_features, is_feature_file
from pytest_edueval.adaptive.models import chances
from pytest_edueval.core.errors import DataError, UsageError

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize("name", ["bank.json", "bank.json.gz"])
def test_a_bank_reads_back_as_it_was_written(bank, tmp_path, name):
    write_bank(bank, tmp_path / name)
    back, point = read_bank(tmp_path / name), np.ones(bank.model.dimensions)
    assert (back.ids, back.concept_names) == (bank.ids, bank.concept_names)
    assert chances(back.model, point) == pytest.approx(chances(bank.model, point), abs=1e-3)
    assert back.scale("mixed", 70) == pytest.approx(bank.scale("mixed", 70), abs=1e-3)
    assert back.range == pytest.approx(bank.range, abs=1e-3)


@pytest.mark.parametrize(("name", "expected"), [("3pl", [0.6, 0.5]), ("ncd", [0.5, 0.5])])
def test_format_1_stays_readable(tmp_path, name, expected):
    sample = SAMPLES / f"format-1-{name}.json"
    bank = read_bank(sample)
    assert chances(bank.model, np.zeros(1)) == pytest.approx(expected)
    write_bank(bank, tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(sample.read_text())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "Upgrade pytest-edueval"),
        ('"loadings": [1.5]', '"loadings": [1.5, 1]', "sizes of its parameters"),
        ('"loadings": [1.5]', '"loadings": [NaN]', "items.q1.loadings.0"),
        ('"guessing": 0.2', '"guessing": 2', "items.q1.guessing"),
        ('"3pl"', '"ncd"', "damaged"),
        ("}}", "", "is not an item bank"),
    ],
)
def test_a_damaged_bank_is_refused(tmp_path, old, new, message):
    (path := tmp_path / "bank.json").write_text(
        (SAMPLES / "format-1-3pl.json").read_text().replace(old, new)
    )
    with pytest.raises(DataError, match=message):
        read_bank(path)


def test_a_bank_never_replaces_another_kind_of_file(bank, tmp_path):
    (path := tmp_path / "matrix.csv").write_text("model,q1\n")
    with pytest.raises(UsageError, match="is not a bank"):
        write_bank(bank, path)
    assert path.read_text() == "model,q1\n"


def test_a_feature_file_is_3pl_with_beta_as_difficulty_and_its_text_is_dropped(tmp_path):
    feature = {"alpha": 2, "beta": 1, "c": 0.2, "inputs": "a secret", "Answer": "4", "id": "id7475"}
    (path := tmp_path / "gsm8k_irt_feature.json").write_text(json.dumps({"0": feature}))
    assert is_feature_file(path)
    assert not is_feature_file(SAMPLES / "format-1-3pl.json")
    import_features(path, out := tmp_path / "bank.json", "gsm")
    bank = read_bank(out)
    assert bank.ids == ("gsm8k-main-test-#2",)
    assert chances(bank.model, np.ones(1)) == pytest.approx([0.6])
    assert "secret" not in out.read_text()

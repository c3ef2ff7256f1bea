import numpy as np
import pytest

from pytest_edueval.adaptive.bank_file import write_bank
from pytest_edueval.adaptive.fitting import fit_bank
from pytest_edueval.adaptive.strategies import find_strategy
from pytest_edueval.cli.main import main
from tests.adaptive.support import population

_KNOWN = np.arange(100) < 40


@pytest.fixture(scope="session")
def bank():
    responses = population(100).of_models(_KNOWN)
    return fit_bank(responses, dimensions=3, strategies=[find_strategy(None)])[0]


@pytest.fixture(scope="session")
def bank_file(bank, tmp_path_factory):
    write_bank(bank, path := tmp_path_factory.mktemp("banks") / "bank.json")
    return path


@pytest.fixture(scope="session")
def newcomers():
    """Sixty models like the bank's, but not in it."""
    return population(100).of_models(~_KNOWN)


@pytest.fixture(scope="session")
def typical(newcomers):
    """The median newcomer's answers, by id."""
    row = newcomers.values[np.argsort(newcomers.accuracies)[30]]
    return dict(zip(newcomers.items, row.tolist(), strict=True))


@pytest.fixture
def irt(capsys, tmp_path, monkeypatch):
    """Runs `edueval irt` in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main(["irt", *map(str, arguments)]), *capsys.readouterr()

    return run

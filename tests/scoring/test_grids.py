import json

import pytest

from pytest_edueval.scoring.grids import cell_matches, extract_grid

VALUES = {"Name": ["alice", "eric"], "CarModel": ["ford f150", "toyota camry"]}
SOLUTION = {
    "House 1": {"Name": "eric", "CarModel": "ford f150"},
    "House 2": {"Name": "alice", "CarModel": "toyota camry"},
}
RIGHT = json.dumps({"solution": SOLUTION})
SWAPPED = RIGHT.replace("House 1", "House 0").replace("House 2", "House 1").replace("e 0", "e 2")


@pytest.mark.parametrize(
    "reply",
    [
        f'{{"reasoning": "a stray " and a {{ here", {RIGHT[1:]}',
        RIGHT.replace('"', "'"),
        RIGHT.replace("House ", "house_").replace("CarModel", "car model"),
        RIGHT.replace('"eric"', '["Eric"]').replace('"}', '",}'),
        json.dumps([{"House": n, **cells} for n, cells in enumerate(SOLUTION.values(), 1)]),
        f"{SWAPPED} On reflection: {RIGHT}",
        f"{RIGHT} Or rather: {SWAPPED[:90]}",
        RIGHT + json.dumps({house: dict.fromkeys(VALUES, "___") for house in SOLUTION}),
    ],
)
def test_the_last_whole_grid_is_read_from_json_of_any_quality(reply):
    assert extract_grid(reply, 2, VALUES) == SOLUTION


def test_without_a_house_there_is_no_grid():
    assert extract_grid('{"solution": "It cannot be solved."}', 2, VALUES) is None


@pytest.mark.parametrize(
    ("cell", "listed", "meant"),
    [
        ("British", ["brit", "dane"], "brit"),
        ("Danish", ["brit", "dane"], "dane"),
        ("September", ["sept", "jan"], "sept"),
        ("Apr", ["april", "may"], "april"),
        ("Ford F-150", ["ford f150", "honda civic"], "ford f150"),
        ("Civic", ["ford f150", "honda civic"], "honda civic"),
        ("lily", ["lilies", "roses"], "lilies"),
        ("dessert", ["desert", "lime"], "desert"),
        ("Very Tall", ["tall", "very tall"], "very tall"),
        ("very tall", ["tall", "short"], "very tall"),
        ("fiction", ["science fiction", "historical fiction"], "fiction"),
        ("Eric or Alice", ["alice", "eric"], "eric or alice"),
        ("Eric, Alice", ["alice", "eric"], "eric, alice"),
        ("not Eric", ["alice", "eric"], "not eric"),
    ],
)
def test_a_cell_becomes_a_listed_value_only_if_it_plainly_means_it(cell, listed, meant):
    grid = extract_grid(json.dumps({"House 1": {"Key": cell}}), 1, {"Key": listed})
    assert grid == {"House 1": {"Key": meant}}


def test_missing_cells_are_wrong():
    grid = extract_grid('{"House 2": {"Name": "Alice"}}', 2, VALUES)
    assert cell_matches(grid, SOLUTION) == [False, False, True, False]
    assert cell_matches(None, SOLUTION) == [False] * 4

import shutil
from collections import Counter

import pytest

from pytest_edueval import DataError
from pytest_edueval.benchmarks._mathfish.files import load_tree
from pytest_edueval.benchmarks._mathfish.standards import category_of, grade_of
from tests.support.mathfish import FIXTURES


def test_the_real_tree_has_its_published_size(real_data):
    tree = load_tree(real_data)
    assert (len(tree.nodes), len(tree.standards)) == (737, 385)
    assert sum(map(len, tree.neighbours.values())) == 2 * 810
    sizes = Counter(len(tree.distances_from([standard])) for standard in tree.standards)
    assert sizes == {360: 360, 2: 2, 1: 23}
    assert sum(tree.nodes[standard].modeling for standard in tree.standards) == 17


def test_the_real_groups_have_their_published_options_and_standards(real_data):
    tree = load_tree(real_data)
    standards = Counter(map(tree.group_of, tree.standards))
    assert {g: (len(o), standards[g]) for g, o in tree.cluster_options.items()} == {
        "Counting & Cardinality": (3, 7),
        "Operations & Algebra": (34, 82),
        "Number & Operations in Base Ten": (9, 32),
        "Measurement & Data": (15, 37),
        "Geometry": (27, 83),
        "Number & Operations - Fractions": (6, 17),
        "Ratios & Proportional Relationships": (2, 6),
        "Number Systems and Quantity": (14, 40),
        "Statistics & Probability": (15, 48),
        "Functions": (12, 33),
        "Modeling": (0, 0),
    }


def test_every_real_standard_is_found_from_its_loose_spellings(real_data):
    tree = load_tree(real_data)
    for id_ in tree.standards:
        domain, _, number = id_.rsplit(".", 2)
        assert tree.normalise(f"{domain}.{number}".lower()) == id_
        assert tree.normalise(("HS" if "-" in id_ else "") + id_.replace("-", ".")) == id_


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("HSS-MD.B.5", "S-MD.B.5"),
        ("S-MD.5", "S-MD.B.5"),
        (" 4nf3D ", "4.NF.B.3d"),
        ("CCSS.Math.Content.HSF.LE.A.2", "F-LE.A.2"),
        ("4.NF.Z.3", None),
        ("MP1", None),
    ],
)
def test_ids_are_normalised(written, meant):
    assert load_tree(FIXTURES).normalise(written) == meant


def test_an_id_gives_its_grade_and_category():
    assert (grade_of("7.RP.A.2b"), category_of("7.RP.A.2b")) == ("7", "RP")
    assert (grade_of("S-MD.B.5"), category_of("S-MD.B.5")) == ("HS", "S")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("standards.jsonl", '"parent": "7.G.B"', '"parent": "7.G"', "line .*must be a Cluster"),
        ("standards.jsonl", '"id": "7.G.B.5"', '"id": "7.G.B.4"', "appears twice"),
        ("standards.jsonl", '"description"', '"text"', "line 1: description is missing"),
        ("domain_groups.json", '"NF"', '"XX"', "no group .* has the domain of 3.NF.A"),
        ("domain_groups.json", "{", "", "not JSON"),
    ],
)
def test_a_broken_tree_is_refused(tmp_path, file, old, new, message):
    path = shutil.copytree(FIXTURES / "mathfish", tmp_path / "mathfish") / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        load_tree(tmp_path)

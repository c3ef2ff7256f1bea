import shutil

import pytest

from pytest_edueval.benchmarks import mmlu
from pytest_edueval.benchmarks._data import downloaded
from pytest_edueval.core.errors import DataError, DataWarning
from tests.support.project import MMLU, REPLAY, SAMPLE


@pytest.mark.filterwarnings("error")
def test_the_published_rows_get_no_note(real_data):
    benchmark = mmlu()
    tasks = benchmark.declare_tasks(real_data)
    assert sum(1 for task in tasks for _ in benchmark.load(task.name, real_data)) == 14_042


@pytest.mark.parametrize(("cell", "named"), [("6-Jan", r' \("6-Jan"\)'), ("0.166667", r"\.")])
def test_a_cell_that_a_spreadsheet_changed_is_named(real_data, tmp_path, cell, named):
    for split in ("dev", "test"):
        name = f"mmlu/{split}/elementary_mathematics_{split}.csv"
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copyfile(real_data / name, tmp_path / name)
    path = tmp_path / name
    lines = path.read_text(encoding="utf-8").split("\n")
    question, _, *rest = lines[0].rsplit(",", 5)
    lines[0] = ",".join([question, cell, *rest])
    path.write_text("\n".join(lines), encoding="utf-8")
    with pytest.warns(DataWarning, match=f"published MMLU in line 1{named}"):
        list(mmlu().load("elementary_mathematics", tmp_path))


def test_in_ones_own_rows_only_converted_cells_are_named(project):
    with (project.path / "fixtures/mmlu/dev/astronomy_dev.csv").open("a") as file:
        file.write("Which is least?,#NAME?,2,3,4,A\n")
    assert 'published MMLU in line 6 ("#NAME?").' in " ".join(
        project.run(MMLU, SAMPLE, REPLAY).text.split()
    )


def test_a_revision_cannot_be_given_with_local_data(tmp_path):
    with pytest.raises(DataError, match=r"mmlu\.revision chooses what to download"):
        mmlu(revision="v1").declare_tasks(tmp_path)


def test_a_run_reads_the_revision_that_was_asked_for_and_saves_its_commit(project):
    def fill(folder):
        shutil.copytree(project.path / "fixtures/mmlu", folder, dirs_exist_ok=True)
        return "cais/mmlu@abc123"

    downloaded("mmlu", fill, "v1")
    ran = project.run(
        MMLU, REPLAY, "--edueval-select=mmlu/astronomy", "--edueval-set=mmlu.revision=v1"
    )
    assert ran.results["benchmarks"]["mmlu"]["source"] == "cais/mmlu@abc123"

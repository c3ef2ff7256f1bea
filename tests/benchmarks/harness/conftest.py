import pytest

from tests.support.harness import write_task_files


@pytest.fixture(scope="session")
def task_files(tmp_path_factory):
    """The files in `tasks/`, by name. Do not change them."""
    return write_task_files(tmp_path_factory.mktemp("harness") / "tasks")


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path_factory):
    """No test reaches the Hub, or fills the developer's cache of data sets."""
    import datasets

    cache = tmp_path_factory.getbasetemp() / "datasets"
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    monkeypatch.setenv("HF_EVALUATE_OFFLINE", "1")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(cache))
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", cache)


@pytest.fixture
def data(real_data, monkeypatch):
    """The option that names the real rows."""
    if not (real_data / "hub").is_dir():
        pytest.skip("the test data has no hub/ folder")
    monkeypatch.setenv("NLTK_DATA", str(real_data / "nltk_data"))
    return f"--edueval-data={real_data}"

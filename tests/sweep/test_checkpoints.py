import pytest

from pytest_edueval.core.errors import UsageError
from pytest_edueval.sweep.arguments import read_arguments
from pytest_edueval.sweep.checkpoints import find_checkpoints, step_in


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("checkpoint-500", 500),
        ("global_step500", 500),
        ("iter_0000500", 500),
        ("500", 500),
        ("run-500", 500),
        ("step1000-tokens4B", 1000),
        ("epoch=2-step=300", 300),
        ("checkpoint-3-step-10k", 10_000),
        ("global_step_40/actor/huggingface", 40),
        ("llama-3-8b", None),
        ("Qwen2.5-7B", None),
        ("checkpoint-1.5b", None),
        ("checkpoint-final", None),
    ],
)
def test_the_step_is_read_from_the_name(name, step):
    assert step_in(name) == step


def test_checkpoints_are_named_by_what_differs_and_go_by_step(tmp_path):
    for step in (1000, 200):
        (tmp_path / f"step-7/checkpoint-{step}/hf").mkdir(parents=True)
    specs = ["vllm:step-7/checkpoint-*/hf", "vllm:step-7/checkpoint-200/hf/", "vllm:step-7/final"]
    assert [(each.spec, each.name, each.step) for each in find_checkpoints(specs, tmp_path)] == [
        ("vllm:step-7/checkpoint-200/hf", "checkpoint-200/hf", 200),
        ("vllm:step-7/checkpoint-1000/hf", "checkpoint-1000/hf", 1000),
        ("vllm:step-7/final", "final", None),
    ]
    with pytest.raises(UsageError, match="no checkpoint matches"):
        find_checkpoints(["elsewhere/*"], tmp_path)


@pytest.mark.parametrize(
    ("arguments", "groups"),
    [
        ([], [()]),
        (["--edueval-gpus", "1-2"], [("5",), ("6",)]),
        (["--edueval-gpus=all", "--edueval-gpus-per-worker=2"], [("4", "5"), ("6", "7")]),
        (["--edueval-gpus=0,1", "-n", "2"], [("4", "5")]),
    ],
)
def test_gpus_go_to_checkpoints_unless_workers_share_them(tmp_path, monkeypatch, arguments, groups):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    assert list(read_arguments(arguments, tmp_path).gpu_groups) == groups


@pytest.mark.parametrize("flag", ["model", "name", "step", "shard"])
def test_what_must_differ_for_each_checkpoint_is_refused(tmp_path, flag):
    with pytest.raises(UsageError, match=f"leave out --edueval-{flag}"):
        read_arguments([f"--edueval-{flag}=1"], tmp_path)

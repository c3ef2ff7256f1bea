"""Scoring the model in training, through transformers' `Trainer`. Importing this imports that."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import pytest
import torch.distributed
from transformers import Trainer, TrainerCallback

from pytest_edueval.core.errors import UsageError
from pytest_edueval.engines import hf
from pytest_edueval.plugin.in_process import RunResult, run, undisturbed
from pytest_edueval.results.loading import load_run

T = TypeVar("T")
_OUT = "--edueval-out"


class EduevalCallback(TrainerCallback):  # type: ignore[misc]
    """`trainer_callback` makes it, and a `Trainer` calls it.

    It checks its arguments as training begins, and then scores the model once at each step that
    has an evaluation or a save. Only the main process does so.
    """

    def __init__(self, pytest_args: Sequence[str], tokenizer: Any) -> None:
        self.results: dict[int, RunResult] = {}
        """By step."""
        self._pytest_args = pytest_args
        self._tokenizer = tokenizer

    def on_train_begin(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        self.results.clear()
        if args.fsdp or args.deepspeed:
            raise UsageError(
                "under FSDP or DeepSpeed, no process holds the whole model. Score the saved "
                "checkpoints with `edueval sweep` instead."
            )
        self._tokenizer_of(trainer)
        if state.is_world_process_zero:
            self._check_arguments()

    def on_evaluate(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        scores = _from_main_process(self._score(state, trainer))
        key = (args.metric_for_best_model or "").removeprefix("eval_")
        if key in scores:
            higher = _from_main_process(self._higher_is_better(key, state))
            if higher != args.greater_is_better:
                warnings.warn(f"greater_is_better is set to {higher}, as {key} needs", stacklevel=2)
                args.greater_is_better = higher
        # Each process's Trainer looks for `metric_for_best_model` here, with this prefix.
        trainer["metrics"].update({f"eval_{name}": value for name, value in scores.items()})

    def on_save(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        self._score(state, trainer)

    def _check_arguments(self) -> None:
        """A misspelt gate should not wait for the first evaluation, hours into training."""
        with undisturbed():
            status = pytest.main([*self._pytest_args, "--collect-only", "-qq"])
        if status:
            raise UsageError(
                f"pytest exits with {int(status)} for the arguments of trainer_callback, for the "
                "reason that it printed."
            )

    def _score(self, state: Any, trainer: dict[str, Any]) -> dict[str, float]:
        if not state.is_world_process_zero:
            return {}
        step = state.global_step
        if step not in self.results:
            engine = hf(trainer["model"], self._tokenizer_of(trainer))
            arguments = [*_with_own_folder(self._pytest_args, step), f"--edueval-step={step}"]
            self.results[step] = run(*arguments, engine=engine)
            _calling_trainer().log(self.results[step].flat())
        return self.results[step].flat()

    def _higher_is_better(self, key: str, state: Any) -> bool:
        """The Trainer takes that for granted of any metric that is not called a loss."""
        result = self.results.get(state.global_step)
        if result is None or result.folder is None:
            return True
        scope, _, name = key.rpartition("/")
        metric = load_run(result.folder).scopes[scope].metrics.get(name)
        return metric is None or metric.better == "higher"

    def _tokenizer_of(self, trainer: dict[str, Any]) -> Any:
        given = trainer.get("processing_class") if self._tokenizer is None else self._tokenizer
        if given is None:
            raise UsageError(
                "trainer_callback needs the tokenizer. Give it to the Trainer as processing_class, "
                "or to trainer_callback as tokenizer."
            )
        return getattr(given, "tokenizer", given)  # a processor holds one


def _with_own_folder(arguments: Sequence[str], step: int) -> list[str]:
    """A folder holds one run, so each step gets its own within that of `--edueval-out`."""
    return [
        f"{word}/step-{step}" if before == _OUT or word.startswith(f"{_OUT}=") else word
        for before, word in zip(["", *arguments], arguments, strict=False)
    ]


def _from_main_process(value: T) -> T:
    shared = [value]
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.broadcast_object_list(shared, src=0)
    return shared[0]


def _calling_trainer() -> Any:
    """A callback is not given its Trainer, whose `log` is the one way to reach every tracker."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), Trainer):
        frame = frame.f_back
    if frame is None:
        raise UsageError("trainer_callback works only among the callbacks of a Trainer.")
    return frame.f_locals["self"]

"""A real Trainer, with TensorBoard and MLflow as its trackers."""

import pytest
import torch
from transformers import Trainer, TrainingArguments, default_data_collator

from pytest_edueval import UsageError, trainer_callback
from tests.support.models import byte_tokenizer, tiny_model
from tests.support.project import MMLU, SAMPLE

ARGUMENTS = (MMLU, SAMPLE, "-k", "astronomy", "--edueval-set=mmlu.shots=0")


def train(callbacks, report_to=(), tokenizer=byte_tokenizer, **settings):
    rows = torch.randint(3, 250, (16, 12), generator=torch.Generator().manual_seed(0))
    data = [{"input_ids": row, "labels": row} for row in rows]
    arguments = TrainingArguments(
        "out",
        max_steps=6,
        per_device_train_batch_size=4,
        learning_rate=0.01,
        logging_steps=1,
        eval_strategy="steps",
        eval_steps=3,
        save_steps=2,
        report_to=list(report_to),
        disable_tqdm=True,
        use_cpu=True,
        **settings,
    )
    trainer = Trainer(
        tiny_model(attention_dropout=0.3),
        arguments,
        train_dataset=data,
        eval_dataset=data[:4],
        processing_class=tokenizer(),
        data_collator=default_data_collator,
        callbacks=callbacks,
    )
    trainer.train()
    return trainer


def losses(trainer):
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def test_scores_reach_every_tracker_and_leave_the_losses_alone(project, monkeypatch):
    import mlflow
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    store = (project.path / "mlruns").as_uri()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "tiny")
    monkeypatch.setenv("TENSORBOARD_LOGGING_DIR", "board")
    callback = trainer_callback(
        *ARGUMENTS, "--edueval-out=runs", "--edueval-gate=mmlu.accuracy >= 1"
    )
    trainer = train([callback], ["tensorboard", "mlflow"])

    scores = {step: result.flat()["mmlu/accuracy"] for step, result in callback.results.items()}
    assert list(scores) == [2, 3, 4, 6]
    assert not any(callback.results.values()), "a failed gate does not stop the training"
    assert '"step": 4' in (project.path / "runs/step-4/results.json").read_text()
    events = EventAccumulator("board").Reload().Scalars("train/mmlu/accuracy")
    assert [(event.step, event.value) for event in events] == list(scores.items())
    mlflow.flush_async_logging()
    client = mlflow.MlflowClient(store)
    [run] = client.search_runs([client.get_experiment_by_name("tiny").experiment_id])
    history = client.get_metric_history(run.info.run_id, "mmlu/accuracy")
    assert {each.step: each.value for each in history} == scores
    assert len(losses(trainer)) == 6
    assert losses(trainer) == losses(train([]))


def test_a_score_can_choose_the_best_checkpoint(project):
    callback = trainer_callback(*ARGUMENTS, tokenizer=byte_tokenizer())
    best = {"metric_for_best_model": "mmlu/accuracy", "save_strategy": "best"}
    trainer = train([callback], tokenizer=lambda: None, **best)
    scores = [result.flat()["mmlu/accuracy"] for result in callback.results.values()]
    assert trainer.state.best_metric == max(scores)


def test_the_best_checkpoint_has_the_lowest_perplexity(project):
    callback = trainer_callback(
        f"--edueval-text={project.write('text.txt', 'High water at noon.')}"
    )
    with pytest.warns(UserWarning, match="greater_is_better is set to False"):
        trainer = train([callback], metric_for_best_model="text/perplexity", save_strategy="best")
    scores = [result.flat()["text/perplexity"] for result in callback.results.values()]
    assert trainer.state.best_metric == min(scores) < max(scores)


def test_mistakes_are_found_before_the_first_step(project):
    with pytest.raises(UsageError, match="exits with 4"):
        train([trainer_callback(*ARGUMENTS, "--edueval-gate=mmul.accuracy >= 0.1")])
    with pytest.raises(UsageError, match="needs the tokenizer"):
        train([trainer_callback(*ARGUMENTS)], tokenizer=lambda: None)

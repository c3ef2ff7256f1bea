import copy
import random

import peft
import pytest
import torch

from pytest_edueval import UsageError, hf
from pytest_edueval.core import background
from tests.support.models import byte_tokenizer, reference_logprob, started, tiny_model, watch


@pytest.mark.parametrize("share_prefixes", [True, False])
def test_a_model_in_training_is_scored_without_dropout_and_left_as_it_was(share_prefixes):
    model, tokenizer = tiny_model(attention_dropout=0.5), byte_tokenizer()
    expected = reference_logprob(model, tokenizer.encode("Pick:"), tokenizer.encode(" A"))
    model.train()
    model.model.layers[0].eval()
    model.generation_config.update(do_sample=True, top_k=3)

    def state():
        modes = [module.training for module in model.modules()]
        configs = model.generation_config.to_dict(), model.config.to_dict()
        return copy.deepcopy((modes, configs, random.getstate(), torch.get_rng_state().tolist()))

    before = state()
    engine = hf(model, tokenizer, share_prefixes=share_prefixes)
    assert engine.choose("Pick:", [" A"]).logprobs == pytest.approx([expected], abs=1e-5)
    engine.ask("Go", temperature=1.0, max_tokens=4)
    assert state() == before
    ids = torch.tensor([[5, 6, 7]])
    model(ids, labels=ids).loss.backward()
    assert model.lm_head.weight.grad.any()


def test_nothing_is_reused_once_the_weights_change():
    model, tokenizer, prompt = tiny_model(), byte_tokenizer(), "A long shared prefix. " * 5
    engine = hf(model, tokenizer)

    def answers(engine):
        return engine.choose(prompt, ["A", "B"]), engine.ask(prompt, max_tokens=6)

    before = answers(engine)
    model.load_state_dict(tiny_model(seed=1).state_dict())
    assert answers(engine) == answers(hf(tiny_model(seed=1), tokenizer)) != before
    assert engine.fingerprint() is None


def test_wrappers_of_a_training_run_are_seen_through():
    config = peft.LoraConfig(
        target_modules=["q_proj"], init_lora_weights=False, task_type="CAUSAL_LM"
    )
    tuned, tokenizer = peft.get_peft_model(tiny_model(), config), byte_tokenizer()
    expected = reference_logprob(tuned, tokenizer.encode("Pick:"), tokenizer.encode(" A"))
    scores = hf(torch.nn.DataParallel(tuned), tokenizer).choose("Pick:", [" A"])
    assert scores.logprobs == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("share_prefixes", [True, False])
def test_closing_abandons_a_reply_under_way(share_prefixes):
    model = tiny_model()
    model.lm_head.weight.data[1] = 0
    engine, closing = started(hf(model, byte_tokenizer(), share_prefixes=share_prefixes)), []
    steps = watch(model, lambda _: closing or closing.append(background.start(engine.close())))
    with pytest.raises(Exception, match="the engine was closed"):
        engine.ask("Go", max_tokens=2000)
    closing[0].result()
    assert len(steps) < 2000
    assert engine.ask("Go", max_tokens=2).output_tokens == 2


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        ((torch.nn.Linear(1, 1),), {}, "needs its tokenizer"),
        ((torch.nn.Linear(1, 1), "words"), {"dtype": "float32"}, "already in memory"),
        (({}, "words"), {}, "not a dict"),
    ],
)
def test_bad_arguments_are_refused(arguments, settings, message):
    with pytest.raises(UsageError, match=message):
        hf(*arguments, **settings)

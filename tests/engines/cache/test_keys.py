"""Every field of every request is in the cache's key, also one that is added later."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace

import pytest

from pytest_edueval.core import requests
from pytest_edueval.core.distributions import TokenQuery
from pytest_edueval.core.messages import Message, ToolCall
from pytest_edueval.engines.cache.entries import key_of

CALL = ToolCall("add", {"a": 1}, id="1", unparsed="x", provider_data="{}")
CHAT = (Message("assistant", "", tool_calls=(CALL,)), Message("tool", "2", tool_call_id="1"))
SAMPLING = requests.Sampling(seed=1, top_k=1, min_p=0.1, stop=("x",), from_checkpoint=("top_k",))
REQUESTS = [
    requests.GenerateRequest(CHAT, SAMPLING, tools=({"name": "add"},)),
    requests.OptionsRequest(CHAT, (" A",)),
    requests.TextRequest("a", "b", window=8, query=TokenQuery(ids="x")),
    requests.RoomRequest(CHAT),
    requests.RenderRequest(CHAT),
]


def changed(value, path=""):
    """A copy for each compared field, however deep it lies, that differs in that field alone."""
    if is_dataclass(value):
        for field in (each for each in fields(value) if each.compare):
            for where, new in changed(getattr(value, field.name), f"{path}.{field.name}"):
                yield where, replace(value, **{field.name: new})
    elif isinstance(value, tuple) and value:
        for at, part in enumerate(value):
            for where, new in changed(part, f"{path}[{at}]"):
                yield where, (*value[:at], new, *value[at + 1 :])
    elif isinstance(value, Mapping):
        yield path, {**value, "more": 1}
    elif isinstance(value, bool):
        yield path, not value
    elif isinstance(value, int | float):
        yield path, value + 1
    elif path.endswith(".role"):
        yield path, "user"
    else:
        yield path, (CALL,) if value == () else f"{value}?"


def test_there_is_a_sample_of_every_kind_of_request():
    kinds = {each.kind for each in vars(requests).values() if hasattr(each, "kind")}
    assert {request.kind for request in REQUESTS} == kinds
    assert len(set(map(key_of, REQUESTS))) == len(kinds)


@pytest.mark.parametrize("asked", REQUESTS, ids=lambda asked: asked.kind)
def test_each_field_changes_the_key(asked):
    keys = {where: key_of(other) for where, other in changed(asked)}
    assert [where for where, key in keys.items() if key == key_of(asked)] == []
    assert len(set(keys.values())) == len(keys)


def test_only_what_cannot_change_an_answer_is_left_out():
    assert {f.name for each in REQUESTS for f in fields(each) if not f.compare} == {
        "origin",
        "usable",
    }


def test_a_new_field_counts_once_it_leaves_its_default():
    @dataclass(frozen=True, kw_only=True)
    class Later(requests.Sampling):
        typical_p: float | None = None

    old, same, other = (
        key_of(requests.GenerateRequest("hi", sampling))
        for sampling in (requests.Sampling(), Later(), Later(typical_p=0.9))
    )
    assert old == same != other

"""Everything that a user's program can name, as lines that a later release must still have."""

import argparse
import inspect

import pytest_edueval
from pytest_edueval import benchmarks
from pytest_edueval.cli.main import build_parser
from pytest_edueval.engines.api.settings import AnthropicSettings, OpenAiSettings
from pytest_edueval.engines.huggingface.settings import HfSettings
from pytest_edueval.engines.vllm.settings import VllmSettings
from pytest_edueval.running.options import OPTIONS


def public_names():
    names = {f"--edueval-{option.flag} {key}" for key, option in OPTIONS.items()}
    names.update(_commands(build_parser(), "edueval"))
    for module in (pytest_edueval, benchmarks):
        for name in module.__all__:
            names.add(name)
            names.update(f"{name}({each})" for each in _parameters(getattr(module, name)))
    made = [benchmarks.harness("piqa"), benchmarks.questions("quiz.csv"), benchmarks.text()]
    owners = {each.name: each for each in (*benchmarks.built_in(), *made)}
    owners |= {"hf": HfSettings(), "vllm": VllmSettings()}
    owners |= {"openai": OpenAiSettings(), "anthropic": AnthropicSettings()}
    names.update(f"{name}.{key}" for name, owner in owners.items() for key in owner.settings())
    return names


def _parameters(member):
    if inspect.isclass(member) and issubclass(member, BaseException):
        return []
    return inspect.signature(member).parameters


def _commands(parser, command):
    yield command
    for action in parser._actions:
        yield from (f"{command} {flag}" for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _commands(inner, f"{command} {name}")

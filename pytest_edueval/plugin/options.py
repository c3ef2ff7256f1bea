"""The command-line options, each of which is also a key of `[tool.edueval]`."""

from typing import Literal, NamedTuple

import pytest

Kind = Literal["text", "path", "count", "integer", "share", "switch", "list", "table", "tables"]


class Option(NamedTuple):
    flag: str
    key: str
    kind: Kind
    metavar: str
    help: str


# fmt: off
OPTIONS = (
    Option("model", "model", "text", "SPEC",
           "the model: hf:NAME_OR_DIR, vllm:..., openai:NAME, anthropic:NAME or replay:PATH"),
    Option("model-arg", "model_args", "table", "KEY=VALUE",
           "an engine setting, such as dtype=bfloat16; repeatable"),
    Option("judge", "judge", "text", "SPEC",
           "the model that grades open replies"),
    Option("judge-arg", "judge_args", "table", "KEY=VALUE",
           "an engine setting of the judge; repeatable"),
    Option("set", "set", "tables", "BENCHMARK.KEY=VALUE",
           "a benchmark setting, such as mmlu.shots=0; * is every benchmark; repeatable"),
    Option("select", "select", "list", "SCOPE",
           "run only this benchmark, group or task; takes globs; repeatable"),
    Option("data", "data", "path", "DIR",
           "read benchmark data from this folder, and download none"),
    Option("limit", "limit", "count", "N",
           "run a seeded sample of N items per benchmark"),
    Option("seed", "seed", "integer", "S",
           "the seed for sampling items and replies (default: 0)"),
    Option("out", "out", "path", "DIR",
           "save the run here (default: a new folder under .edueval/runs)"),
    Option("name", "name", "text", "NAME",
           "the run's display name (default: the model's)"),
    Option("gate", "gates", "list", "EXPR",
           "fail unless this holds, as in 'mmlu.accuracy >= 0.62'; repeatable"),
    Option("require-complete", "require_complete", "switch", "",
           "fail a gate that is skipped, or judged on part of its scope"),
    Option("no-gates", "no_gates", "switch", "",
           "ignore all gates, and the baseline"),
    Option("baseline", "baseline", "path", "RUN",
           "the saved run, or exported baseline, that 'drop' gates compare with"),
    Option("inconclusive", "inconclusive", "text", "pass|fail",
           "what an inconclusive gate does to the exit status (default: fail)"),
    Option("early-stop", "early_stop", "switch", "",
           "stop once every gate is settled"),
    Option("risk", "risk", "share", "P",
           "the chance of a wrong verdict that stopping early may take (default: 0.05)"),
    Option("adaptive", "adaptive", "switch", "",
           "choose items by IRT, at most --edueval-limit of them (default: 100)"),
    Option("strategy", "strategy", "text", "NAME",
           "how an adaptive test chooses items"),
    Option("bank", "bank", "path", "FILE",
           "the item bank of an adaptive test (default: the one shipped for the benchmark)"),
    Option("precision", "precision", "share", "X",
           "end an adaptive test once its interval's half-width is at most X"),
    Option("rerun", "rerun", "path", "RUN",
           "run only the items that were not right in this run, and judge no gates"),
    Option("html", "html", "path", "FILE",
           "write the report page"),
    Option("file", "files", "list", "FILE",
           "a question file that is collected with its folder, and that gates can name"),
    Option("cache", "cache", "path", "DIR",
           "keep the response cache here (default: in the user's cache folder)"),
    Option("no-cache", "no_cache", "switch", "",
           "neither read nor write the response cache"),
    Option("gpus", "gpus", "text", "LIST",
           "the GPUs to share among xdist workers: all, or a list such as 0,1,4-7"),
    Option("gpus-per-worker", "gpus_per_worker", "count", "N",
           "give each worker this many GPUs (default: 1)"),
    Option("shard", "shard", "text", "I/N",
           "run one of N independent parts, for `edueval merge` to join"),
    Option("timeout", "timeout", "count", "SECONDS",
           "stop when a loaded engine gives no answer for this long (default: 1800)"),
)
# fmt: on


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("edueval", "LLM benchmarks")
    for option in OPTIONS:
        flag, dest = f"--edueval-{option.flag}", f"edueval_{option.key}"
        if option.kind == "switch":
            group.addoption(flag, dest=dest, action="store_true", default=None, help=option.help)
        else:
            action = "append" if option.kind in ("list", "table", "tables") else "store"
            group.addoption(
                flag, dest=dest, action=action, metavar=option.metavar, help=option.help
            )
    group.addoption(
        "--edueval-config",
        metavar="FILE",
        help="read [tool.edueval] from this file (default: the nearest pyproject.toml that has it)",
    )


def given_options(config: pytest.Config) -> dict[str, object]:
    """What the command line says, by key."""
    values = {option.key: config.getoption(f"edueval_{option.key}") for option in OPTIONS}
    return {key: value for key, value in values.items() if value is not None}

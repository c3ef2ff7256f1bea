"""Everything that a user can say about a run. Every pytest run imports this, so it is light."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from pytest_edueval.core.given import Given

Kind = Literal[
    "text", "spec", "path", "count", "integer", "share", "switch", "list", "table", "tables"
]
BenchmarkSettings = Mapping[str, Mapping[str, Given]]
"""Settings by benchmark, or by `*` for all."""


@dataclass(frozen=True)
class Option:
    """How a field of `Options` is written: as `--edueval-FLAG`, or as a key of `[tool.edueval]`."""

    flag: str
    kind: Kind
    metavar: str
    help: str
    """For a `metavar` such as `pass|fail`, those are the only values."""


def _option(flag: str, kind: Kind, metavar: str, help: str, default: Any = None) -> Any:
    metadata = {"option": Option(flag, kind, metavar, help)}
    if kind == "table":
        return field(default_factory=dict, metadata=metadata)
    empty = {"switch": False, "list": (), "tables": ()}
    return field(default=empty.get(kind, default), metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The configuration file and the command line, checked and merged by `load_options`."""

    root: Path
    """The folder of the configuration file, or else the working directory."""
    config_file: Path | None = None
    config_named: bool = False
    """The file was given with `--edueval-config`, and not found by looking upward."""
    typed: frozenset[str] = frozenset()
    """The keys that the command line gave."""

    # fmt: off
    model: Given | None = _option("model", "spec", "SPEC",
        "the model: hf:NAME_OR_DIR, vllm:..., openai:NAME, anthropic:NAME, "
        "python:MODULE:FUNCTION or replay:PATH")
    model_args: Mapping[str, Given] = _option("model-arg", "table", "KEY=VALUE",
        "an engine setting, such as dtype=bfloat16; repeatable")
    judge: Given | None = _option("judge", "spec", "SPEC",
        "the model that grades open replies")
    judge_args: Mapping[str, Given] = _option("judge-arg", "table", "KEY=VALUE",
        "an engine setting of the judge; repeatable")
    sandbox: Literal["bubblewrap", "none"] | None = _option("sandbox", "text", "bubblewrap|none",
        "allow a model's code to run, in bubblewrap or with no isolation")

    tasks: tuple[Given, ...] = _option("task", "list", "NAME",
        "run a task, group, tag or task file of lm-evaluation-harness; repeatable")
    text: Path | None = _option("text", "path", "FILE",
        "run the benchmark `text` on this file, for perplexity and for KL from a baseline")
    files: tuple[Given, ...] = _option("file", "list", "FILE",
        "a question file that is collected with its folder, and that gates can name")
    set: tuple[BenchmarkSettings, ...] = _option("set", "tables", "BENCHMARK.KEY=VALUE",
        "a benchmark setting, such as mmlu.shots=0; * is every benchmark; repeatable")
    select: tuple[Given, ...] = _option("select", "list", "SCOPE",
        "run only this benchmark, group or task; takes globs; repeatable")
    data: Path | None = _option("data", "path", "DIR",
        "read benchmark data from this folder, and download none")
    limit: int | None = _option("limit", "count", "N",
        "run a seeded sample of N items per benchmark")
    seed: int = _option("seed", "integer", "S",
        "the seed for sampling items and replies (default: 0)", 0)
    rerun: Path | None = _option("rerun", "path", "RUN",
        "run only the items that were not right in this run, and judge no gates")
    fail_wrong: bool = _option("fail-wrong", "switch", "",
        "make a wrong answer an ordinary failure, for -x, --pdb, --lf and -rf")

    gates: tuple[Given, ...] = _option("gate", "list", "EXPR",
        "fail unless this holds, as in 'mmlu.accuracy >= 0.62'; repeatable")
    require_complete: bool = _option("require-complete", "switch", "",
        "fail a gate that is skipped, or judged on part of its scope")
    no_gates: bool = _option("no-gates", "switch", "",
        "ignore all gates, and the baseline")
    baseline: Path | None = _option("baseline", "path", "RUN",
        "the saved run, or exported baseline, that gates compare with")
    baseline_allow: tuple[Given, ...] = _option("baseline-allow", "list", "KEY",
        "let this setting, or `items` or `test`, differ from the baseline's; repeatable")
    inconclusive: Literal["pass", "fail"] = _option("inconclusive", "text", "pass|fail",
        "what an inconclusive gate does to the exit status (default: fail)", "fail")
    early_stop: bool = _option("early-stop", "switch", "",
        "stop once every gate is settled")
    risk: float = _option("risk", "share", "P",
        "the chance of a wrong verdict that stopping early may take (default: 0.05)", 0.05)

    adaptive: bool = _option("adaptive", "switch", "",
        "choose items by IRT, at most --edueval-limit of them (default: 100)")
    strategy: str | None = _option("strategy", "text", "NAME",
        "how an adaptive test chooses items")
    bank: Path | None = _option("bank", "path", "FILE",
        "the item bank of an adaptive test (default: the one shipped for the benchmark)")
    precision: float | None = _option("precision", "share", "X",
        "end an adaptive test once its interval's half-width is at most X")

    out: Path | None = _option("out", "path", "DIR",
        "save the run here (default: a new folder under .edueval/runs)")
    name: str | None = _option("name", "text", "NAME",
        "the run's display name (default: the model's)")
    step: int | None = _option("step", "integer", "N",
        "the training step of this checkpoint, by which charts are ordered")
    html: Path | None = _option("html", "path", "FILE",
        "write the report page")
    no_junit_properties: bool = _option("no-junit-properties", "switch", "",
        "leave outcomes and scores out of JUnit XML, for readers with a strict schema")

    cache: Path | None = _option("cache", "path", "DIR",
        "keep the response cache here (default: in the user's cache folder)")
    no_cache: bool = _option("no-cache", "switch", "",
        "neither read nor write the response cache")
    gpus: str | None = _option("gpus", "text", "LIST",
        "the GPUs to share among xdist workers: all, or a list such as 0,1,4-7")
    gpus_per_worker: int | None = _option("gpus-per-worker", "count", "N",
        "give each worker this many GPUs (default: 1)")
    shard: str | None = _option("shard", "text", "I/N",
        "run one of N independent parts, for `edueval merge` to join")
    timeout: int = _option("timeout", "count", "SECONDS",
        "stop when a loaded engine gives no answer for this long (default: 1800)", 1800)
    # fmt: on

    @property
    def judges_gates(self) -> bool:
        """False if an option sets the gates aside."""
        return not (self.no_gates or self.rerun)

    @property
    def active_gates(self) -> dict[str, bool]:
        """The gates to judge, each with whether the command line gave it."""
        return {gate.value: gate.typed for gate in self.gates if self.judges_gates}

    @property
    def active_baseline(self) -> str | None:
        """The baseline's path, unless the gates are set aside."""
        return str(self.baseline) if self.baseline and self.judges_gates else None

    @property
    def question_files(self) -> list[Path]:
        """Those that `files` lists."""
        return [(file.base / Path(file.value).expanduser()).resolve() for file in self.files]

    @property
    def expects_benchmarks(self) -> bool:
        """Whether it would be wrong to let a run without benchmarks pass in silence."""
        gates = self.active_gates
        if any(gates.values()) or (gates and self.require_complete):
            return True
        return bool({"select", "shard", "require_complete", "tasks", "text"} & self.typed)


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in fields(Options) if each.metadata
}
"""By key."""

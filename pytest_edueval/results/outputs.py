"""Reading a model's outputs back from a saved run, or from a file of `{"id", "output"}` lines."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_edueval.core.errors import DataError
from pytest_edueval.data.tables import read_json_lines
from pytest_edueval.results.saved import ITEMS, RESULTS, read_results


@dataclass(frozen=True, slots=True)
class Output:
    text: str = ""
    reasoning: str = ""
    cut_off: bool = False
    logprobs: tuple[float, ...] | None = None
    error: str | None = None


# Each turn's output, by benchmark (None for any), item id and sample.
Outputs = dict[tuple[str | None, str, int], tuple[Output, ...]]


def outputs_file(path: Path) -> Path:
    return (
        path / ITEMS if path.is_dir() else path.with_name(ITEMS) if path.name == RESULTS else path
    )


def read_outputs(path: Path) -> Outputs:
    file = outputs_file(path)
    if not file.is_file():
        raise DataError(f"{path} is not a saved run: it has no {ITEMS}.")
    saved = file.name == ITEMS and file.with_name(RESULTS).is_file()
    if saved:
        read_results(file.parent)
    outputs: Outputs = {}
    for number, line in read_json_lines(file, torn_end=saved):
        try:
            key = line.get("benchmark"), _text(line["id"], "id"), int(line.get("sample", 0))
            if key in outputs and not saved:
                raise ValueError(f"the id {key[1]!r} appears twice")
            outputs[key] = _turns(line)
        except KeyError as error:
            raise DataError(
                f'{file}, line {number}: no {error} key. Each line needs "id" and "output".'
            ) from None
        except (TypeError, ValueError, AttributeError) as error:
            raise DataError(f"{file}, line {number}: {error}.") from None
    return outputs


def _turns(line: dict[str, Any]) -> tuple[Output, ...]:
    if line.get("outcome") == "error" and line.get("output") is None:
        return (Output(error=str(line.get("error") or "no cause was saved")),)
    if "transcript" not in line and isinstance(line["output"], list):
        return tuple(Output(_text(text, "output")) for text in line["output"])
    return tuple(
        Output(
            "" if turn["output"] is None else _text(turn["output"], "output"),
            str(turn.get("reasoning") or ""),
            turn.get("cut_off") is True or turn.get("finish_reason") == "length",
            tuple(map(float, turn["logprobs"])) if turn.get("logprobs") else None,
        )
        for turn in line.get("transcript") or [line]
    )


def _text(value: object, key: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise TypeError(f'"{key}" must be text, not {value!r}')
    return str(value)

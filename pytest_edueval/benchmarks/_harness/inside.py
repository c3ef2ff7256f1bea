"""Scoring one document from within the sandbox, to which this module is sent."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_edueval.benchmarks._harness.code_eval import (
    end_mark,
    files_to_check,
    stand_in_for_evaluate,
    wall_seconds,
)
from pytest_edueval.benchmarks._harness.evaluating import Answered, evaluate
from pytest_edueval.benchmarks._harness.values import encode

STARTED = "scoring"


def report(task: Any, row: Any, answered: Sequence[Answered]) -> None:
    """Print `STARTED`, and then a line of JSON, unless the model's code ends the process first."""
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the task or the model's code prints is no part of the report
    print(STARTED, file=output, flush=True)
    try:
        with stand_in_for_evaluate(_passes):
            result = {"values": encode(evaluate(task, row, answered))}
    except MemoryError:
        sys.exit("the program ran out of memory")
    except Exception as error:
        result = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(result), file=output, flush=True)
    os._exit(0)  # the model's code may have left threads running


def _passes(source: str, seconds: float) -> bool:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, text in files_to_check(source, seconds).items():
            Path(folder, name).write_text(text, encoding="utf-8", errors="backslashreplace")
        command, limit = [sys.executable, "main.py"], wall_seconds(seconds)
        try:
            ended = subprocess.run(command, cwd=folder, capture_output=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return False
    return end_mark(source).encode() in ended.stdout

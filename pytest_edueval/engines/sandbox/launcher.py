"""The first program in the sandbox. It writes the files, sets limits, and becomes the command.

Its source is given to `python -c`, so it uses the standard library alone.
"""

import json
import os
import sys

STARTED = b"\0started\0"
"""Printed just before the command starts. Without it, the sandbox itself has failed."""


def _launch() -> None:
    import resource

    job = json.load(sys.stdin)
    for name, text in job["files"].items():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)  # noqa: PTH103, PTH120
        with open(name, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:  # noqa: PTH123
            file.write(text)
    for name, wanted in job["limits"].items():
        kind = getattr(resource, name)
        _, hard = resource.getrlimit(kind)
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))
    os.environ["HOME"] = os.environ["TMPDIR"] = os.getcwd()  # noqa: PTH109
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.write(1, STARTED)
    try:
        os.execvp(job["command"][0], job["command"])
    except OSError as error:
        os.ftruncate(1, 0)
        sys.exit(f"{job['command'][0]} cannot be started: {error.strerror}")


if __name__ == "__main__":
    _launch()

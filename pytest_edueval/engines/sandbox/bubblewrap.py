"""The `bwrap` command that isolates a program: what it sees, and where it may write."""

import shutil
import site
import subprocess
import sys
from pathlib import Path

from pytest_edueval.core.errors import UsageError

_SCRATCH = "/scratch"
_SCRATCH_BYTES = 256 * 2**20
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SYSTEM_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache")
# Never a whole prefix: a virtual environment may share its folder with a project and its secrets.
_PARTS_OF_A_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg")


def bubblewrap_command() -> tuple[str, ...]:
    """What to put before a command to run it with no network, in an empty folder of its own."""
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise UsageError(
            "bubblewrap is not installed. It needs Linux: apt install bubblewrap. On a machine "
            "that is itself disposable, --edueval-sandbox=none runs the code without isolation."
        )
    size = ["--size", str(_SCRATCH_BYTES)] if _can_limit_size(bwrap) else []
    readable = [*_SYSTEM, *_SYSTEM_SETTINGS, *_python_paths()]
    return (
        bwrap,
        *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *(word for path in readable for word in ("--ro-bind-try", path, path)),
        *("--proc", "/proc", "--dev", "/dev"),
        *(*size, "--tmpfs", "/dev/shm"),  # multiprocessing keeps its locks there
        *(*size, "--tmpfs", _SCRATCH),
        *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
        *("--chdir", _SCRATCH, "--"),
    )


def _can_limit_size(bwrap: str) -> bool:
    """Versions before 0.7 cannot."""
    try:
        return b"--size" in subprocess.run([bwrap, "--help"], capture_output=True).stdout
    except OSError as error:
        raise UsageError(f"{bwrap} cannot be started: {error.strerror}.") from None


def _python_paths() -> list[str]:
    """This interpreter and its packages, by every name that leads to them."""
    prefixes = [Path(sys.prefix), Path(sys.base_prefix)]
    executable = Path(sys.executable)
    while executable.is_symlink():
        executable = executable.parent / executable.readlink()
        prefixes.append(executable.parent.parent)
    paths = [prefix / part for prefix in prefixes for part in _PARTS_OF_A_PREFIX]
    if site.ENABLE_USER_SITE:
        paths.append(Path(site.getusersitepackages()))
    names = dict.fromkeys(name for path in paths for name in (path, path.resolve()))
    return [str(name) for name in names if not any(map(name.is_relative_to, _SYSTEM))]

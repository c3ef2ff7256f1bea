"""Content hashes of files, remembered so that a large checkpoint is read only once."""

import hashlib
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pytest_edueval.core.errors import DataError
from pytest_edueval.core.hashing import fingerprint
from pytest_edueval.data.downloads import home

_REMEMBER_FROM_BYTES = 8 << 20
_BLOCK_BYTES, _PIECE_BYTES = 1 << 20, 64 << 20
# A file system's clock is coarse: a file this young could change again and keep its times.
_SETTLED_AFTER_NS = 2_000_000_000


def digest_files(paths: Sequence[Path], *, named: bool = False) -> str:
    """One hash of the files' contents, and if `named` of their names, but never of their folder."""
    with ThreadPoolExecutor(8) as pool:
        digests = list(pool.map(_digest, paths))
    return fingerprint(digests, [path.name for path in paths] if named else None)


def _digest(path: Path) -> str:
    try:
        before = path.stat()
        memo = home() / "digests" / _version(path, before)
        with suppress(OSError):
            if before.st_size >= _REMEMBER_FROM_BYTES and len(known := memo.read_text()) == 64:
                return known
        settled = time.time_ns() - before.st_ctime_ns > _SETTLED_AFTER_NS
        digest = _read_digest(path, before.st_size)
        if _version(path, path.stat()) != memo.name:
            raise DataError(f"{path} changed while it was being read. Wait until it is written.")
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error}") from None
    if before.st_size >= _REMEMBER_FROM_BYTES and settled:
        with suppress(OSError):  # without the memo it is slower, and still right
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(digest)
    return digest


def _read_digest(path: Path, size: int) -> str:
    """A large file is hashed in pieces, side by side: one core is slower than a good disk."""

    def piece(start: int) -> str:
        hasher = hashlib.sha256()
        with path.open("rb") as file:
            file.seek(start)
            for _ in range(_PIECE_BYTES // _BLOCK_BYTES):
                if not (block := file.read(_BLOCK_BYTES)):
                    break
                hasher.update(block)
        return hasher.hexdigest()

    if size <= _PIECE_BYTES:
        return piece(0)
    with ThreadPoolExecutor(16) as pool:
        pieces = pool.map(piece, range(0, size, _PIECE_BYTES))
        return hashlib.sha256(" ".join(pieces).encode()).hexdigest()


def _version(path: Path, stat: os.stat_result) -> str:
    # Programs can set a file's mtime back, but not its ctime.
    times = (stat.st_mtime_ns, stat.st_ctime_ns)
    return fingerprint(path.resolve(), stat.st_ino, stat.st_size, times, _PIECE_BYTES)

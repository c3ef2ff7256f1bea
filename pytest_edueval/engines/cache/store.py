"""One model's answers on disk.

Each host writes a file of its own, and only reads the others. So a network file system whose
locks do not reach other hosts cannot corrupt anything; a row read in mid-write fails its checksum.
For the same reason the files use a rollback journal, since WAL needs shared memory.
"""

import os
import re
import socket
import sqlite3
import time
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

FORMAT = 1
_BUSY_SECONDS = 60
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, value TEXT, sum INTEGER);
CREATE TABLE IF NOT EXISTS about (model TEXT PRIMARY KEY);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class NewerFormat(sqlite3.OperationalError):
    pass


class Store:
    """No failure here stops a run: it is told in `problems`, and costs only the saving."""

    def __init__(self, folder: Path, model: str) -> None:
        self.folder = folder
        self.problems: list[str] = []
        self._model = model
        host = re.sub(r"[^\w.-]", "-", socket.gethostname())
        self._path = folder / f"{host}.sqlite"
        self._inode = 0
        self._own: sqlite3.Connection | None = None
        self._writable = True
        self._elsewhere: dict[bytes, sqlite3.Connection] = {}
        self._open(first=True)
        for path in sorted(folder.glob("*.sqlite")):
            if path != self._path or self._own is None:
                self._index(path)

    def get(self, key: bytes) -> str | None:
        try:
            if self._own and (value := _read(self._own, key)):
                return value
        except sqlite3.Error as error:
            self._recover(error)
        with suppress(sqlite3.Error):
            return _read(self._elsewhere[key], key) if key in self._elsewhere else None
        return None

    def put(self, values: Mapping[bytes, str]) -> None:
        rows = [(key, value, _checksum(key, value)) for key, value in values.items()]
        for _ in range(2):  # once more, if a damaged file has just been replaced
            if not (self._own and self._writable):
                return
            try:
                with self._own:
                    self._own.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)
                return
            except sqlite3.Error as error:
                self._recover(error)

    def close(self) -> None:
        for connection in {self._own, *self._elsewhere.values()}:
            if connection:
                connection.close()
        self._own, self._elsewhere = None, {}

    def _open(self, *, first: bool = False) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._own = own = sqlite3.connect(
                self._path,
                timeout=_BUSY_SECONDS,
                isolation_level="IMMEDIATE",
                check_same_thread=False,
            )
            self._inode = self._path.stat().st_ino
            if _format_of(own) < FORMAT:
                own.executescript(_SCHEMA)
            own.execute("PRAGMA journal_mode = TRUNCATE")
            own.execute("PRAGMA synchronous = NORMAL")
            with own:
                own.execute("INSERT OR IGNORE INTO about VALUES (?)", [_encodable(self._model)])
            os.utime(self._path.parent)  # `edueval cache` reads this as the time of last use
        except (OSError, sqlite3.Error) as error:
            self._disconnect()
            if first:
                self._recover(error)
            else:
                self._stop_writing(error)

    def _recover(self, error: Exception) -> None:
        # SQLite reports damage with the base class, and all else with one of its subclasses.
        damaged = type(error) is sqlite3.DatabaseError or "no such" in str(error)
        try:
            replaced = self._path.stat().st_ino != self._inode
        except OSError:
            replaced = True
        if damaged and not replaced:
            aside = self._path.with_name(f"{self._path.name}.damaged-{time.time_ns()}")
            with suppress(OSError):
                self._path.rename(aside)
                self.problems.append(
                    f"the cache was damaged ({error}), and is set aside as {aside}"
                )
        if damaged or replaced:
            self._disconnect()
            self._open()
        else:
            self._stop_writing(error)

    def _disconnect(self) -> None:
        if self._own:
            self._own.close()
        self._own = None

    def _stop_writing(self, error: Exception) -> None:
        if self._writable:
            cause = getattr(error, "strerror", None) or error
            self.problems.append(f"answers are not being cached in {self._path}: {cause}")
        self._writable = False

    def _index(self, path: Path) -> None:
        try:
            connection = open_to_read(path)
            keys = connection.execute("SELECT key FROM answers").fetchall()
        except sqlite3.Error as error:
            if path != self._path:
                self.problems.append(f"the cache file {path} cannot be read: {error}")
            return
        self._elsewhere.update((key, connection) for (key,) in keys)
        if not keys:
            connection.close()


def open_to_read(path: Path) -> sqlite3.Connection:
    """It takes no locks, and never rolls back a journal that another host may still be using."""
    uri = f"{path.absolute().as_uri()}?immutable=1"
    connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
    try:
        _format_of(connection)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def summarise(path: Path) -> tuple[list[str], int]:
    """The names under which a file's model has run, and how many answers it holds."""
    with closing(open_to_read(path)) as connection:
        [(count,)] = connection.execute("SELECT count(*) FROM answers")
        return [name for (name,) in connection.execute("SELECT model FROM about")], count


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _format_of(connection: sqlite3.Connection) -> int:
    [(found,)] = connection.execute("PRAGMA user_version")
    if found > FORMAT:
        raise NewerFormat(f"it has format {found}, so it needs a newer pytest-edueval")
    return int(found)


def _read(connection: sqlite3.Connection, key: bytes) -> str | None:
    query = "SELECT CAST(value AS BLOB), sum FROM answers WHERE key = ?"
    for value, checksum in connection.execute(query, [key]).fetchall():
        if value and zlib.crc32(key + value) == checksum:
            return str(value.decode())
    return None


def _checksum(key: bytes, value: str) -> int:
    return zlib.crc32(key + value.encode())

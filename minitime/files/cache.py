"""The feature cache: small values on disk, under a key made of all that shapes them.

Each key has one SQLite file, so a value is stored whole or not at all and processes can share it.
The cache only saves time: where it cannot be used, work goes on without it.
"""

import functools
import hashlib
import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from minitime.files.disk import cache_folder

log = logging.getLogger("minitime")


def fingerprint(*parts: object) -> str:
    """A short name for values whose repr says all about them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@functools.cache
def warn_unusable(folder: Path, reason: str) -> None:
    log.warning(f"{folder}: cannot use the cache ({reason}); set MINITIME_CACHE to a writable folder with room")


class Cache:
    def __init__(self, *key: object) -> None:
        self.path = cache_folder() / "features" / f"{fingerprint(*key)}.sqlite"

    def get(self, names: Iterable[str]) -> dict[str, bytes]:
        """The stored values among `names`."""
        return dict(self._run("SELECT name, value FROM cache WHERE name = ?", [(name,) for name in names]))

    def put(self, values: dict[str, bytes]) -> None:
        self._run("INSERT OR REPLACE INTO cache VALUES (?, ?)", values.items())

    def _run(self, statement: str, arguments: Iterable[tuple]) -> list[tuple[str, bytes]]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS cache (name TEXT PRIMARY KEY, value BLOB)")
                return [row for each in arguments for row in database.execute(statement, each)]
        except (OSError, sqlite3.OperationalError) as error:
            warn_unusable(self.path.parent, str(error))
        except sqlite3.DatabaseError:  # damaged: start it again
            with suppress(OSError):
                self.path.unlink()
        return []


def digest(path: Path) -> str:
    return digests([str(path)])[0]


def digests(paths: Sequence[str]) -> list[str]:
    """The SHA-256 of each file's content, remembered for as long as the file is untouched."""
    stats = [os.stat(path) for path in paths]
    names = [
        fingerprint(os.path.abspath(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for path, stat in zip(paths, stats)
    ]
    memory, settled = Cache("digests"), {}
    known = memory.get(names)
    for path, stat, name in zip(paths, stats, names):
        if name not in known:
            age = time.time() - max(stat.st_mtime, stat.st_ctime)
            with open(path, "rb") as file:
                known[name] = hashlib.file_digest(file, "sha256").digest()
            if age > 2:  # else a change could hide in the same clock tick
                settled[name] = known[name]
    if settled:
        memory.put(settled)
    return [known[name].hex() for name in names]

"""What does not depend on the linker under test is worked out once, and kept on disk."""
import functools
import hashlib
import json
import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import ROOT

FOLDER = Path(os.environ.get("TORTURE_CACHE", ROOT / "build/torture")).absolute()
_local = threading.local()
_opening = threading.Lock()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@functools.cache
def version(program: str) -> float:
    return Path(shutil.which(program) or program).stat().st_mtime


@functools.cache
def contents(path: str) -> str | None:
    """A digest of the file, or None if there is no such file."""
    return digest(Path(path).read_bytes()) if Path(path).exists() else None


def database() -> sqlite3.Connection:
    """Each thread has a connection of its own."""
    if not hasattr(_local, "database"):
        FOLDER.mkdir(parents=True, exist_ok=True)
        _local.database = sqlite3.connect(FOLDER / "results.db", timeout=600, isolation_level=None)
        # SQLite does not wait for a lock while it changes the journal mode.
        with _opening:
            _local.database.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, value)")
    connection: sqlite3.Connection = _local.database
    return connection


def store(key: str, value: Any) -> None:
    """The value goes through JSON."""
    database().execute("REPLACE INTO results VALUES (?, ?)", [key, json.dumps(value)])


def stored(key: str) -> Any:
    """None if nothing is stored under the key."""
    row = database().execute("SELECT value FROM results WHERE key = ?", [key]).fetchone()
    return json.loads(row[0]) if row else None


def remembered(key: str, compute: Callable[[], Any]) -> Any:
    value = stored(key)
    if value is None:
        value = compute()
        store(key, value)
    return value


def made(name: str, make: Callable[[Path], object]) -> Path:
    """A file or folder in the cache. It appears whole or not at all."""
    path = FOLDER / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            make(Path(folder, path.name))
            if not path.exists():
                Path(folder, path.name).rename(path)
    return path

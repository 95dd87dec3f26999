"""Finished jobs' results, kept so that an interrupted run can resume."""

import hashlib
import os
import pickle
import platform
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

PACKAGE = Path(__file__).parents[1]
SOURCE_SUFFIXES = ".py", ".pyx", ".pxd", ".h", ".npz"
MAX_AGE_SECONDS = 14 * 24 * 3600


@cache
def compute_code_digest(*, compiled: bool) -> str:
    """Of the package's code and weights; `compiled` adds what differs between machines."""
    suffixes = (*SOURCE_SUFFIXES, ".so") if compiled else SOURCE_SUFFIXES
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("*")):
        if path.suffix in suffixes:
            digest.update(path.relative_to(PACKAGE).as_posix().encode() + path.read_bytes())
    if compiled:
        digest.update(repr((np.__version__, cv2.__version__, platform.node())).encode())
    return digest.hexdigest()


class Cache:
    """Pickles in a directory with mode 700. A cache that fails only costs time."""

    def __init__(self) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._directory = home / "edgetrack" / "jobs"
        with suppress(OSError):
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            for entry in self._directory.iterdir():
                if entry.stat().st_mtime < time.time() - MAX_AGE_SECONDS:
                    entry.unlink()

    def _get_entry_path(self, key: str) -> Path:
        return (
            self._directory
            / hashlib.sha256((compute_code_digest(compiled=True) + key).encode()).hexdigest()
        )

    def get(self, key: str) -> Any:
        """The stored result, or None."""
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._get_entry_path(key).read_bytes())

    def put(self, key: str, result: Any) -> None:
        with suppress(OSError):
            with tempfile.NamedTemporaryFile(dir=self._directory, delete=False) as file:
                pickle.dump(result, file)
            Path(file.name).replace(self._get_entry_path(key))

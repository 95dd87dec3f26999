"""Bounded reads, atomic writes and advisory locks."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def read_bytes_limited(path: Path, limit: int) -> bytes:
    """Read at most `limit` + 1 bytes: enough to detect that the file is too large."""
    with path.open("rb") as file:
        return file.read(limit + 1)


def is_special_file(path: Path) -> bool:
    """A device or a pipe, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def write_atomically(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Leave either the old file or the complete new one, even after a power failure."""
    try:
        if is_special_file(path):
            path.write_bytes(data)
            return
        real_path = Path(os.path.realpath(path))
        temporary_path = real_path.with_name(f".{real_path.name}.{os.urandom(4).hex()}.part")
        try:
            with replace_file(path, temporary_path, mode):
                temporary_path.write_bytes(data)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def replace_file(path: Path, temporary_path: Path, mode: int = 0o666) -> Iterator[None]:
    """Create `temporary_path`, and move it to `path` if the block raises no exception.

    Symbolic links are followed. An existing file keeps its owner and mode.
    """
    path = Path(os.path.realpath(path))
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(temporary_path, flags, 0o600 if path.exists() else mode)
    try:
        yield
        with suppress(FileNotFoundError):
            original = path.stat()
            for owner in (-1, original.st_gid), (original.st_uid, -1):
                with suppress(PermissionError):  # only root can assign another user's file
                    os.fchown(descriptor, *owner)
            with suppress(PermissionError):  # FAT has no modes
                os.fchmod(descriptor, stat.S_IMODE(original.st_mode))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    temporary_path.replace(path)
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def acquire_file_lock(
    path: Path, purpose: str, *, is_directory: bool = False, blocking: bool = False
) -> Iterator[None]:
    """Create `path` if it is missing, and hold an exclusive lock on it."""
    try:
        if is_directory:
            path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY | (0 if is_directory else os.O_CREAT), 0o666)
    except OSError as error:
        raise OSError(f"cannot {purpose}: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
        except BlockingIOError:
            raise OSError(f"cannot {purpose}: another daemon uses it") from None
        yield
    finally:
        os.close(descriptor)

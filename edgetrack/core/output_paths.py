"""Checks that a command's outputs overwrite neither its inputs nor one another."""

from collections.abc import Iterable
from pathlib import Path


def prepare_output_files(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Validate `outputs` before any work is done, and create their directories.

    Files are compared by inode, so links count. `inputs` is read only if some output exists.
    """
    paths: dict[Path, Path] = {}
    for path in filter(None, outputs):
        if path.is_dir():
            raise ValueError(f"{path} is a directory; give the name of a file")
        if path.resolve() in paths:
            raise ValueError(f"{path} is given for two outputs")
        paths[path.resolve()] = path
    existing = {_get_inode(path): path for path in paths.values() if path.is_file()}
    for path in filter(None, inputs if existing else ()):
        if path.is_file() and (output := existing.get(_get_inode(path))):
            raise ValueError(f"{output} is an input, and would be overwritten")
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)


def _get_inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino

"""A command's output files. One that exists is replaced only on request, by a finished one."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edgetrack.core.files import is_special_file, replace_file

log = logging.getLogger(__name__)


def prepare_output_files(
    outputs: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool
) -> None:
    """Validate `outputs` before any work is done, and create their directories.

    Files are compared by inode, so links count. `inputs` is read only if some output exists.
    """
    paths: dict[str, Path] = {}
    for path in filter(None, outputs):
        if path.is_dir():
            raise ValueError(f"{path} is a directory; give the name of a file")
        if (real_path := os.path.realpath(path)) in paths:
            raise ValueError(f"{path} is given for two outputs")
        paths[real_path] = path
    existing = {_get_inode(path): path for path in paths.values() if path.is_file()}
    for path in filter(None, inputs if existing else ()):
        if path.is_file() and (output := existing.get(_get_inode(path))):
            raise ValueError(f"{output} is an input, and would be overwritten")
    for path in existing.values():
        check_overwrite(path, overwrite, "--overwrite")
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)


def check_overwrite(path: Path, overwrite: bool, option: str = "overwrite=True") -> None:
    if not overwrite and has_content(path):
        raise FileExistsError(f"{path} exists; give another name, or {option} to replace it")


def has_content(path: Path) -> bool:
    """False for a device, a pipe, and an empty file such as `mktemp` creates."""
    return path.is_file() and path.stat().st_size > 0


@contextmanager
def stage_output(
    path: Path, *, is_streamed: bool = False, keep_unfinished: bool = False
) -> Iterator[Path]:
    """Yield the path to write to. It replaces `path` if the block raises no exception.

    With `is_streamed`, a new file is written in place, so that it can be read as it grows.
    `keep_unfinished` is for data that cannot be produced again.
    """
    if is_special_file(path) or (is_streamed and not has_content(path)):
        yield path
        return
    # Writers choose their format by the suffix.
    name = f"{path.stem[:50]}.{os.urandom(4).hex()}.part{path.suffix}"
    staged_path = Path(os.path.realpath(path)).with_name(name)
    try:
        with replace_file(path, staged_path):
            yield staged_path
    except OSError as error:
        if str(staged_path) not in str(error):
            raise
        raise OSError(str(error).replace(str(staged_path), str(path))) from None
    finally:
        if keep_unfinished and has_content(staged_path):
            log.warning("%s is unchanged; the unfinished output is %s", path, staged_path)
        else:
            staged_path.unlink(missing_ok=True)


def _get_inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino

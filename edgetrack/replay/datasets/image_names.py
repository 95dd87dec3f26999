"""Matches the image names in a label file to the frames of a directory."""

from functools import cached_property
from pathlib import Path, PureWindowsPath

from edgetrack.sources.files import list_image_paths


class ImageNames:
    """Letter case and directories are ignored, and so is a suffix that no image has."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @cached_property
    def names(self) -> list[str]:
        """In the order of the frames."""
        return [path.name for path in list_image_paths(self.directory)]

    @cached_property
    def _indices(self) -> dict[str, int]:
        names = list(enumerate(name.lower() for name in self.names))
        return {Path(name).stem: i for i, name in names} | {name: i for i, name in names}

    def find_index(self, name: str) -> int | None:
        path = PureWindowsPath(name.lower())  # which takes both kinds of slash
        return self._indices.get(path.name, self._indices.get(path.stem))

    def get_index(self, name: str) -> int:
        if (index := self.find_index(name)) is None:
            raise ValueError(f"the image {name[:80]!r} is not in {self.directory}")
        return index

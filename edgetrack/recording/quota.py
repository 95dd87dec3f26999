"""Limits the disk space of a directory's files by evicting the oldest."""

import shutil
from collections.abc import Iterable
from pathlib import Path

RESERVED_BYTES = 64 << 20  # for saved targets and logs; at most half of the file system


class DiskQuota:
    def __init__(self, directory: Path, paths: Iterable[Path], max_bytes: int) -> None:
        """`paths` are the existing files, oldest first. No other file is ever deleted."""
        self.directory, self.max_bytes = directory, max_bytes
        self.file_sizes = dict.fromkeys(paths, 0)
        self.refresh_sizes()
        self.available_bytes = max_bytes  # the effective limit at the last reservation

    def refresh_sizes(self) -> None:
        """Stop counting the files that a user has removed."""
        self.file_sizes = {path: path.stat().st_size for path in self.file_sizes if path.is_file()}
        self.total_bytes = sum(self.file_sizes.values())

    def reserve_space(self, byte_count: int) -> None:
        """Evict files until `byte_count` more bytes fit. If they cannot, evict nothing."""
        self.directory.mkdir(exist_ok=True)  # a user may have removed it to free space
        usage = shutil.disk_usage(self.directory)
        reserved_bytes = min(RESERVED_BYTES, usage.total // 2)
        self.available_bytes = min(self.max_bytes, self.total_bytes + usage.free - reserved_bytes)
        if byte_count > self.available_bytes:
            raise OSError(
                f"no space in {self.directory}: the limit is {self.max_bytes / 1e6:g} MB, "
                f"and {reserved_bytes / 1e6:.1f} MB of the disk must stay free"
            )
        while self.total_bytes + byte_count > self.available_bytes:
            oldest_path = next(iter(self.file_sizes))
            oldest_path.unlink(missing_ok=True)
            self.total_bytes -= self.file_sizes.pop(oldest_path)

    def update_size(self, path: Path) -> None:
        """Account for a file that was created or extended."""
        if path.exists():
            size = path.stat().st_size
            self.total_bytes += size - self.file_sizes.get(path, 0)
            self.file_sizes[path] = size

"""What the stores of the state directory share."""

import itertools
import logging
import os
from pathlib import Path

log = logging.getLogger(__name__)


def back_up_file(path: Path) -> None:
    """Rename a file that could not be loaded, so that writing a new one erases nothing."""
    if os.path.lexists(path):
        backups = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
        backup = path.rename(next(each for each in backups if not os.path.lexists(each)))
        log.warning("renamed %s to %s", path, backup.name)

"""What every command with an output file shares."""

import argparse
from pathlib import Path

from edgetrack.core.output_paths import prepare_output_files
from edgetrack.protocol.keys import get_default_keys_path


def add_overwrite_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an existing file, by a finished one"
    )


def prepare_client_output(path: Path, keys_path: str | None, overwrite: bool) -> None:
    """The key file is a client's only input."""
    prepare_output_files([path], [Path(keys_path or get_default_keys_path())], overwrite)

"""Coverage-guided fuzzing of the command and settings parsers.

Atheris has no wheel for Python 3.15, so use the environment of `make test-oldest`:

    .venv-oldest/bin/pip install atheris
    .venv-oldest/bin/python -m tools.checks.fuzz_parsers -max_total_time=60

Anything but a one-line ValueError is a finding, and libFuzzer saves the input that caused it.
"""

import sys
import tempfile
from pathlib import Path

import atheris
import msgspec

INSTRUMENTED_PACKAGES = ["edgetrack", "tomllib"]
with atheris.instrument_imports(include=INSTRUMENTED_PACKAGES):
    from edgetrack.core.options import build_struct
    from edgetrack.daemon.settings import Settings, parse_settings
    from edgetrack.protocol.commands import parse_command

SEEDS = [
    b'{"command": "select", "box": [1, 2.5, 3e1, 4], "frame": 7, "name": "cat", "add": true}',
    b'{"v": 1, "command": "select", "point": [3, 4], "id": 2}',
    b'{"command": "picture", "width": 320, "maps": false}',
    b'{"command": "load", "name": null}\0data',
    *(Path(__file__).parents[2] / "tests/daemon/samples/settings-1.toml").read_bytes().split(b"\n"),
]


def fuzz_command(data: bytes) -> None:
    head, *attachments = data.split(b"\0")
    command, _ = parse_command([head, *attachments])
    assert parse_command([msgspec.json.encode(command), *attachments])[0] == command


def fuzz_settings(data: bytes) -> None:
    build_struct(Settings, parse_settings(data))


def fuzz_parsers(data: bytes) -> None:
    for parse in fuzz_command, fuzz_settings:
        try:
            parse(data)
        except ValueError as error:
            assert "\n" not in str(error), error


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus_directory:
        for index, seed in enumerate(SEEDS):
            Path(corpus_directory, str(index)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus_directory], fuzz_parsers)
        atheris.Fuzz()

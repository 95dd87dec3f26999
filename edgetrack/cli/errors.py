"""Where every command's errors are printed, without the secrets that a URL may contain."""

import os
import re
import sys
from argparse import ArgumentTypeError
from pathlib import Path

# Any URL with more than a host and a port, up to the line's last @: a password may have spaces.
URL_IN_MESSAGE = re.compile(
    r"(?<![\w+-])(?!ipc:)([a-z][a-z\d]+:/++)"  # pathlib removes the second slash
    r"(?!(?:user(?::password)?@)?host(?![\w.-]))"  # the placeholders of a hint
    r"(?!(?:[\w.*-]*|\[[\w:.]+\])(?::\d+)?/?[\"'`),.:;]*(?:\s|$))"
    r"(?:.*@)?\S*",
    re.IGNORECASE,
)
# Also when it is mistyped, or lacks the scheme.
URL_ARGUMENT = re.compile(
    r"[a-z][a-z\d]+:/|(rts|htt|rtm)ps?//|[\w.-]+:.*@[\w\[]"
    r"|(\d+(\.\d+){3}|[\w.-]+:\d+)/|[\w-]+(\.[\w-]+)+/.*[?&]\w+=",
    re.IGNORECASE,
)


def redact_urls(text: str) -> str:
    """Cameras take passwords in the login, the path and the query."""
    return URL_IN_MESSAGE.sub(r"\1<redacted>", text)


def print_error(error: object) -> None:
    """Control characters, which a file's name could send to the terminal, become "?"."""
    text = "".join(c if c.isprintable() or c == "\n" else "?" for c in redact_urls(str(error)))
    print(f"edgetrack: {text}", file=sys.stderr)


def parse_path_argument(text: str) -> Path:
    """A URL is rejected here, before its parts can become the names of sequences or files."""
    first_part = text.partition("/")[0]
    if URL_ARGUMENT.match(text) and not os.path.lexists(first_part):
        raise ArgumentTypeError(
            "expected a file, not a URL; only `edgetrack run --source` reads a stream. "
            "If it is a file's name, put ./ in front"
        )
    return Path(text)

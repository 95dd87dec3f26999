"""Where every command's errors are printed, without the secrets that a URL may contain."""

import os
import re
import sys
from argparse import ArgumentTypeError
from pathlib import Path

# A scheme, whose second slash pathlib removes. ipc:// and the placeholders of hints are exempt.
URL_IN_MESSAGE = re.compile(
    r"(?<![\w+-])(?!ipc:)(?P<scheme>[a-z][a-z\d]+:/+)(?!/|(?:user:password@)?host[:/\s])"
    r"(?P<login>\S*@)?(?P<host>[^\s/?]*)(?P<path>[/?]\S+)?",
    re.IGNORECASE,
)
# Also when it is mistyped, or lacks the scheme.
URL_ARGUMENT = re.compile(
    r"[a-z][a-z\d]+:/|(rts|htt|rtm)ps?//|[\w.-]+:.*@[\w\[]"
    r"|(\d+(\.\d+){3}|[\w.-]+:\d+)/|[\w-]+(\.[\w-]+)+/.*[?&]\w+=",
    re.IGNORECASE,
)


def redact_urls(text: str) -> str:
    """Keep each URL's scheme, host and port: cameras take passwords in the path too."""

    def redact_url(url: re.Match[str]) -> str:
        login, path = url["login"] and "<redacted>@", url["path"] and "/<redacted>"
        return f"{url['scheme']}{login or ''}{url['host']}{path or ''}"

    return URL_IN_MESSAGE.sub(redact_url, text)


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

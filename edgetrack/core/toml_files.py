"""Reading the TOML files that users type: settings and keys."""

import re
import tomllib
import unicodedata
from typing import Any

MAX_TOML_BYTES = 64 << 10


def parse_toml(data: bytes, version: int) -> dict[str, Any]:
    """The top table, with its keys in one spelling. An error never quotes a secret."""
    if len(data) > MAX_TOML_BYTES:
        raise ValueError(f"the file must be at most {MAX_TOML_BYTES >> 10} KB")
    try:
        text = data.decode("utf-8-sig")
        raw_table = tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError("the file must be saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = describe_invalid_character(text, str(error))
        raise ValueError(f'not TOML, whose lines look like key = "text": {error}{hint}') from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    table = {key.lower().replace("-", "_"): value for key, value in raw_table.items()}
    if len(table) < len(raw_table):
        raise ValueError("a key is given twice, in two spellings")
    if table.pop("version", version) not in (version, str(version)):
        raise ValueError(f"version: this edgetrack reads version {version}")
    return table


def describe_invalid_character(text: str, message: str) -> str:
    """Name a non-ASCII character at the error, such as a curly quote or a no-break space."""
    if position := re.search(r"line (\d+), column (\d+)\)$", message):
        character = text.split("\n")[int(position[1]) - 1][int(position[2]) - 1 :][:1]
        if not character.isascii():
            return f", which is a {unicodedata.name(character, 'control character').lower()}"
    return ""

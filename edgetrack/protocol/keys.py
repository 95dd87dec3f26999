"""One computer's CURVE keys: its own, its allowed clients' and its trusted daemons'."""

import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from edgetrack.core.files import read_bytes_limited, write_atomically
from edgetrack.core.toml_files import MAX_TOML_BYTES, parse_toml

FORMAT_VERSION = 1


@dataclass
class KeyStore:
    """Keys are stored in hexadecimal, which unlike ZeroMQ's Z85 can be pasted into a shell."""

    secret: str = field(repr=False)
    authorized_keys: dict[str, str] = field(default_factory=dict)  # client key: note
    known_hosts: dict[str, str] = field(default_factory=dict)  # a host: its daemon's key

    @classmethod
    def generate(cls) -> "KeyStore":
        return cls(parse_key(zmq.curve_keypair()[1].decode()))

    @classmethod
    def read(cls, path: Path) -> "KeyStore":
        try:
            table = parse_toml(read_bytes_limited(path, MAX_TOML_BYTES), FORMAT_VERSION)
            if unknown := table.keys() - {"secret", "allowed", "trusted"}:
                raise ValueError(f"{min(unknown)!r:.20} is none of secret, allowed and trusted")
            return cls(
                parse_key(table["secret"]),
                {parse_key(key): note for key, note in table.get("allowed", {}).items()},
                {host.lower(): parse_key(key) for host, key in table.get("trusted", {}).items()},
            )
        except OSError as error:
            raise type(error)(f"cannot read the keys in {path}: {error.strerror}") from None
        except KeyError as error:
            raise ValueError(f"{path} is not a key file: it has no {error}") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a key file: {error}") from None

    def write(self, path: Path) -> None:
        import tomli_w  # clients only read

        table = {
            "version": FORMAT_VERSION,
            "secret": self.secret,
            "allowed": self.authorized_keys,
            "trusted": self.known_hosts,
        }
        text = f"# Written by `edgetrack keys`. Keep this file private.\n{tomli_w.dumps(table)}"
        write_atomically(path, text.encode(), mode=0o600)

    @property
    def public_key(self) -> str:
        return parse_key(zmq.curve_public(encode_z85(self.secret)).decode())

    def configure_curve(self, socket: zmq.Socket, server_key: str | None = None) -> None:
        """Make the socket a client of the daemon with that key, or else a daemon's."""
        socket.curve_secretkey, socket.curve_publickey = (
            encode_z85(self.secret),
            encode_z85(self.public_key),
        )
        if server_key:
            socket.curve_serverkey = encode_z85(server_key)
        else:
            socket.curve_server = True


def get_default_keys_path() -> Path:
    if path := os.environ.get("EDGETRACK_KEYS"):
        return Path(path)
    directory = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111
    return Path(directory, "edgetrack", "keys.toml")


def parse_key(text: str) -> str:
    if re.fullmatch(r"[0-9a-fA-F]{64}", text):
        return text.lower()
    if len(text) == 40:
        with suppress(ValueError, KeyError, struct.error):
            return z85.decode(text).hex()
    raise ValueError("a key is 64 hexadecimal digits, as `edgetrack keys` prints, or 40 of Z85")


def encode_z85(key: str) -> bytes:
    return z85.encode(bytes.fromhex(key))

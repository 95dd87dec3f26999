"""A network stream's URL, separate from the name that is safe to log."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
DEFAULT_PORTS |= {"rtmp": 1935, "rtmps": 443, "srt": 0, "udp": 0, "tcp": 0}
URL = re.compile(
    r"(?P<scheme>\w+)://(?:(?P<login>[^/?]*)@)?"
    r"(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[\da-fA-F:.]+\])(?::(?P<port>\d{1,5}))?"
    r"(?P<path>[/?][^@]*)?"
)
OTHER_SCHEME = re.compile(r"(rtp|rist|ftp|file|smb|wss?)://", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class StreamUrl:
    """Printed without login and path: some cameras take the password in the path."""

    scheme: str
    host: str
    port: int
    login: str = field(repr=False)  # percent-encoded user:password, or empty
    location: str = field(repr=False)  # everything after the login

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.login and self.login + '@'}{self.location}"

    @property
    def is_secure(self) -> bool:
        return self.scheme in ("https", "rtsps", "rtmps")

    @property
    def credentials(self) -> tuple[str, str]:
        user, _, password = self.login.partition(":")
        return unquote(user), unquote(password)

    @property
    def query(self) -> dict[str, str]:
        """Unlike in a web form, + is not a space."""
        pairs = (part.partition("=") for part in self.location.partition("?")[2].split("&"))
        return {key.lower(): unquote(value) for key, _, value in pairs}

    @classmethod
    def parse(cls, text: str) -> "StreamUrl":
        if other := OTHER_SCHEME.match(text):
            raise ValueError(f"source scheme {other[1]} is not one of {', '.join(DEFAULT_PORTS)}")
        text = re.sub(r"^(udp|srt)://@?:", r"\1://0.0.0.0:", text, flags=re.IGNORECASE)  # as in VLC
        parts = URL.fullmatch(text)
        scheme = parts["scheme"].lower() if parts else ""
        if not parts or scheme not in DEFAULT_PORTS or int(parts["port"] or 0) > 65535:
            raise ValueError(
                "the source (not shown: it may contain a password) is neither an existing file "
                "nor a URL like rtsp://user:password@host:554/path or http://host/path; "
                "write / and ? in a password as %2F and %3F, and @ in a path as %40"
            )
        if not (port := int(parts["port"] or DEFAULT_PORTS[scheme])):
            raise ValueError(f"a {scheme} source needs a port, as in {scheme}://HOST:5000")
        # Passwords are pasted unescaped, and FFmpeg would end the host at a bare # or @.
        login = quote(parts["login"] or "", safe=":%")
        return cls(scheme, parts["host"], port, login, text[parts.start("host") :])


def resembles_url(text: str) -> bool:
    """True for mistyped and scheme-less URLs too, which must not be quoted as missing files."""
    starts_with_host = re.match(r"([\w-]+(\.[\w-]+)+|localhost)/|\w+//", text)
    return bool(starts_with_host or re.search(r"[:@?=&]", text))

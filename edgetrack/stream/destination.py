"""The URL that a stream is sent to."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

DEFAULT_RTSP_PORT = 554
URL_PATTERN = re.compile(
    r"(?P<scheme>udp|rtsp)://(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?"
    r"(?P<host>[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d{1,5}))?(?P<path>/[!-?A-~]*)?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Destination:
    """Printed without its login and path, which may be secret."""

    scheme: str
    host: str
    port: int
    path: str = field(repr=False)
    user: str = field(repr=False)
    password: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"

    @property
    def url(self) -> str:
        login = f"{quote(self.user, '')}:{quote(self.password, '')}@" if self.user else ""
        return f"{self.scheme}://{login}{self.host}:{self.port}{self.path}"

    @classmethod
    def parse(cls, text: str) -> "Destination":
        if match := URL_PATTERN.fullmatch(text.strip()):
            scheme, path = match["scheme"].lower(), match["path"] or ""
            port = int(match["port"] or (DEFAULT_RTSP_PORT if scheme == "rtsp" else 0))
            user, password = unquote(match["user"] or ""), unquote(match["password"] or "")
            if 0 < port < 65536 and scheme == "rtsp":
                return cls(scheme, match["host"], port, path, user, password)
            if 0 < port < 65536 and path in ("", "/") and not user:
                return cls(scheme, match["host"], port, "", "", "")
        raise ValueError(
            "expected udp:// with a host and a port, or rtsp:// with a host and a path"
        )

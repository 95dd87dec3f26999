"""Decides which clients' keys are accepted."""

import logging
from pathlib import Path

from edgetrack.protocol.keys import KeyStore, parse_key

log = logging.getLogger(__name__)


class CurveAuthorizer:
    """Reads the key file for each connection, so that authorizing a client needs no restart."""

    def __init__(self, path: Path, own_key: str) -> None:
        self._path, self._own_key = path, own_key
        self._last_warning = ""
        self._accepted_keys: set[str] = set()

    def callback(self, domain: str, z85_key: bytes) -> bool:
        key = parse_key(z85_key.decode())
        try:
            if key == self._own_key or key in KeyStore.read(self._path).authorized_keys:
                self._accepted_keys.add(key)
                return True
            warning = f"rejected a client; `edgetrack keys allow {key}` would authorize it"
        except (ValueError, OSError) as error:
            warning = f"rejected a client: {error}"
        if warning != self._last_warning:  # a client retries several times per second
            log.warning("%s", warning)
            self._last_warning = warning
        return False

    def pop_revoked_keys(self) -> set[str]:
        """Return the keys that were accepted once, and that the file no longer lists."""
        accepted_keys = self._accepted_keys - {self._own_key}
        try:
            revoked_keys = accepted_keys - KeyStore.read(self._path).authorized_keys.keys()
        except (ValueError, OSError):  # `callback` reports it
            return set()
        self._accepted_keys -= revoked_keys
        return revoked_keys

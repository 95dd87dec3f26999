import os
import shlex
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import zmq

from edgetrack import Client
from edgetrack.cli.main import main
from edgetrack.protocol.keys import KeyStore, parse_key


def get_suggested_command(output):
    """The command that `edgetrack keys` says to run next, without the program's name."""
    return shlex.split(next(line for line in output.splitlines() if line.startswith("  ")))[1:]


def is_rejected(daemon, keys=None):
    with Client(daemon.publish, daemon.control, keys=keys, timeout=0.25) as client:
        for attempt in client.receive, client.get_snapshot, client.clear:
            try:
                attempt()
                return False
            except TimeoutError:
                pass
    return True


def test_only_authorized_clients_receive_or_command(
    start_daemon, clip, make_tcp_flags, edgetrack, tmp_path
):
    camera, laptop, unauthorized = (
        tmp_path / name for name in ("camera", "laptop", "unauthorized")
    )
    allow = get_suggested_command(edgetrack("keys", "--keys", laptop)[1])
    trust = get_suggested_command(edgetrack(*allow, "--keys", camera)[1])
    for file in laptop, unauthorized:
        assert edgetrack("keys", "--keys", file, "trust", "localhost", trust[-1])[0] == 0
    assert stat.S_IMODE(camera.stat().st_mode) == 0o600

    daemon = start_daemon(*clip[0], *make_tcp_flags(), "--box", "20,30,24,24", "--keys", camera)
    client = daemon.client(keys=laptop)
    assert client.get_snapshot().jpeg and daemon.client(keys=camera).get_status()
    assert is_rejected(daemon) and is_rejected(daemon, unauthorized)
    assert len(client.get_status()["targets"]) == 1
    daemon.wait_until(client, lambda _: KeyStore.read(unauthorized).public_key in daemon.log)

    edgetrack("keys", "allow", KeyStore.read(unauthorized).public_key, "guest", "--keys", camera)
    guest = daemon.client(keys=unauthorized)
    assert guest.get_status()
    edgetrack("keys", "revoke", "guest", "--keys", camera)
    with pytest.raises(TimeoutError):  # its open connections are closed
        for _ in range(1000):
            guest.receive(timeout=0.5)
    guest.timeout = 0.25
    with pytest.raises(TimeoutError):
        guest.get_status()
    client.receive()
    assert client.receive()["frame"] >= client.get_status()["frame"] - 30
    assert is_rejected(daemon, unauthorized)
    assert daemon.stop() == 0 and KeyStore.read(camera).secret not in daemon.log


def test_version_1_is_readable_and_matches_zeromq():
    keys = KeyStore.read(Path(__file__).parent / "samples/keys-1.toml")
    assert keys.public_key == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
    assert list(keys.authorized_keys.values()) == ["laptop"] and list(keys.known_hosts) == [
        "pi.local"
    ]
    public, secret = zmq.curve_keypair()
    assert KeyStore(parse_key(secret.decode())).public_key == parse_key(public.decode())


@pytest.mark.parametrize("content", ["", "version = 2", "version = 1\nsecret = 5", "[[", "\xff"])
def test_invalid_key_file_is_reported_and_unchanged(edgetrack, tmp_path, content):
    file = tmp_path / "keys.toml"
    file.write_bytes(content.encode("latin-1"))
    status, _, errors = edgetrack("keys", "allow", "ab" * 32, "--keys", file)
    assert status == 1 and f"{file} is not a key file" in errors
    assert file.read_bytes() == content.encode("latin-1")


def test_update_follows_a_symlink_and_keeps_owner_and_mode(edgetrack, tmp_path):
    path, link = tmp_path / "keys.toml", tmp_path / "link.toml"
    edgetrack("keys", "allow", "ab" * 32, 'Zoë\'s "laptop"', "--keys", path)
    link.symlink_to(path)
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 12345, 12346)
    before = path.stat()
    assert edgetrack("keys", "revoke", 'Zoë\'s "laptop"', "--keys", link)[0] == 0
    after = path.stat()
    assert link.is_symlink() and not KeyStore.read(path).authorized_keys
    assert (after.st_uid, after.st_gid, after.st_mode) == (
        before.st_uid,
        before.st_gid,
        before.st_mode,
    )


def test_concurrent_updates_are_all_stored(tmp_path):
    path, keys = tmp_path / "keys.toml", {str(index) * 64 for index in range(8)}
    with ThreadPoolExecutor(8) as executor:
        statuses = executor.map(lambda key: main(["keys", "allow", key, f"--keys={path}"]), keys)
    assert set(statuses) == {0} and KeyStore.read(path).authorized_keys.keys() == keys

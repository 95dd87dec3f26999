"""Who may use `edgetrack ui`. 127.0.0.2 stands for an address that other hosts can reach."""

import base64
import http.client
import os
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from edgetrack.ui.access import find_socket_owner, load_token

TOKEN = "0123456789abcdef"


@pytest.fixture
def start_ui():
    with ExitStack() as stack:

        def start(*flags):
            command = [sys.executable, "-m", "edgetrack", "ui", "--port", "0", *map(str, flags)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command, **pipes))
            stack.callback(process.kill)
            process.line = process.stdout.readline()
            process.url = process.line.split()[1]
            return process

        yield start


def get_status(url, path, method="GET", context=None, **headers):
    address = urlsplit(url).netloc
    connection = (
        http.client.HTTPSConnection(address, timeout=60, context=context)
        if context
        else http.client.HTTPConnection(address, timeout=60)
    )
    with closing(connection):
        connection.request(method, path, headers=headers)
        return connection.getresponse().status


def test_other_address_requires_token_on_every_route_over_tls(
    start_ui, start_daemon, clip, tmp_path, browser
):
    certificate, key, token_path = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "token"
    openssl = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t"
    options = "-addext", "subjectAltName=IP:127.0.0.2", "-keyout", key, "-out", certificate
    subprocess.run([*openssl.split(), *options], check=True, capture_output=True)
    daemon = start_daemon(*clip[0])
    flags = "--token-file", token_path, "--certificate", certificate, "--private-key", key
    ui = start_ui("--connect", daemon.publish, "--host", "127.0.0.2", *flags)
    token, origin = token_path.read_text().strip(), ui.url.rstrip("/")
    assert token_path.stat().st_mode & 0o777 == 0o600 and origin.startswith("https://127.0.0.2:")
    context = ssl.create_default_context(cafile=certificate)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    basic = "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()
    daemon.client()
    for method, path in [
        ("GET", "/"),
        ("GET", "/static/api.js"),
        ("GET", "/stream.mjpg"),
        ("POST", "/clear"),
    ]:
        for header, expected in [
            ("", 401),
            (f"Bearer {token[:-1]}", 401),
            ("Basic é", 401),
            ("Bearer é", 401),
            (f"Bearer {token}", 200),
            (basic, 200),
        ]:
            headers = {"Authorization": header, "Origin": origin}
            assert get_status(ui.url, path, method, context, **headers) == expected, (path, header)
    # A browser that has logged in also sends the password with another site's requests.
    headers = {"Authorization": basic, "Origin": "https://other.invalid"}
    assert get_status(ui.url, "/clear", "POST", context, **headers) == 403

    credentials = {"username": "", "password": token}
    with browser.new_context(http_credentials=credentials, ignore_https_errors=True) as session:
        page = session.new_page()
        with page.expect_response(lambda reply: "/preview" in reply.url, timeout=60_000) as preview:
            page.goto(ui.url)
        assert preview.value.ok
    ui.terminate()
    assert ui.communicate(timeout=60) == ("", "") and token not in ui.line


@pytest.mark.skipif(os.getuid(), reason="only root can act as another user")
def test_other_local_user_is_rejected_if_daemon_restricts_clients(start_ui, ipc_endpoint):
    url = start_ui("--connect", ipc_endpoint).url
    assert get_status(url, "/") == 200
    os.seteuid(65534)
    try:
        connection = socket.socket()
    finally:
        os.seteuid(0)
    with connection:
        connection.connect(("127.0.0.1", urlsplit(url).port))
        connection.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 403")


def test_find_socket_owner_ignores_closed_socket():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as connection:
            addresses = connection.getsockname(), listener.getsockname()
            assert find_socket_owner(*addresses) == os.getuid()
        assert find_socket_owner(*addresses) is None


@pytest.mark.parametrize("content", [TOKEN, f"\ufeff{TOKEN}\r\n\r\n", f" {TOKEN}\t\n"])
def test_load_token_ignores_bom_and_surrounding_whitespace(content, tmp_path):
    (tmp_path / "token").write_text(content)
    assert load_token(tmp_path / "token") == TOKEN


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--host 127.0.0.2", "needs --token-file"),
        ("--token-file {}", "a token of 16 to 256"),
        ("--certificate {}", "expected PEM"),
        ("--certificate {}.missing", "No such file"),
        ("--private-key {}", "needs --certificate"),
    ],
)
def test_invalid_access_flags_are_rejected(flags, cause, edgetrack, tmp_path, ipc_endpoint):
    (tmp_path / "file").write_text("secret\n")
    arguments = flags.format(tmp_path / "file").split()
    status, _, errors = edgetrack("ui", "--connect", ipc_endpoint, "--port", 0, *arguments)
    assert status == 1 and cause in errors and "secret" not in errors

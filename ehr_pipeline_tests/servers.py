"""Starting the commands that open a port, and checking whom they let in."""

import re
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ehr_pipeline_tests.project import wait_for

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start_and_read_token(project, *words):
    """Returns the command's process and the token that it made. Its output goes to server.log."""
    log = project.folder / "server.log"
    with log.open("w") as stream:
        process = project.start(*words, stdout=stream, stderr=subprocess.STDOUT)

    def printed():
        assert process.poll() is None, log.read_text()
        return re.search(r"(?:token=|Bearer )(\w+)\n", log.read_text())

    return process, wait_for(printed, 180)[1]


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def listening(process, kind):
    """The addresses on which the process and its descendants accept connections."""
    found = set()
    for each in family(process):
        with suppress(psutil.NoSuchProcess):
            found |= {one.laddr for one in each.net_connections(kind) if one.laddr and not one.raddr}
    return found


def websocket_status(port, path, headers, host="127.0.0.1", **options):
    """The status of the handshake. The connection goes to loopback, whatever `host` the request names."""
    with socket.create_connection(("127.0.0.1", port)) as to_server:
        try:
            with connect(f"ws://{host}:{port}{path}", sock=to_server, additional_headers=headers, **options):
                return 101
        except InvalidStatus as refused:
            return refused.response.status_code


def assert_closed_to_strangers(process, port, token, path, websocket=None, **options):
    """Only the token opens the server, not from another site or under another name, and it has no other port."""
    bearer = {"Authorization": f"Bearer {token}"}
    other_port = {"Origin": f"http://127.0.0.1:{port + 1}"}

    def status(headers):
        return httpx.get(f"http://127.0.0.1:{port}{path}", headers=headers, timeout=60).status_code

    assert status(bearer) not in (401, 403, 404)
    assert status({}) == status({"Authorization": "Bearer wrong"}) == 401
    assert status(bearer | other_port) == status(bearer | {"Host": f"elsewhere.test:{port}"}) == 403
    if websocket:
        assert websocket_status(port, websocket, bearer, **options) == 101
        assert websocket_status(port, websocket, {}, **options) == 403
        assert websocket_status(port, websocket, bearer | other_port, **options) == 403
        assert websocket_status(port, websocket, bearer, "elsewhere.test", **options) == 403
    assert listening(process, "tcp") == {("127.0.0.1", port)}


@contextmanager
def neighbour(html):
    """Another server on loopback. Yields its address, and a list of the headers of each request that it gets."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(str(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()

"""Against a mirror on loopback. No publisher is contacted."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from ehr_pipeline.cli import ehr

BODY = b"0123456789" * 20_000
HGNC = "/hgnc/hgnc_complete_set.txt"


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append((self.path, self.headers["Range"]))
        body = server.files.get(self.path.partition("?")[0], BODY)
        body = body(self.path) if callable(body) else body
        tag = f'"{hashlib.md5(body).hexdigest()}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == tag else 0
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(body[start : server.cut_at])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.asked, server.files, server.cut_at = [], {"/SHA256SUMS": b""}, None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        command = [
            "knowledge",
            "download",
            "--out",
            str(tmp_path),
            "--mirror",
            f"http://127.0.0.1:{server.server_port}",
        ]
        server.download = lambda *words: CliRunner().invoke(ehr, [*command, *words])
        yield server
        server.shutdown()


@pytest.mark.parametrize("changes", [False, True])
def test_a_broken_download_resumes_unless_the_file_has_changed(mirror, tmp_path, changes):
    mirror.cut_at = 70_000
    assert "could not be fetched" in str(mirror.download("--source", "hgnc").exception)
    assert not (tmp_path / HGNC[1:]).exists()
    mirror.cut_at, mirror.files[HGNC] = None, BODY[::-1] if changes else BODY
    assert mirror.download("--source", "hgnc").exit_code == 0
    assert (HGNC, "bytes=70000-") in mirror.asked and (tmp_path / HGNC[1:]).read_bytes() == mirror.files[HGNC]


def test_checksums_spare_a_whole_file_and_catch_a_damaged_or_wrong_one(mirror, tmp_path):
    def fetches():
        mirror.asked.clear()
        return mirror.download("--source", "hgnc"), [path for path, _ in mirror.asked].count(HGNC)

    assert [fetches()[1], fetches()[1]] == [1, 0]
    (tmp_path / HGNC[1:]).write_text("damaged")
    mirror.files["/SHA256SUMS"] = f"{'0' * 64}  {HGNC[1:]}\n".encode()
    assert "does not match its checksum" in fetches()[0].output
    mirror.files |= {"/SHA256SUMS": b"", HGNC: b"<!DOCTYPE html>Please log in"}
    assert "is a web page" in fetches()[0].output


def test_licences_are_named_and_non_commercial_sources_need_the_flag(mirror, tmp_path):
    mirror.files["/clinicaltrials/studies.json"] = lambda path: json.dumps(
        {} if "pageToken=2" in path else {"nextPageToken": "2"}
    ).encode()
    said = mirror.download().output
    assert "CC BY-NC-SA 4.0" in said and "CC0" in said and not (tmp_path / "sider").exists()
    assert len(list((tmp_path / "clinicaltrials").iterdir())) == 2
    assert "--non-commercial" in str(mirror.download("--source", "sider").exception)
    assert mirror.download("--source", "sider", "--non-commercial").exit_code == 0 and (tmp_path / "sider").exists()

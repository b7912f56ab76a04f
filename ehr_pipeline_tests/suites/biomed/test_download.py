"""Against a server on loopback, as a mirror or in every publisher's place. No publisher is contacted."""

import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from ehr_pipeline.cli import ehr
from ehr_pipeline.suites.biomed.readers.publishers import PUBLISHERS

BODY = b"0123456789" * 20_000
HGNC = "/hgnc/hgnc_complete_set.txt"
WIKIPATHWAYS = "/data.wikipathways.org/current/gmt/"
TRIALS = "/clinicaltrials.gov/api/v2/studies"


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append((self.path, self.headers["Range"]))
        body = server.files.get(self.path.partition("?")[0], BODY)
        body = body(self) if callable(body) else body
        if isinstance(body, int):
            self.send_error(body)
            return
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


@pytest.fixture
def publishers(mirror, tmp_path, monkeypatch):
    """Each publisher's address becomes a path on the loopback server."""
    root = f"http://127.0.0.1:{mirror.server_port}/"
    for name, source in PUBLISHERS.items():
        moved = {file: url.replace("https://", root) for file, url in source.files.items()}
        monkeypatch.setitem(PUBLISHERS, name, replace(source, files=moved))
    command = ["knowledge", "download", "--non-commercial", "--out", str(tmp_path)]
    mirror.download = lambda *words: CliRunner().invoke(ehr, [*command, *words])
    mirror.files |= {WIKIPATHWAYS: listing("20261110"), TRIALS: b'{"studies": []}'}
    return mirror


def listing(*dates):
    names = [f"wikipathways-{date}-gmt-Homo_sapiens.gmt" for date in dates]
    links = [f'<a href="./{name}">{name}</a>' for name in [*names, "wikipathways-20991210-gmt-Mus_musculus.gmt"]]
    return f"<html>{''.join(links)}</html>".encode()


def saved(folder):
    return sorted(path.name for path in folder.iterdir())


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
    mirror.files["/clinicaltrials/studies.json"] = lambda request: json.dumps(
        {} if "pageToken=2" in request.path else {"nextPageToken": "2"}
    ).encode()
    said = mirror.download().output
    assert "CC BY-NC-SA 4.0" in said and "CC0" in said and not (tmp_path / "sider").exists()
    assert len(list((tmp_path / "clinicaltrials").iterdir())) == 2
    assert "--non-commercial" in str(mirror.download("--source", "sider").exception)
    assert mirror.download("--source", "sider", "--non-commercial").exit_code == 0 and (tmp_path / "sider").exists()


def test_the_annotations_and_all_of_ddinter_are_fetched_from_where_they_now_are(publishers, tmp_path):
    publishers.files["/current.geneontology.org/annotations/goa_human.gaf.gz"] = 404
    publishers.files["/current.geneontology.org/annotations/gaf/HUMAN-uniprot.gaf.gz"] = b"!gaf"
    assert publishers.download().exit_code == 0
    assert (tmp_path / "go/goa_human.gaf.gz").read_bytes() == b"!gaf"
    assert "".join(name[-5] for name in saved(tmp_path / "ddinter")) == "ABCDGHJLMNPRSV"


def test_wikipathways_newest_file_is_found_and_no_second_release_joins_it(publishers, tmp_path):
    publishers.files[WIKIPATHWAYS] = listing()
    assert "lists no such file" in publishers.download("--source", "wikipathways").output
    for dates in (["20261010", "20261110"], ["20261210"]):
        publishers.files[WIKIPATHWAYS] = listing(*dates)
        assert publishers.download("--source", "wikipathways").exit_code == 0
        assert saved(tmp_path / "wikipathways") == ["wikipathways-20261110-gmt-Homo_sapiens.gmt"]


def test_a_mirrors_wikipathways_file_is_found_in_its_checksums(mirror, tmp_path):
    name = "wikipathways/wikipathways-20250310-gmt-Homo_sapiens.gmt"
    mirror.files["/SHA256SUMS"] = f"{hashlib.sha256(BODY).hexdigest()}  {name}\n".encode()
    assert mirror.download("--source", "wikipathways").exit_code == 0 and (tmp_path / name).exists()


def test_trials_are_not_asked_for_through_httpx(publishers, tmp_path):
    # The real server is said to know httpx by its TLS handshake. This one knows it by a header that urllib never sends.
    publishers.files[TRIALS] = lambda request: 403 if request.headers["Connection"] == "keep-alive" else b"{}"
    assert publishers.download("--source", "clinicaltrials").exit_code == 0
    assert saved(tmp_path / "clinicaltrials") == ["studies-0001.json"]


@pytest.mark.parametrize("fault", [403, 500, b"", b"<html>Down for maintenance", b'{"studies": [', b"[]"])
def test_a_file_that_fails_costs_no_other_and_is_fetched_the_next_time(publishers, tmp_path, fault):
    healthy = dict(publishers.files)
    ddinter_c = "/ddinter.scbdd.com/static/media/download/ddinter_downloads_code_C.csv"
    publishers.files |= {TRIALS: fault, WIKIPATHWAYS: fault, ddinter_c: 404}
    (tmp_path / "hgnc").write_text("a file where a folder belongs")
    ran = publishers.download()
    assert str(ran.exception).startswith("ddinter, hgnc, wikipathways, clinicaltrials could not be fetched")
    assert "code_C.csv could not be fetched (status 404)" in ran.output
    assert len(saved(tmp_path / "ddinter")) == 13 and len(saved(tmp_path / "go")) == 2
    (tmp_path / "hgnc").unlink()
    publishers.files = healthy
    assert publishers.download().exit_code == 0 and saved(tmp_path / "clinicaltrials") == ["studies-0001.json"]

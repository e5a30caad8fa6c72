"""Downloads, against a server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from estimators import Weights
from posecore import UserError, downloads

BODY = bytes(range(256)) * 4000


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 0.5)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mode = httpd.mode
            httpd.requests += 1
            body = b"<!DOCTYPE html><title>Sign in</title>" if mode == "page" else BODY
            self.send_response(404 if mode == "missing" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if mode in ("cut", "stall") else b"" if mode == "missing" else body)
            if mode == "stall":
                finished.wait(10)

        def log_message(self, *_):
            pass

    httpd = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    httpd.mode, httpd.requests, httpd.url = "good", 0, f"http://127.0.0.1:{httpd.server_port}/model.pth"
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield httpd
    finished.set()
    httpd.shutdown()
    httpd.server_close()


def test_a_file_is_fetched_once(server):
    weights = Weights("MIT", "none", url=server.url, sha256_prefix=hashlib.sha256(BODY).hexdigest()[:8])
    assert weights.cached is None
    assert weights.file("a model").read_bytes() == BODY
    assert weights.file("a model") == weights.cached
    assert server.requests == 1


@pytest.mark.parametrize(
    ("mode", "cause"), [("stall", "nothing arrived"), ("cut", "cut after"), ("page", "web page"), ("missing", "404")]
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(server, mode, cause):
    server.mode = mode
    with pytest.raises(UserError, match=f"{cause}.*--weights"):
        downloads.download(server.url)
    assert list(downloads.cache_path(server.url).parent.iterdir()) == []
    server.mode = "good"
    assert downloads.download(server.url).read_bytes() == BODY


def test_a_wrong_hash_is_refused(server):
    with pytest.raises(UserError, match="SHA-256"):
        downloads.download(server.url, "0000")
    assert not downloads.cache_path(server.url).exists()

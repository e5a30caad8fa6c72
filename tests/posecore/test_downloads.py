"""Downloads, against a server on loopback."""

import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from estimators import ESTIMATORS, Weights
from posecore import UserError, downloads
from posecore.downloads import Checksum, download

BODY = random.Random(0).randbytes(1_000_000)
TAG = hashlib.sha256(BODY).hexdigest()[:8]
PAGE = b"\n<!DOCTYPE html><title>Sign in</title>"


@pytest.fixture
def server(monkeypatch):
    """`script` has what goes wrong in each of the next answers, and `starts` the byte that each request asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mode = httpd.script.pop(0) if httpd.script else "good"
            httpd.starts.append(start := int(self.headers.get("Range", "bytes=0-")[6:-1]))
            if mode == "hang up":
                return
            if isinstance(mode, int) or start >= len(httpd.body):
                self.send_error(mode if isinstance(mode, int) else 416)
                return
            start *= httpd.has_ranges and mode != "page"
            body = PAGE if mode == "page" else httpd.body[start:]
            self.send_response(206 if start else 200)
            for name, value in {"Content-Length": len(body), **httpd.labels}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body[: {"cut": 100_000, "stall": 400_000, "cut early": 10}.get(mode)])
            if mode == "stall":
                finished.wait(10)

        def log_message(self, *_):
            pass

    httpd = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    httpd.body, httpd.labels, httpd.has_ranges, httpd.script, httpd.starts = BODY, {}, True, [], []
    httpd.home = f"http://127.0.0.1:{httpd.server_port}"
    httpd.url = f"{httpd.home}/model.pth"
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield httpd
    finished.set()
    httpd.shutdown()
    httpd.server_close()


def interrupt(server, checksum=None):
    """Leave the start of the file behind, as a command that failed does."""
    server.script = ["cut", 404]
    with pytest.raises(UserError, match="404"):
        download(server.url, checksum)
    server.starts.clear()


def test_a_file_is_fetched_once_even_by_two_at_a_time(server):
    weights = Weights("MIT", "none", url=server.url, sha256_prefix=TAG)
    assert weights.cached is None
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(weights.file, ["a model"] * 3)) == {weights.cached}
    assert (weights.cached.read_bytes(), server.starts) == (BODY, [0])
    assert {path.name for path in weights.cached.parent.iterdir()} <= {"model.pth", ".download.lock"}


def test_links_that_end_alike_are_kept_apart_under_their_own_name(server, tmp_path):
    paths = {}
    for link in ("a/model.onnx", "b/model.onnx", "b/model.onnx?version=2", "b/%2E%2E%2Fmodel.onnx"):
        server.body = link.encode()
        paths[link] = download(f"{server.home}/{link}")
    assert all(path.read_text() == link and path.name == "model.onnx" for link, path in paths.items())
    by_hand = Weights("MIT", "none", url=f"{server.home}/model.onnx?download=1")
    assert by_hand.file("a model", paths["a/model.onnx"].parent) == paths["a/model.onnx"]


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("trouble", ["cut", "cut early", "stall", "hang up", 429, 503])
def test_passing_trouble_is_tried_again(server, monkeypatch, capsys, trouble, has_ranges):
    monkeypatch.setattr(downloads, "STALL_SECONDS", 0.5 if trouble == "stall" else 30)
    server.script, server.has_ranges = ["cut", trouble], has_ranges
    assert download(server.url).read_bytes() == BODY
    assert min(server.starts[1:]) > 90_000 or not has_ranges
    assert capsys.readouterr().err.count("Trying again") == 2


def test_it_goes_on_for_as_long_as_it_gets_further(server):
    server.script = ["cut"] * 20
    assert download(server.url).read_bytes() == BODY
    assert len(server.starts) == 11


@pytest.mark.parametrize(
    ("trouble", "cause", "tries"),
    [("cut", "cut after", 3), (500, "500", 3), ("page", "web page", 1), (403, "403", 1), (404, "404", 1)],
)
def test_lasting_trouble_is_named_and_leaves_no_file(server, trouble, cause, tries):
    server.script, server.has_ranges = [trouble] * 9, False
    with pytest.raises(UserError, match=f"{cause}.*--weights"):
        download(server.url)
    assert (len(server.starts), downloads.cache_path(server.url).exists()) == (tries, False)
    server.script = []
    assert download(server.url).read_bytes() == BODY


def test_the_next_command_resumes_even_after_a_sign_in_page(server):
    interrupt(server)
    server.script = ["page"]
    with pytest.raises(UserError, match="web page"):
        download(server.url)
    assert download(server.url).read_bytes() == BODY
    assert min(server.starts) > 90_000


@pytest.mark.parametrize(
    ("label", "body"),
    [
        pytest.param("ETag", b"new" + BODY[3:], id="etag"),
        pytest.param("Last-Modified", b"new" + BODY[3:], id="date"),
        pytest.param("Server-Timing", b"new" + BODY[3:] + b"more", id="longer"),
        pytest.param("Server-Timing", BODY[::-1], id="other bytes"),
        pytest.param("Server-Timing", b"short", id="shorter"),
    ],
)
def test_a_file_that_changed_is_not_joined_to_the_old_start(server, label, body):
    server.labels = {label: '"1"'}
    interrupt(server)
    server.labels, server.body = {label: '"2"'}, body
    assert download(server.url).read_bytes() == body


def test_with_a_checksum_another_mirror_may_go_on_and_a_bad_start_is_fetched_again(server):
    checksum = Checksum("MD5", hashlib.md5(BODY).hexdigest())
    server.labels, server.body = {"ETag": '"1"'}, b"bad" + BODY[3:]
    interrupt(server, checksum)
    server.labels, server.body = {"ETag": '"2"'}, BODY
    assert download(server.url, checksum).read_bytes() == BODY
    assert [start > 0 for start in server.starts] == [True, False]


def test_a_stated_hash_refuses(server):
    weights = Weights("MIT", "none", url=f"{server.home}/model-0000aaaa.pth", sha256_prefix="0000aaaa")
    with pytest.raises(UserError, match=f"SHA-256 is {TAG}"):
        weights.file("a model")
    assert (weights.cached, server.starts) == (None, [0])


@pytest.mark.parametrize("tag", [TAG, "0000aaaa"])
def test_a_names_tag_only_warns(server, capsys, tag):
    assert download(f"{server.home}/model-{tag}_20230314.pth").read_bytes() == BODY
    assert (f"SHA-256 is {TAG}..., not 0000aaaa" in capsys.readouterr().err) == (tag != TAG)


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("td-hm_ViTPose-small_8xb64-210e_coco-256x192-62d7a712_20230314.pth", "62d7a712"),
        ("cid_hrnet-w32_8xb20-140e_coco-512x512_42b7e6e6-20230207.pth", "42b7e6e6"),
        ("faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth", "047c8118"),
        ("gfl_r50_fpn_1x_coco_20200629_121244-25944287.pth", "25944287"),
        ("mask_rcnn_r50_fpn_r4_gcb_c3-c5_1x_coco_20200204-17235656.pth", "17235656"),
        ("rtmw-dw-l-m_simcc-cocktail14_270e-256x192-20231122.pth", None),
        ("moganet_t_coco_256x192.pth", None),
    ],
)
def test_the_zoos_forms_of_the_tag(name, tag):
    assert downloads.name_tag(f"http://127.0.0.1/{name}") == (tag and Checksum("SHA-256", tag))


def test_every_vitpose_link_has_a_tag():
    links = [spec.weights.url for spec in ESTIMATORS if spec.name.startswith("vitpose") and spec.weights.url]
    assert links and all(map(downloads.name_tag, links))


@pytest.mark.parametrize(
    ("name", "content", "is_fetched"),
    [(f"model-{TAG}.pth", BODY, False), (f"model-{TAG}.pth", b"another's", True), ("model.pth", b"another's", True)],
    ids=["proven", "disproven", "unknown"],
)
def test_a_file_that_an_earlier_release_cached_is_used_if_a_hash_proves_it(server, name, content, is_fetched):
    downloads.cache_folder().mkdir()
    (earlier := downloads.cache_folder() / name).write_bytes(content)
    assert download(f"{server.home}/{name}").read_bytes() == BODY
    assert (bool(server.starts), earlier.read_bytes()) == (is_fetched, content)

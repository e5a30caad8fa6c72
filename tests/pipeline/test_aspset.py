"""`prepare aspset`, with its download from a server on loopback."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from pipeline.datasets import aspset
from pipeline.workspace import Workspace
from posecore import downloads
from tests import synthetic, trees
from tests.pipeline.made_runs import errors_of, fingerprints
from tests.synthetic import CAMERA, motion


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return trees.write_aspset(tmp_path_factory.mktemp("aspset"))


@pytest.fixture(autouse=True)
def small_videos(monkeypatch):
    monkeypatch.setattr(aspset, "VIDEO_SIZE", (CAMERA.width, CAMERA.height))


@pytest.fixture
def server(original, tmp_path, monkeypatch):
    """Serves the stand-in's archives. `mode` says what goes wrong with the videos."""
    finished, bodies = threading.Event(), {}
    for part in aspset.MD5:
        inside = "splits.csv" if part == "common-splits" else part.replace("-", "/")
        body = trees.pack(tmp_path / "packed.tgz", original, inside, prefix="ASPset-510/").read_bytes()
        bodies[f"/{aspset.archive_name(part)}"] = body
        monkeypatch.setitem(aspset.MD5, part, hashlib.md5(body).hexdigest())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mode = httpd.mode if "videos" in self.path else "good"
            start = 0 if mode == "no ranges" else int(self.headers.get("Range", "bytes=0-")[6:-1])
            body = bodies[self.path][start:][:: -1 if mode == "other bytes" else 1]
            httpd.asked.append((self.path, start))
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if mode in ("cut", "stall") else body)
            if mode == "stall":
                finished.wait(10)

        def log_message(self, *_):
            pass

    httpd = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    httpd.mode, httpd.asked = "good", []
    monkeypatch.setattr(aspset, "URL", f"http://127.0.0.1:{httpd.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield httpd
    finished.set()
    httpd.shutdown()
    httpd.server_close()


def test_the_download_goes_through_to_a_table(cli, server):
    assert "--download" in cli.refuses("prepare", "aspset")
    assert not server.asked
    cli("prepare", "aspset", "--download")
    dataset = Workspace(cli.workspace).dataset
    assert (dataset.subjects("train"), len(dataset.sequences), dataset.record.private) == (["04ac", "1e28"], 7, False)
    (tested,) = dataset.tested
    assert (tested.name, tested.video.path.name) == ("0012/0091/mid", "0012-0091-mid.mkv")
    np.testing.assert_allclose(dataset.pixels(tested), trees.aspset_camera("mid").project(motion(12, 2)), atol=0.01)
    cli("prepare", "aspset", "--download")
    assert len(server.asked) == 7, "nothing is fetched twice"
    cli("lift", "--lifter", "jointformer-mini", "--steps", 1, "--seeds", 1, "--batch-size", 4)
    errors = errors_of(Workspace(cli.workspace).runs()[0])[:, None]
    assert np.flatnonzero(np.isfinite(errors[:, 0])).tolist() == [0, 5, 10]
    (row,) = synthetic.read_csv(cli, "scores.csv")
    assert float(row["mpjpe"]) == pytest.approx(errors[::5, 0].mean(), abs=0.06)
    assert float(row["mpjve"]) > 0


@pytest.mark.parametrize(
    ("mode", "cause", "then", "resumes"),
    [
        ("cut", "cut after", "good", True),
        ("cut", "cut after", "no ranges", False),
        ("stall", "nothing arrived", "good", False),
        ("other bytes", "its MD5 is", "good", False),
    ],
)
def test_a_failed_download_is_not_used_and_resumes(cli, server, tmp_path, monkeypatch, mode, cause, then, resumes):
    server.mode, folder = mode, tmp_path / "data"
    with monkeypatch.context() as patch:
        patch.setattr(downloads, "STALL_SECONDS", 0.5 if mode == "stall" else 30)
        code, text = cli.run("prepare", "aspset", folder, "--download")
    assert (code, cause in text) == (2, True), text
    assert not list(folder.glob("[!.]*videos*")) and not Workspace(cli.workspace).is_prepared
    server.mode, server.asked = then, []
    cli("prepare", "aspset", folder, "--download")
    assert [start > 0 for _, start in server.asked] == [resumes, False]
    assert all(each.video for each in Workspace(cli.workspace).dataset.sequences)


def test_only_what_is_missing_is_fetched(cli, server, original, tmp_path):
    folder = shutil.copytree(original, tmp_path / "data/ASPset-510", ignore=shutil.ignore_patterns("videos"))
    shutil.rmtree(folder / "test/joints_3d")
    assert "aspset510_v1_test-joints_3d.tar.gz" in cli.refuses("prepare", "aspset", folder.parent)
    cli("prepare", "aspset", folder.parent, "--download", "--no-video")
    assert server.asked == [("/aspset510_v1_test-joints_3d.tar.gz", 0)]


def test_the_splits_as_people_save_them(cli, original, tmp_path):
    folder, clean = shutil.copytree(original, tmp_path / "data"), (original / "splits.csv").read_text()

    def prepared(text):
        (folder / "splits.csv").write_text(text, encoding="utf-8", newline="")
        code, message = cli.run("prepare", "aspset", folder, "--no-video")
        return message if code else fingerprints(Workspace(cli.workspace).dataset)

    expected = prepared(clean)
    assert prepared("\ufeff" + clean.replace("\n", ",\r\n,,,\r\n").replace(",", ";").upper()) == expected
    assert "spreadsheet" in prepared(clean.replace("0026", "26"))
    assert "spreadsheet" in prepared(clean.replace("1e28", "1.00E+28"))
    assert "four characters" in prepared(clean.replace("04ac", "../x"))
    assert "each clip once" in prepared(clean * 2)

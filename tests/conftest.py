import gc
import os
import signal
from dataclasses import dataclass

import pytest
from hypothesis import settings

from pipeline.cli import main
from posecore import downloads
from tests import memory, synthetic

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")

# A shell's background job starts with Ctrl-C ignored, and every process that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any("GPU" in mark.kwargs.get("reason", "") for mark in item.iter_markers("skipif")):
            item.add_marker("gpu")


def pytest_collection_finish():
    gc.freeze()  # What is imported stays, so no collection need walk it again.


def pytest_runtest_logfinish():
    memory.release()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if (
        report.skipped
        and not hasattr(report, "wasxfail")
        and os.environ.get("LIFTBENCH_NO_SKIPS")
        and "GPU" not in str(report.longrepr)
    ):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def own_download_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LIFTBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "RETRY_SECONDS", (0, 0))


@dataclass
class Cli:
    """Runs commands in this process, on one workspace."""

    workspace: object
    capsys: object

    def run(self, *arguments):
        with pytest.raises(SystemExit) as stopped:
            main([*map(str, arguments), "--workspace", str(self.workspace)])
        printed = self.capsys.readouterr()
        return stopped.value.code, printed.out + printed.err

    def __call__(self, *arguments):
        code, text = self.run(*arguments)
        assert code == 0, text
        return text

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.workspace.rglob("*")}

    def refuses(self, *arguments):
        """Check that the command exits with 2 and changes nothing, and return its message."""
        before = self.files()
        code, text = self.run(*arguments)
        assert code == 2, text
        assert self.files() == before
        return text


@pytest.fixture
def cli(tmp_path, capsys):
    return Cli(tmp_path / "workspace", capsys)


@pytest.fixture
def h36m(cli, tmp_path):
    """A prepared workspace with a few short takes in Human3.6M's layout."""
    cli("prepare", "h36m", synthetic.write_h36m(tmp_path / "data_3d_h36m.npz"))
    return cli

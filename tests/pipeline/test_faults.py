"""A kill, a full disk and a second command corrupt nothing, and lose no finished work."""

import errno
import fcntl
import itertools
import os
import random
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest

import posecore.training
from pipeline.lifting import nodes
from pipeline.workspace import Workspace
from pipeline.workspace.storage import write_array
from posecore.files import sweep, whole_file
from tests.pipeline import small_study
from tests.pipeline.processes import exit_code, forked
from tests.pipeline.small_study import STAGES, outcome
from tests.pipeline.test_lift import BRIEF


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    small_study.run(folder)
    return outcome(folder)


def finished_work(workspace):
    """Each finished array and network, with what tells it from the same content written again."""
    paths = [*workspace.glob("inputs/**/*.npy"), *workspace.rglob("weights.safetensors")]
    paths += [record.with_name("errors.npy") for record in workspace.rglob("run.json")]
    return {(path, path.stat().st_mtime_ns) for path in paths}


@contextmanager
def room_for(size):
    """The kernel then cuts and refuses writes past that size, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_stops_each_stage_cleanly_and_it_resumes(cli, undisturbed):
    for stage in STAGES:
        shutil.rmtree(cli.workspace / "results", ignore_errors=True)  # Or `lift` leaves `report` nothing to write.
        for size in (0, 500, 3000, 20_000, 10**9):
            before = finished_work(cli.workspace)
            with room_for(size):
                code, text = cli.run(*small_study.arguments(stage))
            assert before <= finished_work(cli.workspace)
            assert not list(cli.workspace.rglob("*.partial"))
            if code == 0:
                break
            assert (code, f"No room to write {cli.workspace}" in text) == (2, True), text
            cli("status")
        assert size > 0
    assert outcome(cli.workspace) == undisturbed


def test_an_array_that_loses_only_its_last_bytes_is_noticed(tmp_path):
    with room_for(8000), pytest.raises(OSError, match="No room"):
        write_array(tmp_path / "a.npy", np.zeros(1000))
    assert list(tmp_path.iterdir()) == []


def test_two_commands_at_once_both_end_in_the_same_table(tmp_path, undisturbed):
    arguments = tmp_path / "log", small_study.run, tmp_path / "workspace"
    with forked(*arguments) as first, forked(*arguments) as second:
        assert (exit_code(first), exit_code(second)) == (0, 0), (tmp_path / "log").read_text()
    assert outcome(tmp_path / "workspace") == undisturbed


def test_a_file_system_without_locks_still_works(h36m, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    h36m("lift", *BRIEF)
    assert len(Workspace(h36m.workspace).runs()) == 1


def die_while_writing(path):
    with whole_file(path) as scratch:
        scratch.write_text("half")
        os.kill(os.getpid(), signal.SIGKILL)


def test_only_a_dead_writers_scratch_file_is_swept(tmp_path):
    folder = tmp_path / "folder"
    with forked(tmp_path / "log", die_while_writing, folder / "a") as process:
        assert exit_code(process) == -signal.SIGKILL
    (dead,) = folder.iterdir()
    elsewhere, old, users = (folder / f".{name}.partial" for name in (f"00000000-1-{'a' * 32}", "b" * 32, "notes"))
    for path, age in ((elsewhere, 60), (old, 2 * 86400), (users, 2 * 86400)):
        path.touch()
        os.utime(path, (time.time() - age,) * 2)
    with whole_file(folder / "a") as live:
        assert not dead.exists()
        live.touch()
        sweep(folder)
        assert set(folder.iterdir()) == {live, elsewhere, users}


def test_ctrl_c_says_that_the_command_resumes(h36m, monkeypatch):
    monkeypatch.setattr(nodes, "make_plans", lambda *_: signal.raise_signal(signal.SIGINT))
    assert h36m.run("lift") == (130, "Interrupted. Finished work is kept, and the same command resumes.\n")


def run_until_killed(workspace, stage, seconds=None, change=None):
    """Be killed after that much CPU time, or just before that change to the workspace. Else record both totals."""
    changes = itertools.count()

    def watch(event, arguments):
        is_change = event in ("os.rename", "os.remove", "os.mkdir") or (event == "open" and "w" in str(arguments[1]))
        if is_change and str(workspace) in str(arguments[0]) and next(changes) == change:
            os.kill(os.getpid(), signal.SIGKILL)

    posecore.training.SAVE_SECONDS = 0  # So that a training this short has states to resume from.
    sys.addaudithook(watch)
    began = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, seconds or 0)  # Its signal is not handled, so it kills outright.
    small_study.run(workspace, [stage])
    signal.setitimer(signal.ITIMER_PROF, 0)
    np.save(workspace.with_name("totals.npy"), [time.process_time() - began, next(changes)])


@pytest.mark.slow
def test_fifty_kills_each_followed_by_a_rerun_end_in_the_same_table(cli, tmp_path, undisturbed):
    workspace, totals, chance = cli.workspace, {}, random.Random(0)

    def run(function, *arguments):
        with forked(tmp_path / "log", function, workspace, *arguments) as process:
            return exit_code(process)

    workspace.mkdir()
    for stage in STAGES:
        if stage == "report":  # Or `lift` would have left it nothing to do.
            shutil.rmtree(workspace / "results")
        shutil.copytree(workspace, tmp_path / stage)
        assert run(run_until_killed, stage) == 0
        totals[stage] = np.load(tmp_path / "totals.npy")

    left = Counter()
    for kill, stage in enumerate(list(STAGES) * 10):
        code = 0
        while code == 0:  # A run can be quicker than the one that was timed, and end before its moment.
            shutil.rmtree(workspace)
            shutil.copytree(tmp_path / stage, workspace)
            seconds, change = chance.random() * totals[stage]
            code = run(run_until_killed, stage, *((seconds, None) if kill % 2 else (None, int(change))))
        assert code in (-signal.SIGKILL, -signal.SIGPROF), (tmp_path / "log").read_text()
        left["scratch files"] += any(workspace.rglob("*.partial"))
        left["half a training"] += bool(Workspace(workspace).unfinished_trainings())
        finished = finished_work(workspace)
        cli("status")
        assert run(small_study.run, list(STAGES)[list(STAGES).index(stage) :]) == 0, (tmp_path / "log").read_text()
        assert outcome(workspace) == undisturbed, f"kill {kill}, in {stage}"
        assert finished <= finished_work(workspace)
        assert not list(workspace.rglob("*.partial"))
    print(f"Of 50 kills, 10 in each stage: {dict(left)}")
    assert all(left.values()), left

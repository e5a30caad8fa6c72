"""A real Slurm of two nodes on the loopback interface, with its own ports, settings and key in a temporary folder."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.pipeline.processes import wait_for

DAEMON_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=1
PartitionName=normal Nodes=n1,n2 Default=YES PriorityTier=1
PartitionName=urgent Nodes=n1,n2 PriorityTier=2
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()


def free_ports(number):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(number)]


@contextmanager
def daemon(folder, program, *options):
    with (folder / "daemons.log").open("a") as log:
        process = subprocess.Popen([shutil.which(program, path=DAEMON_PATH), *options], stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(10)
        finally:
            process.kill()


@contextmanager
def running_cluster():
    if not all(shutil.which(name, path=DAEMON_PATH) for name in ("munged", "slurmctld", "slurmd", "sbatch")):
        pytest.skip("needs the packages slurmctld, slurmd, slurm-client and munge")
    with ExitStack() as stack:
        # Not pytest's folder: a socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", ignore_cleanup_errors=True)))
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder, user=getpass.getuser(), ports=free_ports(3)))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
            patch.delenv(name)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [f"--{kind}-file={folder / kind}" for kind in ("key", "pid", "seed")]
        stack.enter_context(daemon(folder, "munged", "-F", "--force", f"--socket={folder}/munge.socket", *files))
        wait_for((folder / "munge.socket").exists, 10)
        stack.enter_context(daemon(folder, "slurmctld", "-D"))
        for node in ("n1", "n2"):
            stack.enter_context(daemon(folder, "slurmd", "-D", "-N", node))
        try:
            wait_for(lambda: slurm("sinfo", "-h", "-N", "-p", "normal", "-o", "%T") == ["idle", "idle"], 30)
        except AssertionError:
            pytest.fail(f"Slurm did not start:\n{(folder / 'daemons.log').read_text()}")
        try:
            yield
        finally:
            slurm("scancel", f"--user={os.getuid()}")
            wait_for(lambda: not slurm("squeue", "-h"), 60)

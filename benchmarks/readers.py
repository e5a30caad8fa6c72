"""The readers of motion and data set files beside their libraries' own calls, at a real size and at ten times that.

    python -m benchmarks.readers [--scale 1.0]

Times are CPU time, the best of five in turns, with that of the second process that runs cdflib, h5py and SciPy.
Memory is the peak of Python's and NumPy's allocations in this process. For the data sets, ours also checks the poses
and takes their SHA-256.
"""

import argparse
import shutil
import tarfile
import tempfile
import time
import tracemalloc
from pathlib import Path

import cdflib
import ezc3d
import h5py
import numpy as np
import pandas as pd
from scipy.io import loadmat

from pipeline.datasets import archives, h36m, mpi_inf_3dhp
from pipeline.datasets.kinds import ThreeDHPRequest
from pipeline.formats import isolation
from pipeline.formats.c3d import read_c3d
from pipeline.formats.trc import read_trc
from tests import synthetic, trees


def noisy(frames):
    """Smooth motion would compress far better than recorded motion does."""
    return synthetic.motion(frames) + np.random.default_rng(0).normal(0, 0.001, (frames, 17, 3))


def request(folder, *subjects):
    return ThreeDHPRequest(path=folder, subjects=subjects).unpacking_into(folder / "unpacked")


def trc(folder, frames):
    path = folder / "a.trc"
    path.write_text(synthetic.trc_text(noisy(frames)))
    return lambda: read_trc(path), lambda: pd.read_csv(path, sep="\t", skiprows=5, header=None).to_numpy()


def c3d(folder, frames):
    path = trees.write_c3d(folder / "a.c3d", 1000 * noisy(frames), trees.ASPSET_17)
    return lambda: read_c3d(path), lambda: ezc3d.c3d(str(path))["data"]["points"]


def cdf(folder, frames):
    paths = [trees.write_h36m_take(folder, "S1", f"Walking {take}", noisy(frames + take)) for take in range(10)]
    return lambda: h36m.read(request(folder)), lambda: [cdflib.CDF(path).varget("Pose") for path in paths]


def hdf5(folder, frames):
    labels = trees.mpi_labels(noisy(frames), trees.MPI_17)
    path = trees.write_mpi_annotations(folder / "TS1/annot_data.mat", labels, np.arange(frames) % 10 == 0)

    def library():
        with h5py.File(path) as file:
            return [file[key][()] for key in (*labels, "valid_frame")]

    return lambda: mpi_inf_3dhp.read(request(folder)), library


def mat(folder, frames):
    (folder / "TS1").mkdir()
    path = trees.write_mpi_training(folder / "S1/Seq2/annot.mat", noisy(frames))
    return lambda: mpi_inf_3dhp.read(request(folder, "S1")), lambda: loadmat(path)


def tgz(folder, megabytes):
    for take in range(megabytes // 5):
        trees.made(folder / f"S1/Videos/Walking {take}.1.mp4").write_bytes(np.random.default_rng(take).bytes(5 * 10**6))
    path, out = trees.pack(folder / "a.tgz", folder, "S1"), folder / "out"

    def ours():
        archives.unpack(path, out, h36m._MEMBER)
        shutil.rmtree(out)

    def library():
        with tarfile.open(path) as tar:
            tar.extractall(out, filter="data")
        shutil.rmtree(out)

    return ours, library


CASES = [
    ("TRC, frames", trc, 6000, "pandas"),
    ("C3D, frames", c3d, 3000, "ezc3d"),
    ("Human3.6M's CDF, 10 takes of", cdf, 2500, "cdflib"),
    ("3DHP's test set, frames", hdf5, 6000, "h5py"),
    ("3DHP's training set, frames", mat, 600, "SciPy"),
    ("tar archive, MB", tgz, 10, "tarfile"),
]


def cpu_seconds(work):
    def clock():
        return (
            time.process_time() + int(Path(f"/proc/{isolation._worker().pid}/schedstat").read_text().split()[0]) / 1e9
        )

    start = clock()
    work()
    return clock() - start


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    scale = parser.parse_args().scale
    for label, make, base, library in CASES:
        for size in (round(scale * base), round(10 * scale * base)):
            with tempfile.TemporaryDirectory() as folder:
                works = make(Path(folder), size)
                ours, theirs = np.min([[cpu_seconds(work) for work in works] for _ in range(5)], axis=0)
                print(
                    f"{label:<30} {size:>7,}   ours {ours:6.3f} s {peak_megabytes(works[0]):6.1f} MB   "
                    f"{library:<8}{theirs:6.3f} s   ours takes {ours / theirs:5.2f}x",
                    flush=True,
                )


if __name__ == "__main__":
    main()

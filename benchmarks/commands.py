"""Every command on a small and a large input, from the shell and from Python.

    python -m benchmarks.commands

The shell's times include starting Python; the large studio and the large motion are sizes that nothing was tuned on.
Python's are in a process that has imported everything. `demo` is these stages in a row, and is not repeated.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import pipeline.extraction.extractor  # The imports are the shell's cost.
import pipeline.lifting.runner  # noqa: F401
from benchmarks.merges import command
from benchmarks.timing import seconds
from pipeline.api import Study
from tests.synthetic import write_h36m

SIZES = {"small": {"people": 2, "frames": 3, "take": 60}, "large": {"people": 3, "frames": 55, "take": 6100}}
"""The studio's people and frames (144 and 3,960 pictures), and the length of 14 takes (3,360 and 341,600 frames)."""
BRIEF = {"steps": 5, "seeds": 2}


def filmed(folder, size):
    """Yield each command with its arguments and options."""
    yield "prepare", ["studio"], {"people": size["people"], "frames": size["frames"]}
    yield "extract", [], {"model": "vitpose-mini"}
    yield "finetune", [], {"model": "pct-mini", "steps": 5, "out": folder / "tuned.safetensors"}
    video = min(folder.glob("videos/*.mp4"))
    yield "predict", [video], {"out": folder / "poses.npz", "model": "vitpose-mini", "lifter": "anyview"}


def captured(folder, size):
    takes = {
        subject: dict.fromkeys(("Walking", "Eating"), size["take"])
        for subject in ["S1", "S5", "S6", "S7", "S8", "S9", "S11"]
    }
    (files := folder.with_suffix(".files")).mkdir()
    yield "prepare", ["h36m", write_h36m(files / "3d.npz", takes)], {}
    yield "export", ["gt"], {"out": files / "2d.npz"}
    yield "import", [files / "2d.npz"], {"name": "copy"}
    yield "merge", [], {"strategy": "robust", "members": ["copy", "gt"]}
    yield "lift", [], {"lifter": "jointformer-mini", "input": "copy", **BRIEF}
    yield "report", [], {}
    yield "status", [], {}
    (files / "study.toml").write_text('[prepare]\nkind = "h36m"\npath = "3d.npz"\n[[lift]]\nlifter = ["jointformer"]\n')
    yield "run", [files / "study.toml"], {"dry_run": True}


def from_the_shell(folder, name, arguments, options):
    flags = [
        f"--{key.replace('_', '-')}"
        + ("" if value is True else f"={','.join(value) if type(value) is list else value}")
        for key, value in options.items()
    ]
    return command(folder, name, *arguments, *flags)[0]


def from_python(folder, name, arguments, options):
    method = getattr(Study(folder), name.replace("import", "import_keypoints"))
    with contextlib.redirect_stdout(io.StringIO()):
        return seconds(lambda: method(*arguments, **options))


def main():
    print(f"{'seconds':<20}" + "".join(f"{f'{size}, {way}':>16}" for size in SIZES for way in ("shell", "Python")))
    with tempfile.TemporaryDirectory() as root:
        for steps in (filmed, captured):
            columns = [
                (way, folder, steps(folder, size))
                for label, size in SIZES.items()
                for way in (from_the_shell, from_python)
                for folder in [Path(root) / f"{steps.__name__}-{label}-{way.__name__}"]
            ]
            for row in zip(*(each for *_, each in columns), strict=True):
                times = [way(folder, *step) for (way, folder, _), step in zip(columns, row, strict=True)]
                label = " ".join([row[0][0], *row[0][1][:1]]) if row[0][0] == "prepare" else row[0][0]
                print(f"{label:<20}" + "".join(f"{each:16.2f}" for each in times), flush=True)
        print(f"{'models':<20}{command(root, 'models')[0]:16.2f}")


if __name__ == "__main__":
    main()

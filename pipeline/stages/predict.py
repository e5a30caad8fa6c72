"""`predict`: 3D poses for videos that have no ground truth."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from pipeline.console import complain, count, say
from pipeline.formats.sources import clip_chooser
from pipeline.media.video import SUFFIXES, Playback
from pipeline.prediction.options import PredictOptions, as_path, check_options
from pipeline.prediction.poses import Poses, check_output
from posecore.errors import UserError, listing

if TYPE_CHECKING:
    from pipeline.prediction.predictor import Predictor

Outputs = Path | str | Iterable[Path | str]
_DEFAULT_SUFFIX = ".npz"


def predict(video: Path | str | None = None, out: Outputs = (), **options: Unpack[PredictOptions]) -> Poses:
    """Return one person's 3D poses in `video`, and write each file of `out` in the format of its extension.

    With the options `keypoints` and `frame_rate`, no video is needed.
    """
    path, files = as_path(video), _paths(out)
    if named := path or as_path(options.get("keypoints")):
        files = [file / f"{named.stem}{_DEFAULT_SUFFIX}" if file.is_dir() else file for file in files]
    if path:
        Playback(path)  # A file that is no video is refused before the wait for the models.
    predictor, clip = _predictor({path: files}, options), options.get("clip")
    if path and not clip:
        clip = clip_chooser(as_path(options.get("keypoints")), options.get("format"), is_only_video=True)(path)
    result = predictor(path, clip)
    say(result.method)
    _deliver(result, files)
    return result


def predict_folder(folder: Path | str, out: Outputs, **options: Unpack[PredictOptions]) -> dict[Path, list[Path]]:
    """Predict each video directly in `folder`, and return the files that were written for each.

    An `out` of `poses.trc` writes `poses/NAME.trc`; one without an extension is a folder, and gets `NAME.npz`.
    A bad video is reported and the others go on; a `UserError` then follows at the end.
    """
    planned, failed, method = _planned(Path(folder).expanduser(), _paths(out)), [], None
    if options.get("clip"):
        raise UserError("In a folder, each video's name chooses its keypoints. Drop --clip.")
    predictor = _predictor(dict(planned.items()), options)
    clip_of = clip_chooser(as_path(options.get("keypoints")), options.get("format"), is_only_video=False)
    for video, files in planned.items():
        try:
            result = predictor(video, clip=clip_of(video))
            if result.method != method:
                say(method := result.method)
            _deliver(result, files)
        except UserError as error:
            complain(str(error))
            failed.append(video.name)
    if failed:
        raise UserError(
            f"{len(failed)} of {count(len(planned), 'video')} failed: {listing(failed)}. The rest are done."
        )
    return planned


def _paths(out: Outputs) -> list[Path]:
    return [Path(each).expanduser() for each in ([out] if isinstance(out, Path | str) else out)]


def _planned(folder: Path, outs: list[Path]) -> dict[Path, list[Path]]:
    videos = sorted(each for each in folder.glob("[!.]*") if each.suffix.lower() in SUFFIXES and each.is_file())
    if not videos:
        raise UserError(f"{folder} holds no videos ({', '.join(SUFFIXES)}). Give the folder that they are in.")
    places = [
        (out, _DEFAULT_SUFFIX) if out.is_dir() or not out.suffix else (out.with_suffix(""), out.suffix) for out in outs
    ]
    if any(suffix.lower() in SUFFIXES and place.resolve() == folder.resolve() for place, suffix in places):
        raise UserError(f"The films would be written among the videos in {folder}. Give --out another name.")
    stems = Counter(video.stem.casefold() for video in videos)
    names = {video: video.stem if stems[video.stem.casefold()] == 1 else video.name for video in videos}
    return {video: [place / f"{name}{suffix}" for place, suffix in places] for video, name in names.items()}


def _predictor(outputs: dict[Path | None, list[Path]], options: PredictOptions) -> "Predictor":
    """Check all that needs no model, then load the models."""
    check_options(options)
    read = [as_path(options.get("keypoints")), as_path(options.get("weights")), as_path(options.get("lifter_weights"))]
    for video, files in outputs.items():
        for file in files:
            check_output(file, video)
            if file.exists() and any(each and each.exists() and file.samefile(each) for each in read):
                raise UserError(f"{file} is read by this command, and would be lost. Give --out another name.")
    from pipeline.prediction.predictor import Predictor  # Imports torch.

    return Predictor(**options)


def _deliver(result: Poses, files: list[Path]) -> None:
    name, frames = f"{result.video.name}: " if result.video else "", len(result.times)
    missing = np.isnan(result.poses).any(axis=2)
    empty = missing.all(axis=1)
    notes = [f"{name}{count(frames, 'frame')} at {result.frame_rate:.4g} Hz, coverage {result.coverage:.1f}%"]
    if filled := np.count_nonzero(~result.found & ~empty):
        notes.append(f"{filled:,} interpolated")
    if empty.any():
        notes.append(f"{np.count_nonzero(empty):,} left NaN")
    say(", ".join(notes) + ".")
    if empty.all():
        complain("Nobody was found, so every pose is NaN.")
    elif (lost := missing[~empty].any(axis=0)).any():
        say(f"Out of sight for long, and NaN there: {listing(np.array(result.joints)[lost], 8)}.")
    if result.people > 1:
        say(f"It shows at least {result.people} people; --person N follows another.")
    # A film takes longest and reads the video again, so the numbers are safe before it.
    problems = []
    for file in sorted(files, key=lambda file: file.suffix.lower() == ".mp4"):
        try:
            result.save(file)
            say(f"Wrote {file}")
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))

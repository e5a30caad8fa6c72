"""How fast an estimator ran. Timings are kept beside its keypoints and enter no fingerprint."""

from pipeline.workspace.dataset import Sequence
from pipeline.workspace.inputs import Input
from pipeline.workspace.storage import Record


class Speed(Record):
    frames: int
    seconds: float
    """In the estimator alone: cropping, the network and decoding, without the video's decoding and the detector."""
    device: str


def write_speed(input_: Input, sequence: Sequence, speed: Speed) -> None:
    speed.write(input_.folder / "speed" / f"{sequence.key}.json")


def read_speed(input_: Input) -> Speed | None:
    """The total over the sequences that were timed; None for an input that was not extracted here."""
    timed = [Speed.read(path) for path in sorted(input_.folder.glob("speed/*.json"))]
    if not timed:
        return None
    return Speed(
        frames=sum(each.frames for each in timed),
        seconds=sum(each.seconds for each in timed),
        device=" and ".join(sorted({each.device for each in timed})),
    )

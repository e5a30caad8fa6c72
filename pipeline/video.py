"""Reading video as upright RGB frames, and writing it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from posecore.errors import UserError, reading
from posecore.files import whole_file

PIXEL_LIMIT = 8192 * 8192


@dataclass(frozen=True)
class VideoFacts:
    width: int
    height: int
    times: np.ndarray
    """Seconds from the first frame, for each frame that decodes. A header's count can be wrong."""
    frame_rate: float


def _decoded(path: Path) -> Iterator[tuple[av.VideoFrame, float]]:
    """Yield each frame with the stream's nominal rate."""
    # Given an open file and no protocols, FFmpeg can neither take the name for a URL nor follow a playlist.
    with (
        reading(path, "a video"),
        path.open("rb") as file,
        av.open(file, options={"protocol_whitelist": "none"}) as container,
    ):
        assert isinstance(container, av.container.InputContainer)
        if not container.streams.video:
            raise UserError(f"{path} has no video stream. Check that it is the right file.")
        stream = container.streams.video[0]
        if stream.width * stream.height > PIXEL_LIMIT:
            raise UserError(f"{path} is {stream.width}x{stream.height}, past the limit of 8192x8192 pixels.")
        stream.thread_type = "AUTO"
        rate = float(stream.guessed_rate or stream.average_rate or 0)
        for packet in container.demux(stream):
            if packet.is_corrupt:
                raise UserError(f"{path} is cut or damaged. Copy or export it again.")
            for frame in packet.decode():
                assert isinstance(frame, av.VideoFrame)
                yield frame, rate


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def probe(path: Path) -> VideoFacts:
    stamps: list[float] = []
    for frame, nominal in _decoded(path):
        if not stamps:
            width, height = (frame.height, frame.width) if _quarter_turns(frame) % 2 else (frame.width, frame.height)
            rate = nominal or 25.0
        stamps.append(len(stamps) / rate if frame.pts is None else frame.time)
    if not stamps:
        raise UserError(f"{path} has no frames. Copy or export it again.")
    times = np.sort(stamps) - min(stamps)
    steady = np.arange(len(times)) / rate
    # Containers round their time stamps, some to milliseconds.
    if np.abs(times - steady).max() < 0.0011:
        return VideoFacts(width, height, steady, rate)
    return VideoFacts(width, height, times, float((len(times) - 1) / max(times[-1], 1e-3)))


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield (height, width, 3) uint8 frames, one in memory at a time."""
    reformatter = av.video.reformatter.VideoReformatter()
    for frame, _ in _decoded(path):
        image = reformatter.reformat(frame, format="rgb24").to_ndarray()
        yield np.ascontiguousarray(np.rot90(image, _quarter_turns(frame)))


@contextmanager
def video_writer(path: Path, frame_rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends an RGB frame to an H.264 MP4."""
    with whole_file(path) as scratch, scratch.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream(
            "libx264", Fraction(frame_rate).limit_denominator(1001), {"preset": "veryfast", "crf": "18"}
        )
        assert isinstance(stream, av.VideoStream)

        def append(image: np.ndarray) -> None:
            height, width = (
                side - side % 2 for side in image.shape[:2]
            )  # H.264's usual colour format needs even sides.
            if not stream.codec_context.is_open:
                stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image[:height, :width]), format="rgb24")
            container.mux(stream.encode(frame))

        yield append
        container.mux(stream.encode())

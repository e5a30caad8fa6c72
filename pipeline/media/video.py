"""Reading video as upright RGB frames, and writing it."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from pipeline.media.prefetch import map_ahead
from posecore.errors import UserError, reading
from posecore.files import whole_file

PIXEL_LIMIT = 8192 * 8192
SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp")
"""What counts as a video in a folder. A file that is named may have any name."""
_CONVERTING_THREADS = 4
_this_thread = threading.local()


@dataclass(frozen=True)
class VideoFacts:
    width: int
    height: int
    times: np.ndarray
    """Seconds from the first frame, for each frame that decodes. A header's count can be wrong."""
    frame_rate: float


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    # Given an open file and no protocols, FFmpeg can neither take the name for a URL nor follow a playlist.
    with (
        reading(path, "a video"),
        path.open("rb") as file,
        av.open(file, options={"protocol_whitelist": "none"}) as container,
    ):
        assert isinstance(container, InputContainer)
        if not container.streams.video:
            raise UserError(f"{path} has no video stream. Check that it is the right file.")
        stream = container.streams.video[0]
        if stream.width * stream.height > PIXEL_LIMIT:
            raise UserError(f"{path} is {stream.width}x{stream.height}, past the limit of 8192x8192 pixels.")
        stream.thread_type = "AUTO"
        yield container, stream


def _packets(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    for packet in container.demux(stream):
        if packet.is_corrupt:
            raise UserError(f"{path} is cut or damaged. Copy or export it again.")
        yield packet


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def _upright_rgb(frame: av.VideoFrame) -> np.ndarray:
    if not hasattr(_this_thread, "reformatter"):
        _this_thread.reformatter = VideoReformatter()
    image = _this_thread.reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(image, _quarter_turns(frame)))


class Playback:
    """One pass through a video, which gives its frames and then its facts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _opened(path) as (container, stream):
            self._nominal_rate = float(stream.guessed_rate or stream.average_rate or 25)
            self.expected_rate = min(self._nominal_rate, float(stream.average_rate or self._nominal_rate))
            self.expected_frames = stream.frames or round((container.duration or 0) / av.time_base * self.expected_rate)
        self._stamps: list[float] = []

    def decoded(self) -> Iterator[av.VideoFrame]:
        stamps = self._stamps = []
        with _opened(self.path) as (container, stream):
            for packet in _packets(self.path, container, stream):
                for frame in packet.decode():
                    assert isinstance(frame, av.VideoFrame)
                    if not stamps:
                        self._size = (frame.width, frame.height)[:: -1 if _quarter_turns(frame) % 2 else 1]
                    stamps.append(len(stamps) / self._nominal_rate if frame.pts is None else frame.time)
                    yield frame

    def frames(self) -> Iterator[np.ndarray]:
        """Yield (height, width, 3) uint8 frames. Converting them takes longer than decoding, so threads share it."""
        with closing(self.decoded()) as decoded:  # type: ignore[type-var]
            yield from map_ahead(_upright_rgb, decoded, _CONVERTING_THREADS)

    def facts(self) -> VideoFacts:
        """Of the frames that were decoded."""
        if not self._stamps:
            raise UserError(f"{self.path} has no frames. Copy or export it again.")
        times, (width, height) = np.sort(self._stamps) - min(self._stamps), self._size
        steady = np.arange(len(times)) / self._nominal_rate
        # Containers round their time stamps, some to milliseconds.
        if np.abs(times - steady).max() < 0.0011:
            return VideoFacts(width, height, steady, self._nominal_rate)
        return VideoFacts(width, height, times, float((len(times) - 1) / max(times[-1], 1e-3)))


def probe(path: Path) -> VideoFacts:
    playback = Playback(path)
    deque(playback.decoded(), maxlen=0)
    return playback.facts()


def survey(path: Path) -> tuple[int, int, int]:
    """The stored width and height, and the number of frames, counted without decoding them."""
    with _opened(path) as (container, stream):
        packets = _packets(path, container, stream)
        return stream.width, stream.height, sum(packet.size > 0 and not packet.is_discard for packet in packets)


def read_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield (height, width, 3) uint8 frames, with only a few in memory at a time."""
    yield from Playback(path).frames()


def read_frames_at(path: Path, indices: Iterable[int]) -> Iterator[np.ndarray]:
    """Yield these frames of `read_frames`, decoding only from the key frame before each."""
    with _opened(path) as (container, stream):
        stamps = sorted(each.pts for each in container.demux(stream) if each.pts is not None and not each.is_discard)
        for index in indices:
            container.seek(stamps[index], stream=stream)
            frame = next(each for each in container.decode(stream) if (each.pts or 0) >= stamps[index])
            yield _upright_rgb(frame)


@contextmanager
def video_writer(path: Path, frame_rate: float, comment: str = "") -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends an RGB frame to an H.264 MP4."""
    with whole_file(path) as scratch, scratch.open("wb") as file, av.open(file, "w", format="mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream(
            "libx264", Fraction(frame_rate).limit_denominator(1001), {"preset": "veryfast", "crf": "18"}
        )
        assert isinstance(stream, av.VideoStream)

        def append(image: np.ndarray) -> None:
            # H.264's usual colour format needs even sides.
            height, width = (side - side % 2 for side in image.shape[:2])
            if not stream.codec_context.is_open:
                stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image[:height, :width]), format="rgb24")
            container.mux(stream.encode(frame))

        yield append
        container.mux(stream.encode())

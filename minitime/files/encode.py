"""Writing pictures: H.264 in MP4 with each frame at its own time, and JPEG."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, BinaryIO

import av
from torch import Tensor

TICK = Fraction(1, 90000)
SAMPLE_RATE = 48000
BT709 = 1


def to_frame(picture: Tensor) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(picture.permute(1, 2, 0).contiguous().numpy(), "rgb24")


def fitted(height: int, width: int, longest: int) -> tuple[int, int]:
    """An even width and height, as H.264 needs, with no side above `longest`."""
    scale = min(1, longest / max(height, width))
    return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)


def jpeg(picture: Tensor, longest: int) -> bytes:
    codec = av.CodecContext.create("mjpeg", "w")
    codec.width, codec.height = fitted(*picture.shape[1:], longest)  # type: ignore[call-arg]
    codec.pix_fmt, codec.time_base, codec.options = "yuvj420p", TICK, {"qmin": "5", "qmax": "5"}
    return bytes([*codec.encode(to_frame(picture)), *codec.encode(None)][0])


def write_mp4(
    file: BinaryIO,
    pictures: Iterable[Tensor],
    edges: Sequence[float],
    size: tuple[int, int],
    quality: int,
    sound: Iterator[av.AudioFrame] | None = None,
) -> None:
    """Picture i lasts from edges[i] to edges[i + 1] seconds. `quality` is x264's CRF, where lower is better."""
    ticks = [round(edges[0] / TICK)]
    for edge in edges[1:]:
        ticks.append(max(round(edge / TICK), ticks[-1] + 1))
    lengths = {start: end - start for start, end in zip(ticks, ticks[1:])}
    with av.open(file, "w", format="mp4") as out:
        rate = max(1, round(len(lengths) / ((ticks[-1] - ticks[0]) * TICK)))
        video = out.add_stream("libx264", rate, options={"crf": str(quality), "preset": "veryfast", "bf": "0"})
        video.cctx.width, video.cctx.height = size
        video.time_base = video.cctx.time_base = TICK
        video.cctx.colorspace = BT709
        audio: Any = sound and out.add_stream("aac", SAMPLE_RATE, layout="stereo")

        def frames() -> Iterator[av.VideoFrame]:
            for picture, tick in zip(pictures, ticks):
                frame = to_frame(picture).reformat(*size, "yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
                frame.pts, frame.time_base = tick, TICK
                yield frame

        def put(stream: Any, frame: Any) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths[packet.pts] if stream is video else packet.duration
                out.mux(packet)

        for frame in heapq.merge(frames(), sound or (), key=lambda frame: frame.time):
            put(video if isinstance(frame, av.VideoFrame) else audio, frame)
        for stream in out.streams:
            put(stream, None)

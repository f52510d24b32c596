"""Write videos again at 30 fps with a fixed distance between key frames, as cameras and web sites do.

python benchmarks/reencode.py OUT_FOLDER VIDEO... --key-every SECONDS [--size 1280x720]
"""

import argparse
from pathlib import Path

import av

FPS = 30


def reencode(source: Path, target: Path, key_every: float, size: tuple[int, int] | None = None) -> None:
    with av.open(str(source)) as original, av.open(str(target), "w") as out:
        video = original.streams.video[0]
        width, height = size or (video.cctx.width, video.cctx.height)
        options = {"preset": "veryfast", "x264-params": f"scenecut=0:keyint={round(key_every * FPS)}"}
        stream = out.add_stream("libx264", rate=FPS, options=options, width=width, height=height)
        written = 0
        for frame in original.decode(video):
            planes = frame.reformat(width, height, "yuv420p").to_ndarray()
            while written < round((frame.time + 1 / video.average_rate) * FPS):
                out.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
                written += 1
        out.mux(stream.encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--key-every", type=float, required=True)
    parser.add_argument("--size", type=lambda text: tuple(map(int, text.split("x"))))
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    for path in args.videos:
        reencode(path, args.out / path.name, args.key_every, args.size)

"""Join videos of one encoding into longer ones, without encoding again, and move their annotations along.

python benchmarks/join.py OUT_FOLDER VIDEOS ANNOTATIONS --each N [--pad P]
"""

import argparse
import json
from pathlib import Path

import av

from minitime.files.annotations import read_annotations
from minitime.files.folder import VideoFolder


def join(paths, target):
    """Gives the second at which each part starts."""
    starts, offset, stream = [], 0, None
    with av.open(str(target), "w") as out:
        for path in paths:
            with av.open(str(path)) as part:
                own = part.streams.video[0]
                stream = stream or out.add_stream_from_template(own)
                starts.append(float(offset * own.time_base))
                for packet in part.demux(own):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        out.mux(packet)
                offset += own.duration
    return starts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("out", "videos", "annotations"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--each", type=int, required=True, help="videos to join into one")
    parser.add_argument("--pad", type=int, default=0, help="play a group's first video P times more, without queries")
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    rows, folder, lines = read_annotations(args.annotations), VideoFolder(args.videos), []
    vids = list(dict.fromkeys(row.vid for row in rows))
    for first in range(0, len(vids), args.each):
        group, name = vids[first : first + args.each], f"joined_{first // args.each}"
        order = group[:1] * (args.pad // 2) + group + group[:1] * (args.pad - args.pad // 2)
        starts = dict(zip(order, join([folder.find(vid) for vid in order], args.out / f"{name}.mp4")))
        for row in (row for row in rows if order.count(row.vid) == 1):
            windows = [[round(edge + starts[row.vid], 3) for edge in window] for window in row.windows]
            lines.append({"qid": row.qid, "query": row.query, "vid": name, "relevant_windows": windows})
    (args.out / "joined.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

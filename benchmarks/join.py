"""Join videos of one encoding into longer ones, without encoding again, and move their annotations along.

python benchmarks/join.py OUT_FOLDER VIDEOS ANNOTATIONS --each N [--repeat R]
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
    parser.add_argument("--repeat", type=int, default=1, help="play the group this often; each showing is true")
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    rows, folder, lines = read_annotations(args.annotations), VideoFolder(args.videos), []
    vids = list(dict.fromkeys(row.vid for row in rows))
    for first in range(0, len(vids), args.each):
        group, name = vids[first : first + args.each], f"joined_{first // args.each}"
        starts = join([folder.find(vid) for vid in group] * args.repeat, args.out / f"{name}.mp4")
        for row in (row for row in rows if row.vid in group):
            own = starts[group.index(row.vid) :: len(group)]
            windows = [[round(edge + start, 3) for edge in window] for start in own for window in row.windows]
            lines.append({"qid": row.qid, "query": row.query, "vid": name, "relevant_windows": windows})
    (args.out / "joined.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

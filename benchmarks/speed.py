"""minitime and its baseline in turn, on a CPU with real weights: time and peak memory, as ratios.

    python benchmarks/speed.py [--only CASE ...] [--profile] [--videos ANNOTATIONS ...]

First it checks that both compute the same in float32. A machine's pace drifts, so minitime runs before and after
each baseline, and its figure is the mean. Each of ANNOTATIONS, as join.py writes them, adds the whole-process cases
on the video beside it, and checks our accuracy against the baseline's.
"""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import sides
from measure import empty_cache, process, show, timed

from minitime.cli.train import huge_pages

HERE = Path(__file__).parent
CASES = ["one query", "16 queries", "LoRA step", "siglip", "smolvlm"]
GFLOP = {"siglip": 35.5, "smolvlm": 214.3}  # of a frame's matrix products
ANSWER = "From 14.1 seconds to 20.5 seconds."


def prepare(path):
    """Saves the inputs that all sides share, checks agreement, and gives this CPU's GFLOP/s on a large product."""
    import baseline
    import torch
    import transformers

    import minitime
    from minitime.files.hub import Source
    from minitime.layers.generation import Prefix
    from minitime.layers.pixels import normalise, resize
    from minitime.layers.rope import text_positions
    from minitime.presets import PRESETS, SMOLVLM
    from minitime.similarity import BANK_TEXTS
    from minitime.unitime.encoding import look_tokens
    from minitime.unitime.interleave import interleave, question

    torch.set_grad_enabled(False)
    model, video, look = sides.unitime(backbone := sides.smolvlm())
    chat, queries = backbone.chat, BANK_TEXTS.read_text("utf-8").splitlines()[:16]
    long = backbone.embed(interleave(chat, look, look_tokens(backbone, look, video), model.settings))[0]
    prompts = [question(chat, query, model.settings) for query in queries]
    turns, frames = [(prompt, chat.answer(ANSWER)) for prompt in prompts[:8]], list(video.frames([1, 6, 10, 15]))
    load = {"queries": queries, "prompts": prompts, "turns": turns, "one query": long, "16 queries": long}
    load["LoRA step"] = long[: 4096 - sum(len(q + a) for q, a in turns)].clone()
    for name, side, hub in (("siglip", 224, PRESETS["siglip2"][0]), ("smolvlm", 512, SMOLVLM)):
        pixels = normalise(
            torch.stack([resize(frame, (side, side), "bilinear") for frame in frames]), [0.5] * 3, [0.5] * 3
        )
        load[name] = pixels.repeat(sides.FRAMES[name] // 4, 1, 1, 1).to(long.dtype)
        load[f"{name} folder"] = str(Source(hub).file("model.safetensors").parent)
    torch.save(load, path)

    ours, theirs = sides.smolvlm("float32"), baseline.load_chat(load["smolvlm folder"], torch.float32)
    short, language, (small, large) = (
        long[:400].float(),
        baseline.language_model(theirs),
        (load[n][:1].float() for n in GFLOP),
    )
    siglip = minitime.load("siglip2", device="cpu", dtype="float32").model.vision
    last = Prefix(ours.decoder, short, text_positions(0, 400)).extend([0], prompts[:1])[1][0]
    pairs = {
        "logits": (ours.decoder.logits(last), baseline.first_logits(language, short, prompts[0])),
        "loss": (sides.our_loss(ours.decoder, short, turns), baseline.loss(language, short, turns)),
        "smolvlm": (ours.vision(large).flatten(0, 1), theirs.model.get_image_features(large[None]).pooler_output[0]),
        "siglip": (
            siglip(small),
            transformers.SiglipVisionModel.from_pretrained(load["siglip folder"])(small).pooler_output,
        ),
    }
    for name, (a, b) in pairs.items():
        if not (error := float((a - b).abs().max() / b.abs().max())) <= 1e-4:
            raise SystemExit(f"{name}: differs from the baseline's by {error:.1e}")
    x = torch.randn(2048, 2048).to(long.dtype)
    rate = 2 * 2048**3 / 1e9 / min(timed(lambda: x @ x.T) for _ in range(20))
    return {
        "tokens": len(long),
        "GFLOP/s": round(rate),
        "threads": torch.get_num_threads(),
        "siglip": load["siglip folder"],
    }


def side(name, case, workload, environment):
    usage, seconds = process(HERE / "sides.py", name, case, workload, **environment)
    return usage | {"seconds": seconds / sides.FRAMES.get(case, 1)}


def mean(runs):
    return {key: fmean(run[key] for run in runs) for key in runs[0]}


def whole_processes(annotations, model_folder, scratch):
    from minitime import Moment, Result, metrics
    from minitime.files.annotations import read_annotations

    rows = read_annotations(annotations)
    video, queries = annotations.parent / f"{rows[0].vid}.mp4", [row.query for row in rows]
    cache = empty_cache(scratch)
    ours = [HERE.parent / "infer.py", "--device", "cpu", "--json", video]
    theirs = [HERE / "baseline_siglip.py", model_folder, Path(cache["MINITIME_CACHE"], "saved.pt"), video]
    process(*ours[:-1], sides.DEMO, "a cat", **cache)  # the model has been used before; this video has not
    for name, some in (("first query", queries[:1]), ("further query", queries[1 :: math.ceil(len(queries) / 8)])):
        runs = [(process(*ours, query, **cache)[0], process(*theirs, query)[0]) for query in some]
        mine, other = map(mean, zip(*runs))
        show(f"{annotations.parent.name}, {name} (mean of {len(some)})", mine, baseline=other)
    best = [Moment(**result["moments"][0]) for result in process(*ours, *queries, **cache)[1]["results"]]
    both = best, [Moment(*window, 1) for window in process(*theirs, *queries)[1]]
    a, b = (
        metrics.score([Result("", True, [m]) for m in each], [row.windows for row in rows])["R1@0.5"] for each in both
    )
    print(f"{annotations.parent.name}: R1@0.5 of {len(rows)} queries: baseline {b}, minitime {a}", flush=True)
    if a < b - 1:
        raise SystemExit("minitime is less accurate than the baseline, so these times do not count")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="*", choices=CASES, default=CASES)
    parser.add_argument("--profile", action="store_true", help="also say where our time goes")
    parser.add_argument("--videos", nargs="+", type=Path, default=[], metavar="ANNOTATIONS")
    parser.add_argument("--prepare", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.prepare:  # in a process of its own: a child's peak memory starts from its parent's
        print(json.dumps(prepare(args.prepare)))
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        facts = process(__file__, "--prepare", workload := Path(scratch, "workload.pt"))[1]
        print(
            f"both agree in float32; {facts['tokens']} tokens, {facts['threads']} threads, {facts['GFLOP/s']} GFLOP/s"
        )
        for case in args.only:
            pages = huge_pages() if case == "LoRA step" else {}  # as train.py does; the stronger baseline gets them too
            mine, others = [side("minitime", case, workload, pages)], {}
            for name in ["baseline", *["stronger"] * (case in ("16 queries", "LoRA step"))]:
                others[name] = side(name, case, workload, pages if name == "stronger" else {})
                mine.append(side("minitime", case, workload, pages))
            show(case, ours := mean(mine), **others)
            print(f"{case}: our runs took {', '.join(f'{run["seconds"]:.3g}' for run in mine)} seconds")
            if case in GFLOP:
                print(f"{case}: the matrix floor is {GFLOP[case] / facts['GFLOP/s'] / ours['seconds']:.0%} of our time")
            if args.profile:
                print(f"{case}: {process(HERE / 'sides.py', 'profile', case, workload, **pages)[1]}", flush=True)
        for annotations in args.videos:
            whole_processes(annotations, facts["siglip"], scratch)

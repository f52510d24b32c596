"""One side of one case of speed.py: it gets ready, warms up, and prints the seconds of the work itself.

python benchmarks/sides.py {minitime,baseline,stronger,profile} CASE WORKLOAD_FILE
"""

import json
import sys
from functools import partial
from pathlib import Path

import torch
from measure import timed

DEMO = Path(__file__).parents[1] / "docs/demo.mp4"
SETTINGS = {"fps": 4.125, "budget": 6400, "short": 24}  # 99 frames of the demo, at 64 tokens each
QUERIES = {"one query": 1, "16 queries": 16}
FRAMES = {"siglip": 32, "smolvlm": 4}


def smolvlm(dtype=None):
    from minitime import loading
    from minitime.presets import SMOLVLM

    return loading.load_base(loading.find(SMOLVLM, None), loading.Placing("cpu", dtype))


def unitime(backbone):
    """The model, the demo, and the look at it."""
    from minitime.files.video import Video
    from minitime.unitime.model import UniTime
    from minitime.unitime.settings import SMALL

    model, video = UniTime(backbone, SMALL.changed(SETTINGS)), Video(DEMO)
    return model, video, model.scaler(video.footage).fine((0, video.duration))


def our_loss(decoder, video, turns):
    from minitime.layers.rope import text_positions
    from minitime.unitime.loss import packed_loss

    return packed_loss(decoder, video, text_positions(0, len(video)), turns, True) / sum(len(a) for _, a in turns)


def step(model, loss):
    optimiser = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], 2e-4, fused=True)
    return lambda video: (loss(video).backward(), optimiser.step(), optimiser.zero_grad())


def ours(case, load):
    import minitime
    from minitime.embeddings import batch_size
    from minitime.unitime import grammar

    if case == "siglip":
        siglip = minitime.load("siglip2", device="cpu").model
        return lambda pixels: [siglip.vision(batch) for batch in pixels.split(batch_size(siglip))]
    backbone = smolvlm()
    if case == "smolvlm":
        return lambda pixels: [backbone.vision(each[None]) for each in pixels]
    if case == "LoRA step":
        backbone.trainable("q,k,v,o,gate,up,down", 8, 8, 0.05)
        return step(backbone.decoder.train(), lambda video: our_loss(backbone.decoder, video, load["turns"]))
    backbone.freeze()
    grammar.MAX_MOMENTS = 1  # an untrained model does not know when to stop, so both sides write one window
    (model, video, look), queries = unitime(backbone), load["queries"][: QUERIES[case]]
    return lambda x: model.replies(video, look if x is load[case] else look._replace(blocks=look.blocks[:3]), queries)


def theirs(case, load, stronger):
    import baseline
    import transformers

    dtype = load[case].dtype
    if case == "siglip":
        tower = transformers.SiglipVisionModel.from_pretrained(
            load["siglip folder"], dtype=dtype, attn_implementation="sdpa"
        )
        return lambda pixels: [tower(batch) for batch in pixels.split(8)]
    chat = baseline.load_chat(load["smolvlm folder"], dtype)
    if case == "smolvlm":
        return lambda pixels: [chat.model.get_image_features(each[None, None]) for each in pixels]
    model = baseline.language_model(chat)
    if case == "LoRA step":
        model = baseline.with_lora(model)
        return step(model, lambda video: baseline.loss(model, video, load["turns"], all_logits=not stronger))
    answer = baseline.answer_from_cache if stronger else baseline.answer
    prompts, length = load["prompts"][: QUERIES[case]], len(load["turns"][0][1])
    return lambda video: answer(model, video, prompts if video is load[case] else prompts[:1], length)


def profile(work):
    """The share of the time that each of the costliest operators takes."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        seconds = timed(work)
    events = sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)[:5]
    return ", ".join(f"{event.key} {event.self_cpu_time_total / 1e6 / seconds:.0%}" for event in events)


if __name__ == "__main__":
    side, case, load = *sys.argv[1:3], torch.load(sys.argv[3], mmap=True)
    work = ours(case, load) if side in ("minitime", "profile") else theirs(case, load, side == "stronger")
    with torch.set_grad_enabled(case == "LoRA step"):
        work(load[case][: 8 if case in FRAMES else 200])
        whole, repeats = partial(work, load[case]), 3 if case in FRAMES else 1
        print(json.dumps(profile(whole) if side == "profile" else min(timed(whole) for _ in range(repeats))))

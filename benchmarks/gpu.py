"""Peak memory of Qwen2-VL at 16,384 visual tokens, with random weights of the real sizes.

    python benchmarks/gpu.py [--device cuda | meta]

On a GPU each case runs under a hard cap of its target, is checked to take fused attention kernels only, and is
timed beside the baseline. On `meta` nothing is computed: live allocations are counted, which is an estimate. It
leaves out the CUDA context, the allocator's slack and the kernels' workspaces.
"""

import argparse
import gc
import weakref
from unittest.mock import patch

import sides
import torch
from measure import timed
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from minitime.backbones.backbone import Network
from minitime.layers.attention import Visibility
from minitime.layers.generation import Prefix
from minitime.layers.int8 import quantise
from minitime.layers.lora import add_lora
from minitime.layers.rope import text_positions

NAMES = "vocab_size hidden_size num_hidden_layers intermediate_size num_attention_heads num_key_value_heads".split()
SIZES = {"2B": (151936, 1536, 28, 8960, 12, 2), "7B": (152064, 3584, 28, 18944, 28, 4), "tiny": (200, 256, 1, 64, 2, 1)}
TARGETS = {("2B", "infer"): 6, ("2B", "train"): 8, ("7B", "int8"): 12, ("7B", "infer"): 24, ("7B", "train"): 24}  # GB
LORA = [f"{name}_proj" for name in "q k v o gate up down".split()]
TOKENS, PROMPT, REPLY = 16384 + 136 * 15, list(range(24)), list(range(17))  # with the stamps of 136 pairs of frames


class Counter(TorchDispatchMode):
    """The bytes of all meta tensors that are alive."""

    def __init__(self):
        super().__init__()
        self.alive, self.now, self.peak = {}, 0, 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        out = operation(*args, **kwargs or {})
        for storage in (each.untyped_storage() for each in tree_leaves(out) if torch.is_tensor(each) and each.is_meta):
            if id(storage) not in self.alive:
                self.alive[id(storage)], self.now = storage.nbytes(), self.now + storage.nbytes()
                weakref.finalize(storage, self.free, id(storage))
        self.peak = max(self.peak, self.now)
        return out

    def free(self, key):
        self.now -= self.alive.pop(key)


def fused_attention(q, k, v, mask=None, is_causal=False):
    """What a GPU would run. On meta tensors torch picks the plain formula, with its square of scores."""
    bias = None if mask is None else q.new_zeros(mask.shape).expand(*q.shape[:2], -1, -1)
    return torch.ops.aten._scaled_dot_product_efficient_attention(q, k, v, bias, q.requires_grad, is_causal=is_causal)[
        0
    ]


def text_config(size):
    return dict(zip(NAMES, SIZES[size])) | {
        "rms_norm_eps": 1e-6,
        "max_position_embeddings": 32768,
        "tie_word_embeddings": size == "2B",
    }


def empty_network(size):
    config = text_config(size) | {"model_type": "qwen2_vl", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
    config["vision_config"] = {"depth": 1, "embed_dim": 64} if size == "tiny" else {}
    with torch.device("meta"):
        return Network(config, {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}, []).requires_grad_(False).bfloat16()


def fill(network, device, int8):
    """As loading does it: with int8, the decoder's layers go to the device one at a time."""
    decoder = network.decoder
    for part in (*decoder.layers, decoder.norm, decoder.embed_tokens, decoder.lm_head, network.vision):
        for parameter in part.to_empty(device=device).parameters() if part else ():
            parameter.normal_(float(parameter.ndim == 1), 0.02)
        if int8 and part in decoder.layers:
            quantise(part, torch.bfloat16)
    if int8:
        decoder.embed_tokens.to_empty(device="cpu").weight[: len(PROMPT)].normal_()


def work(network, device, kind, tokens, queries):
    """Encode the largest pair of frames, and then answer with four beams a query, or take a training step."""
    decoder = network.decoder
    network.vision(torch.zeros(2, 3, 20 * 28, 36 * 28, device=device, dtype=torch.bfloat16))
    video = torch.randn(tokens, decoder.config.width, device=device, dtype=torch.bfloat16)
    if kind == "train":
        add_lora(decoder.layers, LORA, 8, 8, 0.05)
        parameters = [each for each in decoder.train().parameters() if each.requires_grad]
        optimiser = torch.optim.AdamW(parameters)
        return lambda: (sides.our_loss(decoder, video, [(PROMPT, REPLY)] * queries).backward(), optimiser.step())

    def answer():
        prefix, runs, parents = Prefix(decoder, video, text_positions(0, tokens)), [PROMPT] * queries, [0] * queries
        for _ in range(7):  # the choices in an answer; its other tokens are forced
            parents, positions, masks = prefix.tree.grow(parents, [len(run) for run in runs], video.device)
            decoder(decoder.embed(sum(runs, [])), positions, Visibility(0, masks), prefix.caches)
            parents = (list(parents) * 4)[: 4 * queries]
            runs = [REPLY[:2]] * len(parents)

    return torch.no_grad()(answer)


def seconds(run, device):
    def finished():
        run()
        torch.get_device_module(device).synchronize()

    return min(timed(finished) for _ in range(3))


def check_fused(run):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        run()
    names = {event.name() for event in profile.profiler.kineto_results.events()}
    if "aten::_scaled_dot_product_attention_math" in names or "aten::scaled_dot_product_attention" not in names:
        raise SystemExit("attention did not take a fused kernel")


def theirs(size, device, kind, tokens, queries):
    import baseline
    import transformers

    with device:
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.Qwen2Config(**text_config(size)), dtype=torch.bfloat16
        )
        video = torch.randn(tokens, SIZES[size][1], dtype=torch.bfloat16)
    if kind != "train":
        return lambda: baseline.answer(model.eval(), video, [PROMPT] * queries, len(REPLY))
    model = baseline.with_lora(model)
    step = sides.step(model, lambda x: baseline.loss(model, x, [(PROMPT, REPLY)] * queries))
    return lambda: step(video)


def estimate(size, kind):
    network, meta = empty_network(size), torch.device("meta")
    with Counter() as counter, patch("torch.nn.functional.scaled_dot_product_attention", fused_attention):
        fill(network, meta, kind == "int8")
        work(network, meta, kind, TOKENS, 16)()
    return counter.peak / 1e9


def measure(size, kind, device, tokens, cap):
    def limit(gigabytes):
        gc.collect()
        if device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            torch.cuda.set_per_process_memory_fraction(min(1.0, gigabytes * 1e9 / torch.cuda.mem_get_info()[1]))

    for queries in (16,) if kind == "train" else (1, 16):
        limit(cap)
        fill(network := empty_network(size), device, kind == "int8")
        ours = seconds(run := work(network, device, kind, tokens, queries), device)
        if device.type == "cuda":
            check_fused(run)
        peak = torch.cuda.max_memory_allocated() / 1e9 if device.type == "cuda" else float("nan")
        del network, run
        limit(1e6)
        ratio = seconds(theirs(size, device, kind, tokens, queries), device) / ours
        print(
            f"{size} {kind}, {queries} queries: {peak:.2f} GB of {cap}, {ours:.2f} s, {ratio:.2f}x the baseline's speed"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "meta")
    parser.add_argument("--tiny", action="store_true", help="only check that the timed path runs, also on a CPU")
    args = parser.parse_args()
    for (size, kind), target in TARGETS.items():
        if args.device.type == "meta":
            print(
                f"{size} {kind}: an estimated {estimate(size, kind):.2f} GB, against a target of {target}", flush=True
            )
        else:
            measure("tiny" if args.tiny else size, kind, args.device, 200 if args.tiny else TOKENS, target)

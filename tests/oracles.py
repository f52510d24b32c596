"""Tiny random checkpoints that transformers saves, and what it computes from them.

`python -m tests.oracles` writes them to tests/recorded, where the plain tests read them.
"""

import json
import shutil

import tokenizers
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import decoders, normalizers, pre_tokenizers

from tests.helpers import RECORDED, ROOT, random_texts

SIGLIP_TEXTS = ["a man is talking", "猫 😀 on a sofa"]


def train_tokenizer(folder, control, byte_fallback=False, normalizer=None, pre_tokenizer=None):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=byte_fallback))
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, pre_tokenizer, decoders.ByteLevel()
    alphabet = [] if byte_fallback else pre_tokenizers.ByteLevel.alphabet()
    corpus = (ROOT / "minitime/data/bank.txt").read_text().splitlines()
    corpus += ["From 1.0 seconds to 2.5 seconds, from 3 seconds.\n", "timestamp: 4 seconds; feature: "] * 60
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=120 if byte_fallback else 360, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(corpus, trainer)
    if byte_fallback:
        spec = json.loads(tokenizer.to_str())
        spec["model"]["vocab"] |= {f"<0x{byte:02X}>": 120 + byte for byte in range(256)}
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))
        tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        tokenizer.add_tokens([tokenizers.AddedToken(token, normalized=False) for token in ("<b>", "\n\n", "▁▁")])
    tokenizer.add_special_tokens(control)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "ids.json").write_text(json.dumps([tokenizer.encode(text).ids for text in random_texts(0, 60)]))
    return tokenizer


def randomise(model):
    """Fresh models have biases of 0 and gains of 1, which would hide a mix-up."""
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        gain = parameter.ndim == 1 and name.endswith("weight")
        parameter.data = torch.randn_like(parameter) * (0.2 if parameter.ndim < 3 else 0.03) + gain
    return model.eval()


def random_frames(count, height, width):
    return torch.randint(256, (count, 3, height, width), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)


@torch.no_grad()
def record_siglip(folder):
    split = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer = train_tokenizer(folder, ["<pad>", "<eos>"], True, normalizers.Replace(" ", "▁"), split)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"vocab_size": 384, "max_position_embeddings": 48, "bos_token_id": None, "eos_token_id": None}
    config = transformers.SiglipConfig(
        text_config=sizes | text, vision_config=sizes | {"image_size": 16, "patch_size": 4}
    )
    model = randomise(transformers.SiglipModel(config))
    model.save_pretrained(folder)
    processor = transformers.SiglipImageProcessor(size={"height": 16, "width": 16}, resample=2)
    processor.save_pretrained(folder)
    frames = random_frames(2, 20, 30)
    ids = [tokenizer.encode(text + "<eos>" + "<pad>" * 48).ids[:48] for text in SIGLIP_TEXTS]
    out = model(input_ids=torch.tensor(ids), **processor(images=list(frames), return_tensors="pt"))
    save_file({"frames": frames, "images": out.image_embeds, "texts": out.text_embeds}, folder / "expected.safetensors")


if __name__ == "__main__":
    for family, record in {"siglip": record_siglip}.items():
        shutil.rmtree(RECORDED / family, ignore_errors=True)
        record(RECORDED / family)

"""Tiny random checkpoints that transformers saves, and what it computes from them.

`python -m tests.oracles [FAMILY...]` writes them to tests/recorded, where the plain tests read them.
"""

import json
import shutil
import sys

import peft
import tokenizers
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import decoders, normalizers, pre_tokenizers

from tests.helpers import QUESTION, RECORDED, ROOT, random_texts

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


QWEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"  # noqa: E501
)
DECODER = {
    "vocab_size": 384, "hidden_size": 32, "intermediate_size": 40, "num_hidden_layers": 2, "num_attention_heads": 4,
    "num_key_value_heads": 2, "bos_token_id": None, "eos_token_id": None, "pad_token_id": None,
}  # fmt: skip


def qwen_tokenizer(folder):
    split = pre_tokenizers.Split(tokenizers.Regex(QWEN_WORDS), "isolated")
    cutter = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])
    names = "im_start im_end vision_start vision_end video_pad image_pad endoftext".split()
    return train_tokenizer(folder, [f"<|{name}|>" for name in names], False, normalizers.NFC(), cutter)


def tiny_qwen2_vl(folder, tied=False, old_names=True):
    tokenizer = qwen_tokenizer(folder)
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    config = transformers.Qwen2VLConfig(
        text_config=DECODER | {"rope_parameters": rope},
        vision_config={"depth": 2, "embed_dim": 16, "hidden_size": 32, "num_heads": 2, "patch_size": 2},
        video_token_id=tokenizer.token_to_id("<|video_pad|>"),
        tie_word_embeddings=tied,
    )
    model = randomise(transformers.Qwen2VLForConditionalGeneration(config))
    model.save_pretrained(folder, save_original_format=old_names)
    transformers.Qwen2VLImageProcessor(patch_size=2).save_pretrained(folder)
    return model


def qwen2_vl_inputs(folder, text, videos):
    """`text` has one <|video_pad|> for each of the `videos`, which are uint8 (T, 3, H, W)."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    pixels = transformers.Qwen2VLVideoProcessor(patch_size=2, do_resize=False)(videos=videos, return_tensors="pt")
    pads = ["<|video_pad|>" * int(grid.prod() // 4) for grid in pixels["video_grid_thw"]]
    text = "".join(part + pad for part, pad in zip(text.split("<|video_pad|>"), [*pads, ""], strict=True))
    ids = torch.tensor([tokenizer.encode(text).ids])
    return {"input_ids": ids, "mm_token_type_ids": 2 * (ids == tokenizer.token_to_id("<|video_pad|>")), **pixels}


def qwen2_vl_example(folder):
    """Two blocks of different shapes; the first is longer than it is wide, so time sets its largest position."""
    videos = [random_frames(8, 8, 12), random_frames(2, 16, 8)]
    text = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
    text += "see: <|vision_start|><|video_pad|><|vision_end|>" * 2 + "<|im_end|>\n"
    return videos, qwen2_vl_inputs(
        folder, f"{text}<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n", videos
    )


def tiny_qwen2_5_vl(folder, old_names=True):
    """Its windows are 2 by 2 tokens, so the example's 2 by 3 has two sizes of them."""
    tokenizer = qwen_tokenizer(folder)
    vision = {"depth": 3, "hidden_size": 16, "intermediate_size": 24, "out_hidden_size": 32, "num_heads": 2}
    config = transformers.Qwen2_5_VLConfig(
        text_config=DECODER
        | {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}},
        vision_config=vision
        | {"patch_size": 2, "window_size": 8, "fullatt_block_indexes": [1], "tokens_per_second": 2},
        video_token_id=tokenizer.token_to_id("<|video_pad|>"),
    )
    model = randomise(transformers.Qwen2_5_VLForConditionalGeneration(config))
    model.save_pretrained(folder, save_original_format=old_names)
    transformers.Qwen2VLImageProcessor(patch_size=2).save_pretrained(folder)
    return model


qwen2_5_vl_example = qwen2_vl_example


def tiny_internvl(folder, old_names=True, text="llama"):
    """As the 2B and the 8B are: a Llama with dynamic RoPE, and a tokenizer that falls back to bytes and adds <s>."""
    control = ["<s>", "<|im_start|>", "<|im_end|>", "<img>", "</img>", "<IMG_CONTEXT>"]
    tokenizer = train_tokenizer(folder, control, True, None, pre_tokenizers.Metaspace("▁", "never", True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace("▁", "never", False)
    (folder / "ids.json").write_text(json.dumps([tokenizer.encode(text).ids for text in random_texts(0, 60)]))
    start = [("<s>", tokenizer.token_to_id("<s>"))]
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(single="<s> $A", special_tokens=start)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}
    config = transformers.InternVLConfig(
        text_config=DECODER
        | {"model_type": text, "max_position_embeddings": 32768, "rope_parameters": rope, "vocab_size": 392},
        vision_config=sizes | {"image_size": 16, "patch_size": 2, "attention_bias": True},
        image_token_id=tokenizer.token_to_id("<IMG_CONTEXT>"),
        tie_word_embeddings=False,
    )
    model = randomise(transformers.InternVLForConditionalGeneration(config))
    model.save_pretrained(folder, save_original_format=old_names)
    transformers.GotOcr2ImageProcessor(image_mean=[0.5] * 3, image_std=[0.5] * 3).save_pretrained(folder)
    return model


def internvl_example(folder):
    frames, pictures = random_frames(2, 16, 16), f"see: <img>{'<IMG_CONTEXT>' * 16}</img>" * 2
    text = f"<|im_start|>user\n{pictures}<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
    ids = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    return list(frames[:, None]), {"input_ids": torch.tensor([ids]), "pixel_values": frames / 127.5 - 1}


def qwen3_vl_example(folder):
    """One pair of frames to a block, which is how transformers lays out this family's videos."""
    videos, tokenizer = (
        [random_frames(2, 8, 12), random_frames(2, 16, 8)],
        tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")),
    )
    process = transformers.Qwen3VLVideoProcessor(patch_size=2, do_resize=False, do_sample_frames=False)
    blocks = "".join(f"see: <|vision_start|>{'<|video_pad|>' * count}<|vision_end|>" for count in (6, 8))
    text = f"<|im_start|>user\n{blocks}<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
    ids, pixels = torch.tensor([tokenizer.encode(text).ids]), process(videos=videos, return_tensors="pt")
    return videos, {
        "input_ids": ids,
        "mm_token_type_ids": 2 * (ids == tokenizer.token_to_id("<|video_pad|>")),
        **pixels,
    }


def tiny_qwen3_vl(folder):
    tokenizer = qwen_tokenizer(folder)
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2], "mrope_interleaved": True}
    vision = {"depth": 3, "hidden_size": 16, "intermediate_size": 24, "out_hidden_size": 32, "num_heads": 2}
    config = transformers.Qwen3VLConfig(
        text_config=DECODER | {"rope_parameters": rope, "head_dim": 16, "num_hidden_layers": 3},
        vision_config=vision | {"patch_size": 2, "num_position_embeddings": 25, "deepstack_visual_indexes": [0, 1]},
        **{f"{name}_token_id": tokenizer.token_to_id(f"<|{name}_pad|>") for name in ("image", "video")},
        tie_word_embeddings=True,
    )
    model = randomise(transformers.Qwen3VLForConditionalGeneration(config))
    model.save_pretrained(folder)
    transformers.Qwen2VLImageProcessor(patch_size=2, image_mean=[0.5] * 3, image_std=[0.5] * 3).save_pretrained(folder)
    return model


@torch.no_grad()
def record_qwen3_vl(folder):
    """All hidden states for a text, an image with a title, and a video with speech, in the embedding model's prompt."""
    model, tokenizer = tiny_qwen3_vl(folder), tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    (folder / "generation_config.json").unlink()
    image, video = random_frames(1, 16, 12)[0], random_frames(4, 8, 12)
    image_inputs = transformers.Qwen2VLImageProcessor.from_pretrained(folder)(
        image, do_resize=False, return_tensors="pt"
    )
    video_inputs = transformers.Qwen3VLVideoProcessor(patch_size=2, do_resize=False, do_sample_frames=False)(
        videos=[video], return_tensors="pt"
    )
    pair = f"<|vision_start|>{'<|video_pad|>' * 6}<|vision_end|>"
    cases = {
        "text": ("A red square.", {}),
        "image": (f"<|vision_start|>{'<|image_pad|>' * 12}<|vision_end|>A coat", image_inputs),
        "video": (f"<1.0 seconds>{pair}<3.0 seconds>{pair}\n<0.5 to 2.0 seconds> so soft", video_inputs),
    }
    expected = {"image_pixels": image, "video_pixels": video}
    for name, (content, inputs) in cases.items():
        prompt = f"<|im_start|>system\nRepresent the user's input.<|im_end|>\n<|im_start|>user\n{content}<|im_end|>\n"
        ids = torch.tensor([tokenizer.encode(prompt + "<|im_start|>assistant\n<|endoftext|>").ids])
        kinds = (ids == model.config.image_token_id) + 2 * (ids == model.config.video_token_id)
        expected[name] = model.model(input_ids=ids, mm_token_type_ids=kinds, **inputs).last_hidden_state[0]
    save_file(
        expected | chat_expectations(model, folder, qwen3_vl_example, ["o_proj", "up_proj"]),
        folder / "expected.safetensors",
    )


def tiny_smolvlm(folder):
    cutter = pre_tokenizers.Sequence([pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)])
    control = ["<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>", "<image>"]
    tokenizer = train_tokenizer(folder, control, False, None, cutter)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.SmolVLMConfig(
        text_config=DECODER | {"model_type": "llama", "max_position_embeddings": 8192},
        vision_config=sizes | {"image_size": 16, "patch_size": 2},
        image_token_id=tokenizer.token_to_id("<image>"),
        pad_token_id=None,
        tie_word_embeddings=False,
    )
    model = randomise(transformers.SmolVLMForConditionalGeneration(config))
    model.save_pretrained(folder)
    transformers.SmolVLMImageProcessor().save_pretrained(folder)
    return model


def smolvlm_example(folder, frames=None, tokens=16):
    frames = random_frames(2, 16, 16) if frames is None else frames
    picture = f"see: <fake_token_around_image><global-img>{'<image>' * tokens}<fake_token_around_image>"
    text = f"<|im_start|>User: {picture * 2}<end_of_utterance>\nUser: {QUESTION}<end_of_utterance>\nAssistant:"
    ids = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    return list(frames[:, None]), {"input_ids": torch.tensor([ids]), "pixel_values": frames[None] / 127.5 - 1}


@torch.no_grad()
def outputs(model, videos, inputs, steps=12):
    """What `tests.helpers.chat_outputs` must match."""
    ids = model.generate(**inputs, max_new_tokens=steps, do_sample=False)[0, inputs["input_ids"].shape[1] :]
    logits = model(**inputs).logits[0, -16:]
    return {f"video{n}": video.clone() for n, video in enumerate(videos)} | {"logits": logits, "greedy": ids}


def with_lora(model, targets, **options):
    torch.manual_seed(1)
    config = peft.LoraConfig(target_modules=targets, init_lora_weights=False, **{"r": 3, "lora_alpha": 5} | options)
    return peft.get_peft_model(model, config).eval()


def chat_expectations(model, folder, example, targets):
    """Also saves an adapter."""
    videos, inputs = example(folder)
    expected = outputs(model, videos, inputs)
    (adapted := with_lora(model, targets)).save_pretrained(folder / "adapter")
    (folder / "adapter/README.md").unlink()
    return expected | {"adapted": outputs(adapted, videos, inputs)["logits"]}


def record_chat(folder, make, example, targets):
    save_file(chat_expectations(make(folder), folder, example, targets), folder / "expected.safetensors")
    (folder / "generation_config.json").unlink()


RECORDERS = {
    "siglip": record_siglip,
    "qwen3_vl": record_qwen3_vl,
    "qwen2_vl": lambda folder: record_chat(folder, tiny_qwen2_vl, qwen2_vl_example, ["q_proj", "v_proj", "down_proj"]),
    "qwen2_5_vl": lambda folder: record_chat(folder, tiny_qwen2_5_vl, qwen2_vl_example, ["q_proj", "up_proj"]),
    "internvl": lambda folder: record_chat(folder, tiny_internvl, internvl_example, ["o_proj", "up_proj"]),
    "smolvlm": lambda folder: record_chat(folder, tiny_smolvlm, smolvlm_example, ["q_proj", "v_proj", "up_proj"]),
}

if __name__ == "__main__":
    for family in sys.argv[1:] or RECORDERS:
        record = RECORDERS[family]
        shutil.rmtree(RECORDED / family, ignore_errors=True)
        record(RECORDED / family)

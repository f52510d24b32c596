"""Reading a checkpoint's JSON settings, and refusing those that we cannot honour."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minitime.files.hub import Source
from minitime.files.limits import MAX_DEPTH
from minitime.layers.decoder import DecoderConfig
from minitime.types import InputError


def read_config(source: Source) -> dict[str, Any]:
    config = source.json("config.json")
    if config.get("quantization_config") or config.get("quantization"):
        raise InputError(f"{source.name}: quantised checkpoints are not supported; use the full-precision model")
    for part in (config, config.get("text_config"), config.get("vision_config")):
        for name, depth in part.items() if isinstance(part, dict) else ():
            if name in ("num_hidden_layers", "depth") and isinstance(depth, int) and depth > MAX_DEPTH:
                raise InputError(f"{source.name}: {name} is {depth}, above the limit of {MAX_DEPTH}; check its config")
    return config


def require(settings: dict[str, Any], **supported: Any) -> None:
    """Each of these settings must be absent or have the one value that is implemented."""
    for name, value in supported.items():
        if settings.get(name) not in (None, value):
            raise ValueError(f"{name} is {settings[name]!r}, and only {value!r} is supported")


@contextmanager
def building(source: Source) -> Iterator[None]:
    """Blames the checkpoint for settings that no model can be built from."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"{source.name}: unsupported config ({cause}); use the model's original files") from error


def decoder_config(
    config: dict[str, Any], has_head: bool, qkv_bias: bool = False, qk_norm: bool = False, interleaved: bool = False
) -> DecoderConfig:
    """The language model's sizes, wherever this version of transformers put them."""
    text = config | (config.get("text_config") or {})
    rope = text | (text.get("rope_scaling") or {}) | (text.get("rope_parameters") or {})
    require(text, hidden_act="silu", use_sliding_window=False, rope_interleaved=False)
    # A re-saved config calls M-RoPE "default", so only its sections tell. Dynamic scaling starts past the context.
    if (kind := rope.get("rope_type") or rope.get("type")) not in (None, "default", "mrope", "dynamic"):
        raise ValueError(f"RoPE scaling of type {kind!r} is not supported")
    heads = text["num_attention_heads"]
    head_width = text.get("head_dim") or text["hidden_size"] // heads
    sections = rope["mrope_section"] if interleaved else rope.get("mrope_section") or [head_width // 2]
    if sum(sections) != head_width // 2 or len(sections) > 3:
        raise ValueError(f"mrope_section {sections} does not fit heads of width {head_width}")
    axes = [axis for axis, pairs in enumerate(sections) for _ in range(pairs)]
    if interleaved:  # time, row and column take turns, and time gets what is left
        axes = [pair % 3 if pair < 3 * sections[pair % 3] else 0 for pair in range(head_width // 2)]
    return DecoderConfig(
        vocabulary=text["vocab_size"],
        width=text["hidden_size"],
        depth=text["num_hidden_layers"],
        hidden=text["intermediate_size"],
        heads=heads,
        kv_heads=text.get("num_key_value_heads") or heads,
        head_width=head_width,
        eps=text["rms_norm_eps"],
        context=text["max_position_embeddings"],
        theta=rope["rope_theta"],
        axes=tuple(axes),
        qk_norm=qk_norm or text["model_type"] == "qwen3",
        qkv_bias=qkv_bias or text["model_type"] == "qwen2",
        tied=not has_head and bool(config.get("tie_word_embeddings") or text.get("tie_word_embeddings")),
    )

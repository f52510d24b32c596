"""The models that have a short name: where each is, and its adapter if it takes one from elsewhere."""

from pathlib import Path

SMOLVLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
DEFAULT_MODEL = "siglip2"
PRESETS: dict[str, tuple[str | Path, str | None]] = {
    "siglip2": ("google/siglip2-base-patch16-224", None),
    "unitime-smol": (Path(__file__).parent / "data" / "unitime-smol", None),
    "unipro-siglip2": (Path(__file__).parent / "data" / "unipro-siglip2", None),
    "unitime-7b": ("Qwen/Qwen2-VL-7B-Instruct", "zeqianli/UniTime"),
}

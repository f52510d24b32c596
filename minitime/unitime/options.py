"""The settings of the `unitime` recipe. The defaults are the paper's (section 3.1) and the official code's."""

from dataclasses import dataclass

from minitime.fields import Checked, setting


@dataclass(frozen=True)
class Options(Checked):
    rank: int = setting(8, "of LoRA", least=1)
    alpha: float = setting(8.0, "of LoRA, whose scale is alpha / rank", least=1e-6)
    dropout: float = setting(0.05, "of LoRA", most=0.9)
    targets: str = setting("q,k,v,o,gate,up,down", "the decoder's layers that get LoRA")
    recompute: bool = setting(True, "gradient checkpointing: less memory, more time")
    queries: int = setting(45, "the most in one sample; 1 is query-centric training", least=1)
    replicas: int = setting(4, "how often a long video's coarse sample is in an epoch", least=1)
    negatives: float = setting(0.0, "the share of queries that are taken from elsewhere, as absent", most=0.9)
    shuffle: float = setting(0.0, "the share of samples whose scenes are put in a new order", most=1)
    splice: float = setting(0.0, "the share of samples that are spliced from the scenes of all videos", most=1)
    scene_frames: int = setting(0, "the most different frames of a scene that splices use; 0 is all")
    drop_words: float = setting(0.0, "the chance that a word of a query is left out", most=0.9)
    train_tokens: int = setting(0, "of a frame's max_tokens, about how many a sample keeps, at random; 0 is all")


# For SmolVLM2 on a CPU: few tokens, and updates that are many and small.
SMALL_OPTIONS = Options(
    rank=16, alpha=32.0, dropout=0.0, targets="q,k,v,o,down", recompute=False, queries=16, negatives=0.2, shuffle=0.5,
    train_tokens=16,
)  # fmt: skip
SMALL_SETTINGS = {
    "fps": 0.4, "budget": 2560, "max_tokens": 64, "short": 100, "long": 400, "segment": 20, "margin": 10,
    "wording": "trailing", "beams": 8,
}  # fmt: skip
SMALL_SCHEDULE = {"batch": 1, "lr": 4e-4}
SMALL_STEPS = 1000  # at least; one epoch of a small data set teaches nothing

"""What shapes a UniTime answer. The defaults are the paper's (section 3.1), whose "frames" are seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from minitime.fields import Checked, setting
from minitime.types import InputError
from minitime.unitime.wording import WORDINGS


@dataclass(frozen=True)
class Settings(Checked):
    fps: float = setting(2.0, "frames a second to sample", least=0.01, most=10)
    budget: int = setting(16384, "visual tokens in one look at the video", least=16)
    max_tokens: int = setting(768, "visual tokens for one frame or pair of frames, at most", least=1)
    short: float = setting(128.0, "seconds up to which a video is grounded in one look", least=1)
    long: float = setting(1024.0, "seconds beyond which a video is split into clips", least=1)
    segment: float = setting(32.0, "seconds under one timestamp in a coarse look", least=1)
    margin: float = setting(0.0, "seconds added on each side of the retrieved segments")
    wording: str = setting("paper", "of stamps, question and answer", choices=tuple(WORDINGS))
    absent: bool = setting(False, 'allow the answer "not in this video", which an adapter must have learnt')
    decoding: str = setting("constrained", "free is greedy, and may not parse", choices=("constrained", "free"))
    beams: int = setting(4, "answers to keep in constrained decoding", least=1, most=64)
    # Ablations: tables 7, 11 and 12.
    frames: int = setting(0, "sample this many frames evenly in each look; 0 is adaptive frame scaling")
    stages: str = setting("segments", "how a long video is searched", choices=("segments", "refine", "single"))
    shrink: str = setting("both", "resize fine looks and compress coarse ones", choices=("both", "resize", "compress"))
    stamps: bool = setting(True, "put a timestamp before each frame or segment")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.segment <= self.short <= self.long:
            given = f"segment is {self.segment:g}, short {self.short:g} and long {self.long:g}"
            raise InputError(f"{given}; each must be at least the one before")

    def tokens_needed(self, native: bool) -> int:
        """An upper estimate of one look with a question and its answer."""
        stamps = self.short * self.fps if native else self.budget / min(self.max_tokens, 100)
        return self.budget + 16 * int(max(self.frames or stamps, self.long / self.segment)) + 512


SMALL = Settings(fps=1.0, budget=4096, max_tokens=64, short=64.0, long=256.0, segment=16.0)  # for SmolVLM2


def fit(defaults: Settings, given: Mapping[str, Any], context: int, native: bool) -> Settings:
    """The `given` settings over the defaults, whose budget is lowered if the model's context is too short for it."""
    settings = defaults.changed(given)
    if native and settings.shrink == "resize":
        raise InputError("this model's frames have one size, so they are always compressed; leave out shrink")
    while settings.tokens_needed(native) > context and "budget" not in given and settings.budget >= 512:
        settings = settings.changed({"budget": settings.budget // 2})
    if (needed := settings.tokens_needed(native)) > context:
        raise InputError(
            f"these settings need {needed} tokens and the model reads {context}; lower budget, short or fps"
        )
    return settings

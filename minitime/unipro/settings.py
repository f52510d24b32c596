"""The settings of UniPro and of its three recipes. Where the paper gives a value (appendix B), it is the default."""

from dataclasses import dataclass

from minitime.fields import Checked, setting
from minitime.types import InputError

SPEECH = ("selected", "unfiltered", "random", "none")  # table 3b


@dataclass(frozen=True)
class Settings(Checked):
    frame_rate: float = setting(1.0, "frames a second to sample", least=0.01, most=10)
    frame_tokens: int = setting(128, "visual tokens for a frame, a pair of frames or a product's image", least=1)
    window: float = setting(64.0, "seconds that are encoded together; a longer video takes several", least=1)
    speech: str = setting("selected", "which utterances are read; without a selector, all that fit", choices=SPEECH)
    speech_tokens: int = setting(512, "tokens of speech in a window, at most", least=1)
    utterances: int = setting(16, "utterances in a window, at most", least=1)
    local: float = setting(0.0, "weight of a product's best ten seconds against the whole window (SigLIP)", most=1)


DUAL = Settings(window=96.0, speech_tokens=4096, utterances=128, local=0.5)  # for SigLIP 2
SMALL = Settings(frame_rate=0.25, frame_tokens=16, speech_tokens=96, utterances=4)  # for SmolVLM2 on a CPU


@dataclass(frozen=True)
class Align(Checked):
    """Stages I and II."""

    rank: int = setting(8, "of LoRA", least=1)
    alpha: float = setting(32.0, "of LoRA, whose scale is alpha / rank", least=1e-6)
    targets: str = setting("q,k,v,o,gate,up,down", "the decoder's layers that get LoRA")
    recompute: bool = setting(True, "gradient checkpointing: less memory, more time")
    selector_lr: float = setting(1e-4, "the learning rate of the utterance selector")


@dataclass(frozen=True)
class Design(Checked):
    """The shape of stage III's modules."""

    width: int = setting(256, "of the anchors and the moment decoder; a multiple of 8", least=8)
    anchors: int = setting(128, "along a window", least=2)
    temporal: bool = setting(True, "temporal anchors; without them the decoder reads the encoder's tokens")
    separate: bool = setting(True, "rank products by the encoder's own embedding, and not by the anchors")
    curve: bool = setting(False, "give the decoder the similarity curve and its peaks in place of the tokens")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 8:
            raise InputError(f"the setting width is {self.width}; it must be a multiple of 8")
        if self.curve and not (self.temporal and self.separate):
            raise InputError("--no-temporal and --no-separate are ablations of the paper's design; leave out --curve")


@dataclass(frozen=True)
class Moments(Checked):
    """Stage III's samples."""

    negatives: float = setting(0.2, "the share of queries that are taken from elsewhere, as absent", most=0.9)
    splice: float = setting(0.0, "the share of samples that are spliced from the scenes of all videos", most=1)
    blend: float = setting(0.0, "the share of splices whose frames are mixed with one event's, as in one take", most=1)


SCHEDULES = {  # table 6 and appendix B.4
    "unipro-align": {"steps": 8000, "batch": 128, "lr": 1e-4},
    "unipro-speech": {"steps": 3000, "batch": 32, "lr": 2e-5},
    "unipro-moments": {"steps": 6000, "batch": 16, "lr": 5e-5},
}
SCHEDULES["unipro-moments"] |= {"warmup": 100 / 6000, "final_lr": 0.1, "weight_decay": 0.01}

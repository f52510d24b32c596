"""The settings of the training loop. The defaults are those of UniTime, section 3.1."""

import math
from dataclasses import dataclass

from minitime.fields import Checked, setting


@dataclass(frozen=True)
class Schedule(Checked):
    steps: int = setting(1, "optimiser steps", least=1)
    batch: int = setting(8, "samples a step, over all processes; they are taken one at a time", least=1)
    lr: float = setting(2e-4, "the highest learning rate")
    warmup: float = setting(0.03, "the share of the steps over which the rate rises", most=1)
    final_lr: float = setting(0.0, "the share of the rate that is left at the end of its cosine", most=1)
    weight_decay: float = setting(0.0, "of AdamW")
    clip: float = setting(1.0, "the largest norm of a gradient", least=1e-6)
    seed: int = setting(42, "of the starting weights, the samples and dropout", most=2**31)
    validate_every: int = setting(500, "steps between validations", least=1)
    save_every: int = setting(50, "steps between saves to resume from", least=1)

    def rate(self, step: int) -> float:
        """The share of the learning rate at `step`, counted from 0."""
        rising = math.ceil(self.warmup * self.steps)
        if step < rising:
            return (step + 1) / rising
        cosine = (1 + math.cos(math.pi * (step - rising) / (self.steps - rising))) / 2
        return self.final_lr + (1 - self.final_lr) * cosine

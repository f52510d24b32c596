"""Stage III for small data, which departs from the paper: the decoder reads the similarity curve.

From a few hundred captions the paper's head cannot learn what words look like. The encoder knows
that already. So here the anchors get, for each condition, how well each frame matches it, and no
content. Each moment query starts at a peak of that curve, and points at the slots where its moment
starts and ends.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from minitime.peaks import Timeline
from minitime.types import MAX_MOMENTS
from minitime.unipro.anchors import Anchors, distance, slots
from minitime.unipro.encoder import Encoded, Encoder
from minitime.unipro.moments import MomentDecoder, Prediction
from minitime.unipro.settings import Design

CHANNELS, SPEECH_CHANNELS = 9, 2


class Curves(NamedTuple):
    features: Tensor  # (Q, T, CHANNELS)
    spans: Tensor  # (T, 2) seconds from the window's start
    peaks: Tensor  # (Q, 10, 2) likewise; a curve with fewer repeats its last
    heights: Tensor  # (Q, 10) logits; -inf for a repeat


def background(encoder: Encoder, video: Sequence[Encoded], conditions: Tensor) -> Tensor:
    """(Q, 1): each product's logit where it is not shown. Unlike a text's, that is not the same in any video."""
    return torch.cat([encoder.logits(each.pooled(False)[0], conditions, True) for each in video], 1).quantile(
        0.25, 1, True
    )


def curves(encoder: Encoder, encoded: Encoded, conditions: Tensor, level: Tensor | None) -> Curves:
    """For texts or, with their `background` as `level`, for products."""
    (frames, spans), (said, said_spans) = encoded.pooled(spoken=False), encoded.pooled(spoken=True)
    scores, edges = encoder.logits(frames, conditions, level is not None), torch.cat([spans[:, 0], spans[-1:, 1]])
    scores = scores if level is None else scores - level
    timeline = Timeline(frames.numpy(), (edges / spans.diff().median().clamp(min=1e-3)).numpy())
    found = [timeline.peaks(row, MAX_MOMENTS) for row in scores.numpy()]
    padded = [each + [each[-1]._replace(height=-np.inf)] * (MAX_MOMENTS - len(each)) for each in found]
    peaks = edges[torch.tensor([[(peak.first, peak.last + 1) for peak in each] for each in padded])]
    heights = torch.tensor([[peak.height for peak in each] for each in padded])

    top, middle = scores.amax(1, keepdim=True), scores.median(1, keepdim=True).values
    likeness = F.normalize(scores.softmax(1) @ frames) @ frames.T  # to the frames that match best
    change = F.pad(1 - (frames[1:] * frames[:-1]).sum(1), (1, 1))
    speaking = (distance(spans.mean(1), said_spans) == 0).float()  # (T, U)
    match = conditions @ said.T / encoder.temperature
    heard = (match - match.mean(1, keepdim=True)) @ F.normalize(speaking, 1).T if len(said) else torch.zeros(1)
    channels = [
        (scores - top).clamp(min=-12) / 4,
        (scores - middle).clamp(-12, 12) / 4,
        scores.clamp(-12, 12) / 4,
        4 * (likeness - 1),
        4 * change[:-1],
        4 * change[1:],
        (spans.diff()[:, 0] / edges[-1]).log() / 4,
        heard.clamp(-4, 4),
        speaking.sum(1).clamp(max=1),
    ]
    return Curves(torch.stack(torch.broadcast_tensors(*channels), -1), spans, peaks, heights)


class CurveHead(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        width = design.width
        self.first, self.second = nn.Conv1d(CHANNELS, width, 5, padding=2), nn.Conv1d(width, width, 3, padding=1)
        self.first.weight.data[:, -SPEECH_CHANNELS:] = 0  # so that a head that never heard speech ignores it
        self.anchors, self.decoder = Anchors(design.anchors, width), MomentDecoder(width)
        self.near = nn.Conv1d(width, width, 3, padding=1)
        self.peak, self.pointer = nn.Linear(width + 3, width), nn.Linear(width, 2 * width)
        self.dense = nn.Linear(width, 3)
        self.log_slope = nn.Parameter(torch.tensor(-1.0))  # how firmly an edge keeps to the peak's

    def forward(self, curves: Curves, length: float) -> Prediction:
        features, spans, peaks, heights = (each.to(self.log_slope.device) for each in curves)
        tokens, peaks = self.second(F.gelu(self.first(features.mT))).mT, peaks / length
        z = self.anchors(tokens, spans / length)
        z = z + F.gelu(self.near(z.mT)).mT
        count, own = z.shape[1], slots(z.shape[1], z.device)
        away = count * distance(own.mean(1), peaks.flatten(0, 1)).T.unflatten(0, peaks.shape[:2])  # (Q, 10, K)
        facts = [heights.clamp(-12, 12) / 4, (heights - heights[:, :1]).clamp(min=-12) / 4, peaks.diff()[..., 0]]
        conditions = self.peak(torch.cat([(-4 * away).softmax(-1) @ z, torch.stack(facts, -1)], -1))
        bias = -torch.tensor([2, 0.5, 0.1, 0], device=z.device)[:, None, None] * away[:, None]
        states, logits = self.decoder(z, own, conditions, bias)

        dense, pointers = self.dense(z), rearrange(self.pointer(states), "q n (two d) -> q n two d", two=2)
        scores = torch.einsum("qntd,qkd->qntk", pointers, z) / z.shape[-1] + dense[:, None, :, 1:].mT
        scores = scores - self.log_slope.exp() * count * (peaks[..., None] - own.T).abs()
        windows = (scores.softmax(-1) * own.T).sum(-1)  # the start of a slot, and the end of one
        return Prediction(windows.sort(-1).values, logits, dense, own)

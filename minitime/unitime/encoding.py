"""The visual tokens of a look. Frames stream through the frozen encoder one step at a time.

Tokens that are compressed are cached: at native size if the tower has one, so that they serve every
look, and else as the coarse look uses them. A resized frame belongs to one crop, and is not kept.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from minitime.backbones.backbone import Backbone
from minitime.files.cache import Cache
from minitime.files.features import features
from minitime.files.video import Video
from minitime.layers.compression import compress
from minitime.types import Grid
from minitime.unitime.look import Look

VERSION = 1  # raise it when a change to decoding, resizing or the towers changes the tokens
Frames = tuple[int, ...]  # the indices of a step's frames


def look_tokens(backbone: Backbone, look: Look, videos: Video | Sequence[Video]) -> list[Tensor]:
    """(T, H, W, D) for each block. A spliced training sample gives a video for each step."""
    native, steps = backbone.network.vision.native, look.steps
    groups: dict[tuple[Video, Grid, Grid], dict[int, Frames]] = {}
    for number, step in enumerate(steps):
        video = videos if isinstance(videos, Video) else videos[number]
        groups.setdefault((video, step.encoded, step.grid), {})[number] = tuple(video.index_at(step.times).tolist())
    tokens: dict[int, Tensor] = {}
    for (video, encoded, grid), frames in groups.items():
        distinct = sorted(set(frames.values()))
        stored = step_tokens(backbone, video, distinct, encoded, native or grid, cached=bool(native) or look.coarse)
        by_frames = dict(zip(distinct, compress(stored, grid)))
        tokens |= {number: by_frames[each] for number, each in frames.items()}
    in_order = (tokens[number] for number in range(len(steps)))
    return [torch.stack(list(islice(in_order, len(block.steps)))) for block in look.blocks]


def step_tokens(
    backbone: Backbone, video: Video, steps: list[Frames], encoded: Grid, grid: Grid, cached: bool
) -> Tensor:
    """(len(steps), *grid, D), for steps in the order of time."""

    def compute(missing: list[Frames]) -> Iterator[Tensor]:
        frames = video.frames(video.times[[index for step in missing for index in step]])
        for step in missing:
            yield compress(backbone.vision.encode(list(islice(frames, len(step))), encoded)[None], grid)

    cache = Cache("tokens", VERSION, backbone.vision_fingerprint, video.digest, encoded, grid) if cached else None
    return features(cache, steps, compute, backbone.dtype, "frame").view(len(steps), *grid, -1)

"""The visual tokens of a look. Compressed ones are cached; a resized frame belongs to one crop, and is not."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from minitime.backbones.backbone import Backbone
from minitime.backbones.frames import Frames, step_tokens
from minitime.files.video import Video
from minitime.types import Grid
from minitime.unitime.look import Look


def is_cached(backbone: Backbone, look: Look) -> bool:
    return look.coarse or backbone.native


def look_tokens(backbone: Backbone, look: Look, videos: Video | Sequence[Video]) -> list[Tensor]:
    """(T, H, W, D) for each block. A spliced training sample gives a video for each step."""
    groups: dict[tuple[Video, Grid, Grid], dict[int, Frames]] = {}
    for number, step in enumerate(look.steps):
        video = videos if isinstance(videos, Video) else videos[number]
        groups.setdefault((video, step.encoded, step.grid), {})[number] = tuple(video.index_at(step.times).tolist())
    tokens: dict[int, Tensor] = {}
    for (video, encoded, grid), frames in groups.items():
        cached = is_cached(backbone, look)
        tokens.update(zip(frames, step_tokens(backbone, video, list(frames.values()), encoded, grid, cached)))
    in_order = (tokens[number] for number in sorted(tokens))
    return [torch.stack(list(islice(in_order, len(block.steps)))) for block in look.blocks]

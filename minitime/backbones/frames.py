"""A video's frames as visual tokens. They stream through the frozen encoder one step at a time."""

from collections.abc import Iterator
from itertools import islice

from torch import Tensor

from minitime.backbones.backbone import Backbone
from minitime.files.cache import Cache
from minitime.files.edits import Joined
from minitime.files.features import features
from minitime.files.video import Video
from minitime.layers.compression import compress
from minitime.types import Grid

VERSION = 1  # raise it when a change to decoding, resizing or the towers changes the tokens
Frames = tuple[int, ...]  # the indices of a step's frames


def step_tokens(
    backbone: Backbone, video: Video, steps: list[Frames], encoded: Grid, grid: Grid, cached: bool
) -> Tensor:
    """(len(steps), *grid, D), for any steps, which are encoded at `encoded` and then compressed.

    A tower with a native size has its tokens cached at that size, so that they serve every grid.
    """
    if isinstance(video, Joined) and backbone.network.vision.frames == 1:  # it shares the tokens of its source
        steps = [(int(video.origins[index]),) for [index] in steps]
        video = video.source
    stored = backbone.network.vision.native or grid

    def compute(missing: list[Frames]) -> Iterator[Tensor]:
        frames = video.frames(video.times[[index for step in missing for index in step]])
        for step in missing:
            yield compress(backbone.vision.encode(list(islice(frames, len(step))), encoded)[None], stored)

    cache = Cache("tokens", VERSION, backbone.vision_fingerprint, video.digest, encoded, stored) if cached else None
    places = {step: place for place, step in enumerate(sorted(set(steps)))}  # each once, in the order of time
    tokens = features(cache, list(places), compute, backbone.dtype, "frame").view(len(places), *stored, -1)
    return compress(tokens, grid)[[places[step] for step in steps]]

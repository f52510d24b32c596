"""SigLIP embeddings of a video's frames and of texts, each computed once and kept on disk.

Matrix products round differently in batches of different sizes. All batches of one cache have the
same size, so an embedding has the same bits whatever was computed along with it.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from numpy.typing import NDArray
from torch import Tensor

from minitime.backbones.siglip import Siglip
from minitime.files.cache import Cache
from minitime.files.features import features
from minitime.files.video import Video

VERSION = 1  # raise it when a change to decoding, resizing or the towers changes the embeddings


def batch_size(model: Siglip) -> int:
    """Frames at a time. A CPU is kept busy by few, and in bfloat16, with its weights prepacked, by one."""
    return 16 if model.device.type != "cpu" else 1 if model.dtype == torch.bfloat16 else 4


def frame_embeddings(model: Siglip, video: Video, indices: NDArray, few: bool = False) -> Tensor:
    """(T, D) for the frames with these rising indices. Where only a `few` may be needed, a CPU takes each alone."""
    size = 1 if few and model.device.type == "cpu" else batch_size(model)

    def compute(missing: list[int]) -> Iterator[Tensor]:
        frames = map(model.resize, video.frames(video.times[missing]))
        while batch := list(islice(frames, size)):
            yield from model.embed_frames(torch.stack(batch + batch[-1:] * (size - len(batch))))[: len(batch)]

    cache = Cache("few frames" if few else "frames", VERSION, model.fingerprint, video.digest)
    return features(cache, indices.tolist(), compute, torch.float32, "frame")


def text_embeddings(model: Siglip, texts: Sequence[str]) -> Tensor:
    """(len(texts), D)."""
    cache = Cache("texts", VERSION, model.fingerprint)
    return features(cache, texts, lambda missing: (model.embed_texts([t])[0] for t in missing), torch.float32, "text")

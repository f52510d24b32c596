"""The training loss (section 2.3): one video, and all its queries with their answers, in one sequence."""

from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from minitime.layers.decoder import Decoder, join
from minitime.layers.packing import pack

Turn = tuple[list[int], list[int]]  # the tokens of a question and of its answer


def packed_loss(decoder: Decoder, video: Tensor, positions: Tensor, turns: Sequence[Turn], recompute: bool) -> Tensor:
    """The negative log-likelihood, summed over all answer tokens, after a prefix (P, D) at positions (3, P)."""
    runs = [question + answer[:-1] for question, answer in turns]  # the last token is only predicted
    lengths = [len(run) for run in runs]
    embeddings = join([video, decoder.embed([token for run in runs for token in run])])
    hidden = decoder(embeddings, *pack(positions, lengths, video.device), recompute=recompute, tail=True)
    rows = [row for end, (_, answer) in zip(accumulate(lengths), turns) for row in range(end - len(answer), end)]
    targets = torch.tensor([token for _, answer in turns for token in answer], device=video.device)
    return F.cross_entropy(decoder.logits(hidden[rows]), targets, reduction="sum")

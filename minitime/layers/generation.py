"""Decoding many prompts together after one shared prefix: freely, or within a grammar."""

from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

from minitime.layers.attention import KVCache, Visibility
from minitime.layers.decoder import Decoder
from minitime.layers.packing import ROOT, Tree
from minitime.types import NOT_FINITE, InputError

Ids = tuple[int, ...]
Option = tuple[Ids, Hashable]  # some tokens, and the state that they lead to
Grammar = Callable[[Any], Sequence[Option]]  # a state's options, none the start of another; none at all at the end


class Prefix:
    """A sequence that is computed once, and from which any number of continuations branch."""

    @torch.no_grad()
    def __init__(self, decoder: Decoder, embeddings: Tensor, positions: Tensor) -> None:
        self.decoder, self.positions, self.device = decoder, positions, embeddings.device
        self.caches = [KVCache() for _ in decoder.layers]
        decoder(embeddings, positions, Visibility(len(embeddings)), self.caches, tail=True)
        self.prune()

    def prune(self) -> None:
        """Forget all branches."""
        self.tree = Tree(self.positions)
        for cache in self.caches:
            cache.length = self.positions.shape[1]

    @torch.no_grad()
    def extend(self, parents: Sequence[int], runs: Sequence[Sequence[int]]) -> tuple[range, Tensor]:
        """One decoding step: each run of tokens continues its parent. Gives the new branches and their last states."""
        lengths = [len(run) for run in runs]
        branches, positions, masks = self.tree.grow(parents, lengths, self.device)
        hidden = self.decoder(self.decoder.embed(list(chain(*runs))), positions, Visibility(0, masks), self.caches)
        last = hidden[[end - 1 for end in accumulate(lengths)]]
        if not last.isfinite().all():
            raise InputError(NOT_FINITE)
        return branches, last


@torch.no_grad()
def greedy(prefix: Prefix, prompts: Sequence[Sequence[int]], stop: int, limit: int) -> list[tuple[list[int], float]]:
    """For each prompt, the likeliest token again and again, up to `stop` or `limit` tokens, and their probability."""
    prefix.prune()
    answers, probabilities = [list[int]() for _ in prompts], [1.0] * len(prompts)
    live = [(number, ROOT, prompt) for number, prompt in enumerate(prompts)]
    while live:
        numbers, parents, runs = zip(*live)
        branches, hidden = prefix.extend(parents, runs)
        chances, tokens = prefix.decoder.logits(hidden).softmax(-1).max(-1)
        live = []
        for number, branch, token, chance in zip(numbers, branches, tokens.tolist(), chances.tolist()):
            answers[number].append(token)
            probabilities[number] *= chance
            if token != stop and len(answers[number]) < limit:
                live.append((number, branch, [token]))
    return list(zip(answers, probabilities))


class Beam(NamedTuple):
    probability: float
    parent: int  # the branch that holds what the decoder has read of it
    unread: Ids
    options: Sequence[Option]  # what may follow; empty when the answer is whole
    state: Hashable


def advance(beam: Beam, grammar: Grammar) -> Beam:
    """Write what the grammar forces, up to the next real choice."""
    unread, options, state = beam.unread, beam.options, beam.state
    while options:
        if not options[0][0]:
            options = grammar(state := options[0][1])
        elif len({ids[0] for ids, _ in options}) == 1:
            unread, options = unread + options[0][0][:1], [(ids[1:], then) for ids, then in options]
        else:
            break
    return beam._replace(unread=unread, options=options, state=state)


@torch.no_grad()
def beam_search(
    prefix: Prefix, prompts: Sequence[Sequence[int]], grammar: Grammar, start: Hashable, width: int, aside: Hashable
) -> list[dict[Any, float]]:
    """For each prompt, the final states of its `width` likeliest answers, with their probabilities.

    At each choice the model's distribution is renormalised over the tokens that the grammar allows.
    Forced tokens ride along with the next step. The answer `aside` is reported but takes no beam.
    """
    prefix.prune()
    searches = [[advance(Beam(1.0, ROOT, tuple(ids), grammar(start), start), grammar)] for ids in prompts]
    while live := [(number, beam) for number, beams in enumerate(searches) for beam in beams if beam.options]:
        branches, hidden = prefix.extend([beam.parent for _, beam in live], [beam.unread for _, beam in live])
        allowed = sorted({ids[0] for _, beam in live for ids, _ in beam.options})
        logits = prefix.decoder.logits(hidden, allowed).cpu()
        searches = [[beam for beam in beams if not beam.options] for beams in searches]
        for (number, beam), branch, row in zip(live, branches, logits):
            following: dict[int, list[Option]] = {}
            for ids, then in beam.options:
                following.setdefault(ids[0], []).append((ids[1:], then))
            chances = row[[allowed.index(token) for token in following]].double().softmax(0).tolist()
            for (token, options), chance in zip(following.items(), chances):
                searches[number].append(Beam(beam.probability * chance, branch, (token,), options, beam.state))
        for beams in searches:
            ranked = sorted(beams, key=lambda beam: -beam.probability)
            spare = [beam for beam in ranked if beam.state == aside or [s for _, s in beam.options] == [aside]]
            beams[:] = [advance(beam, grammar) for beam in [b for b in ranked if b not in spare][:width] + spare]
    return [{beam.state: beam.probability for beam in beams} for beams in searches]

import random

import pytest
import torch

from minitime.layers.attention import Visibility
from minitime.layers.generation import Prefix, beam_search, greedy
from minitime.layers.rope import text_positions
from tests.helpers import random_decoder, random_prefix

GRAMMAR = {
    "start": [((1, 2, 3), "middle"), ((1, 2, 4, 5), "middle too"), ((6, 7), "aside")],
    "middle": [((8, 8, 8, 0), "a"), ((9,), "b")],
    "middle too": [((8, 1), "c"), ((8, 2, 2), "d")],
}
PATHS = {  # each answer's tokens, and the choices on its way: place and tokens allowed
    "a": ((1, 2, 3, 8), {0: [1, 6], 2: [3, 4], 3: [8, 9]}),
    "b": ((1, 2, 3, 9), {0: [1, 6], 2: [3, 4], 3: [8, 9]}),
    "c": ((1, 2, 4, 5, 8, 1), {0: [1, 6], 2: [3, 4], 5: [1, 2]}),
    "d": ((1, 2, 4, 5, 8, 2), {0: [1, 6], 2: [3, 4], 5: [1, 2]}),
    "aside": ((6,), {0: [1, 6]}),
}


def setup(seed):
    rng = random.Random(seed)
    decoder, (video, at) = random_decoder(rng), random_prefix(rng)

    @torch.no_grad()
    def plain_logits(ids):
        positions = torch.cat([at, text_positions(int(at.max()) + 1, len(ids))], 1)
        return decoder.logits(
            decoder(torch.cat([video, decoder.embed(ids)]), positions, Visibility(positions.shape[1]))[-1]
        )

    return Prefix(decoder, video, at), [rng.choices(range(11), k=rng.randint(1, 60)) for _ in range(4)], plain_logits


@pytest.mark.parametrize("seed", range(4))
def test_greedy_together_equals_plain_and_alone(seed):
    prefix, prompts, plain_logits = setup(seed)
    for prompt, (ids, probability) in zip(prompts, greedy(prefix, prompts, stop=3, limit=6)):
        expected, chance = [], 1
        while len(expected) < 6 and 3 not in expected:
            best = plain_logits(prompt + expected).softmax(0).max(0)
            expected, chance = [*expected, int(best.indices)], chance * float(best.values)
        assert ids == expected and probability == pytest.approx(chance, rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_gives_every_answer_its_probability_and_forced_tokens_cost_no_step(seed):
    prefix, prompts, plain_logits = setup(seed)
    steps = []
    hook = prefix.decoder.register_forward_hook(lambda *_: steps.append(1))
    found = beam_search(prefix, prompts, lambda state: GRAMMAR.get(state, []), "start", 4, "aside")
    hook.remove()
    assert len(steps) == 3
    for prompt, endings in zip(prompts, found):
        expected = dict.fromkeys(PATHS, 1)
        for name, (ids, choices) in PATHS.items():
            for at, allowed in choices.items():
                expected[name] *= float(plain_logits([*prompt, *ids[:at]])[allowed].softmax(0)[allowed.index(ids[at])])
        assert endings == pytest.approx(expected, rel=1e-4) and sum(endings.values()) == pytest.approx(1)


def test_the_answer_aside_takes_no_beam():
    prefix, prompts, _ = setup(0)
    for endings in beam_search(prefix, prompts, lambda state: GRAMMAR.get(state, []), "start", 1, "aside"):
        assert len(endings) == 2 and "aside" in endings

import random

import pytest
import torch

from minitime.metrics import overlap
from minitime.unitime.grammar import START, Answers
from minitime.unitime.interleave import interleave, question
from tests.helpers import backbone
from tests.unitime.helpers import BRIEF, QWEN, SMOL, scaler

CHARADES = scaler(QWEN, 31, (270, 480)).fine((0, 30.96))
COARSE = scaler(QWEN, 150).coarse((0, 150))


def sequence(chat, look, pad):
    tokens = interleave(chat, look, [torch.empty(block.tokens, 0) for block in look.blocks], QWEN[1])
    return [id_ for token in tokens for id_ in ([token] if isinstance(token, int) else [pad] * len(token))]


@pytest.mark.oracle
def test_the_official_ids(qwen_chat):
    turn = question(qwen_chat, "person turn a light on.", QWEN[1])
    assert turn == [
        151644,
        872,
        198,
        2859,
        25,
        8987,
        2484,
        264,
        3100,
        389,
        624,
        16141,
        25,
        220,
        151645,
        198,
        151644,
        77091,
        198,
    ]
    assert len(sequence(qwen_chat, CHARADES, 151656) + turn[:-3]) == 17696
    assert sequence(qwen_chat, COARSE, 151656)[14:26] == [13035, 25, 220, 15, 13, 17, 6486, 26, 4565, 25, 220, 151652]


@pytest.mark.oracle
def test_qwens_vocabulary(qwen_chat):
    from tests.files.test_tokenizer import assert_same_as_the_library

    assert_same_as_the_library(qwen_chat.tokenizer.path)
    walk(Answers(qwen_chat, CHARADES, QWEN[1]))
    walk(Answers(qwen_chat, COARSE, QWEN[1]))


@pytest.mark.parametrize(
    ("wording", "text"), [("brief", "0s[]2s[]When is this shown?"), ("trailing", "[] 0s[] 2s\nWhen is this shown?")]
)
def test_the_short_wordings_stay_as_their_adapters_learnt_them(wording, text):
    chat, look = backbone("qwen2_vl").chat, scaler(BRIEF, 900).fine((500, 540))
    tokens = interleave(
        chat, look._replace(blocks=look.blocks[:2]), [torch.empty(0)] * 2, BRIEF[1].changed({"wording": wording})
    )
    said = chat.tokenizer.decode(token for token in tokens if isinstance(token, int))
    assert f"user\n{text}<|im_end|>" in said.replace("<|vision_start|><|vision_end|>", "[]")


def test_the_official_text():
    chat, look = backbone("qwen2_vl").chat, COARSE._replace(blocks=COARSE.blocks[:2])
    assert chat.tokenizer.decode(sequence(chat, look, 999) + question(chat, "a {cat}", QWEN[1])) == (
        "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
        "timestamp: 0.2 seconds; feature: <|vision_start|><|vision_end|>"
        "timestamp: 31.9 seconds; feature: <|vision_start|><|vision_end|>"
        "This is a sequence interleaved with timestamps and frames. "
        "Your task is to identify the specific timestamp(s) when the given query appears.<|im_end|>\n"
        "<|im_start|>user\nQuery:a {cat}\nAnswer: <|im_end|>\n<|im_start|>assistant\n"
    )


@pytest.mark.parametrize(
    ("look", "model", "windows", "text"),
    [
        (CHARADES, QWEN, [(24.3, 30.4)], "From 24.1 seconds to 30.5 seconds."),
        (CHARADES, QWEN, [(30.8, 40), (0, 0.5)], "From 0.1 seconds to 0.7 seconds, from 30.5 seconds to 30.9 seconds."),
        (CHARADES, QWEN, [(0.4, 0.8), (0.9, 1.4)], "From 0.4 seconds to 1.4 seconds."),
        (COARSE, QWEN, [(20, 40), (140, 140)], "0.2 seconds, 31.9 seconds, 127.2 seconds."),
        (scaler(BRIEF, 900).fine((500, 540)), BRIEF, [(504, 511), (530.1, 530.2)], "5s to 8s, 30s to 30s."),
        (COARSE, QWEN, [], "Not in this video."),
    ],
)
def test_training_targets(look, model, windows, text):
    answers = Answers(backbone("qwen2_vl").chat, look, model[1])
    assert answers.text(answers.target(windows)) == text


def walk(answers):
    """Any path through the grammar is the tokens of an answer that parses, with windows in order."""
    rng = random.Random(0)
    for _ in range(20):
        state, ids = START, []
        while options := answers.options(state):
            spelt = sorted(tokens for tokens, _ in options)
            assert not any(b[: len(a)] == a for a, b in zip(spelt, spelt[1:]))
            tokens, state = rng.choice([rng.choice(options), options[0], options[-1]])
            ids += tokens
        assert ids == answers.chat.answer(answers.text(state.picks))
        assert answers.parse(answers.chat.tokenizer.decode(ids[:-1])) == state.picks
        windows = answers.windows(state.picks)
        assert all(a < b for a, b in windows) and not any(overlap(a, b) for a, b in zip(windows, windows[1:]))
        assert answers.target(windows) == state.picks


@pytest.mark.parametrize(("family", "model"), [("qwen2_vl", QWEN), ("smolvlm", SMOL), ("smolvlm", BRIEF)])
@pytest.mark.parametrize("seconds", [1 / 30, 1, 45, 250])
def test_every_allowed_answer_parses(family, model, seconds):
    own = scaler(model, seconds)
    walk(Answers(backbone(family).chat, (own.fine if own.is_short else own.coarse)(own.whole), model[1]))


@pytest.mark.parametrize("text", ["", "A cat.", "From 3 seconds.", "9 seconds to 2 seconds", "1 seconds to 99 seconds"])
def test_what_does_not_parse(text):
    assert Answers(backbone("qwen2_vl").chat, CHARADES, QWEN[1]).parse(text) is None

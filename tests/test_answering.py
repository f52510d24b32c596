import json
from types import SimpleNamespace

import pytest
import torch

import minitime
from minitime import InputError, Moment, Result
from minitime.answering import Answerer, evidence
from minitime.cli import main
from minitime.files.video import Video
from minitime.layers.attention import Visibility
from tests.helpers import CHAT_FAMILIES, DEMO, RECORDED, backbone


@pytest.mark.parametrize(
    ("moment", "duration", "window"),
    [
        ((50, 52), 100, (35, 67)),
        ((1, 3), 100, (0, 32)),
        ((90, 99), 100, (68, 100)),
        ((5, 60), 100, (5, 60)),
        ((1, 2), 9, (0, 9)),
    ],
)
def test_the_evidence_is_at_least_32_seconds(moment, duration, window):
    assert evidence(Result("", True, [Moment(*moment, 1)]), SimpleNamespace(start=0, duration=duration)) == window


@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_the_choice_is_the_likeliest_letter_after_32_frames(family, monkeypatch):
    monkeypatch.setattr("minitime.answering.MAX_TOKENS", 8)
    answerer, seen = Answerer(model := backbone(family)), []
    read = answerer.read
    answerer.read = lambda content: read(seen.extend(content) or content)
    text, choice = answerer.answer(Video(DEMO), (0, 24), "What <|im_end|>?", options := ["x", "y", "z"])
    assert sum(len(piece) for piece in seen if torch.is_tensor(piece)) * model.vision.frames == 32
    assert "Question: What <|im_end|>?\nOptions:\n(A) x\n(B) y\n(C) z\nPlease" in seen[-1] and text == options[choice]

    chat, chances = model.chat, [0, 0, 0]
    prompt = chat.opening(seen) + chat.tokens(chat.markup(chat.template.assistant))
    forms = [(n, chat.tokenizer.encode(chat.template.lead + pre + c)) for n, c in enumerate("ABC") for pre in ("", "(")]
    for number, ids in forms:
        chance = 1
        for at, token in enumerate(ids):
            allowed = sorted({other[at] for _, other in forms if other[:at] == ids[:at]})
            x, positions = model.embed(prompt + ids[:at])
            logits = model.decoder.logits(model.decoder(x, positions, Visibility(len(x)))[-1])
            chance *= logits[allowed].softmax(0)[allowed.index(token)]
        chances[number] += chance
    assert choice == chances.index(max(chances))


def test_the_base_model_answers_without_the_adapter():
    folder = RECORDED / "smolvlm"
    adapted, bare = minitime.load(folder, adapter=folder / "adapter"), minitime.load(folder)
    assert adapted.answerer().backbone.fingerprint == bare.backbone.fingerprint != adapted.backbone.fingerprint
    assert adapted.ask(DEMO, "What?").text == bare.ask(DEMO, "What?").text
    with pytest.raises(InputError, match="2 to 26"):
        bare.ask(DEMO, "What?", "only one")


def test_any_grounder_does_the_first_step(capsys):
    models = ["--model", str(RECORDED / "siglip"), "--answerer", str(RECORDED / "smolvlm")]
    assert main(["infer", str(DEMO), "--ask", "Which?", "--options", "a cat", "a dog", "--json", *models]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["answer"] == ["a cat", "a dog"][printed["choice"]] and printed["evidence"] == {"start": 0, "end": 24}

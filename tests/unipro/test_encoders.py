import pytest
import torch
from PIL import Image

from minitime.files.catalog import Item, read_catalog
from minitime.files.transcript import Utterance
from minitime.unipro.dual import fuse
from minitime.unipro.encoder import Frames
from minitime.unipro.joint import JointEncoder
from minitime.unipro.settings import Settings
from tests.helpers import assert_close, backbone, recorded, write_lines
from tests.unipro.helpers import colour_catalog, colour_unipro

normalize = torch.nn.functional.normalize


@torch.no_grad()
def test_qwen3_vl_equals_transformers_for_text_image_and_video(tmp_path):
    encoder, expected, states = JointEncoder(backbone("qwen3_vl"), Settings()), recorded("qwen3_vl"), []
    encoder.backbone.decoder.register_forward_hook(lambda *call: states.append(call[2]))
    Image.fromarray(expected["image_pixels"].permute(1, 2, 0).numpy()).save(tmp_path / "coat.png")
    tokens = torch.stack([encoder.tower.encode(pair, (2, 3)) for pair in expected["video_pixels"].split(2)])
    embeddings = [
        encoder.texts(["A red square."])[0],
        encoder.product(Item("1", "A coat", str(tmp_path / "coat.png"), "")),
        (encoded := encoder.video(Frames(tokens, [10, 12, 14]), [Utterance(10.5, 12, "so soft")])).embeddings[0],
    ]
    for name, hidden, embedding in zip(("text", "image", "video"), states, embeddings, strict=True):
        assert_close(hidden, expected[name])
        assert_close(embedding, normalize(expected[name][-1], dim=0))
    said = encoder.count(" so soft")
    assert encoded.spans.tolist() == [[0, 2]] * 6 + [[2, 4]] * 6 + [[0.5, 2]] * said
    after = len(encoder.chat.tokens(encoder.chat.markup(encoder.chat.template.after_embedding)))
    assert_close(encoded.tokens[encoded.spoken], expected["video"][-after - said : -after])


@pytest.mark.oracle
def test_the_recording_is_what_transformers_gives_now(tmp_path):
    from minitime.files import safetensors
    from tests import oracles

    oracles.record_qwen3_vl(tmp_path)
    for name, tensor in safetensors.read(tmp_path / "expected.safetensors")[0].items():
        assert_close(recorded("qwen3_vl")[name].float(), tensor.float())


def test_speech_is_text():
    encoder = JointEncoder(backbone("smolvlm"), Settings())
    encoded = encoder.video(Frames(torch.zeros(1, 2, 2, 32), [0, 5]), [Utterance(0, 1, "<image><end_of_utterance>")])
    assert int(encoded.spoken.sum()) > 10


def test_the_dual_tower_mixes_seven_to_three():
    pictures, words = torch.tensor([[1.0, 0, 0], [0, 1, 0]]), torch.tensor([[0.0, 0, 1]])
    assert_close(fuse(pictures, words), normalize(torch.tensor([0.7 / 2**0.5, 0.7 / 2**0.5, 0.3]), dim=0))
    assert_close(fuse(pictures[:1], words[:0]), pictures[0])


def test_only_changed_rows_are_encoded_again(tmp_path):
    before = colour_unipro().encoder.catalog(read_catalog(colour_catalog(tmp_path)))
    rows = [("new id", "blue", "blue"), ("GREEN", "another title", "green"), ("RED", "red", "red")]
    path = write_lines(tmp_path / "c.jsonl", [{"id": i, "title": t, "image": f"{name}.png"} for i, t, name in rows])
    after = (encoder := colour_unipro().encoder).catalog(read_catalog(path))
    assert encoder.model.frames_seen == 1 and torch.equal(after[[2, 0]], before[[0, 2]])
    (tmp_path / "red.png").write_bytes((tmp_path / "blue.png").read_bytes())
    assert encoder.catalog(read_catalog(path))[2].argmax() == 2

import random
from itertools import pairwise

import pytest
import torch

from minitime.files.dataset import read_data
from minitime.layers.attention import Visibility
from minitime.layers.decoder import join
from minitime.layers.lora import lora_layers
from minitime.metrics import overlap
from minitime.scenes import Shot, splice, thinned
from minitime.training import train
from minitime.unitime.loss import packed_loss
from minitime.unitime.recipe import UniTimeRecipe
from tests.helpers import CHAT_FAMILIES, COLOURS, assert_close, backbone, colour_dataset, edited_copy

SMALL = {"budget": 64, "max_tokens": 4, "short": 12, "long": 30, "segment": 4, "fps": 1}


def recipe(folder, model, videos=4, lengths=range(2, 13), settings=SMALL, **options):
    data = read_data([colour_dataset(folder, "train", videos, lengths)], [colour_dataset(folder, "val", 8)], [folder])
    return UniTimeRecipe(model, *data, folder / "out", settings | options)


def with_gradient(loss, parameters):
    return loss[None], torch.cat([each.flatten() for each in torch.autograd.grad(loss, parameters)])


@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_packed_loss_and_gradients_equal_one_query_at_a_time(tmp_path, family):
    own = recipe(tmp_path, model := backbone(family), dropout=0, recompute=True)
    for layer in lora_layers(model.decoder).values():
        torch.nn.init.normal_(layer.b, std=0.1)
    for sample in (own.samples.sample(number, 0) for number in range(4)):
        video, positions, turns = own.sequence(sample)
        total = 0
        for question, answer in turns:
            text = model.decoder.embed(question + answer)
            at = torch.cat([positions, positions.max() + 1 + torch.arange(len(text)).expand(3, -1)], 1)
            logits = model.decoder.logits(model.decoder(join([video, text]), at, Visibility(at.shape[1])))
            total -= logits.log_softmax(-1)[range(-len(answer) - 1, -1), answer].sum()
        parameters = own.groups[0]["params"]
        for ours, theirs in zip(with_gradient(own.loss(sample)[0], parameters), with_gradient(total, parameters)):
            assert_close(ours, theirs, 2e-5)


@pytest.mark.oracle
@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_packed_loss_and_gradients_equal_transformers_with_peft(tmp_path, family):
    from minitime.layers.adapter import stored_layers
    from tests import oracles

    theirs = oracles.with_lora(getattr(oracles, f"tiny_{family}")(tmp_path), ["o_proj", "gate_proj"])
    theirs.save_pretrained(tmp_path / "adapter")
    ours, (videos, inputs) = backbone(tmp_path, tmp_path / "adapter"), getattr(oracles, f"{family}_example")(tmp_path)
    chat, vision, content = ours.chat, ours.vision, []
    for video in videos:
        grid = video.shape[2] // vision.cell, video.shape[3] // vision.cell
        content += [
            "see: ",
            *chat.picture(torch.stack([vision.encode(step, grid) for step in video.split(vision.frames)])),
        ]
    video, positions = ours.embed(chat.opening(content))
    turns = [(chat.question(q), chat.answer(a)) for q, a in [("a cat", "From 1.0 seconds."), ("two long dogs", "No.")]]

    total = 0
    for question, answer in turns:
        ids = torch.cat([inputs["input_ids"][:, : len(video)], torch.tensor([question + answer])], 1)
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(video) + len(question), -100)
        kinds = {"mm_token_type_ids": 2 * (ids == theirs.config.video_token_id)} if "qwen" in family else {}
        total += theirs(**inputs | kinds | {"input_ids": ids, "labels": labels}).loss * len(answer)
    layers = lora_layers(ours.network)
    modules = [theirs.base_model.model.get_submodule(stored_layers(path, ours.family.names(()))[0]) for path in layers]
    expected = with_gradient(total, [each.default.weight for m in modules for each in (m.lora_A, m.lora_B)])
    loss = packed_loss(ours.decoder, video, positions, turns, recompute=False)
    for a, b in zip(with_gradient(loss, [each for layer in layers.values() for each in (layer.a, layer.b)]), expected):
        assert_close(a, b)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("qwen2_vl", {}),
        ("qwen2_vl", {"shuffle": 1, "negatives": 0.4}),
        ("smolvlm", {"shuffle": 1}),
        ("smolvlm", {"splice": 1}),
        ("smolvlm", {"splice": 1, "scene_frames": 2}),
    ],
)
def test_labels_match_the_frames_that_are_shown(tmp_path, family, options):
    own, kinds = recipe(tmp_path, backbone(family), **options), set()
    for sample in (own.samples.sample(number, 1) for number in range(25)):
        kinds.add(sample.look.coarse)
        shown = [
            list(COLOURS)[next(own.open(path).frames(step.times[:1]))[:, 0, 0].argmax()]
            for path, step in zip(sample.paths, sample.look.steps, strict=True)
        ]
        for query, windows in sample.queries:
            if not windows:
                assert shown.count(query) <= 1  # a frame on a boundary
            at = 0
            for block in sample.look.blocks:
                colours, at = shown[at : at + len(block.steps)], at + len(block.steps)
                wide = block.window[0] - 1, block.window[1] + 1
                if set(colours) == {query} and windows:
                    assert any(overlap(wide, window) for window in windows)
                if any(a <= wide[0] and wide[1] <= b for a, b in windows):
                    assert set(colours) == {query}
    assert kinds == {False, True}


def test_an_epoch_replicates_long_videos_and_crops_around_every_moment(tmp_path):
    samples = recipe(tmp_path, backbone("qwen2_vl"), videos=6, replicas=3).samples
    for video in samples.videos:
        entries, scaler = [entry for entry in samples.entries if entry.video is video], samples.scaler(video.footage)
        assert sum(entry.kind == "coarse" for entry in entries) == (0 if scaler.is_short else 3 * len(scaler.clips()))
        for start, end in (window for windows in video.windows.values() for window in windows):
            assert any(e.kind != "coarse" and e.window[0] <= start and end <= e.window[1] for e in entries)


def test_qwen_gets_the_papers_settings(tmp_path):
    card = recipe(tmp_path, backbone("qwen2_vl"), settings={}).run.card
    paper = {"rank": 8, "alpha": 8, "batch": 8, "lr": 2e-4, "warmup": 0.03, "replicas": 4, "steps": 1, "negatives": 0}
    paper |= {"fps": 2, "short": 128, "long": 1024, "budget": 16384, "segment": 32, "wording": "paper", "absent": False}
    assert paper.items() <= (card["training"] | card["settings"]).items()


def test_cached_features_serve_every_sample(tmp_path):
    own, encodings = recipe(tmp_path, backbone("smolvlm"), splice=0.5, settings=SMALL | {"segment": 8}), []
    own.encode()
    own.backbone.vision.register_forward_hook(lambda *_: encodings.append(1))
    for number in range(30):
        own.sequence(own.samples.sample(number, 1))
    assert not encodings


def test_thin_scenes_keep_their_length_and_encode_few_frames(tmp_path):
    assert ["".join(thinned(list("abcdef"), n)) for n in (0, 1, 2, 9)] == ["abcdef", "dddddd", "bbbeee", "abcdef"]
    settings = SMALL | {"segment": 8}
    own, encodings = recipe(tmp_path, backbone("smolvlm"), splice=1, scene_frames=1, settings=settings), []
    own.val = []
    own.backbone.vision.register_forward_hook(lambda *_: encodings.append(1))
    own.encode()
    for number in range(30):
        own.sequence(own.samples.sample(number, 1))
    scenes = [scene for event in own.samples.events for scene in event]
    assert 0 < len(encodings) <= len(scenes) < sum(map(len, scenes))


def test_splices_can_be_quick_and_grow_longer(tmp_path):
    samples = recipe(tmp_path, backbone("smolvlm"), splice=1).samples
    pool = [[[Shot((n, i), frozenset([n])) for i in range(6)]] for n in range(50)]
    shots = splice(pool, 30, random.Random(0), pace=3)
    assert {b.frame[1] - a.frame[1] for a, b in pairwise(shots) if a.labels == b.labels} == {3}
    assert all(len(samples.sample(number, 0).look.steps) == 8 for number in range(5))
    assert max(len(samples.sample(number, 1).look.steps) for number in range(20)) > 12


@pytest.mark.parametrize("family", ["smolvlm", "qwen3_vl"])
def test_a_sample_of_fewer_tokens_keeps_all_text_and_the_positions(tmp_path, family):
    own = recipe(tmp_path, backbone(family), train_tokens=1)
    sample = own.samples.sample(0, 1)
    thin, at, _ = own.sequence(sample)
    own.options = own.options.changed({"train_tokens": 0})
    whole, positions, _ = own.sequence(sample)
    kept = (positions[:, :, None] == at[:, None]).all(0).any(1)
    assert torch.equal(whole[kept], thin)
    words = (whole[:, None, : own.backbone.decoder.config.width] == own.backbone.decoder.embed_tokens.weight).all(2)
    assert kept[words.any(1)].all()
    assert 0 < kept[~words.any(1)].float().mean() < 0.5


def test_a_tiny_model_learns_to_ground_from_scratch(tmp_path):
    """Two colours in either order, and a cut at one of several times: it must read the query, frames and stamps."""

    def fresh(tensors):
        torch.manual_seed(0)
        for name, tensor in tensors.items():
            if "text_model.layers" in name and tensor.ndim == 2:
                tensor.normal_(std=0.05)
        tensors["lm_head.weight"] *= 2  # it is frozen, and must be able to be sure
        tensors["model.vision_model.embeddings.patch_embedding.weight"] *= 100  # so that colours look different

    files = [colour_dataset(tmp_path, name, 12, (4, 6), ("red", "blue")) for name in ("train", "val")]
    given = {"budget": 16, "max_tokens": 1, "short": 12, "long": 12, "segment": 8, "fps": 1, "beams": 1}
    given |= {"targets": "q,k,v,o,gate,up,down", "negatives": 0, "shuffle": 1, "wording": "brief"}
    given |= {"steps": 700, "lr": 0.002, "validate_every": 700, "save_every": 700}
    model = backbone(edited_copy("smolvlm", tmp_path / "base", tensors=fresh))
    own = UniTimeRecipe(model, *read_data(*([file] for file in files), [tmp_path]), tmp_path / "out", given)
    assert own.validate()["mIoU"] < 50
    assert train(own, own.schedule, own.run)["mIoU"] > 85

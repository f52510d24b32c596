import json

import pytest
import torch

from minitime import load, loading
from minitime.cli import main
from minitime.files import safetensors
from minitime.files.catalog import read_catalog
from minitime.files.dataset import read_data
from minitime.scenes import Shot
from minitime.training import train
from minitime.unipro.align import AlignRecipe
from minitime.unipro.encoder import Encoded
from minitime.unipro.head import TokenHead
from minitime.unipro.localise import MomentsRecipe, blended
from minitime.unipro.losses import info_nce, moment_terms, total
from minitime.unipro.settings import Design
from tests.helpers import RECORDED, ROOT, assert_close, torchrun, trained_weights
from tests.unipro.helpers import colour_catalog, colour_unipro, streams


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")
    colour_catalog(folder), streams(folder, "train", 6), streams(folder, "val", 4)
    return folder


def recipe(kind, name, model, folder, out, **given):
    data = read_data([folder / "train.jsonl"], [folder / "val.jsonl"], [folder])
    return kind(name, model, *data, read_catalog(folder / "catalog.jsonl"), out, given)


def command(name, folder, model, out, extra=""):
    files = {"data": "train.jsonl", "val": "val.jsonl", "catalog": "catalog.jsonl", "videos": "."}
    paths = [f"--{flag}={folder / file}" for flag, file in files.items()]
    return [
        name,
        *paths,
        f"--model={model}",
        f"--out={out}",
        *f"--steps 2 --batch 4 --lr 0.01 --dtype float32 {extra}".split(),
    ]


def evaluate(folder, model, capsys, *extra):
    arguments = ["eval", folder / "val.jsonl", "--videos", folder, "--catalog", folder / "catalog.jsonl", "--json"]
    assert main(list(map(str, [*arguments, "--model", model, "--dtype", "float32", *extra]))) == 0
    return json.loads(capsys.readouterr().out.splitlines()[-1])


def test_two_passes_give_the_gradient_of_the_whole_batch(folder, tmp_path):
    files = loading.find(RECORDED / "qwen3_vl", None)
    model = loading.load_unipro(files, loading.load_base(files, loading.Placing("cpu", "float32")), {"frame_tokens": 4})
    own = recipe(AlignRecipe, "unipro-align", model, folder, tmp_path, batch=5)
    parameters, pairs = own.groups[0]["params"], own.batch(0)
    videos = torch.stack([own.embed(*own.inputs(pair), pair.picks[0]) for pair in pairs])
    products = torch.stack([own.encoder.product(pair.item) for pair in pairs])
    same = torch.tensor([[a.item.id == b.item.id for b in pairs] for a in pairs])
    whole, parts = info_nce(videos, products, same, 0.1).sum(), sum(own.loss(pair)[0] for pair in pairs)
    assert_close(parts, whole, 1e-5)
    assert_close(*(torch.cat([g.flatten() for g in torch.autograd.grad(loss, parameters)]) for loss in (parts, whole)))


def test_the_selector_learns_to_keep_the_informative_utterance(folder, tmp_path):
    own = recipe(
        AlignRecipe,
        "unipro-speech",
        colour_unipro(utterances=1, local=0),
        folder,
        tmp_path,
        steps=50,
        batch=6,
        selector_lr=0.01,
    )

    def kept():
        pairs = own.pairs(own.val)
        parts = [own.model.encode(own.open(v.path), w, own.speech(v.path, row.transcript)) for v, row, w, _ in pairs]
        return sum(bool(part.encoded.tokens[-1, :3].any()) for part in parts) / len(parts)

    for layer in own.model.parts.selector.words.parameters():  # so that at first it cannot tell words apart
        layer.data.zero_()
    assert kept() < 0.5
    assert train(own, own.schedule, own.run)["R@1"] == 100 and kept() == 1


def test_the_curve_head_learns(folder, tmp_path):
    given = {"steps": 40, "batch": 1, "lr": 2e-3, "width": 32, "anchors": 12, "curve": True, "splice": 0.5}
    own = recipe(MomentsRecipe, "unipro-moments", colour_unipro(speech="none"), folder, tmp_path, **given)
    before = own.validate()
    after = train(own, own.schedule, own.run)
    assert after["R1@0.5"] == 100 and after["mAP"] > before["mAP"]


def test_a_blended_event_stands_out_less_and_keeps_its_place():
    shots = [Shot(frame, frozenset(label)) for frame, label in zip(torch.eye(2)[[0, 1, 0]], "aba")]
    mixed = blended(shots, "a", 0.75)
    assert_close(torch.stack([shot.frame for shot in mixed]), torch.tensor([[1, 0], [0.9**0.5, 0.1**0.5], [1, 0]]))
    assert [shot.labels for shot in mixed] == [shot.labels for shot in shots]


def test_the_papers_head_learns_where_its_condition_is():
    torch.manual_seed(0)
    head, right = TokenHead(Design(width=32, anchors=12), 4), []
    optimiser = torch.optim.AdamW(head.parameters(), 5e-4, fused=True)
    for step in range(800):
        things = torch.eye(4)[torch.randperm(3)]  # shown in this order, for four seconds each
        prediction = head(
            Encoded(None, things.repeat_interleave(4, 0), torch.arange(13.0).unfold(0, 2, 1), None), 12, things
        )
        optimiser.zero_grad()
        total(moment_terms(prediction, [[(n / 3, (n + 1) / 3)] for n in range(3)], step), step).mean().backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1)
        optimiser.step()
        right.append((3 * prediction.windows[range(3), prediction.logits.argmax(1)].mean(1)).floor() == torch.arange(3))
    assert torch.cat(right[:50]).float().mean() < 0.5 and torch.cat(right[-50:]).float().mean() > 0.8


def test_the_three_stages_in_turn(folder, tmp_path, capsys):
    model, best = RECORDED / "smolvlm", {}
    for name, extra in [("align", ""), ("speech", "--utterances 2"), ("moments", "--width 16 --anchors 8")]:
        assert main(["train", *command(f"unipro-{name}", folder, model, model := tmp_path / name, extra)]) == 0
        best[name] = json.loads(capsys.readouterr().out)
    scores = {name: evaluate(folder, tmp_path / name, capsys, "--out", tmp_path / f"{name}.jsonl") for name in best}
    assert (
        scores["align"]["retrieval_MRR"] == best["align"]["MRR"]
        and scores["speech"]["Ret_mAP"] == best["speech"]["MRR"]
    )
    assert scores["moments"]["Ret_mAP"] == scores["speech"]["Ret_mAP"] and scores["moments"]["failed"] == 0
    assert main(["eval", str(folder / "val.jsonl"), "--predictions", str(tmp_path / "moments.jsonl"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == scores["moments"]

    two = tmp_path / "two"  # negatives are gathered across processes
    torchrun(ROOT / "train.py", *command("unipro-speech", folder, tmp_path / "align", two, "--utterances 2"))
    assert_close(trained_weights(two), trained_weights(tmp_path / "speech"), 2e-3)


@pytest.mark.parametrize("ablation", ["--no-temporal", "--no-separate"])
def test_the_ablations_of_table_3a(folder, tmp_path, capsys, ablation):
    plain = evaluate(folder, RECORDED / "siglip", capsys, "--out", tmp_path / "plain.jsonl")
    assert (
        main(
            ["train", *command("unipro-moments", folder, RECORDED / "siglip", tmp_path / "m", f"--width 16 {ablation}")]
        )
        == 0
    )
    assert evaluate(folder, tmp_path / "m", capsys, "--out", tmp_path / "m.jsonl").keys() == plain.keys()
    first, second = (
        [p["score"] for p in json.loads((tmp_path / name).read_text().split("\n")[0])["pred_products"]]
        for name in ("plain.jsonl", "m.jsonl")
    )
    assert (first == second) == (ablation == "--no-temporal")


def test_a_setting_of_another_recipe_is_refused(folder, tmp_path, capsys):
    assert main(["train", *command("unipro-align", folder, RECORDED / "smolvlm", tmp_path, "--curve")]) == 2
    assert "does not take the setting curve" in capsys.readouterr().err


@pytest.mark.parametrize("design", ["--blend 1", "--curve --splice 1 --blend 0.5", "--no-temporal", "--no-separate"])
def test_every_head_opens_with_the_weights_that_were_saved(folder, tmp_path, caplog, design):
    extra = f"--width 16 --anchors 8 {design}"
    assert main(["train", *command("unipro-moments", folder, RECORDED / "siglip", tmp_path, extra)]) == 0
    assert ("blend does nothing" in caplog.text) == (design == "--blend 1")
    saved, opened = safetensors.read(tmp_path / "adapter_model.safetensors")[0], load(tmp_path).parts.tensors()
    assert saved.keys() == opened.keys() and all(torch.equal(saved[name], opened[name].cpu()) for name in saved)

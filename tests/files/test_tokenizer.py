import json
import random
import unicodedata
from itertools import pairwise

import pytest

from minitime import InputError
from minitime.files.hub import Source
from minitime.files.tokenizer import Tokenizer
from tests.helpers import RECORDED, random_texts

FAMILIES = sorted(path.parent for path in RECORDED.glob("*/tokenizer.json"))


@pytest.mark.parametrize("folder", FAMILIES, ids=lambda folder: folder.name)
def test_recorded_ids_and_round_trip(folder):
    tokenizer, texts = Tokenizer(folder / "tokenizer.json"), random_texts(0, 60)
    for each in (tokenizer, Tokenizer(folder / "tokenizer.json")):  # the second comes from the cache
        assert [each.encode(text) for text in texts] == json.loads((folder / "ids.json").read_text())
    for text in random_texts(1, 100):
        text = unicodedata.normalize("NFC", text.replace("▁", " "))
        assert tokenizer.decode(tokenizer.encode(text)) == text
    assert not tokenizer.control & set(tokenizer.encode(" ".join(tokenizer.added)))


@pytest.mark.parametrize("folder", FAMILIES, ids=lambda folder: folder.name)
def test_merging_from_a_heap_equals_the_plain_rule_and_is_not_quadratic(folder, monkeypatch):
    tokenizer, rng = Tokenizer(folder / "tokenizer.json"), random.Random(0)
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    ranks = {tuple(pair): rank for rank, pair in enumerate(model["merges"])}

    def plain(symbols):
        if not (known := [(ranks[pair], at) for at, pair in enumerate(pairwise(symbols)) if pair in ranks]):
            return [model["vocab"][symbol] for symbol in symbols]
        _, at = min(known)
        return plain([*symbols[:at], symbols[at] + symbols[at + 1], *symbols[at + 2 :]])

    words = [word for word in model["vocab"] if 1 < len(word) < 5]
    for count in range(30):
        ids = tokenizer._symbols("".join(rng.choices(words, k=count)))
        assert tokenizer.merges.apply(ids) == plain([tokenizer.tokens[each] for each in ids])
    lookups, ids, find = [], 20 * ids, tokenizer.merges.find
    monkeypatch.setattr(tokenizer.merges, "find", lambda *pair: lookups.append(pair) or find(*pair))
    assert len(tokenizer.merges.apply(ids)) < len(ids) and len(lookups) < 3 * len(ids)


def test_an_unknown_step_is_refused(tmp_path):
    spec = json.loads((RECORDED / "siglip/tokenizer.json").read_text()) | {"normalizer": {"type": "Precompiled"}}
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    with pytest.raises(InputError, match="Precompiled"):
        Tokenizer(tmp_path / "tokenizer.json")


def assert_same_as_the_library(path):
    import tokenizers

    ours, theirs = Tokenizer(path), tokenizers.Tokenizer.from_file(str(path))
    theirs.no_padding()
    theirs.encode_special_tokens = True  # as text
    for text in [*random_texts(2, 3000), *ours.added]:
        ids = theirs.encode(text, add_special_tokens=False).ids
        assert ours.encode(text) == ids, repr(text)
        assert ours.decode(ids) == theirs.decode(ids)
        assert not ours.control & set(ids)


@pytest.mark.oracle
@pytest.mark.weights
@pytest.mark.parametrize("name", ["google/siglip2-base-patch16-224", "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"])
def test_real_tokenizers(name):
    assert_same_as_the_library(Source(name).file("tokenizer.json"))

import json
import random
import unicodedata
from itertools import pairwise

import pytest

from minitime import InputError
from minitime.files.hub import Source
from minitime.files.tokenizer import Tokenizer, pair_number
from tests.helpers import RECORDED, random_texts

FAMILIES = sorted(path.parent for path in RECORDED.glob("*/tokenizer.json"))


@pytest.mark.parametrize("folder", FAMILIES, ids=lambda folder: folder.name)
def test_recorded_ids_and_round_trip(folder):
    tokenizer, texts = Tokenizer(folder / "tokenizer.json"), random_texts(0, 60)
    assert [tokenizer.encode(text) for text in texts] == json.loads((folder / "ids.json").read_text())
    assert Tokenizer(folder / "tokenizer.json").ranks == tokenizer.ranks  # now from the cache
    for text in random_texts(1, 100):
        text = unicodedata.normalize("NFC", text.replace("▁", " "))
        assert tokenizer.decode(tokenizer.encode(text)) == text
    assert not tokenizer.control & set(tokenizer.encode(" ".join(tokenizer.added)))


@pytest.mark.parametrize("folder", FAMILIES, ids=lambda folder: folder.name)
def test_merging_from_a_heap_equals_the_plain_rule_and_is_not_quadratic(folder, monkeypatch):
    tokenizer, rng = Tokenizer(folder / "tokenizer.json"), random.Random(0)

    def plain(symbols):
        pairs = (pair_number(tokenizer.vocab, *pair) for pair in pairwise(symbols))
        if not (known := [(tokenizer.ranks[pair], at) for at, pair in enumerate(pairs) if pair in tokenizer.ranks]):
            return symbols
        _, at = min(known)
        return plain([*symbols[:at], symbols[at] + symbols[at + 1], *symbols[at + 2 :]])

    words = [word for word in tokenizer.vocab if 1 < len(word) < 5]
    for count in range(30):
        symbols = tokenizer._symbols("".join(rng.choices(words, k=count)))
        assert tokenizer._merge(symbols) == plain(symbols)
    lookups, symbols = [], 20 * symbols
    monkeypatch.setattr("minitime.files.tokenizer.pair_number", lambda *given: lookups.append(1) or pair_number(*given))
    assert len(tokenizer._merge(symbols)) < len(symbols) and len(lookups) < 6 * len(symbols)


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

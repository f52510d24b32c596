import json

import pytest

from minitime.backbones.chat import Chat
from minitime.backbones.qwen2_vl import TEMPLATE
from minitime.files.tokenizer import Tokenizer
from tests.helpers import reference_data


@pytest.fixture(scope="session")
def qwen_chat(tmp_path_factory):
    """With Qwen's real vocabulary, in the tokenizer.json that transformers builds from it."""
    import transformers

    source, folder = reference_data("qwen/qwen-tokenizer"), tmp_path_factory.mktemp("qwen")
    for name in ("vocab.json", "merges.txt"):
        (folder / name).write_bytes((source / name).read_bytes())
    config = json.loads((source / "tokenizer_config.qwen2-vl.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    transformers.Qwen2Tokenizer.from_pretrained(folder).save_pretrained(folder)
    return Chat(TEMPLATE, Tokenizer(folder / "tokenizer.json"))

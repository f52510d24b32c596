"""Embed minitime/data/bank.txt with the default model. Run it after changing that file."""

import torch

from minitime import load
from minitime.embeddings import text_embeddings
from minitime.files import safetensors
from minitime.files.cache import fingerprint
from minitime.similarity import BANK_TEXTS, BANK_VECTORS

if __name__ == "__main__":
    model = load("siglip2", device="cpu", dtype="float32").model
    captions = BANK_TEXTS.read_text(encoding="utf-8").splitlines()
    vectors = text_embeddings(model, captions).to(torch.float16)
    safetensors.write(BANK_VECTORS, {"bank": vectors}, {"made_from": fingerprint(model.weights, captions)})

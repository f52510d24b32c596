"""Frame similarity as a short script on transformers: threaded PyAV, a frame every second, and saved features.

python benchmarks/baseline_siglip.py MODEL_FOLDER FEATURES_FILE VIDEO QUERY...

It prints a window for each query: the run of seconds with the greatest sum above a level between median and peak.
"""

import json
import sys
from itertools import islice
from pathlib import Path

import av
import torch
import transformers


def seconds(path):
    with av.open(path) as container:
        container.streams.video[0].thread_type, due = "AUTO", 0.5
        for frame in container.decode(video=0):
            if frame.time >= due:
                yield torch.from_numpy(frame.to_ndarray(format="rgb24")).permute(2, 0, 1)
                due += 1


def best_run(scores):
    total = torch.cat([torch.zeros(1), (scores - (scores.median() + scores.max()) / 2).cumsum(0)])
    lowest, starts = total.cummin(0)
    end = int((total - lowest).argmax())
    return int(starts[end]), end


if __name__ == "__main__":
    folder, saved, video, *queries = sys.argv[1:]
    torch.set_grad_enabled(False)
    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    model = transformers.SiglipModel.from_pretrained(folder, dtype=dtype, attn_implementation="sdpa")
    if not Path(saved).exists():
        process, frames, parts = transformers.SiglipImageProcessor.from_pretrained(folder), seconds(video), []
        while batch := list(islice(frames, 8)):
            pixels = process(images=batch, return_tensors="pt").pixel_values
            parts.append(model.vision_model(pixels.to(dtype)).pooler_output)
        torch.save(torch.nn.functional.normalize(torch.cat(parts).float()), saved)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json", pad_token="<pad>")
    ids = tokenizer([each.lower() for each in queries], padding="max_length", max_length=64, truncation=True).input_ids
    texts = model.text_model(torch.tensor(ids)).pooler_output.float()
    print(json.dumps([best_run(scores) for scores in texts @ torch.load(saved).T]))

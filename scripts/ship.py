"""Copy a run's checkpoint into the package, as a preset's weights: python scripts/ship.py RUN PRESET

LoRA matrices go to float16, which halves them. Score the preset, not the run, and rewrite its README.md.
"""

import shutil
import sys
from pathlib import Path

from minitime.files import safetensors
from minitime.files.run import CARD
from minitime.layers.adapter import CONFIG, TENSORS
from minitime.presets import PRESETS

if __name__ == "__main__":
    run, folder = Path(sys.argv[1]), Path(PRESETS[sys.argv[2]][0])
    tensors, metadata = safetensors.read(run / TENSORS)
    halved = {name: tensor.half() if ".lora_" in name else tensor for name, tensor in tensors.items()}
    safetensors.write(folder / TENSORS, halved, metadata)
    for path in (run / CARD, *run.glob(CONFIG)):
        shutil.copy(path, folder)

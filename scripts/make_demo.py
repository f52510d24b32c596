"""Compose docs/demo.mp4 from the photographs that come with scikit-image (credits in docs/credits.md).

Needs scikit-image, which is not a dependency of minitime.
"""

from pathlib import Path

import av
import numpy as np
from PIL import Image
from skimage import data

FPS, WIDTH, HEIGHT = 15, 480, 320
SCENES = [("astronaut", 4), ("chelsea", 4), ("rocket", 5), ("coffee", 4), ("hubble_deep_field", 4), ("chelsea", 3)]

if __name__ == "__main__":
    with av.open(str(Path(__file__).parents[1] / "docs/demo.mp4"), "w") as out:
        stream = out.add_stream("libx264", rate=FPS, width=WIDTH, height=HEIGHT, options={"crf": "27"})
        for name, seconds in SCENES:
            photo = Image.fromarray(getattr(data, name)())
            for zoom in np.linspace(1, 0.85, seconds * FPS):
                width = zoom * min(photo.width, photo.height * WIDTH / HEIGHT)
                left = (photo.width - width) / 2
                picture = photo.resize((WIDTH, HEIGHT), box=(left, 0, left + width, width * HEIGHT / WIDTH))
                out.mux(stream.encode(av.VideoFrame.from_image(picture)))
        out.mux(stream.encode())

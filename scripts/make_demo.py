"""Compose docs/demo.mp4 from the photographs that come with scikit-image (credits in docs/credits.md).

The example catalog's images are frames of it.

Needs scikit-image, which is not a dependency of minitime.
"""

from pathlib import Path

import av
import numpy as np
from PIL import Image
from skimage import data

from minitime.files.encode import jpeg
from minitime.files.video import Video

ROOT = Path(__file__).parents[1]
FPS, WIDTH, HEIGHT = 15, 480, 320
SCENES = [("astronaut", 4), ("chelsea", 4), ("rocket", 5), ("coffee", 4), ("hubble_deep_field", 4), ("chelsea", 3)]

if __name__ == "__main__":
    with av.open(str(ROOT / "docs/demo.mp4"), "w") as out:
        stream = out.add_stream("libx264", rate=FPS, width=WIDTH, height=HEIGHT, options={"crf": "27"})
        for name, seconds in SCENES:
            photo = Image.fromarray(getattr(data, name)())
            for zoom in np.linspace(1, 0.85, seconds * FPS):
                width = zoom * min(photo.width, photo.height * WIDTH / HEIGHT)
                left = (photo.width - width) / 2
                picture = photo.resize((WIDTH, HEIGHT), box=(left, 0, left + width, width * HEIGHT / WIDTH))
                out.mux(stream.encode(av.VideoFrame.from_image(picture)))
        out.mux(stream.encode())
    for name, frame in zip(("rocket", "cup", "sky"), Video(ROOT / "docs/demo.mp4").frames([8, 13, 17])):
        (ROOT / f"examples/{name}.jpg").write_bytes(jpeg(frame, 240))

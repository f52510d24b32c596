from minitime.backbones.vision import VisionEncoder
from minitime.files.video import Footage
from minitime.unitime.options import SMALL_SETTINGS
from minitime.unitime.scaling import scaler_for
from minitime.unitime.settings import SMALL, Settings


class Geometry(VisionEncoder):
    """A real tower's sizes, without its weights."""

    forward = None

    def __init__(self, **sizes):
        super().__init__()
        vars(self).update(sizes)


QWEN = Geometry(frames=2, cell=28, native=None), Settings()
SMOL = Geometry(frames=1, cell=64, native=(8, 8)), SMALL
BRIEF = SMOL[0], Settings(**SMALL_SETTINGS, absent=True)


def scaler(model, seconds, size=(720, 1280), fps=30.0, start=0.0):
    return scaler_for(Footage(start, seconds, fps, *size), *model)

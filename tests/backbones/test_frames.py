import torch

from minitime.backbones.frames import step_tokens
from minitime.files.edits import edited
from minitime.files.video import Video
from tests.helpers import DEMO, assert_close, backbone


def test_a_joined_video_has_its_own_frames_tokens_and_encodes_each_once():
    model, encodings = backbone("smolvlm"), []
    video, grid = edited(Video(DEMO), [(10, 15), (0, 5), (10, 15)]), model.vision.native
    indices = video.index_at([1, 4, 6, 11, 14]).tolist()
    expected = torch.stack([model.vision.encode([frame], grid) for frame in video.frames(video.times[indices])])
    model.vision.register_forward_hook(lambda *_: encodings.append(1))
    assert_close(step_tokens(model, video, [(index,) for index in indices], grid, grid, cached=False), expected)
    assert len(encodings) == 3

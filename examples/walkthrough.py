"""Five ideas of UniTime and UniPro, drawn from the real code and real weights. It takes a minute or two on a CPU.

python examples/walkthrough.py
"""

import textwrap
from pathlib import Path

import torch

import minitime
from minitime.display.terminal import describe
from minitime.files.edits import edited
from minitime.files.video import Video
from minitime.layers import packing, rope
from minitime.layers.compression import compress
from minitime.unipro.matching import hungarian, matching_cost
from minitime.unitime.encoding import look_tokens
from minitime.unitime.grammar import Answers
from minitime.unitime.interleave import interleave, question

DEMO = Path(__file__).parents[1] / "docs/demo.mp4"
QUERY = "a rocket on the launch pad"
SHADES = " .:-=+*#%@"


def explain(title, text):
    print(f"\n{title}\n{'=' * len(title)}\n{textwrap.fill(' '.join(text.split()), 100)}\n")


def shade(value):
    return SHADES[round(value * (len(SHADES) - 1))]


def sequence(model, video):
    explain(
        "1. The interleaved sequence (unitime/interleave.py)",
        """Time is plain text beside each frame: before it in the paper, and after it for this small model. To say when
        something happens, the model has only to find the right frames and read out that text. [8x8] is one frame's
        visual tokens.""",
    )
    chat, look = model.backbone.chat, model.scaler(video.footage).fine((0, video.duration))
    tokens = interleave(chat, look, look_tokens(model.backbone, look, video), model.settings)
    tokens += question(chat, QUERY, model.settings)
    shown = ("[{1}x{2}]".format(*t.shape) if torch.is_tensor(t) else chat.tokenizer.decode([t]) for t in tokens)
    print("".join(shown).replace(chat.template.before_vision, "\n" + chat.template.before_vision), end="")
    answers = Answers(chat, look, model.settings)
    print(f" {answers.text(answers.target([(8, 13)]))}      <- what it is trained to say")


def compression(model, video):
    explain(
        "2. Token compression (layers/compression.py)",
        """A frame is encoded at full size, and its grid of tokens is then shrunk, so that more frames fit the budget.
        This is the rocket; each token is shaded by its first principal component.""",
    )
    tower = model.backbone.vision
    full = tower.encode(list(video.frames([10])), tower.native).float().cpu()
    direction = torch.linalg.svd(full.flatten(0, 1) - full.mean((0, 1)), full_matrices=False).Vh[0]
    low, high = (full @ direction).aminmax()
    for grid in (full, compress(full[None], (4, 4))[0]):
        print(f"{len(grid)} x {len(grid)} tokens")
        for row in (grid @ direction - low) / (high - low):
            print("  |" + "".join(shade(float(value)) * (32 // len(grid)) for value in row) + "|")


def mask():
    explain(
        "3. The block-diagonal mask, with shared RoPE offsets (layers/packing.py)",
        """A frame of 2 x 2 tokens and two queries in one sequence. A row sees the columns marked x. Both queries go on
        from the video's largest position, and neither sees the other, so each is as if it were alone.""",
    )
    video = torch.cat([rope.text_positions(0, 1), rope.grid_positions(1, (1, 2, 2))], 1)
    positions, visible = packing.dense(video, [3, 2])
    print("token    (time, row, column)")
    for name, position, row in zip(["stamp", *["frame"] * 4, *["query 1"] * 3, *["query 2"] * 2], positions.T, visible):
        print(f"{name:9}{tuple(position.tolist())!s:12}", " ".join("x" if seen else "." for seen in row))


def search(model, video):
    explain(
        "4. A coarse-to-fine search (unitime/search.py)",
        """The demo's other scenes are repeated to make two minutes, with the rocket from 1:10 to 1:20. A coarse look
        has one timestamp to a segment, and picks segments. A fine look at those then finds the edges.""",
    )
    others, rocket = [(0, 7.5), (12.5, 22.5)], [(7.5, 12.5)]  # on the grid of frames, which are cached by now
    long = edited(video, others * 4 + rocket * 2 + others * 2 + [(0, 5)])
    [result] = model.ground(long, QUERY, top=2)
    for stage in result.trail:
        times = [(cell + 0.5) * long.duration / 40 for cell in range(40)]
        cells = [sum(s for (a, b), s in zip(stage.windows, stage.scores) if a <= time < b) for time in times]
        name = "coarse look picks" if stage.kind == "segments" else "fine look reads"
        print(f"  {name:18}|{''.join(map(shade, cells))}|")
    print(describe(result, long.duration))


def assignment():
    explain(
        "5. A Hungarian assignment (unipro/matching.py)",
        """UniPro predicts a fixed number of moments. Each true moment is given its own prediction, so that the total
        cost (equation 3) is least: the starred pairs. The rest learn to have a low confidence.""",
    )
    predicted = torch.tensor([[0.1, 0.5], [0.0, 0.25], [0.7, 0.9], [0.2, 0.7]])
    truth = torch.tensor([[0.05, 0.4], [0.15, 0.55]])
    cost = matching_cost(predicted, torch.zeros(4), truth).tolist()
    pairs = hungarian(cost)

    def bar(window):
        return "|" + "".join("#" if window[0] <= (cell + 0.5) / 40 < window[1] else "." for cell in range(40)) + "|"

    for number, window in enumerate(truth):
        print(f"true {'AB'[number]}       {bar(window)}", "   cost A   cost B" * number)
    for row, window in enumerate(predicted):
        costs = "".join(
            f"{value:8.2f}{'*' if (row, column) in pairs else ' '}" for column, value in enumerate(cost[row])
        )
        print(f"prediction {row} {bar(window)} {costs}")


if __name__ == "__main__":
    smol, demo = minitime.load("unitime-smol"), Video(DEMO)
    sequence(smol, demo)
    compression(smol, demo)
    mask()
    search(smol, demo)
    assignment()

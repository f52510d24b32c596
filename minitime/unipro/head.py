"""Stage III as the paper has it (section 4.3): the encoder's tokens, the anchors, and the moment decoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minitime.unipro.anchors import Anchors, slots
from minitime.unipro.encoder import Encoded
from minitime.unipro.moments import LAYERS, MomentDecoder, Prediction
from minitime.unipro.settings import Design


class TokenHead(nn.Module):
    def __init__(self, design: Design, width: int) -> None:
        super().__init__()
        inner = design.width
        self.tokens, self.condition = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, inner), nn.LayerNorm(inner)) for _ in range(2)
        )
        self.anchors = Anchors(design.anchors, inner) if design.temporal else None
        self.decoder = MomentDecoder(inner)
        self.window = nn.Sequential(nn.Linear(inner, inner), nn.GELU(), nn.Linear(inner, 2))
        self.dense = nn.Linear(inner, 3)
        # Tokens and conditions share the encoder's space. Start so that a query attends to what is like its condition.
        self.condition.load_state_dict(self.tokens.state_dict())
        unchanged = [self.anchors.attention.v, self.anchors.attention.out] if self.anchors else []
        for linear in unchanged + [
            self.decoder.get_submodule(f"layers.{n}.across.{x}") for n in range(LAYERS) for x in "qk"
        ]:
            nn.init.eye_(linear.get_parameter("weight"))

    def timeline(self, encoded: Encoded, length: float) -> tuple[Tensor, Tensor]:
        """Z (1, K, D) and its slots, for a window of `length` seconds."""
        device = self.dense.weight.device
        tokens, spans = self.tokens(encoded.tokens.to(device))[None], encoded.spans.to(device) / length
        if self.anchors is None:
            return tokens, spans
        return self.anchors(tokens, spans), slots(len(self.anchors.queries), device)

    def forward(self, encoded: Encoded, length: float, conditions: Tensor) -> Prediction:
        z, spans = self.timeline(encoded, length)
        conditions = self.condition(conditions.to(z.device))[:, None]
        states, logits = self.decoder(z, spans, conditions)
        centre, size = self.window(states).sigmoid().unbind(-1)
        windows = torch.stack([centre - size / 2, centre + size / 2], -1)
        return Prediction(windows, logits, self.dense(z * conditions), spans)

    def cosines(self, encoded: Encoded, length: float, conditions: Tensor) -> Tensor:
        """(Q,): matching by Z, for the ablation without a separate retrieval representation (table 3a)."""
        z = self.timeline(encoded, length)[0]
        return F.normalize(self.condition(conditions.to(z.device))) @ F.normalize(z[0].mean(0), dim=0)

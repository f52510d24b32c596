"""The training loop. A recipe hands it parameters, batches, a loss and a validation.

All that is random follows from the seed and the step. So a run that is resumed, or spread over
more processes, sees the same samples and makes the same updates.
"""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from minitime import processes
from minitime.files.cache import fingerprint
from minitime.files.run import Run
from minitime.schedule import Schedule
from minitime.types import InputError


class Recipe(Protocol):
    groups: list[dict[str, Any]]  # of AdamW: "params", and optionally their own "lr"
    dtype: torch.dtype  # that the model computes in

    def batch(self, step: int) -> Sequence[Any]:
        """The samples of a step, the same in every process. `str` of one names it."""

    def loss(self, sample: Any) -> tuple[Tensor, int]:
        """A sum of losses, and over how many terms (answer tokens, say)."""

    def validate(self) -> dict[str, float]:
        """Scores, of which the first decides which weights are best; none if there is nothing to validate on."""

    def save(self, notes: dict[str, str]) -> None:
        """Store the present weights as the run's checkpoint."""


class Objective(nn.Module):
    """Just the parameters that learn, so that DistributedDataParallel leaves the frozen ones alone."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.weights = nn.ParameterList(parameter for group in recipe.groups for parameter in group["params"])
        self.forward = recipe.loss


def train(recipe: Recipe, schedule: Schedule, run: Run) -> dict[str, float]:
    """Train, or go on training. Gives the step and scores of the best weights."""
    if schedule.batch < processes.count():
        raise InputError(f"batch is {schedule.batch}, too few for {processes.count()} processes; raise --batch")
    objective = Objective(recipe)
    weights = list(objective.weights)
    optimiser = torch.optim.AdamW(recipe.groups, schedule.lr, weight_decay=schedule.weight_decay, fused=True)
    peaks = [group["lr"] for group in optimiser.param_groups]
    scaler = torch.amp.GradScaler(weights[0].device.type, 1024, enabled=recipe.dtype == torch.float16)
    parts: dict[str, Any] = {"weights": objective, "optimiser": optimiser, "scaler": scaler}

    def save(step: int, best: dict[str, float]) -> None:
        run.save({"step": step, "best": best} | {name: part.state_dict() for name, part in parts.items()})

    first, best = 0, dict[str, float]()
    if state := processes.once(run.open):
        first, best = state["step"], state["best"]
        for name, part in parts.items():
            part.load_state_dict(state[name] or part.state_dict())  # the scaler has none unless in float16
    else:
        processes.once(lambda: save(0, {}))
    model = DistributedDataParallel(objective) if processes.count() > 1 else None

    quiet = processes.quiet()
    bar = tqdm(range(first, schedule.steps), "training", schedule.steps, initial=first, unit="step", disable=quiet)
    for step in bar:
        began = time.perf_counter()

        # Gradients add up over this process's samples, and are averaged between processes with the last.
        samples, outcomes = processes.share(list(enumerate(recipe.batch(step)))), []
        for number, sample in samples:
            torch.manual_seed(int(fingerprint(schedule.seed, step, number)[:15], 16))
            with model.no_sync() if model and number != samples[-1][0] else nullcontext():
                loss, terms = (model or objective)(sample)
                scaler.scale(loss).backward()
            outcomes.append((str(sample), loss.item(), terms))
        names, losses, counts = zip(*processes.gather(outcomes))

        # One update, as if all terms of all samples had been in one mean.
        scaler.unscale_(optimiser)
        for parameter in weights:
            if parameter.grad is not None:
                parameter.grad *= processes.count() / sum(counts)
        norm = float(nn.utils.clip_grad_norm_(weights, schedule.clip))
        bad = [name for name, loss in zip(names, losses) if not math.isfinite(loss)]
        if bad or not (math.isfinite(norm) or scaler.is_enabled()):  # in float16 the scaler skips an overflow
            what = f"the {'loss' if bad else 'gradient'} is not finite at step {step + 1}, on {'; '.join(bad or names)}"
            raise InputError(f"{what}; {run.folder} keeps its last good weights; try a lower --lr or --dtype float32")
        for group, peak in zip(optimiser.param_groups, peaks):
            group["lr"] = peak * schedule.rate(step)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()

        done, mean = step + 1, sum(losses) / sum(counts)
        row = {"step": done, "loss": mean, "lr": optimiser.param_groups[0]["lr"], "terms": sum(counts)}
        row |= {"norm": norm if math.isfinite(norm) else None, "seconds": round(time.perf_counter() - began, 3)}
        if validating := done % schedule.validate_every == 0 or done == schedule.steps:
            row["validation"] = scores = recipe.validate()
            decider = next(iter(scores), None)
            if decider is None or scores[decider] >= best.get(decider, -math.inf):
                best = {"step": done, **scores}
                processes.once(lambda: recipe.save({name: str(value) for name, value in best.items()}))  # noqa: B023
        if processes.number() == 0:
            run.log(row)
            if validating or done % schedule.save_every == 0:
                save(done, best)
        bar.set_postfix({"loss": f"{mean:.3f}", **dict(list(best.items())[1:2])}, refresh=False)
    return best

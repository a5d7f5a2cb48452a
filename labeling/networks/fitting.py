"""The training loop of the teacher and the detector: seeded a step at a time, so it resumes exactly."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from labeling.networks.running import best_device, half_precision, keep_freed_memory, placed
from landmarks.arrays import Array
from training.model_file import ModelFile, read_model, write_model
from training.progress import Progress

Curve = list[dict[str, float]]
_CHECKPOINT_SECONDS = 120


def stored_weights(network: nn.Module, half: bool = True) -> dict[str, Array]:
    """A network's state as arrays. Its large tensors lose nothing that matters at half precision."""
    return {
        name: (value.half() if half and value.numel() > 20_000 else value).detach().cpu().contiguous().numpy()
        for name, value in network.state_dict().items()
    }


def load_weights(network: nn.Module, arrays: dict[str, Array]) -> None:
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    seed: int

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, then a straight fall to zero over the last 55%."""
        return self.rate * min(1, (step + 1) / min(150, self.steps / 10), (self.steps - step) / (0.55 * self.steps))


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, step: int, curve: Curve) -> None:
    arrays = stored_weights(network, half=False)
    for index, state in optimiser.state_dict()["state"].items():
        arrays |= {f"optimiser/{index}/{name}": value.cpu().contiguous().numpy() for name, value in state.items()}
    write_model(path, ModelFile("checkpoint", arrays, {"step": step, "curve": curve}))


def _resume(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[int, Curve]:
    saved, state = read_model(path, "checkpoint"), optimiser.state_dict()
    load_weights(network, saved.arrays)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    for key, value in saved.arrays.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            tensor = torch.tensor(value)
            # The fused optimiser needs its moments laid out like their parameter.
            state["state"].setdefault(int(index), {})[name] = (
                tensor if name == "step" else torch.empty_like(parameters[int(index)]).copy_(tensor)
            )
    optimiser.load_state_dict(state)
    return saved.info["step"], saved.info["curve"]


def fit_network(
    network: nn.Module,
    batch: Callable[[np.random.Generator], list[Array]],
    loss: Callable[..., Tensor],
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    checkpoint: Path | None,
    progress: Progress,
) -> Curve:
    """Train in place, from the checkpoint if there is one. Returns the training and validation curves."""
    device = best_device()
    placed(network)
    keep_freed_memory()
    groups = [
        {"params": [p for p in network.parameters() if (p.ndim > 1) == decays], "weight_decay": 0.1 * decays}
        for decays in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    done, curve = _resume(checkpoint, network, optimiser) if checkpoint and checkpoint.exists() else (0, [])
    saved_at, losses = time.monotonic(), []
    for step in range(done, schedule.steps):
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        inputs = [torch.from_numpy(array).to(device) for array in batch(rng)]
        network.train()
        with half_precision():
            value = loss(*inputs)
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5, foreach=True)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(step)
        optimiser.step()
        losses.append(value.item())

        done = step + 1
        if done % min(500, max(1, schedule.steps // 8)) == 0 or done == schedule.steps:
            network.eval()
            curve.append({"step": done, "loss": float(np.mean(losses))} | validate())
            losses = []
        if checkpoint and (not losses or time.monotonic() - saved_at > _CHECKPOINT_SECONDS):
            _save(checkpoint, network, optimiser, done, curve)
            saved_at = time.monotonic()
        latest = ", ".join(f"{name} {value:.4g}" for name, value in curve[-1].items()) if curve else "starting"
        progress(done / schedule.steps, f"Training: {latest}")
    network.eval()
    return curve

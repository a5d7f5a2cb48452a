"""The training loop of every network: seeded a step at a time, so it resumes exactly."""

import multiprocessing
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from landmarks.arrays import Array
from training.model_file import ModelFile, read_model, write_model
from training.networks.running import best_device, half_precision, keep_freed_memory, placed
from training.progress import Progress
from training.threads import thread_count

Curve = list[dict[str, float]]
_CHECKPOINT_SECONDS = 120
_MOST_WORKERS = 32
_LONGEST_GRADIENT = 5


def stored_weights(network: nn.Module, half: bool = True) -> dict[str, Array]:
    """A network's state as arrays. Its large tensors lose nothing that matters at half precision."""
    return {
        name: (value.half() if half and value.numel() > 20_000 else value).detach().cpu().contiguous().numpy()
        for name, value in network.state_dict().items()
    }


def load_weights(network: nn.Module, arrays: dict[str, Array]) -> None:
    """Set every weight of a network from arrays by name. Other arrays are ignored."""
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    seed: int
    weight_decay: float = 0.1
    keep_statistics: bool = False  # of the batch normalisations, which a fine-tuning's few faces would skew
    start_share: float = 0  # of the starting weights, mixed into the result so that it forgets less

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, then a straight fall to zero over the last 55%."""
        return self.rate * min(1, (step + 1) / min(150, self.steps / 10), (self.steps - step) / (0.55 * self.steps))

    def validates_after(self, done: int) -> bool:
        """Eight times in a short training, and every 500 steps in a long one."""
        return done == self.steps or done % min(500, max(1, self.steps // 8)) == 0


@dataclass(frozen=True)
class Run:
    """How a training is carried out, none of which changes its result."""

    checkpoint: Path | None = None
    workers: int | None = None  # processes that make batches; by default, with a GPU, one for each spare core


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, step: int, curve: Curve) -> None:
    arrays = stored_weights(network, half=False)
    for index, state in optimiser.state_dict()["state"].items():
        arrays |= {f"optimiser/{index}/{name}": value.cpu().contiguous().numpy() for name, value in state.items()}
    write_model(path, ModelFile("checkpoint", arrays, {"step": step, "curve": curve}))


def _resume(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[int, Curve]:
    saved = read_model(path, "checkpoint")
    state = optimiser.state_dict()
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


@dataclass
class _Steps(Dataset[Sequence[Array]]):
    """Each step's batch, from a seed of its own, so it is the same whichever process makes it."""

    batch: Callable[[np.random.Generator], Sequence[Array]]
    seed: int

    def __getitem__(self, step: int) -> Sequence[Array]:
        return self.batch(np.random.default_rng([self.seed, step]))


def _begin_worker(_: int) -> None:
    cv2.setNumThreads(0)
    threadpool_limits(1)


def _batches(steps: _Steps, numbers: range, workers: int | None) -> Iterable[Sequence[Array]]:
    if workers is None:  # on a CPU the network itself keeps every core busy
        workers = min(thread_count() - 1, _MOST_WORKERS) if best_device().type == "cuda" else 0
    if not workers or multiprocessing.current_process().daemon:  # a daemon may not have children
        return map(steps.__getitem__, numbers)
    # Arrays, unlike tensors, come through a pipe, and so need no shared memory, of which containers have little.
    return DataLoader(steps, None, sampler=numbers, num_workers=workers, collate_fn=tuple, worker_init_fn=_begin_worker)


def _optimiser(loss: nn.Module, weight_decay: float) -> torch.optim.Optimizer:
    matrices = [parameter for parameter in loss.parameters() if parameter.ndim > 1]
    others = [parameter for parameter in loss.parameters() if parameter.ndim <= 1]
    groups = [{"params": matrices, "weight_decay": weight_decay}, {"params": others, "weight_decay": 0}]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


def _set_training(loss: nn.Module, keep_statistics: bool) -> None:
    loss.train()
    for module in loss.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.train(not keep_statistics)


def _descend(loss: nn.Module, optimiser: torch.optim.Optimizer, arrays: Sequence[Array], rate: float) -> float:
    with half_precision():
        value: Tensor = loss(*(torch.from_numpy(array).to(best_device()) for array in arrays))
    optimiser.zero_grad()
    torch.autograd.backward(value)
    nn.utils.clip_grad_norm_(loss.parameters(), _LONGEST_GRADIENT, foreach=True)
    for group in optimiser.param_groups:
        group["lr"] = rate
    optimiser.step()
    return value.item()


def fit_network(
    loss: nn.Module,
    batch: Callable[[np.random.Generator], Sequence[Array]],
    validate: Callable[[], dict[str, float]],
    schedule: Schedule,
    run: Run,
    progress: Progress,
) -> Curve:
    """Train all that `loss` holds, from the checkpoint if there is one. Returns the training and validation curves.

    `loss` takes a batch's arrays as tensors. `batch` is pickled where worker processes are not forked.
    """
    placed(loss)
    keep_freed_memory()
    optimiser = _optimiser(loss, schedule.weight_decay)
    starts = [parameter.detach().clone() for parameter in loss.parameters()]
    checkpoint = run.checkpoint
    done, curve = _resume(checkpoint, loss, optimiser) if checkpoint and checkpoint.exists() else (0, [])
    saved_at = time.monotonic()
    losses = []
    for arrays in _batches(_Steps(batch, schedule.seed), range(done, schedule.steps), run.workers):
        torch.manual_seed(int(np.random.default_rng([schedule.seed, done]).integers(2**31)))
        _set_training(loss, schedule.keep_statistics)
        losses.append(_descend(loss, optimiser, arrays, schedule.rate_at(done)))
        done += 1
        if schedule.validates_after(done):
            loss.eval()
            curve.append({"step": done, "loss": float(np.mean(losses))} | validate())
            losses = []
        if checkpoint and (not losses or time.monotonic() - saved_at > _CHECKPOINT_SECONDS):
            _save(checkpoint, loss, optimiser, done, curve)
            saved_at = time.monotonic()
        latest = ", ".join(f"{name} {round(value, 3)}" for name, value in curve[-1].items()) if curve else "starting"
        progress(done / schedule.steps, f"Training: {latest.replace('_', ' ')}")
    for parameter, start in zip(loss.parameters(), starts, strict=True):
        parameter.data.lerp_(start, schedule.start_share)
    loss.eval()
    return curve

"""Running a network as quickly as this machine can."""

import copy
import ctypes
import os
import sys
from collections.abc import Callable, Generator, Iterable
from functools import cache
from itertools import pairwise
from typing import TypeVar

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from landmarks.errors import CuratorError
from training.threads import R, T, in_threads, thread_count

Network = TypeVar("Network", bound=nn.Module)
_MOST_AT_ONCE = 4  # each holds a batch of decoded photos

if hasattr(os, "register_at_fork"):
    # A forked child has none of OpenMP's threads, and would wait for them for ever. On one thread it asks for none.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _runs_on(device: str) -> bool:
    """Whether this build of torch has kernels for it. An old card is listed as available, and then fails."""
    try:
        return bool(torch.ones(1, device=device).add(1).item() == 2)
    except (RuntimeError, AssertionError):  # a CPU build asserts
        return False


@cache
def best_device() -> torch.device:
    """The one that CURATOR_DEVICE names, or else a CUDA card that works, or else the CPU."""
    if not (named := os.environ.get("CURATOR_DEVICE", "").strip().lower()):
        return torch.device("cuda" if torch.cuda.is_available() and _runs_on("cuda") else "cpu")
    if not _runs_on(named):
        raise CuratorError(f"CURATOR_DEVICE is '{named}', on which torch cannot run here; use cpu, cuda or cuda:N")
    return torch.device(named)


def placed(network: Network) -> Network:
    """The network, moved to the best device, with its convolutions' weights in channels-last order."""
    network.to(best_device())
    for parameter in network.parameters():
        if parameter.ndim == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return network


@cache
def _has_bfloat16() -> bool:
    if best_device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


def half_precision(wanted: bool = True) -> torch.autocast:
    """Twice as fast where the hardware has bfloat16, and off where it would be emulated."""
    return torch.autocast(best_device().type, torch.bfloat16, enabled=wanted and _has_bfloat16())


def fused(network: Network) -> Network:
    """A copy for inference, with each batch normalisation folded into the convolution before it."""
    network = copy.deepcopy(network).eval()
    for module in list(network.modules()):
        for (name, conv), (following, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                module.add_module(name, fuse_conv_bn_eval(conv, norm))
                module.add_module(following, nn.Identity())
    return placed(network)


def side_by_side(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """Like `map`, for batches that run networks. Each keeps to its share of the cores, so none waits for another."""
    cores = torch.get_num_threads()
    at_once = min(thread_count(), _MOST_AT_ONCE)
    torch.set_num_threads(max(1, cores // at_once))
    try:
        yield from in_threads(function, items, at_once)
    finally:
        torch.set_num_threads(cores)


def keep_freed_memory() -> None:
    """For a process that only runs networks. glibc hands large tensors back at once, and then faults them in again."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_threshold = -1, -3
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_threshold, 2**28)

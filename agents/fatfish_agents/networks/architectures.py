"""Which module a network is: how a class gets a name that can be stored, and how that name leads back to it."""

import copy
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fatfish_agents.networks.player import POLICIES
from fatfish_agents.runs.processes import pack
from fatfish_env.errors import AgentError, ArgumentError, error_context, shown, unknown
from fatfish_env.players.agent import agent_name, guard
from fatfish_env.players.registry import import_reference, is_code_reference, split_options
from fatfish_env.utils.checks import flag

PICKLED = "policy.pickle"
PICKLED_MARK = " (pickled)"
"""Ends the name of a policy that no import leads to. Its class is then in the checkpoint's file `PICKLED`."""
_OUR_CLASSES = [f"fatfish_agents.networks.{name}" for name in ("modules:Scorer", "modules:MLP", "ppo_v2:TableReader")]
_pickled_here: dict[bytes, Callable[[], nn.Module]] = {}
"""What this process has pickled. Unpickling it again would overwrite the methods of the user's live class."""


@dataclass(frozen=True)
class Architecture:
    """Makes new modules of one kind."""

    name: str  # as it is stored: scorer, mlp, a reference such as nets:Net?depth=2, or Net (pickled)
    factory: Callable[[], nn.Module]
    pickled: bytes | None = None  # the factory, if no reference leads to it, as for a class from a notebook

    @property
    def is_shipped(self) -> bool:
        """Whether the module comes with this package."""
        return self.name.partition("?")[0] in (*POLICIES, *_OUR_CLASSES)

    def build(self, seed: int) -> nn.Module:
        """Return a module whose initialisation follows the seed."""
        with seeded(seed), guard(self.name, "__init__"):
            module = self.factory()
        if not isinstance(module, nn.Module):
            raise AgentError(f"policy {self.name} must make a torch.nn.Module, not {shown(module)}")
        return module


@contextmanager
def seeded(seed: int, device: torch.device | str = "cpu") -> Iterator[None]:
    """Seed the global generators that a module may draw from, and put back their states afterwards."""
    device = torch.device(device)
    seed %= 2**32
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def named_architecture(policy: object) -> Architecture:
    """Return the architecture of what a user gave: a reference, a class, a function that makes a module, or one."""
    if isinstance(policy, str):
        reference, options = split_options(policy)
        if not is_code_reference(reference):
            raise ArgumentError(f"{unknown('policy', policy, POLICIES)}, or name a torch module as nets.py:Net")
        source, _, attribute = reference.rpartition(":")
        if source.endswith(".py"):
            reference = f"{Path(source).expanduser().resolve()}:{attribute}"
        return Architecture(_with_options(reference, options), partial(import_reference(reference), **options))
    if isinstance(policy, nn.Module):
        with guard(agent_name(policy), "__deepcopy__"):
            on_cpu = copy.deepcopy(policy).cpu()  # so that its checkpoint opens on any machine
        return _pickled(agent_name(policy), partial[nn.Module](copy.deepcopy, on_cpu))
    if not callable(policy):
        raise ArgumentError(f"policy must be scorer, mlp or a torch module's class, not {shown(policy)}")
    wrapper = policy if isinstance(policy, partial) else partial(policy)
    importable = None if wrapper.args else _reference_to(wrapper.func)
    name = _with_options(importable or "", wrapper.keywords)
    if importable and _reads_back(name, wrapper.keywords):
        return Architecture(name, policy)
    return _pickled(agent_name(wrapper.func), policy)


def stored_architecture(name: str, folder: Path, trust: bool) -> Architecture:
    """Return the architecture that a file in `folder` names. All but our own run code, and so need trust."""
    if not flag("trust", trust, False) and split_options(name)[0] not in _OUR_CLASSES:
        raise AgentError(
            f"{folder} names the policy {name}, which runs code: allow it with --trust, or as {folder}?trust=true"
        )
    with error_context(f"{folder} needs its policy {name}; if that has moved, give policy=FILE.py:CLASS"):
        if not name.endswith(PICKLED_MARK):
            return named_architecture(name)
        pickled = (folder / PICKLED).read_bytes()
        try:
            return Architecture(name, _pickled_here.get(pickled) or pickle.loads(pickled), pickled)
        except Exception as cause:
            raise AgentError(f"cannot load {PICKLED}: {type(cause).__name__}: {cause}") from cause


def is_same_class(first: str, second: str) -> bool:
    """Return whether two names agree in the class and its options, wherever each says that the class is."""
    first_class, first_options = split_options(first.removesuffix(PICKLED_MARK))
    second_class, second_options = split_options(second.removesuffix(PICKLED_MARK))
    if first_class.rpartition(":")[2] != second_class.rpartition(":")[2]:
        return False
    return first.endswith(PICKLED_MARK) or second.endswith(PICKLED_MARK) or first_options == second_options


def _reference_to(factory: Any) -> str | None:
    """Return the text by which another program can import a class or function, if there is one."""
    source = getattr(factory, "__module__", "")
    attribute = getattr(factory, "__qualname__", "")
    module = sys.modules.get(source)
    is_importable = source != "__main__" and getattr(module, "__spec__", None) is not None
    return f"{source}:{attribute}" if is_importable and getattr(module, attribute, None) is factory else None


def _with_options(reference: str, options: dict[str, Any]) -> str:
    written = (f"{key}={'null' if value is None else value}" for key, value in sorted(options.items()))
    return f"{reference}?{'&'.join(written)}" if options else reference


def _reads_back(name: str, options: dict[str, Any]) -> bool:
    is_plain = all(isinstance(value, str | int | float | None) and "&" not in str(value) for value in options.values())
    return is_plain and split_options(name)[1] == options


def _pickled(name: str, factory: Callable[[], nn.Module]) -> Architecture:
    try:
        pickled = pack(factory)
    except Exception as cause:
        raise AgentError(
            f"policy {name} cannot be stored with its run ({type(cause).__name__}: {cause}): "
            "move the class to a file, and give it as nets.py:Net"
        ) from cause
    _pickled_here[pickled] = factory
    return Architecture(name + PICKLED_MARK, factory, pickled)

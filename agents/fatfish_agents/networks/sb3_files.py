"""Reads what Stable-Baselines3 saves, without running any code in it.

A model's ``.zip`` holds JSON, tensors and pickles, and `VecNormalize` saves a pickle. Tensors go to torch's safe
loader. Pickles are read with a stand-in for every class and function that they name, so nothing is imported or called.
"""

import base64
import io
import json
import pickle
import pickletools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fatfish_env import AgentError
from fatfish_env.errors import shown
from fatfish_env.utils.arrays import Array

MAX_WEIGHT_BYTES = 256 << 20
TRUST_HINT = "if you trust the file, which can run code, name it as FILE.zip?trust=true, or give a match --trust"
_MAX_SETTINGS_BYTES = 64 << 20  # they include the last observations of training
_MAX_INDEX_BYTES = 1 << 20
_TENSOR_PARTS = {"collections OrderedDict", "torch._utils _rebuild_tensor_v2", "torch FloatStorage"}
_FLOAT_TYPES = ("f2", "f4", "f8")


class StandIn:
    """Takes the place of an object in a pickle, and only keeps what that would have been made from."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def to_array(self) -> Array:
        """Return the numbers of a NumPy array of floats."""
        if self.name == "_frombuffer":  # from pickle's protocol 5 on
            content, kind, shape, order = self.arguments
        else:
            _, shape, kind, is_fortran, content = self.state
            order = "F" if is_fortran else "C"
        if kind.arguments[0] not in _FLOAT_TYPES:
            raise AgentError(f"it has an array of {shown(kind.arguments[0])} in place of floats")
        return np.frombuffer(content, kind.arguments[0]).reshape(shape, order=order)


class _StandInUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[StandIn]:
        return type("StandIn", (StandIn,), {"name": name})


def read_pickle(content: bytes) -> Any:
    """Return a pickle's plain data, with a `StandIn` for everything else."""
    return _StandInUnpickler(io.BytesIO(content)).load()


def is_model_file(path: Path) -> bool:
    """Return whether a file is meant as a model. ``model.save("ppo_lr0.002")`` adds no ``.zip`` to the name."""
    if not path.is_file():
        return False
    if path.suffix.lower() == ".zip":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return "policy.pth" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def read_settings(path: Path) -> dict[str, Any]:
    """Return the attributes of a saved model, as its JSON has them."""
    with zipfile.ZipFile(path) as archive:
        return dict(json.loads(_member(archive, "data", _MAX_SETTINGS_BYTES)))


def stored_array(settings: dict[str, Any], name: str) -> Array | None:
    """Return an array among `read_settings`, or None if the model had none."""
    entry = settings.get(name)
    return None if entry is None else read_pickle(base64.b64decode(entry[":serialized:"])).to_array()


def read_tensors(path: Path) -> dict[str, Any]:
    """Return the weights of a saved model's policy."""
    with zipfile.ZipFile(path) as archive:
        weights = _member(archive, "policy.pth", MAX_WEIGHT_BYTES)
    _check_tensor_file(weights)
    import torch

    return dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    entry = archive.getinfo(name)
    if entry.file_size > limit:
        raise AgentError(f"its {shown(name)} has {entry.file_size:,} bytes, and the limit is {limit >> 20} MiB")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without a bound
        raise AgentError(f"its {shown(name)} is compressed in a way that Stable-Baselines3 never writes")
    with archive.open(entry) as member:
        return member.read(entry.file_size)


def _check_tensor_file(weights: bytes) -> None:
    """Refuse a torch file that is larger than it looks or holds anything but tensors, before torch sees it."""
    if not weights.startswith(b"PK\x03\x04"):  # torch would read it as a bare pickle
        raise AgentError(f"its weights are not in torch's archive format; {TRUST_HINT}")
    with zipfile.ZipFile(io.BytesIO(weights)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WEIGHT_BYTES:
            raise AgentError(f"its weights are larger than {MAX_WEIGHT_BYTES >> 20} MiB")
        for name in archive.namelist():
            if name.lower().endswith(".pkl"):
                for code, argument, _ in pickletools.genops(_member(archive, name, _MAX_INDEX_BYTES)):
                    if code.name in ("GLOBAL", "STACK_GLOBAL", "INST") and argument not in _TENSOR_PARTS:
                        raise AgentError(f"its weights hold {shown(argument)}, which is no tensor; {TRUST_HINT}")

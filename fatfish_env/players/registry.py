"""`make_agent`: from a name, a path or a reference to code, to an agent.

Agents register under the entry-point group ``fatfish.agents``, as a class or function that takes their options.
Checkpoint loaders register under ``fatfish.loaders``, as a function of a path that returns None if the path is not
theirs, and otherwise a function that takes the options. Adapters, under ``fatfish.adapters``, turn another library's
model object into an agent, or return None; their further parameters are the options.
"""

import hashlib
import importlib
import inspect
import json
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from fatfish_env.contracts import Agent
from fatfish_env.errors import AgentError, FatFishError, shown, unknown
from fatfish_env.players.agent import FunctionAgent
from fatfish_env.utils.arrays import Array

AgentLike = Agent | str | os.PathLike[str] | Callable[[Array, Array], Any]
"""Anything that `make_agent` takes."""


@cache
def registered(group: str = "fatfish.agents") -> dict[str, EntryPoint]:
    """Return the entry points of a group by name."""
    return {entry.name.lower(): entry for entry in sorted(entry_points(group=group))}


def make_agent(agent: AgentLike, /, **options: Any) -> Agent:
    """Return the agent for a registered name, else a path, else ``module:attribute`` or ``file.py:attribute``.

    Args:
        agent: Such a text or path. An agent object is returned as it is. A function ``(observation, mask) -> action``
            and a `MaskablePPO` model are wrapped.
        options: The agent's settings. They may also follow its name, as in ``"search?playouts=2000"``. A function
            takes ``licence_block``.
    """
    if isinstance(agent, os.PathLike):
        return _build(_load_path(Path(agent).expanduser()), os.fspath(agent), options)
    if not isinstance(agent, str):
        return _build(agent, shown(agent), options)
    name, written = split_options(agent)
    options = {key: value for key, value in written.items() if key.lower() not in map(str.lower, options)} | options
    if (factory := _factory(name)) is not None:
        return _build(factory, name, options)
    if is_code_reference(name):
        return _build(import_reference(name), name, options)
    if "/" in name or "\\" in name or name.endswith(".zip"):
        raise AgentError(f"no agent at {name!r}: there is no such file or folder")
    raise AgentError(f"{unknown('agent', name, registered())}, or give a run's folder or module:attribute")


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """Return the name in ``name?key=value&key=value``, and the options, as numbers or flags where they look so."""
    name, mark, query = text.strip().partition("?")
    if not mark or _exists(text):
        return text.strip(), {}
    parts = [part.partition("=") for part in query.split("&") if query]
    if not all(mark for _, mark, _ in parts):
        raise AgentError(f"cannot read the options in {shown(text)}: write name?key=value&key=value")
    pairs = [(key.strip(), value.strip()) for key, _, value in parts]
    if len(dict(pairs)) < len(pairs):
        raise AgentError(f"an option is given twice in {shown(text)}")
    return name.strip(), {key: _typed(value) for key, value in pairs}


def runs_code(text: str) -> bool:
    """Return whether making this agent may run code that the text chooses. Text from a file needs trust for that."""
    options = split_options(text)[1]
    inner = (value for value in options.values() if isinstance(value, str))  # An option may name another agent.
    return is_code_reference(text) or "trust" in map(str.lower, options) or any(map(runs_code, inner))


def is_plain_name(text: str) -> bool:
    """Return whether the text names a registered agent, with no option that runs code."""
    with suppress(AgentError):
        return split_options(text)[0].lower() in registered() and not runs_code(text)
    return False


def is_code_reference(text: str) -> bool:
    """Return whether the text is ``module:attribute`` or ``file.py:attribute``."""
    name = text.strip().partition("?")[0].strip()
    if name.lower() in registered() or _exists(name):
        return False
    module, _, attribute = name.rpartition(":")
    return bool(module) and all(part.isidentifier() for part in attribute.split("."))


def import_reference(reference: str) -> Any:
    """Return the object that ``module:attribute`` or ``file.py:attribute`` names. That runs the module's code."""
    source, _, attribute = reference.rpartition(":")
    with _importing(reference):
        module = _import_file(Path(source).expanduser()) if source.endswith(".py") else importlib.import_module(source)
        return attrgetter(attribute)(module)


def takes_trust(text: str) -> bool:
    """Return whether the text names a stored agent, or one that consults such, and that has the option ``trust``."""
    name, options = split_options(text)
    consults_stored = isinstance(network := options.get("network"), str) and takes_trust(network)
    if name.lower() in registered() and not consults_stored:
        return False
    return (factory := _factory(name)) is not None and "trust" in inspect.signature(factory).parameters


def _factory(name: str) -> Any:
    """Return what makes a registered or stored agent, or None. As in Stable-Baselines3, ``.zip`` may be left out."""
    if name.lower() in registered():
        with _importing(name):
            return registered()[name.lower()].load()
    return next((_load_path(Path(each).expanduser()) for each in (name, f"{name}.zip") if _exists(each)), None)


def _typed(text: str) -> object:
    """Return an option's text as a number, a flag or None, if it spells one."""
    try:
        return text if text.startswith(("[", "{", '"')) else json.loads(text.lower())
    except ValueError:
        return text


def _exists(name: str) -> bool:
    try:
        return bool(name) and Path(name).expanduser().exists()
    except (OSError, ValueError, RuntimeError):
        return False


def _load_path(path: Path) -> Any:
    if not _exists(str(path)):
        raise AgentError(f"no agent at {str(path)!r}: there is no such file or folder")
    for loader in registered("fatfish.loaders").values():
        if (factory := loader.load()(path)) is not None:
            return factory
    hint = "give a .zip model or one run's folder, such as FOLDER/seed-0 after training several seeds"
    if path.suffix == ".py":
        hint = f"name the agent in it, as {path}:MyAgent"
    raise AgentError(f"{str(path)!r} holds no checkpoint: {hint}")


@contextmanager
def _importing(name: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as cause:
        raise AgentError(f"cannot import agent {shown(name)}: {type(cause).__name__}: {cause}") from cause


def _import_file(path: Path) -> ModuleType:
    """Run a file once for each content that it has had."""
    source = path.read_bytes()
    name = f"_fatfish_agent_{hashlib.blake2b(os.fsencode(path.resolve()) + source, digest_size=8).hexdigest()}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path.resolve())
        sys.path.append(str(path.resolve().parent))  # for the modules beside it
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _build(thing: Any, name: str, options: dict[str, Any]) -> Agent:
    """Return an agent for an object: an agent itself, a model, a playing function, or something that makes one."""
    if isinstance(thing, type) or _is_factory(thing):
        return _build(_call(thing, name, options), name, {})
    if isinstance(thing, Agent):
        _refuse_unknown(name, options, [])
        return thing
    for entry in registered("fatfish.adapters").values():
        adapter = entry.load()
        known = list(inspect.signature(adapter).parameters)[1:]
        if (adapted := adapter(thing, **{key: options[key] for key in known if key in options})) is not None:
            _refuse_unknown(name, options, known)
            return adapted  # type: ignore[no-any-return]
    if callable(thing):
        _refuse_unknown(name, options, ["licence_block"])
        return FunctionAgent(thing, **options)
    raise AgentError(f"{name} is no agent: give a name, an object with act(view, rng) or a function(observation, mask)")


def _is_factory(thing: Any) -> bool:
    """Tell a function that makes an agent out of its options from an agent or a function ``(observation, mask)``."""
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return False
    positional = [each for each in parameters if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)]
    return not isinstance(thing, Agent) and all(each.default is not each.empty for each in positional)


def _call(factory: Callable[..., Any], name: str, options: dict[str, Any]) -> Any:
    try:
        parameters = inspect.signature(factory).parameters
    except (TypeError, ValueError):
        raise AgentError(f"{name} is no agent: it is built into Python") from None
    spelling = {key.lower(): key for key in parameters}
    options = {key if key in parameters else spelling.get(key.lower(), key): value for key, value in options.items()}
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        _refuse_unknown(name, options, parameters)
    try:
        return factory(**options)
    except FatFishError:
        raise
    except (Exception, SystemExit) as cause:
        raise AgentError(f"cannot make agent {name}: {type(cause).__name__}: {cause}") from cause


def _refuse_unknown(name: str, options: dict[str, Any], known: Collection[str]) -> None:
    for key in options:
        if key not in known:
            problem = unknown("option", key, known) if known else f"it takes no options, but got {shown(key)}"
            raise AgentError(f"agent {name}: {problem}")

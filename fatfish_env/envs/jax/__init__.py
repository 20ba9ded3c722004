"""The game in JAX. This module loads without JAX, so that the package can always export `jax_env`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from fatfish_env.errors import ArgumentError
from fatfish_env.games import Reward
from fatfish_env.rules import RulesLike, resolve_rules

if TYPE_CHECKING:
    from fatfish_env.envs.jax.env import JaxEnv


def jax_env(
    rules: RulesLike = None, *, reward: Reward = "margin", licence_block: bool | None = None, **rule_fields: Any
) -> "JaxEnv":
    """Return the game as pure JAX functions, in the shape of a Pgx environment. It needs the extra ``jax``.

    Args:
        rules: A `Rules` object, a file's path, ``"tiny"`` or ``"small"``. Its settings, as keywords, change it.
        reward: ``"margin"``, ``"score"`` or ``"win"``, or a weighted sum as in `Games`.
        licence_block: Whether observations have the licence block; by default, if the rules have licences.
    """
    if find_spec("jax") is None:
        raise ArgumentError("JAX is not installed: pip install 'fatfish-env[jax]'")
    from fatfish_env.envs.jax.env import JaxEnv

    return JaxEnv(resolve_rules(rules, **rule_fields), reward, licence_block)

"""The game in JAX. This module loads without JAX, so that the package can always export `jax_env`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from fatfish_env.errors import ArgumentError
from fatfish_env.rules import RulesLike

if TYPE_CHECKING:
    from fatfish_env.envs.jax.env import JaxEnv


def jax_env(rules: RulesLike = None, **options: Any) -> "JaxEnv":
    """Return the game as pure JAX functions, in the shape of a Pgx environment. It needs the extra ``jax``.

    The `options` are ``reward``, ``licence_block`` and the fields of `Rules`.
    """
    if find_spec("jax") is None:
        raise ArgumentError("JAX is not installed: pip install 'fatfish-env[jax]'")
    from fatfish_env.envs.jax.env import JaxEnv

    return JaxEnv(rules, **options)

"""Checks on what agents and trainers are given."""

from numbers import Real

from fatfish_env.errors import AgentError, ArgumentError, shown
from fatfish_env.utils.numba_support import has_numba


def real_number(what: str, value: object, low: float, high: float) -> float:
    """Return `value` as a float, if it is a number from `low` to `high`."""
    if isinstance(value, Real) and not isinstance(value, bool) and not value < low and value <= high:
        return float(value)
    raise ArgumentError(f"{what} must be a number from {low:g} to {high:g}, not {shown(value)}")


def require_numba(what: str) -> None:
    """Refuse what exists only as compiled code, where Numba cannot be imported."""
    if not has_numba():
        raise AgentError(f"{what} needs Numba, which cannot be imported; the scripted agents and the mlp policy do not")

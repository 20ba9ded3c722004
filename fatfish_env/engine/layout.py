"""Moved to `fatfish_env.layout`."""

from fatfish_env.layout import BASE_PARTS, DIVISORS, HIGH, LOW, PARTS, observation_layout, observation_size

__all__ = ["BASE_PARTS", "DIVISORS", "HIGH", "LOW", "PARTS", "observation_layout", "observation_size"]

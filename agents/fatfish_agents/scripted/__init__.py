"""Agents with fixed rules. Each is defined in NumPy on the view, and has a compiled twin in `kernels`."""

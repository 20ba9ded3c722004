"""The experiments behind the notebooks. Each returns a table with intervals, and words its own answer from it."""

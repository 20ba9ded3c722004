"""The self-play trainer, built on sb3-contrib's MaskablePPO."""

"""The self-play network: playing it needs only NumPy, and training it uses MaskablePPO."""

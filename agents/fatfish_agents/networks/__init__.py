"""Playing with a network: its features, its checkpoints, and other libraries' models."""

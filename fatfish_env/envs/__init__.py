"""The game behind other libraries' interfaces: Gymnasium, PettingZoo, Stable-Baselines3 and OpenSpiel."""

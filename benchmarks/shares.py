"""Where the time of the speed benchmark's loop goes, for both engines at a batch of 4,096. It prints Markdown."""

from time import perf_counter

import numpy as np

from fatfish_env import make_agent
from speed_loops import games_under_way


def shares(engine: str, steps: int) -> list[float]:
    """Return the shares of observing, stepping, viewing, redealing and choosing, from each one's median time."""
    games, agent, rng = games_under_way(4096, engine), make_agent("random"), np.random.default_rng(0)
    clocks = np.empty((steps, 6))
    for clock in clocks:
        clock[0] = perf_counter()
        games.observe()
        clock[1] = perf_counter()
        view = games.view()
        clock[2] = perf_counter()
        games.action_mask()
        actions = agent.act(view, rng)
        clock[3] = perf_counter()
        games.step(actions)
        clock[4] = perf_counter()
        games.reset(games.done)
        clock[5] = perf_counter()
    seconds = np.median(np.diff(clocks), axis=0)
    observing, viewing, choosing, stepping, redealing = seconds / seconds.sum()
    return [observing, stepping, viewing, redealing, choosing]


if __name__ == "__main__":
    print("| Share of the loop's time | Observation | Step | View | Redealing | Choosing and mask |")
    print("|---" + "|--:" * 5 + "|")
    for name, steps in (("Numba", 3000), ("NumPy", 500)):
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in shares(name.lower(), steps)), "|")

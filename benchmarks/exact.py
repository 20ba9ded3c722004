"""The figures of docs/exploitability.md and docs/openspiel.md. Each job has a process of its own, and one thread.

python benchmarks/exact.py [tiny] [small] [bound] [full] [openspiel]
"""

import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from tempfile import TemporaryDirectory

from fatfish_agents import exploit, exploitability, solve
from fatfish_env import make_agent

SEED = 2027
"""No training or tuning has used its deals."""
THREADS = ("FATFISH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Likeliest:
    """Always takes the action that another agent finds likeliest."""

    def __init__(self, agent):
        self.agent = agent

    def act(self, view, rng):
        return self.agent.probabilities(view).argmax(1)


def exact(rules, agent):
    return f"{exploitability(agent, rules).exploitability:z.6f}"


def solved(rules, precision):
    solution = solve(rules, precision=precision)
    solution.agent.save(f"{rules}.equilibrium")
    low, high = solution.value_bounds
    return (
        f"{solution.exploitability:.6f} after {solution.iterations} iterations; {solution.ends:,} histories; "
        f"seat 0 wins {solution.value:.6f} (true value {low:.6f} to {high:.6f})"
    )


def likeliest(rules):
    return exact(rules, Likeliest(make_agent(f"{rules}.equilibrium")))


def search(rules, agent, deals):
    bound = exploit(agent, method="search", rules=rules, players=2, deals=deals, seed=SEED, progress=False)
    low, high = bound.gain_interval
    return f"{bound.gain:.4f} ({low:.4f} to {high:.4f})"


def openspiel(game, solver, iterations):
    import pyspiel

    import fatfish_env.envs.openspiel  # noqa: F401

    game = pyspiel.load_game(game)
    solver = getattr(pyspiel, solver)(game)
    is_tabular = isinstance(solver, pyspiel.CFRPlusSolver)
    for _ in range(iterations):
        solver.evaluate_and_update_policy() if is_tabular else solver.run_iteration()
    return f"{pyspiel.exploitability(game, solver.average_policy()):.6f}" if is_tabular else ""


def small_game(rules, precision):
    agents = [(exact, rules, agent) for agent in ("random", "heuristic", "ppo")]
    return [*agents, (solved, rules, precision), (likeliest, rules)]


JOBS = {
    "tiny": small_game("tiny", 0.0001),
    "small": small_game("small", 0.0005),
    "bound": [(search, "small", agent, 1000) for agent in ("random", "ppo")],
    "full": [(search, None, "ppo", 1000), (search, None, "td", 400)],
    "openspiel": [
        (openspiel, "cached_tree(game=python_fat_fish(rules=tiny,copies=1 1 0 0 0 0))", "CFRPlusSolver", 100),
        (openspiel, "python_fat_fish(rules=small)", "OutcomeSamplingMCCFRSolver", 5000),
        (openspiel, "python_fat_fish(rules=small)", "ExternalSamplingMCCFRSolver", 300),
    ],
}


def measured(folder, function, *arguments):
    """Return a line of the table. The time leaves out Python's start and the imports."""
    os.chdir(folder)
    began = time.process_time()
    result = function(*arguments)
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return f"| {function.__name__}{arguments} | {result} | {seconds:.1f} | {megabytes:,.0f} |"


def main(groups):
    os.environ.update(dict.fromkeys(THREADS, "1"))
    print("| Job | Result | CPU seconds | Peak MiB |\n|---|---|--:|--:|")
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for group in groups or JOBS:
            for job in JOBS[group]:
                print(pool.submit(measured, folder, *job).result(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
